"""Features of what a 2 mm voxel and its surroundings look like. Scales in names are Gaussian σ in millimetres."""

from collections.abc import Iterator

import numpy as np

from GliomaLib.anatomy.midline import Plane
from GliomaLib.core.filters import WeightedMeans, over_cube
from GliomaLib.segmentation.context.normalized_study import COARSE_MM

Features = Iterator[tuple[str, np.ndarray]]
"""Each feature's name, with its value at every voxel."""

_SLOPE_LIMITS = (-2, 2)  # In interquartile ranges, so that vessels and tumour do not steer the fit
_PEAK_PERCENTILE = 99.7
_MIN_PEAK = np.float32(0.1)  # In interquartile ranges


def with_enhancement(channels: dict[str, np.ndarray], slope: float) -> dict[str, np.ndarray]:
    """The contrasts, plus the part of T1C that T1 does not explain."""
    if "t1" in channels and "t1c" in channels:
        return {**channels, "enhancement": channels["t1c"] - np.float32(slope) * channels["t1"]}
    return channels


def enhancement_slope(channels: dict[str, np.ndarray], tissue: np.ndarray) -> float:
    """The least-squares slope of normalized T1C against T1 within the mask `tissue`; 0 if either is missing."""
    if "t1" not in channels or "t1c" not in channels:
        return 0.0
    before, after = (np.clip(channels[name][tissue], *_SLOPE_LIMITS) for name in ("t1", "t1c"))
    return float(before @ after / (before @ before + 1e-6))


def position_features(brain: WeightedMeans, midline: Plane) -> Features:
    """Distance from the midline, depth below the brain's surface, and position along the first two array axes."""
    shape = brain.weights.shape
    yield "midline", np.abs(midline.distances(shape))
    for mm in (2, 6, 16):
        yield f"depth {mm}", brain.density(mm / COARSE_MM)
    for axis, name in enumerate(("height", "back")):
        mass = brain.weights.sum(axis=(1 - axis, 2))
        fraction = np.expand_dims(mass.cumsum() / mass.sum(), (1 - axis, 2))
        yield name, np.broadcast_to(fraction.astype(np.float32), shape)


def summary_features(name: str, values: np.ndarray, brain: WeightedMeans, mirror: np.ndarray) -> Features:
    """Four features of a contrast, with the arguments of `appearance_features`.

    A stage gets these for whichever version, bias-corrected or uncorrected, its other features do not use. Each version
    misleads on some scans, but seldom on the same ones.
    """
    narrow, wide = brain(values, 2 / COARSE_MM), brain(values, 5 / COARSE_MM)
    yield f"{name} mean 2", narrow
    yield f"{name} mean 5", wide
    yield f"{name} less mirror 5", wide - wide.take(mirror)
    yield f"{name} share of peak", values / _peak(narrow, brain)


def _peak(values: np.ndarray, brain: WeightedMeans) -> np.float32:
    return max(np.float32(np.percentile(values[brain.weights > 0][::5], _PEAK_PERCENTILE)), _MIN_PEAK)


def appearance_features(name: str, values: np.ndarray, brain: WeightedMeans, mirror: np.ndarray) -> Features:
    """Local means, variance, extremes and left-right asymmetry of one channel.

    Parameters
    ----------
    name : str
        The channel's name, which starts each feature's name.
    values : 3D array
        Normalized intensities on the 2 mm grid.
    brain : WeightedMeans
        Gaussian means over the brain's voxels.
    mirror : 3D int array
        The flat index of each voxel's counterpart in the other hemisphere.
    """
    means = {mm: brain(values, mm / COARSE_MM) for mm in (2, 4, 8, 24)}
    yield name, values
    for mm in (2, 4, 8):
        yield f"{name} mean {mm}", means[mm]
    yield f"{name} less mean 24", values - means[24]
    yield f"{name} mean 2 less mean 8", means[2] - means[8]
    yield f"{name} deviation 2", brain(values * values, 2 / COARSE_MM) - means[2] ** 2
    brightest, darkest = over_cube(values, np.maximum), over_cube(values, np.minimum)
    yield f"{name} maximum", brightest
    yield f"{name} minimum", darkest
    yield f"{name} closed", over_cube(brightest, np.minimum)
    yield f"{name} opened", over_cube(darkest, np.maximum)
    yield f"{name} above mirror", means[2] - over_cube(means[2], np.maximum).take(mirror)
    yield f"{name} below mirror", means[2] - over_cube(means[2], np.minimum).take(mirror)
    yield f"{name} less mirror 4", means[4] - means[4].take(mirror)
    yield f"{name} less mirror 8", means[8] - means[8].take(mirror)
    yield f"{name} share of peak", values / _peak(means[2], brain)
