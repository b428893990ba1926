"""Tumours that the training set lacks, made from those that it has. Trees learn few patients by heart."""

import numpy as np

from GliomaLib.core.filters import along_axes, bounding_box, gaussian

Channels = dict[str, np.ndarray]


def _zoom(array: np.ndarray, factors: np.ndarray, nearest: bool = False) -> np.ndarray:
    """Stretch each axis by its factor, to an even length."""
    matrices = []
    for length, factor in zip(array.shape, factors, strict=True):
        positions = np.linspace(0, length - 1, 2 * max(round(length * factor / 2), 1))
        offsets = np.subtract.outer(positions.round() if nearest else positions, np.arange(length))
        matrices.append(np.maximum(1 - np.abs(offsets), 0).astype(np.float32))
    return along_axes(array, matrices).astype(array.dtype)


def stretched(channels: Channels, classes: np.ndarray, random: np.random.Generator) -> tuple[Channels, np.ndarray]:
    factors = random.uniform(0.8, 1.08, 3)

    def zoomed(array: np.ndarray) -> np.ndarray:
        support = _zoom((array != 0).astype(np.float32), factors)
        return _zoom(array, factors) / np.maximum(support, 0.5) * (support >= 0.5)

    return {name: zoomed(array) for name, array in channels.items()}, _zoom(classes, factors, nearest=True)


def with_other_conspicuity(channels: Channels, classes: np.ndarray, random: np.random.Generator) -> Channels:
    """The tumour fainter or stronger in each contrast, and its core set apart more or less from its oedema."""
    tumour, core = gaussian(classes > 0, 2.0), gaussian(classes > 1, 0.7)
    reach = np.minimum(3 * tumour, 1)
    changed = {}
    for name, array in channels.items():
        present = array != 0
        normal = np.median(array[present][::7])
        core_shift = np.float32(random.normal(0, 0.3) * np.abs(array[present][::7] - normal).mean())
        gain = np.float32(np.exp(random.uniform(-0.5, 0.25)))
        changed[name] = (array + (gain - 1) * reach * (array - normal) + core_shift * core) * present
    return changed


def with_second_lesion(
    channels: Channels, classes: np.ndarray, random: np.random.Generator
) -> tuple[Channels, np.ndarray]:
    """A shrunken copy of the tumour, blended in somewhere else in the brain."""
    brain = np.logical_and.reduce([array != 0 for array in channels.values()])
    tumour = (classes > 0) & brain
    if not tumour.any():
        return channels, classes
    box = bounding_box(tumour, 4)
    factors = np.full(3, min((random.uniform(2000, 15000) / tumour.sum()) ** (1 / 3), 0.8))
    small = _zoom((classes * brain)[box], factors, nearest=True)
    free = np.argwhere((gaussian(brain & ~tumour, 8.0) > 0.93)[::2, ::2, ::2]) * 2
    if len(free) == 0:
        return channels, classes
    corner = np.clip(
        free[random.integers(len(free))] - np.array(small.shape) // 2, 0, np.subtract(classes.shape, small.shape)
    )
    there = tuple(slice(start, start + length) for start, length in zip(corner, small.shape, strict=True))
    room = brain[there] & (classes[there] == 0)
    blend = np.minimum(1.6 * gaussian(small > 0, 0.8), 1) * room * _zoom(brain[box].astype(np.float32), factors) ** 4

    channels, classes = {name: array.copy() for name, array in channels.items()}, classes.copy()
    for array in channels.values():
        array[there] += blend * (_zoom(array[box], factors) - array[there])
    classes[there] = np.where(room & (blend > 0.5), small, classes[there])
    return channels, classes
