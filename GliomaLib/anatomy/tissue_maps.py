"""Grey matter, white matter and CSF probabilities, in the forms that SPM, FSL and others write."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import bounding_box, fill_holes
from GliomaLib.core.grids import Grid
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.limits import check_volume
from GliomaLib.imaging.volumes import whole_numbers

TISSUE_TITLES = {"gm": "grey matter", "wm": "white matter", "csf": "CSF"}


_NAME_PATTERNS = {"gm": r"^c1\w|pve_1$|\bgm\b", "wm": r"^c2\w|pve_2$|\bwm\b", "csf": r"^c3\w|pve_0$|\bcsf\b"}


def tissue_in_name(name: str) -> str | None:
    """The tissue that a volume's name states, as SPM and FSL write them."""
    return next((tissue for tissue, pattern in _NAME_PATTERNS.items() if re.search(pattern, name.lower())), None)


@dataclass(frozen=True)
class TissueMaps:
    """Probabilities that add up to 1 at most, on a canonical grid cropped to the brain."""

    gm: sitk.Image
    wm: sitk.Image
    csf: sitk.Image
    brain: sitk.Image

    @classmethod
    def from_arrays(cls, grid: Grid, gm: np.ndarray, wm: np.ndarray, csf: np.ndarray) -> "TissueMaps":
        total = gm + wm + csf
        if not (total > 0.5).any():
            raise GliomaError("The tissue maps are empty. Give this patient's grey matter, white matter and CSF maps.")
        box = bounding_box(total > 0.5, 2)
        grid, total = grid.crop(box), total[box]
        maps = [grid.image((tissue[box] / np.maximum(total, 1)).astype(np.float32)) for tissue in (gm, wm, csf)]
        return cls(maps[0], maps[1], maps[2], grid.image(fill_holes(total > 0.5)))

    @classmethod
    def from_probabilities(cls, images: Mapping[str, sitk.Image]) -> "TissueMaps":
        """From "gm", "wm" and "csf", each on any grid: floats from 0 to 1, or bytes from 0 to 255."""
        if missing := [title for name, title in TISSUE_TITLES.items() if name not in images]:
            raise GliomaError(
                f"The {' and '.join(missing)} map is missing. Give all three tissue maps, or none and a T1."
            )
        scaled = {name: _probabilities(images[name], f"The {title} map") for name, title in TISSUE_TITLES.items()}
        grid = Grid.of(scaled["gm"]).canonical()
        gm, wm, csf = (grid.sample(scaled[name]) for name in TISSUE_TITLES)
        for one, other in ((gm, wm), (gm, csf), (wm, csf)):
            if one.any() and np.array_equal(one, other):
                raise GliomaError("Two of the tissue maps are the same volume. Give each tissue's own map.")
        return cls.from_arrays(grid, gm, wm, csf)

    @classmethod
    def from_volumes(cls, volumes: Sequence[sitk.Image], order: Sequence[str]) -> "TissueMaps":
        """From probability maps, or one label map. `order` names the first three maps, or labels 1 to 3."""
        if sorted(order) != sorted(TISSUE_TITLES):
            raise GliomaError("State the order of the tissues: gm,wm,csf as in SPM, or csf,gm,wm as in FSL.")
        if len(volumes) > 1:
            return cls.from_probabilities(dict(zip(order, volumes, strict=False)))
        check_volume(volumes[0], "The tissue label map")
        labels = whole_numbers(volumes[0], "The tissue label map")
        if labels.max() > 6:  # SPM has six classes.
            raise GliomaError(
                f"The tissue label map has values up to {labels.max()}. Give one with tissues 1, 2 and 3."
            )
        grid = Grid.of(volumes[0])
        return cls.from_probabilities({name: grid.image(labels == value) for value, name in enumerate(order, 1)})


def _probabilities(image: sitk.Image, what: str) -> sitk.Image:
    check_volume(image, what)
    stored = sitk.GetArrayViewFromImage(image)
    array = np.nan_to_num(stored.astype(np.float32))
    top = float(array.max())
    # An 8-bit T1 may reach 255 too, but only a probability has many voxels up there.
    if 230 <= top <= 255 and np.array_equal(array, np.rint(array)) and (array > 204).sum() > 0.05 * (array > 25).sum():
        array /= 255
    elif top > 1.1 or array.min() < -0.1:
        raise GliomaError(
            f"{what} is not a probability: its values run from {array.min():g} to {top:g}."
            " Give a map from 0 to 1, such as SPM's c1, c2 and c3."
        )
    return Grid.of(image).image(array.clip(0, 1))
