"""Telling lesions from false alarms in a probability field on the 1 mm grid, by each one's confident volume."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.filters import bounding_box, connected_pieces, gaussian, over_cube

_MIN_PROBABILITY = 0.02  # Anything lower is set to zero.
_LESION_PROBABILITY = 0.4  # Candidate lesions are the connected components above this.
_FALLBACK_CONFIDENT_MM3 = 1000
_CLEARED_CUBE_MM = 5  # Cleared around each voxel of a rejected component, to remove its faint rim too
# A kept lesion keeps its faint rim, for low values of θ, as far as its blurred mask stays above this level.
_RIM_SIGMA_MM, _RIM_LEVEL = 3.0, 0.01
_MIN_NEAR_MISS_MM3 = 50
_MOST_NEAR_MISSES = 10


@dataclass(frozen=True)
class LesionFilter:
    """Keep a connected component if enough of it is confident, whatever the size of the others.

    So a small second lesion can stay, and a healthy brain can end with nothing. Each method tunes its own numbers.
    """

    confident_probability: float
    min_confident_mm3: int
    min_confident_fraction: float = 0.2  # Of a component's volume

    def __call__(self, probability: np.ndarray) -> np.ndarray:
        """The field with zeros away from the kept lesions. This is what θ thresholds."""
        components, count = connected_pieces(probability > _LESION_PROBABILITY)
        size = np.bincount(components[probability > _LESION_PROBABILITY], minlength=count + 1)
        confident = np.bincount(components[probability > self.confident_probability], minlength=count + 1)
        accepted = confident >= np.maximum(self.min_confident_mm3, self.min_confident_fraction * size)
        if not accepted.any():
            # A large, mostly unconfident component is usually a bias-field artefact if there is a clear tumour
            # elsewhere. If there is none, reporting "no tumour" would be the worse mistake.
            accepted = confident >= _FALLBACK_CONFIDENT_MM3
        kept = accepted[components]
        with_rim = (gaussian(kept, _RIM_SIGMA_MM) > _RIM_LEVEL) | kept
        rejected = over_cube((components > 0) & ~kept, np.maximum, _CLEARED_CUBE_MM) & ~kept
        return np.where(with_rim & ~rejected & (probability > _MIN_PROBABILITY), probability, 0)


def near_misses(probability: np.ndarray, kept: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The peak voxel and probability of the largest components that a `LesionFilter` dropped, likeliest first."""
    dropped = (probability > _LESION_PROBABILITY) & (kept == 0)
    if not dropped.any():
        return []
    box = bounding_box(dropped)
    components, _ = connected_pieces(dropped[box])
    voxels, numbers, values = np.argwhere(components), components[components > 0], probability[box][components > 0]
    sizes = np.bincount(numbers)
    largest = [number for number in np.argsort(-sizes)[:_MOST_NEAR_MISSES] if sizes[number] >= _MIN_NEAR_MISS_MM3]
    peaks = sorted((int((values * (numbers == number)).argmax()) for number in largest), key=lambda peak: -values[peak])
    return [(voxels[peak] + [part.start for part in box], float(values[peak])) for peak in peaks]
