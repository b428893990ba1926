"""Augmentation that varies the tumour's shape, contrast and number, since trees overfit a small set of patients.

`channels` are aligned 1 mm arrays by contrast, zero outside the brain. `classes` has the same shape, with 0 for normal
tissue, 1 oedema, 2 necrosis and 3 enhancing tumour. No function changes its arguments.
"""

import numpy as np

from GliomaLib.core.filters import along_axes, bounding_box, gaussian

Channels = dict[str, np.ndarray]

_STRETCH_FACTORS = (0.8, 1.08)
_TUMOUR_SIGMA_MM, _CORE_SIGMA_MM = 2.0, 0.7  # Soften the edges of an intensity change.
_LOG_CONTRAST_GAINS = (-0.5, 0.25)  # The tumour's difference from normal tissue is scaled by 0.6 to 1.3.
_CORE_SHIFT_DEVIATION = 0.3  # In mean absolute deviations of the brain's intensity
_SECOND_LESION_MM3 = (2000, 15000)
_MAX_SECOND_LESION_SCALE = 0.8  # Of the first lesion's length
_SECOND_LESION_MARGIN_MM = 4
# A second lesion is centred where at least this fraction of a Gaussian neighbourhood is normal brain.
_MIN_NORMAL_FRACTION, _NEIGHBOURHOOD_SIGMA_MM = 0.93, 8.0
_BLEND_GAIN, _BLEND_SIGMA_MM = 1.6, 0.8


def _zoom(array: np.ndarray, factors: np.ndarray, nearest: bool = False) -> np.ndarray:
    """Stretch each axis by its factor, to an even length."""
    matrices = []
    for length, factor in zip(array.shape, factors, strict=True):
        positions = np.linspace(0, length - 1, 2 * max(round(length * factor / 2), 1))
        offsets = np.subtract.outer(positions.round() if nearest else positions, np.arange(length))
        matrices.append(np.maximum(1 - np.abs(offsets), 0).astype(np.float32))
    return along_axes(array, matrices).astype(array.dtype)


def stretched(channels: Channels, classes: np.ndarray, random: np.random.Generator) -> tuple[Channels, np.ndarray]:
    """Scale each axis by a random factor. Returns the channels and classes in their new shape."""
    factors = random.uniform(*_STRETCH_FACTORS, 3)

    def zoomed(array: np.ndarray) -> np.ndarray:
        support = _zoom((array != 0).astype(np.float32), factors)
        return _zoom(array, factors) / np.maximum(support, 0.5) * (support >= 0.5)

    return {name: zoomed(array) for name, array in channels.items()}, _zoom(classes, factors, nearest=True)


def with_other_conspicuity(channels: Channels, classes: np.ndarray, random: np.random.Generator) -> Channels:
    """Make the tumour fainter or stronger in each contrast, and shift its core's intensity against its oedema's."""
    tumour, core = gaussian(classes > 0, _TUMOUR_SIGMA_MM), gaussian(classes > 1, _CORE_SIGMA_MM)
    reach = np.minimum(3 * tumour, 1)
    changed = {}
    for name, array in channels.items():
        present = array != 0
        normal = np.median(array[present][::7])
        core_shift = np.float32(random.normal(0, _CORE_SHIFT_DEVIATION) * np.abs(array[present][::7] - normal).mean())
        gain = np.float32(np.exp(random.uniform(*_LOG_CONTRAST_GAINS)))
        changed[name] = (array + (gain - 1) * reach * (array - normal) + core_shift * core) * present
    return changed


def with_second_lesion(
    channels: Channels, classes: np.ndarray, random: np.random.Generator
) -> tuple[Channels, np.ndarray]:
    """Blend a shrunken copy of the tumour into normal brain, if there is room. Returns the channels and classes."""
    brain = np.logical_and.reduce([array != 0 for array in channels.values()])
    tumour = (classes > 0) & brain
    if not tumour.any():
        return channels, classes
    box = bounding_box(tumour, _SECOND_LESION_MARGIN_MM)
    factors = np.full(3, min((random.uniform(*_SECOND_LESION_MM3) / tumour.sum()) ** (1 / 3), _MAX_SECOND_LESION_SCALE))
    small = _zoom((classes * brain)[box], factors, nearest=True)
    free = np.argwhere((gaussian(brain & ~tumour, _NEIGHBOURHOOD_SIGMA_MM) > _MIN_NORMAL_FRACTION)[::2, ::2, ::2]) * 2
    if len(free) == 0:
        return channels, classes
    corner = np.clip(
        free[random.integers(len(free))] - np.array(small.shape) // 2, 0, np.subtract(classes.shape, small.shape)
    )
    there = tuple(slice(start, start + length) for start, length in zip(corner, small.shape, strict=True))
    room = brain[there] & (classes[there] == 0)
    blend = np.minimum(_BLEND_GAIN * gaussian(small > 0, _BLEND_SIGMA_MM), 1)
    # The fourth power fades the copy out where its source touches the zeros outside the brain.
    blend = blend * room * _zoom(brain[box].astype(np.float32), factors) ** 4

    channels, classes = {name: array.copy() for name, array in channels.items()}, classes.copy()
    for array in channels.values():
        array[there] += blend * (_zoom(array[box], factors) - array[there])
    classes[there] = np.where(room & (blend > 0.5), small, classes[there])
    return channels, classes
