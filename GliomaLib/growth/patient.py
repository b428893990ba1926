"""All that a growth model may know about a patient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from GliomaLib.anatomy.atlas import best_for_atlas, register_atlas, shipped_atlas
from GliomaLib.anatomy.hemispheres import fissure_distance
from GliomaLib.anatomy.tissue_maps import TissueMaps
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.limits import check_extent

_MIN_FRACTION_IN_TISSUE = 0.25  # Of the tumour. Tissue maps may leave much of it out.
INPUT_TITLES = {
    "tissues": "tissue maps (or a T1 to estimate them from)",
    "template": "a scan to align the template with",
    "t1": "T1",
    "t1c": "T1C",
    "t2": "T2",
    "age": "the patient's age",
}


def growing_mask(labels: LabelMap) -> np.ndarray:
    """The core, or whatever else was given as the thing to grow. The paper grows the enhancing region."""
    return labels.mask(*CORE_ROLES, Role.GIVEN, Role.WHOLE)


@dataclass(frozen=True)
class Patient:
    labels: LabelMap
    tissues: TissueMaps | None = None
    study: Study | None = None
    age: float | None = None

    def __post_init__(self) -> None:
        check_extent(self.labels.grid.size, self.labels.grid.spacing.tolist(), "The tumour's label map")
        if self.age is not None and not 0 < self.age < 125:
            raise GliomaError(f"The age is {self.age:g}. Give it in years.", ("age",))
        if self.tumour is None:
            raise GliomaError(
                "The tumour is empty. Choose a segment or label that has voxels; a tumour without a core can be"
                " grown from its oedema."
            )
        if self.tissues is not None:
            in_brain = Grid.of(self.tumour).sample_labels(self.tissues.brain)[
                sitk.GetArrayViewFromImage(self.tumour) > 0
            ]
            if in_brain.mean() < _MIN_FRACTION_IN_TISSUE:
                raise GliomaError(
                    "The tissue maps do not overlap the tumour. Give maps in the same space as its label map."
                )

    def _cropped(self, mask: np.ndarray) -> sitk.Image | None:
        if not mask.any():
            return None
        box = bounding_box(mask)
        padded = tuple(slice(part.start - 1, part.stop + 1) for part in box)
        return self.labels.grid.crop(padded).image(np.pad(mask[box], 1))

    @cached_property
    def tumour(self) -> sitk.Image | None:
        return self._cropped(growing_mask(self.labels))

    @cached_property
    def oedema(self) -> sitk.Image | None:
        return self._cropped(self.labels.mask(Role.OEDEMA))

    @cached_property
    def cavity(self) -> sitk.Image | None:
        return self._cropped(self.labels.mask(Role.CAVITY))

    @cached_property
    def tumour_grid(self) -> Grid:
        assert self.tumour is not None
        return Grid.of(self.tumour)

    @cached_property
    def tumour_voxels(self) -> int:
        return int(np.count_nonzero(sitk.GetArrayViewFromImage(self.tumour)))

    @cached_property
    def to_atlas(self) -> sitk.Transform:
        assert self.study is not None
        contrast = best_for_atlas(self.study.channels)
        return register_atlas(shipped_atlas(), self.study.image(contrast), contrast)

    @cached_property
    def fissure(self) -> sitk.Image:
        assert self.tissues is not None
        return fissure_distance(self.tissues, [image for image in (self.tumour, self.oedema) if image is not None])

    @property
    def inputs(self) -> set[str]:
        """Which of INPUT_TITLES are there."""
        present = {"tissues": self.tissues, "template": self.study, "age": self.age}
        return {name for name, value in present.items() if value is not None} | set(
            self.study.channels if self.study else ()
        )
