"""Features of a 1 mm voxel. Scales in names are Gaussian σ in millimetres."""

import numpy as np

from GliomaLib.core.filters import WeightedMeans, double, gaussian, over_cube
from GliomaLib.segmentation.context.features.appearance import Features


def detail_features(name: str, values: np.ndarray, brain: WeightedMeans) -> Features:
    """A channel's value on the 1 mm grid, its local means and their difference, and its extremes in a 3 mm cube."""
    narrow, wide = brain(values, 0.7), brain(values, 1.5)
    yield f"{name} fine", values
    yield f"{name} fine mean 0.7", narrow
    yield f"{name} fine mean 1.5", wide
    yield f"{name} fine detail", narrow - wide
    yield f"{name} fine maximum", over_cube(values, np.maximum)
    yield f"{name} fine minimum", over_cube(values, np.minimum)


def upsampled_probability_features(name: str, probability: np.ndarray) -> Features:
    """A region's probability, as it is and smoothed, interpolated from the 2 mm grid to the 1 mm grid."""
    yield f"{name} fine", double(probability)
    yield f"{name} fine mean 2", double(gaussian(probability, 1))
