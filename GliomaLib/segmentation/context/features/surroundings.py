"""Features of where a 2 mm voxel lies in the tumour that the previous stage found."""

import itertools

import numpy as np

from GliomaLib.core.filters import WeightedMeans, gaussian, over_cube
from GliomaLib.segmentation.context.features.appearance import Features


def probability_features(name: str, probability: np.ndarray, brain: WeightedMeans) -> Features:
    yield name, probability
    for mm in (2, 4, 8):
        yield f"{name} mean {mm}", brain(probability, mm / 2)
    smooth = gaussian(probability, 2)
    yield f"{name} against peak", smooth / max(smooth.max(), np.float32(0.15))


def lesion_features(probabilities: list[np.ndarray], brain: WeightedMeans) -> Features:
    """How sure the belief is nearby, what the lesion there is made of, and what encloses the voxel."""
    whole = probabilities[0]
    yield "confidence 6", WeightedMeans(whole)(whole, 3)
    # Deep in the tumour, far from its rim, is where a core that does not enhance lies.
    inside = gaussian(whole > 0.5, 4)
    yield "centrality", inside / max(inside.max(), np.float32(0.05))
    yield from _enclosure("tumour", whole**2, 0.93 * brain.weights, brain.weights)
    if len(probabilities) > 1:
        enhancing = probabilities[2]
        for mm in (6, 24):
            yield f"enhancing share {mm}", WeightedMeans(whole**2)(enhancing**2, mm / 2)
        wall = np.minimum(enhancing / max(gaussian(enhancing, 0.7).max(), np.float32(0.3)), 1)
        yield "enhancing closed", over_cube(over_cube(wall, np.maximum, 7), np.minimum, 7)
        yield from _enclosure("enhancing", wall, np.minimum(1.5 * whole, 0.99), brain.weights)


def _enclosure(name: str, wall: np.ndarray, transmission: np.ndarray, brain: np.ndarray) -> Features:
    """Along 14 rays from each voxel, the chance of meeting the wall. Each voxel passed lets a share `onward` through.

    A ray that leaves the brain says nothing, since a tumour at the surface needs no wall there.
    """
    transmitted = (1 - wall) * transmission
    hits = np.stack([_hit_probability(wall, transmitted, step) for step in _RAYS])
    escaped = np.add.reduce([_hit_probability(1 - brain, transmitted, step) for step in _RAYS])
    yield f"{name} encloses", hits.sum(axis=0) / np.maximum(len(_RAYS) - escaped, 1)
    opposite = np.minimum(hits[: len(_RAYS) // 2], hits[: len(_RAYS) // 2 - 1 : -1])
    yield f"{name} flanks", opposite.mean(axis=0)
    yield f"{name} flanks once", opposite.max(axis=0)


# Sorted, so that each ray's opposite stands as far from the other end.
_RAYS = [step for step in itertools.product((-1, 0, 1), repeat=3) if np.count_nonzero(step) in (1, 3)]


def _hit_probability(target: np.ndarray, transmitted: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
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
    """Where a value stands between the local means of two tissues."""
    gap = inside - outside
    yield f"{name} past midpoint", values - (inside + outside) / 2
    yield f"{name} fraction", (values - outside) * gap / (gap * gap + np.float32(0.05))
