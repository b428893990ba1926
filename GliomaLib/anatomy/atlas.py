"""Our own normal-brain atlas, and its registration to a patient."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import gaussian
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import brightness
from GliomaLib.core.registration import REGISTRATION_MM, centroid, refine, without_outliers
from GliomaLib.core.resampling import at_spacing
from GliomaLib.imaging.model_files import ASSETS, Arrays, Metadata, load_model, require_array, save_model
from GliomaLib.imaging.outputs import Destination

ASSET = "atlas.glioma"
TISSUES = ("csf", "gm", "wm")
LAYERS = (*CONTRASTS, *TISSUES, "brain")


@dataclass(frozen=True)
class Atlas:
    """Mean contrasts (typical tissue is 1), tissue priors and the brain's probability, at 2 mm."""

    grid: Grid
    layers: dict[str, np.ndarray]

    def image(self, layer: str) -> sitk.Image:
        return self.grid.image(self.layers[layer])

    def on(self, grid: Grid, layer: str, to_atlas: sitk.Transform) -> np.ndarray:
        return grid.sample(self.image(layer), transform=to_atlas)

    def save(self, path: Destination, cases: list[str]) -> None:
        tops = {name: float(layer.max()) for name, layer in self.layers.items()}
        arrays = {
            name: np.rint(layer.clip(0) * (255 / tops[name])).astype(np.uint8) for name, layer in self.layers.items()
        }
        save_model(path, "atlas", {"origin": self.grid.origin.tolist(), "tops": tops, "cases": cases}, arrays)

    @classmethod
    def from_stored(cls, metadata: Metadata, arrays: Arrays) -> "Atlas":
        grid = Grid(arrays["brain"].shape[::-1], np.array(metadata["origin"], float), REGISTRATION_MM * np.eye(3))
        for name in LAYERS:
            require_array(arrays[name], np.uint8, grid.shape, name)
        return cls(grid, {name: arrays[name] * np.float32(metadata["tops"][name] / 255) for name in LAYERS})


@cache
def shipped_atlas() -> Atlas:
    return load_model(ASSETS / ASSET, {"atlas": Atlas.from_stored})


def best_for_atlas(channels: Mapping[str, object]) -> str:
    return next(name for name in CONTRASTS if name in channels)


def register_atlas(atlas: Atlas, scan: sitk.Image, contrast: str, start: np.ndarray | None = None) -> sitk.Transform:
    """The affine transform from a patient's points to the atlas's.

    `start` is a guess at the centre of the brain in a whole head; a stripped brain needs none.
    """
    coarse = at_spacing(scan, REGISTRATION_MM)
    array, grid = sitk.GetArrayFromImage(coarse), Grid.of(coarse)
    # Padded, so that the atlas still meets data where the scan was cropped close.
    padded = grid.crop(tuple(slice(-8, length + 8) for length in grid.shape))
    moving = without_outliers(padded.image(np.pad(brightness(array), 8)))
    brain = atlas.layers["brain"] > 0.5
    centre = centroid(brain, atlas.grid)
    target = centroid(array != 0, grid) if start is None else start
    # The rim is dark in the atlas, as bone is in a head.
    with_rim = gaussian(brain, 2.0) > 0.15

    similarity = sitk.Similarity3DTransform()
    similarity.SetCenter(centre.tolist())
    similarity.SetTranslation((target - centre).tolist())
    refine(atlas.image(contrast), moving, similarity, with_rim, levels=(4, 2))
    affine = sitk.AffineTransform(similarity.GetMatrix(), similarity.GetTranslation(), similarity.GetCenter())
    refine(atlas.image(contrast), moving, affine, with_rim, levels=(2, 1), samples=12_000)
    inverse: sitk.Transform = affine.GetInverse()
    return inverse
