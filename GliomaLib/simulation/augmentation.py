"""What clinics do to a scan, simulated on a 1 mm array: for training, and for measuring robustness."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import along_axes


def smooth_field(shape: tuple[int, ...], random: np.random.Generator, knots: int = 4) -> np.ndarray:
    """A random field with unit deviation that varies slowly across the array."""
    bases = [np.cos(np.pi * np.outer(np.linspace(0, 1, n), np.arange(knots))).astype(np.float32) for n in shape]
    frequencies = np.indices((knots,) * 3).sum(axis=0)
    field = along_axes(random.normal(size=frequencies.shape) / (1 + frequencies), bases)
    return (field - field.mean()) / field.std()


def with_bias(array: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    return array * np.exp(np.float32(strength) * smooth_field(array.shape, random, knots=3))


def with_noise(array: np.ndarray, relative_deviation: float, random: np.random.Generator) -> np.ndarray:
    """Noise with `share` of the median tissue value as its deviation, where there is tissue."""
    deviation = np.float32(relative_deviation * np.median(np.abs(array[array != 0][::7])))
    return array + deviation * random.standard_normal(array.shape, np.float32) * (array != 0)


def with_thick_slices(array: np.ndarray, thickness: float, axis: int, shift: np.ndarray) -> np.ndarray:
    """Average into slabs along `axis`, and interpolate back onto voxels that are off by `shift`."""
    matrices = []
    for index, length in enumerate(array.shape):
        width = thickness if index == axis else 1.0
        voxels, centres = np.arange(length), np.arange(0, length + width, width)
        slabs = np.clip((width + 1) / 2 - np.abs(np.subtract.outer(centres, voxels)), 0, 1) / width
        back = np.maximum(1 - np.abs(np.subtract.outer(voxels + shift[index], centres)) / width, 0)
        matrices.append((back @ slabs).astype(np.float32))
    return along_axes(array, matrices)


def warped(arrays: list[np.ndarray], voxels: float, random: np.random.Generator) -> list[np.ndarray]:
    """The arrays under one smooth deformation whose deviation is `voxels`."""
    shape = arrays[0].shape
    coordinates = np.indices(shape, np.float32)
    for axis in coordinates:
        axis += voxels * smooth_field(shape, random, knots=6)
    support = ndimage.map_coordinates((arrays[0] != 0).astype(np.float32), coordinates, order=1) > 0.5
    return [ndimage.map_coordinates(array, coordinates, order=1) * support for array in arrays]


def with_acquisition_artefacts(channels: dict[str, np.ndarray], random: np.random.Generator) -> dict[str, np.ndarray]:
    """Each contrast with its own bias field, noise, slice thickness and slight misalignment."""
    degraded = {}
    for name, array in channels.items():
        thickness = random.choice([1, 1, 2, 3, 4] if name in ("t1", "t1c") else [1, 3, 4, 5, 6])
        axis = int(random.choice(3, p=[0.7, 0.2, 0.1]))
        changed = with_noise(with_bias(array, random.uniform(0, 0.15), random), random.uniform(0, 0.05), random)
        degraded[name] = with_thick_slices(changed, thickness, axis, random.normal(0, 0.4, 3)) * (array != 0)
    return degraded
