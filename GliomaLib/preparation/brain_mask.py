"""Brain extraction: the atlas says roughly where the brain ends, and the dark skull says exactly."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.anatomy.atlas import shipped_atlas
from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.filters import WeightedMeans, bounding_box, closed, gaussian, over_cube, signed_distance
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import brightness, foreground
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.registration import REGISTRATION_MM
from GliomaLib.core.resampling import shrunk
from GliomaLib.preparation.atlas_placement import place_atlas, vertex_of
from GliomaLib.preparation.brain_surface import fit_surface

# One contrast is used wherever it has data: a mean of several blurs the thin skull. FLAIR comes first, because CSF and
# bone are both dark in it and a tumour is not.
_PREFERENCE = ("flair", "t1", "t1c", "t2")
_BRIGHTEST = 1.1  # Times the brain's median. Fat and tumour are clipped to it, so that only darkness makes an edge.
_NORMAL_TISSUE = (0.6, 1.35)  # The same unit
_FAT = 1.5  # Times typical tissue of the head
_SCALP_BRIGHTNESS = (0.07, 0.25)  # The same unit: limits for the threshold that separates scalp from air
_SCALP_VOXELS = 6
_SHADE = 0.4
_SHADE_SIGMA_VOXELS, _SHADE_AIR_FRACTION = 4.0, 0.13  # The shade is full from this fraction of air nearby
_VAULT_VOXELS = (35, 50)  # Below the vertex: where the shade starts to fade, and where it ends
_AIR_PERCENTILE = 3
_BIAS_SIGMA_VOXELS = 10
_CENTRE_SIGMA_VOXELS = 6
_MARGIN_BRIGHTNESS, _MARGIN_VOXELS = (0.45, 0.85), (-0.3, 0.8)  # The mask keeps off bone and takes in bright tissue
_FAR_VOXELS = 20.0
# docs/clinical-scans.md has the figures behind these.
MIN_CORRELATION = 0.45
MIN_DARK_RIM = 0.68


@dataclass(frozen=True)
class FoundBrain:
    """The brain in a whole head, with the CSF in its sulci, and how well it fits."""

    distance: sitk.Image  # From its surface, negative inside, in voxels of 2 mm
    correlation: float  # Between the head and the atlas
    dark_rim: float  # The fraction of the surface that has CSF or bone just outside it

    def corners(self) -> np.ndarray:
        """Of a box around the brain."""
        return Grid.of(self.distance).crop(bounding_box(sitk.GetArrayViewFromImage(self.distance) < 0, 1)).corners()

    def mask(self, grid: Grid) -> np.ndarray:
        return grid.sample(self.distance, outside=_FAR_VOXELS) < 0

    def warnings(self) -> tuple[Caveat, ...]:
        if self.correlation >= MIN_CORRELATION and self.dark_rim >= MIN_DARK_RIM:
            return ()
        message = (
            "The brain mask does not look like a brain, so tumour may have been cut away or scalp left in."
            " Look at the mask, and give your own if it is wrong."
        )
        return (Caveat("brain-mask", message),)


def extract_brain(scans: Mapping[str, sitk.Image], region: Grid) -> FoundBrain:
    """Find the brain in whole-head scans.

    Parameters
    ----------
    scans : mapping of contrast to image
        Aligned in patient space, each on a grid of its own, and zero where there is no data.
    region : Grid
        Covers the head.
    """
    grid = region.isotropic(REGISTRATION_MM)
    names = [name for name in _PREFERENCE if name in scans]
    level, seen = _mosaic([_coarse_brightness(scans[name], grid) for name in names])
    head = foreground(level)
    box = bounding_box(head, _SCALP_VOXELS)
    level, seen, head = level[box], seen[box], head[box]
    grid = grid.crop(box)
    depth = gaussian(head, _CENTRE_SIGMA_VOXELS)
    scalp = _with_dim_scalp(level, head)
    level = level / np.median(level[depth >= 0.9 * depth.max()])

    # Air is painted as tissue, or the scalp's outer edge would pass for the brain's.
    under_skin = over_cube(head, np.minimum, 5) | over_cube(scalp, np.minimum, 7)
    in_view = np.logical_or.reduce([FieldOfView.of(Grid.of(scan)).mask(grid) for scan in scans.values()])
    shade = _vault_shade(scalp, in_view)

    def tissue(inside: np.ndarray, brightest: float) -> np.ndarray:
        return np.asarray(shade * np.where(under_skin, np.minimum(_without_bias(level, inside), brightest), 1))

    distance, correlation = _expected_surface(tissue(under_skin, _BRIGHTEST), seen, head, names[0])
    even = tissue(distance < -1, 1)
    distance, dark_rim = fit_surface(distance, even, seen)
    margin = np.interp(even, _MARGIN_BRIGHTNESS, _MARGIN_VOXELS).astype(np.float32)
    distance = np.where(over_cube(seen, np.maximum), distance - margin, np.maximum(distance, 1))
    # One voxel wider, since the 2 mm grid may end just short of a scan.
    wider = grid.crop(tuple(slice(-1, length + 1) for length in grid.shape))
    return FoundBrain(wider.image(np.pad(distance, 1, mode="edge")), correlation, dark_rim)


def _coarse_brightness(scan: sitk.Image, grid: Grid) -> np.ndarray:
    """Brightness over that of air, which is grey in a noisy scan. Zero still means no data."""
    array = sitk.GetArrayViewFromImage(scan)
    level = brightness(array)
    air = np.float32(min(np.percentile(level[array != 0][::17], _AIR_PERCENTILE), 0.5))
    # Fat is clipped before voxels are averaged, or it would drown the thin skull.
    level = np.clip((level - air) / (1 - air), np.float32(1e-3), np.float32(_FAT)) * (array != 0)
    return grid.sample(shrunk(Grid.of(scan).image(level), REGISTRATION_MM))


def _with_dim_scalp(level: np.ndarray, head: np.ndarray) -> np.ndarray:
    """With fat suppression `head` lacks the scalp, which a threshold just above the noise finds."""
    air = level[~over_cube(head, np.maximum, 2 * _SCALP_VOXELS - 1)]
    noise = np.percentile(air, 90) if len(air) else 0
    return foreground(level, float(np.clip(2 * noise, *_SCALP_BRIGHTNESS)))


def _vault_shade(head: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    """A factor that dims the outer 12 mm or so of the top of the head.

    Where marrow is as bright as brain the skull cannot be seen, and this weak edge stands in for it.
    """
    air = WeightedMeans(in_view)(~head, _SHADE_SIGMA_VOXELS)
    below_vertex = vertex_of(head) - np.arange(len(head), dtype=np.float32)[:, None, None]
    vault = np.interp(below_vertex, _VAULT_VOXELS, (1, 0)).astype(np.float32)
    return np.asarray(1 - _SHADE * vault * (air / _SHADE_AIR_FRACTION).clip(0, 1))


def _mosaic(levels: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """At each voxel the first scan that has data, and where any has."""
    mosaic, seen = levels[0], _has_data(levels[0])
    for level in levels[1:]:
        # The last voxel before a scan ends is only partly filled, and would look like bone.
        mosaic = np.where(over_cube(seen, np.minimum), mosaic, np.maximum(mosaic, level))
        seen = seen | _has_data(level)
    return mosaic, seen


def _has_data(level: np.ndarray) -> np.ndarray:
    """Where a scan is not zero, and in gaps as thin as the skull, which some scanners set to zero."""
    return closed(level != 0, 5)


def _without_bias(level: np.ndarray, inside: np.ndarray) -> np.ndarray:
    normal = inside & (level > _NORMAL_TISSUE[0]) & (level < _NORMAL_TISSUE[1])
    return np.asarray(level / WeightedMeans(normal)(level, _BIAS_SIGMA_VOXELS).clip(*_NORMAL_TISSUE))


def _expected_surface(
    tissue: np.ndarray, seen: np.ndarray, head: np.ndarray, contrast: str
) -> tuple[np.ndarray, float]:
    """The signed distance from the surface of the atlas's brain, once it is placed in the head, and the fit."""
    layers = shipped_atlas().layers
    template = np.minimum(layers[contrast], _BRIGHTEST)
    distance = signed_distance(layers["brain"] > 0.5).astype(np.float32)
    matrix, correlation = place_atlas(tissue, seen, head, template, distance)
    to_atlas = np.linalg.inv(np.vstack([matrix, [0, 0, 0, 1]]))
    smooth = gaussian(distance - _FAR_VOXELS, 1.0) + _FAR_VOXELS
    return ndimage.affine_transform(smooth, to_atlas, output_shape=head.shape, order=1, cval=_FAR_VOXELS), correlation
