"""How well a predicted mask matches a true one."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import bounding_box


def _ratio(part: np.intp, whole: np.intp) -> float:
    return float(part / whole) if whole else 1.0


def dice(predicted: np.ndarray, true: np.ndarray) -> float:
    """Also the F-measure. Two empty masks score 1."""
    return _ratio(2 * np.count_nonzero(predicted & true), np.count_nonzero(predicted) + np.count_nonzero(true))


def sensitivity(predicted: np.ndarray, true: np.ndarray) -> float:
    """Also called recall."""
    return _ratio(np.count_nonzero(predicted & true), np.count_nonzero(true))


def precision(predicted: np.ndarray, true: np.ndarray) -> float:
    return sensitivity(true, predicted)


def specificity(predicted: np.ndarray, true: np.ndarray, brain: np.ndarray) -> float:
    """Inside the brain: counting the air around it would flatter any method."""
    return sensitivity(~predicted, brain & ~true)


def hausdorff_95(predicted: np.ndarray, true: np.ndarray, spacing: Sequence[float]) -> float:
    """The larger of the two 95th percentiles of surface distance, in mm; NaN if just one mask is empty."""
    if not (predicted.any() and true.any()):
        return math.nan if predicted.any() or true.any() else 0.0
    box = bounding_box(predicted | true, 1)
    surfaces = [mask[box] & ~ndimage.binary_erosion(mask[box]) for mask in (predicted, true)]
    distances = [ndimage.distance_transform_edt(~surface, sampling=spacing) for surface in surfaces]
    return float(max(np.percentile(distances[0][surfaces[1]], 95), np.percentile(distances[1][surfaces[0]], 95)))
