"""Telling tissue from air, whatever the intensity scale."""

import numpy as np

from GliomaLib.core.filters import closed, fill_holes_by_slice, gaussian, largest_component

MAX_BRAIN_ML = 2600


def is_signed(values: np.ndarray) -> bool:
    """Whether so many of the non-zero values are negative that zero cannot mean dark, as after z-scoring."""
    return bool((values < 0).mean() > 0.15)


def brightness(array: np.ndarray) -> np.ndarray:
    """The array scaled so that air is about 0 and typical tissue about 1."""
    values = array[array != 0][::3]
    if len(values) == 0:
        return np.zeros_like(array)
    floor = np.percentile(values, 1) if is_signed(values) else 0
    values = values - floor
    level = np.median(values[values > 0.15 * np.percentile(values, 98)]) if values.max() > 0 else 1
    return np.asarray((array - floor) / level * (array != 0), np.float32)


def foreground(array: np.ndarray, threshold: float = 0.25) -> np.ndarray:
    """The head, or the brain of a stripped scan, as a solid mask on a grid of about 2 mm.

    `threshold` is the `brightness` that separates it from air.
    """
    tissue = gaussian(np.minimum(brightness(array), 1), 0.7) > threshold
    # Slice by slice, because the neck is open where the scan ends.
    return fill_holes_by_slice(largest_component(closed(tissue, 5)))
