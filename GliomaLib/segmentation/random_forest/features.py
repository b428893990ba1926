"""Sections 2.2 to 2.4: normalization, the 16 features and missing data."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import over_cube
from GliomaLib.core.threads import in_threads
from GliomaLib.errors import GliomaError

FEATURE_NAMES = tuple(
    f"{contrast} {kind}" for contrast in CONTRASTS for kind in ("value", "minimum", "maximum", "mean")
)
LOWEST, LOWER_QUARTILE, UPPER_QUARTILE, HIGHEST = 200, 600, 800, 1200


@dataclass(frozen=True)
class VoxelFeatures:
    brain: np.ndarray  # At most one contrast is missing.
    columns: np.ndarray  # (16, brain voxels) float32
    complete: np.ndarray  # For each brain voxel: nothing was interpolated, so it may be trained on.


def normalize(array: np.ndarray, name: str) -> np.ndarray:
    """Section 2.2, as whole numbers. Zero is missing, and stays zero."""
    valid = array != 0
    values = array[valid]
    low, high = np.percentile(values, [25, 75]) if len(values) else (0, 0)
    if low == high:
        raise GliomaError(f"{name.upper()} has almost no contrast inside the brain. Give the original MR volume.")
    scaled = LOWER_QUARTILE + (values - low) * ((UPPER_QUARTILE - LOWER_QUARTILE) / (high - low))
    normalized = np.zeros(array.shape, np.int16)
    normalized[valid] = np.rint(
        np.clip(scaled, LOWEST, HIGHEST) + 1e-3
    )  # Off the halves, where rescaling would tip it.
    return normalized


def over_26_neighbours(array: np.ndarray, combine: np.ufunc, neutral: int) -> np.ndarray:
    """The two neighbours in the row, the two rows beside it and the two planes beside those."""
    result, block = np.full_like(array, neutral), array
    for axis in (2, 1, 0):
        source, target = np.moveaxis(block, axis, 0), np.moveaxis(result, axis, 0)
        combine(target[1:], source[:-1], out=target[1:])
        combine(target[:-1], source[1:], out=target[:-1])
        if axis:
            block = over_cube(block, combine, axes=[axis])
    return result


def channel_features(normalized: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Sections 2.3 and 2.4: each brain voxel's value, and the minimum, maximum and mean of its valid neighbours."""
    valid = normalized != 0
    count = over_26_neighbours(valid.view(np.uint8), np.add, 0)[brain]
    features = np.empty((4, len(count)), np.float32)
    value, minimum, maximum, mean = features
    value[:] = normalized[brain]
    minimum[:] = over_26_neighbours(np.where(valid, normalized, HIGHEST), np.minimum, HIGHEST)[brain]
    maximum[:] = over_26_neighbours(normalized, np.maximum, 0)[brain]
    np.divide(over_26_neighbours(normalized, np.add, 0)[brain], np.maximum(count, 1), out=mean)  # 26 × 1200 fits int16.
    alone = np.flatnonzero(count == 0)
    features[:, alone] = np.where(value[alone] > 0, value[alone], (LOWER_QUARTILE + UPPER_QUARTILE) / 2)
    np.copyto(value, mean, where=value == 0)
    return features


def voxel_features(channels: dict[str, np.ndarray]) -> VoxelFeatures:
    missing = np.add.reduce([(channels[name] == 0).view(np.uint8) for name in CONTRASTS], dtype=np.uint8)
    brain = missing <= 1
    columns = np.empty((len(CONTRASTS), 4, np.count_nonzero(brain)), np.float32)

    def fill(index: int) -> None:
        columns[index] = channel_features(normalize(channels[CONTRASTS[index]], CONTRASTS[index]), brain)

    in_threads(fill, range(len(CONTRASTS)))
    return VoxelFeatures(brain, columns.reshape(len(FEATURE_NAMES), -1), missing[brain] == 0)
