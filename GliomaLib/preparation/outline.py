"""The brain of scans that are stripped already."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import WeightedMeans, closed, fill_holes, over_cube
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import brightness, is_signed
from GliomaLib.core.threads import in_threads
from GliomaLib.preparation.coverage import MIN_COVERAGE, find_cuts

MAX_FAINT_EDGE = 0.18  # The fraction of an outline's voxels that may be faint before it counts as blurred
_RIM_BRIGHTNESS = 0.4  # Times that just inside. Under a half, since a brain is a little darker at its surface
_FAINT = 0.06  # Times typical tissue


def stripped_brain(scans: Mapping[str, sitk.Image], grid: Grid) -> np.ndarray:
    """Where at least half of the scans that reach a voxel have brain. They are aligned in patient space."""
    outlines = in_threads(lambda scan: _outline_on(scan, grid), scans.values())
    sizes = [np.count_nonzero(outline) for outline in outlines]
    votes = np.add.reduce(outlines, dtype=np.uint8)
    voters = np.full(grid.shape, len(outlines), np.uint8)
    for outline, size in zip(outlines, sizes, strict=True):
        if size < MIN_COVERAGE * max(sizes):
            voters -= ~(outline | find_cuts(outline, grid)[0].mask(grid))
    return np.asarray(2 * votes >= np.maximum(voters, 1))


def _outline_on(scan: sitk.Image, grid: Grid) -> np.ndarray:
    array = sitk.GetArrayViewFromImage(scan)
    outline = Grid.of(scan).image(_without_blur(array) if faint_edge_fraction(array) > MAX_FAINT_EDGE else array != 0)
    if grid.shares_lattice(Grid.of(scan)):
        return grid.sample_labels(outline).view(bool)
    return grid.sample(outline) > 0.5


def faint_edge_fraction(array: np.ndarray) -> float:
    """The fraction of a stripped scan's outermost voxels that are nearly zero, as interpolation leaves them."""
    sample = array[::4, ::4, ::4]
    sample = sample[sample != 0]
    if len(sample) == 0:
        return 0.0
    faint = _FAINT * np.median(sample[np.abs(sample) > _FAINT * np.percentile(sample, 98)])
    if is_signed(sample[np.abs(sample) > abs(faint)]):
        return 0.0
    edges = []
    for axis in range(3):
        rows = np.moveaxis(array, axis, -1)[::6, ::6]
        rows = rows[rows.any(axis=-1)]
        edges += [side[np.arange(len(side)), (side != 0).argmax(axis=1)] for side in (rows, rows[:, ::-1])]
    return float((np.abs(np.concatenate(edges)) < faint).mean())


def _without_blur(array: np.ndarray) -> np.ndarray:
    """The outline before resampling blurred it: where a voxel is about half as bright as those just inside."""
    level = brightness(array.clip(0))
    solid = fill_holes(closed(level > _FAINT))
    inside = over_cube(solid, np.minimum)
    return np.asarray(inside | (solid & (level > _RIM_BRIGHTNESS * WeightedMeans(inside)(level, 0.7))))
