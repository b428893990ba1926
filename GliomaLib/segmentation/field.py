"""What Apply computes once, and θ thresholds at no cost."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.contrasts import listed
from GliomaLib.core.filters import bounding_box, over_cube
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.segmentation.relabeling import Prediction, relabel


@dataclass(frozen=True)
class Source:
    """What produced a segmentation."""

    method: str
    contrasts: tuple[str, ...]
    own_model: bool = False
    version: str = __version__

    def provenance(self, theta: float) -> str:
        model = "a model from the user's file" if self.own_model else "the shipped model"
        return f"{self.method}, theta {theta:g}, Glioma {self.version}; {model}; from {listed(self.contrasts)}"


@dataclass(frozen=True)
class TumourField:
    """Both images lie on the voxels of `grid`, the user's own, cropped to where a tumour is possible."""

    share: sitk.Image
    parts: sitk.Image | None  # 1 necrosis, 2 oedema, 3 enhancing; None for the whole tumour alone
    grid: Grid
    theta: float  # The model's default
    source: Source
    notes: tuple[str, ...]

    def labels(self, theta: float | None = None) -> LabelMap:
        theta = self.theta if theta is None else theta
        values = relabel(sitk.GetArrayViewFromImage(self.share), theta).view(np.uint8)
        if self.parts is not None:
            values *= sitk.GetArrayViewFromImage(self.parts)
        roles = dict(enumerate((Role.WHOLE,) if self.parts is None else PART_ROLES, 1))
        return LabelMap(Grid.of(self.share).image(values), roles, self.source.provenance(theta)).on(self.grid)


def field_of(prediction: Prediction, study: Study, theta: float, source: Source) -> TumourField:
    share, parts = _on_users_grid(prediction, study.grid, study.users_grid)
    return TumourField(share, parts, study.users_grid, theta, source, study.notes + prediction.notes)


def _on_users_grid(prediction: Prediction, working: Grid, users: Grid) -> tuple[sitk.Image, sitk.Image | None]:
    possible = prediction.share > 0
    box = bounding_box(possible, 1) if possible.any() else (slice(0, 2),) * 3
    source = working.crop(box)
    target = users.crop(users.box_around(source.corners()))
    share = target.image(target.sample(source.image(prediction.share[box])))
    if prediction.parts is None:
        return share, None
    # Interpolation carries the share up to a voxel further than nearest neighbour carries the parts.
    parts = prediction.parts[box]
    parts = np.where(parts > 0, parts, over_cube(parts, np.maximum))
    return share, target.image(target.sample_labels(source.image(parts)))
