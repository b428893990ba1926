"""Simulated MRI artefacts, for training and for measuring robustness.

Arrays are 3D with 1 mm voxels, and zero outside the head or brain. No function changes its arguments.
"""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import along_axes

_BIAS_KNOTS, _WARP_KNOTS = 3, 6
# The ranges from which `with_acquisition_artefacts` draws
_T1_THICKNESSES_MM, _T2_THICKNESSES_MM = (1, 1, 2, 3, 4), (1, 3, 4, 5, 6)
_SLICE_AXIS_PROBABILITIES = (0.7, 0.2, 0.1)  # Axial, coronal, sagittal
_MAX_BIAS_STRENGTH = 0.15
_MAX_RELATIVE_NOISE = 0.05
_MISALIGNMENT_DEVIATION_MM = 0.4


def smooth_field(shape: tuple[int, ...], random: np.random.Generator, knots: int = 4) -> np.ndarray:
    """Draw a smooth random field: a sum of products of cosines, with lower weights at higher frequencies.

    Parameters
    ----------
    shape : tuple of three int
        The shape of the result.
    random : numpy.random.Generator
        The source of randomness.
    knots : int
        The number of cosines along each axis, counting the constant. More give finer detail.

    Returns
    -------
    float32 array of `shape`
        With mean 0 and standard deviation 1.
    """
    bases = [np.cos(np.pi * np.outer(np.linspace(0, 1, n), np.arange(knots))).astype(np.float32) for n in shape]
    frequencies = np.indices((knots,) * 3).sum(axis=0)
    field = along_axes(random.normal(size=frequencies.shape) / (1 + frequencies), bases)
    return (field - field.mean()) / field.std()


def with_bias(array: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    """Multiply by a random bias field: the slow change of brightness that uneven coil sensitivity causes.

    The field is the exponential of a smooth function, as in TorchIO's `RandomBiasField`, with cosines in place of its
    polynomials.

    Parameters
    ----------
    array : 3D array
        The scan.
    strength : float
        The standard deviation of the field's logarithm: 0.1 changes brightness by about 10%.
    random : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    3D array
        The biased scan.
    """
    return array * np.exp(np.float32(strength) * smooth_field(array.shape, random, knots=_BIAS_KNOTS))


def with_noise(array: np.ndarray, relative_deviation: float, random: np.random.Generator) -> np.ndarray:
    """Add Gaussian noise to the non-zero voxels.

    Parameters
    ----------
    array : 3D array
        The scan.
    relative_deviation : float
        The noise's standard deviation, as a fraction of the median absolute non-zero value.
    random : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    3D array
        The noisy scan.
    """
    deviation = np.float32(relative_deviation * np.median(np.abs(array[array != 0][::7])))
    return array + deviation * random.standard_normal(array.shape, np.float32) * (array != 0)


def with_thick_slices(array: np.ndarray, thickness: float, axis: int, shift: np.ndarray) -> np.ndarray:
    """Simulate a thick-slice acquisition: average into slabs, and interpolate linearly back onto the same grid.

    Parameters
    ----------
    array : 3D array
        The scan.
    thickness : float
        The slice thickness, in voxels.
    axis : int
        The array axis across the slices.
    shift : (3,) array
        A misalignment along each array axis, in voxels.

    Returns
    -------
    3D float32 array
        Of the same shape. The blur spreads into voxels that were zero.
    """
    matrices = []
    for index, length in enumerate(array.shape):
        width = thickness if index == axis else 1.0
        voxels, centres = np.arange(length), np.arange(0, length + width, width)
        slabs = np.clip((width + 1) / 2 - np.abs(np.subtract.outer(centres, voxels)), 0, 1) / width
        back = np.maximum(1 - np.abs(np.subtract.outer(voxels + shift[index], centres)) / width, 0)
        matrices.append((back @ slabs).astype(np.float32))
    return along_axes(array, matrices)


def warped(arrays: list[np.ndarray], voxels: float, random: np.random.Generator) -> list[np.ndarray]:
    """Apply one smooth random deformation to several aligned arrays, with linear interpolation.

    Parameters
    ----------
    arrays : list of 3D arrays
        Of one shape.
    voxels : float
        The standard deviation of the displacement along each axis, in voxels.
    random : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    list of 3D arrays
        Each is zero outside the first array's deformed non-zero region.
    """
    shape = arrays[0].shape
    coordinates = np.indices(shape, np.float32)
    for axis in coordinates:
        axis += voxels * smooth_field(shape, random, knots=_WARP_KNOTS)
    support = ndimage.map_coordinates((arrays[0] != 0).astype(np.float32), coordinates, order=1) > 0.5
    return [ndimage.map_coordinates(array, coordinates, order=1) * support for array in arrays]


def with_acquisition_artefacts(channels: dict[str, np.ndarray], random: np.random.Generator) -> dict[str, np.ndarray]:
    """Give each contrast its own random bias field, noise, slice thickness and slight misalignment.

    Parameters
    ----------
    channels : dict of 3D arrays
        Aligned scans by contrast. T2 and FLAIR get thicker slices than T1 and T1C, as in clinical protocols.
    random : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    dict of 3D arrays
        Zero wherever the input was.
    """
    degraded = {}
    for name, array in channels.items():
        thickness = random.choice(_T1_THICKNESSES_MM if name in ("t1", "t1c") else _T2_THICKNESSES_MM)
        axis = int(random.choice(3, p=_SLICE_AXIS_PROBABILITIES))
        changed = with_bias(array, random.uniform(0, _MAX_BIAS_STRENGTH), random)
        changed = with_noise(changed, random.uniform(0, _MAX_RELATIVE_NOISE), random)
        shift = random.normal(0, _MISALIGNMENT_DEVIATION_MM, 3)
        degraded[name] = with_thick_slices(changed, thickness, axis, shift) * (array != 0)
    return degraded
