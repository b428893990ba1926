"""What the network is shown: each contrast on the scale of the healthy brain, packed into 2 mm voxels."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import halve, over_cube
from GliomaLib.core.study import Study
from GliomaLib.core.threads import by_key_in_threads, in_threads
from GliomaLib.segmentation.network.architecture import BLOCK, BRAIN, EARLIER_TUMOUR, INPUTS, INTENSITIES, OPERATED
from GliomaLib.segmentation.network.shading import shaded_like

_SLICES_PER_TASK = 2  # Few, so that they are transposed in the processor's cache
_SAMPLE_STEP = 3  # Voxels
_OUTLIER_SPREADS = 2.0
_CLIPPING_ROUNDS = 3
_SATURATION_SPREADS = 8.0
_FULL_COVERAGE = 0.98
_LARGEST_DARK_SPOT_MM = 7


class Shown(NamedTuple):
    """Aligned 1 mm arrays with even sides, and what the user has said."""

    contrasts: Sequence[np.ndarray | None]  # Normalized, in the order of CONTRASTS
    brain: np.ndarray
    operated: bool = False
    earlier_tumour: np.ndarray | None = None

    @classmethod
    def of(cls, study: Study) -> "Shown":
        scans = by_key_in_threads(lambda name: normalized(study.channels[name], study.brain), study.channels)
        return cls(as_shown(scans), study.brain, bool(study.operated), study.earlier_tumour)

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Shown":
        """With the same change to every array."""
        earlier, *contrasts = (
            None if each is None else change(each) for each in (self.earlier_tumour, *self.contrasts)
        )
        return Shown(contrasts, change(self.brain), self.operated, earlier)


def as_shown(scans: Mapping[str, np.ndarray]) -> list[np.ndarray | None]:
    """Normalized scans in the order of CONTRASTS, with T1 shaded like T1C."""
    if {"t1", "t1c"} <= scans.keys():
        scans = {**scans, "t1": shaded_like(scans["t1"], scans["t1c"])}
    return [scans.get(name) for name in CONTRASTS]


def normalized(scan: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """A contrast in spreads from the healthy brain's median, and exactly zero where it has no data."""
    sample = (slice(None, None, _SAMPLE_STEP),) * 3
    values = scan[sample][brain[sample]]
    measured = values[values != 0]
    median, spread = _healthy_level(measured)
    has_data = brain if len(measured) >= _FULL_COVERAGE * len(values) else brain & _imaged(scan)
    spreads = saturated((scan[has_data] - np.float32(median)) / np.float32(spread))
    spreads[spreads == 0] = 1e-3
    result = np.zeros(scan.shape, np.float32)
    result[has_data] = spreads
    return result


def saturated(spreads: np.ndarray) -> np.ndarray:
    """With the extremes squeezed."""
    return np.asarray(spreads / (1 + np.abs(spreads) / np.float32(_SATURATION_SPREADS)))


def unsaturated(spreads: np.ndarray) -> np.ndarray:
    return np.asarray(spreads / np.maximum(1 - np.abs(spreads) / np.float32(_SATURATION_SPREADS), 0.1))


def _healthy_level(values: np.ndarray) -> tuple[float, float]:
    """The median and half the 16–84% range, without the outliers: a large tumour would shift both."""
    kept = values
    for _ in range(_CLIPPING_ROUNDS):
        low, median, high = np.percentile(kept, [16, 50, 84])
        spread = max((high - low) / 2, 0.01 * np.abs(values).mean())
        kept = values[np.abs(values - median) <= _OUTLIER_SPREADS * spread]
    return float(median), float(spread)


def _imaged(scan: np.ndarray) -> np.ndarray:
    """Zero means no data where a scan stops short, but a small spot of zeros is only dark."""
    return over_cube(over_cube(scan != 0, np.maximum, _LARGEST_DARK_SPOT_MM), np.minimum, _LARGEST_DARK_SPOT_MM)


def packed(shown: Shown, shape: Sequence[int]) -> np.ndarray:
    """The network's input (z, y, x, channel) at 2 mm. It has `shape`, and is zero beyond the arrays."""
    inputs = np.zeros((*shape, INPUTS), np.float32)
    depth, height, width = (side // 2 for side in shown.brain.shape)

    def pack(first: int) -> None:
        last = min(first + _SLICES_PER_TASK, depth)
        slab = slice(2 * first, 2 * last)
        planes = np.zeros((INPUTS, last - first, height, width), np.float32)
        for index, contrast in enumerate(shown.contrasts):
            if contrast is not None:
                block = planes[index * BLOCK : (index + 1) * BLOCK]
                block.reshape(2, 2, 2, *planes.shape[1:])[:] = _by_corner(contrast[slab])
                planes[INTENSITIES + index] = (block != 0).any(axis=0)
        planes[BRAIN] = halve(shown.brain[slab])
        if shown.operated:
            planes[OPERATED] = planes[BRAIN]
        if shown.earlier_tumour is not None:
            planes[EARLIER_TUMOUR] = halve(shown.earlier_tumour[slab]) * planes[BRAIN]
        inputs[first:last, :height, :width] = np.moveaxis(planes, 0, -1)

    in_threads(pack, range(0, depth, _SLICES_PER_TASK))
    return inputs


def _by_corner(array: np.ndarray) -> np.ndarray:
    depth, height, width = array.shape
    return array.reshape(depth // 2, 2, height // 2, 2, width // 2, 2).transpose(1, 3, 5, 0, 2, 4)


def in_blocks(volumes: np.ndarray) -> np.ndarray:
    """(volume, z, y, x) at 1 mm as (z, y, x, volume, 1 mm voxel) at 2 mm."""
    count, depth, height, width = volumes.shape
    corners = np.stack([_by_corner(volume) for volume in volumes])
    return corners.reshape(count, BLOCK, depth // 2, height // 2, width // 2).transpose(2, 3, 4, 0, 1)


def from_blocks(blocks: np.ndarray) -> np.ndarray:
    """The inverse of `in_blocks`."""
    depth, height, width, count, _ = blocks.shape
    split = blocks.reshape(depth, height, width, count, 2, 2, 2)
    return split.transpose(3, 0, 4, 1, 5, 2, 6).reshape(count, 2 * depth, 2 * height, 2 * width)
