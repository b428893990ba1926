"""Features of where a 2 mm voxel lies in the tumour that the previous stage found."""

import itertools

import numpy as np

from GliomaLib.core.filters import WeightedMeans, gaussian, over_cube
from GliomaLib.segmentation.context.features.appearance import Features
from GliomaLib.segmentation.context.normalized_study import COARSE_MM

# Steps along the 6 axial and 8 diagonal directions. In this order, ray i is opposite ray -1 - i.
_RAYS = [step for step in itertools.product((-1, 0, 1), repeat=3) if np.count_nonzero(step) in (1, 3)]
# Floors under the maxima that features are divided by, so that a study without a tumour is not scaled up to one
_MIN_PEAK_PROBABILITY, _MIN_PEAK_CENTRALITY, _MIN_PEAK_ENHANCING = np.float32(0.15), np.float32(0.05), np.float32(0.3)
_PEAK_SIGMA_MM, _CENTRALITY_SIGMA_MM, _ENHANCING_PEAK_SIGMA_MM = 4, 8, 1.4
_CLOSING_VOXELS = 7  # The side of the cube that closes gaps in an enhancing ring: 14 mm
# The fraction of a ray that survives each voxel. Rays in search of enhancement survive only inside the tumour.
_BRAIN_TRANSMISSION, _MAX_TUMOUR_TRANSMISSION, _TUMOUR_TRANSMISSION_GAIN = 0.93, 0.99, 1.5
_GAP_DAMPING = np.float32(0.05)  # In squared interquartile ranges; steadies a ratio where two tissues look alike.


def probability_features(name: str, probability: np.ndarray, brain: WeightedMeans) -> Features:
    """A region's probability on the 2 mm grid, its local means, and its ratio to the study's highest."""
    yield name, probability
    for mm in (2, 4, 8):
        yield f"{name} mean {mm}", brain(probability, mm / COARSE_MM)
    smooth = gaussian(probability, _PEAK_SIGMA_MM / COARSE_MM)
    yield f"{name} against peak", smooth / max(smooth.max(), _MIN_PEAK_PROBABILITY)


def lesion_features(probabilities: list[np.ndarray], brain: WeightedMeans) -> Features:
    """How confident the tumour is near a voxel, how much of it enhances, and whether it surrounds the voxel.

    Parameters
    ----------
    probabilities : list of 3D arrays
        The previous stage's, on the 2 mm grid: whole tumour, and with T1C also core and enhancing tumour.
    brain : WeightedMeans
        Gaussian means over the brain's voxels.
    """
    whole = probabilities[0]
    yield "confidence 6", WeightedMeans(whole)(whole, 6 / COARSE_MM)
    # A core that does not enhance usually lies deep in the tumour, far from its rim.
    inside = gaussian(whole > 0.5, _CENTRALITY_SIGMA_MM / COARSE_MM)
    yield "centrality", inside / max(inside.max(), _MIN_PEAK_CENTRALITY)
    yield from _enclosure("tumour", whole**2, _BRAIN_TRANSMISSION * brain.weights, brain.weights)
    if len(probabilities) > 1:
        enhancing = probabilities[2]
        for mm in (6, 24):
            yield f"enhancing share {mm}", WeightedMeans(whole**2)(enhancing**2, mm / COARSE_MM)
        peak = max(gaussian(enhancing, _ENHANCING_PEAK_SIGMA_MM / COARSE_MM).max(), _MIN_PEAK_ENHANCING)
        wall = np.minimum(enhancing / peak, 1)
        yield "enhancing closed", over_cube(over_cube(wall, np.maximum, _CLOSING_VOXELS), np.minimum, _CLOSING_VOXELS)
        transmission = np.minimum(_TUMOUR_TRANSMISSION_GAIN * whole, _MAX_TUMOUR_TRANSMISSION)
        yield from _enclosure("enhancing", wall, transmission, brain.weights)


def _enclosure(name: str, wall: np.ndarray, transmission: np.ndarray, brain: np.ndarray) -> Features:
    """How far a region surrounds each voxel, as an enhancing ring surrounds necrosis.

    Rays are cast from each voxel in 14 directions. At each voxel on its way, a ray hits with the probability `wall`,
    and otherwise continues with the probability `transmission`. "encloses" is the fraction of rays that hit. It leaves
    out those that exit the brain, since a ring at the brain's surface may be open there. "flanks" and "flanks once" are
    the mean and the maximum, over pairs of opposite rays, of the pair's lower probability of a hit.
    """
    transmitted = (1 - wall) * transmission
    hits = np.stack([_hit_probability(wall, transmitted, step) for step in _RAYS])
    escaped = np.add.reduce([_hit_probability(1 - brain, transmitted, step) for step in _RAYS])
    yield f"{name} encloses", hits.sum(axis=0) / np.maximum(len(_RAYS) - escaped, 1)
    opposite = np.minimum(hits[: len(_RAYS) // 2], hits[: len(_RAYS) // 2 - 1 : -1])
    yield f"{name} flanks", opposite.mean(axis=0)
    yield f"{name} flanks once", opposite.max(axis=0)


def _hit_probability(target: np.ndarray, transmitted: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
    """For each voxel, the probability that a ray from it in the direction of `-step` hits `target`."""
    # Flip and transpose so that the rays run along the first axis, and then each plane follows from the one before.
    axis = int(np.flatnonzero(step)[0])
    flipped = tuple(index for index, part in enumerate(step) if part < 0)
    target, transmitted = (
        np.ascontiguousarray(np.moveaxis(np.flip(array, flipped), axis, 0)) for array in (target, transmitted)
    )
    result = np.zeros_like(target)
    here, behind = ((slice(1, None),) * 2, (slice(-1),) * 2) if all(step) else ((), ())
    for index in range(1, len(result)):
        result[index][here] = (target[index - 1] + transmitted[index - 1] * result[index - 1])[behind]
    return np.flip(np.moveaxis(result, 0, axis), flipped)


def relative_intensity_features(name: str, values: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> Features:
    """Where an intensity lies between the local mean intensities of two tissues.

    "past midpoint" is its difference from their average. "fraction" is 0 at the mean `outside`, and nearly 1 at the
    mean `inside`. All arrays have one shape, and are in normalized intensity.
    """
    gap = inside - outside
    yield f"{name} past midpoint", values - (inside + outside) / 2
    yield f"{name} fraction", (values - outside) * gap / (gap * gap + _GAP_DAMPING)
