"""Fast neighbourhood operations on 3D arrays. Sizes are in voxels."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import SimpleITK as sitk

Box = tuple[slice, ...]
_TRUNCATE = 4  # A Gaussian ends at this many σ.


def bounding_box(mask: np.ndarray, margin: int | Sequence[int] = 0) -> Box:
    """The slices around a non-empty mask, widened by `margin` as far as the array goes."""
    plane = np.asarray(mask.any(axis=0))
    hits = [np.asarray(hit) for hit in (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))]
    return tuple(
        slice(max(int(hit.argmax() - extra), 0), min(len(hit) - int(hit[::-1].argmax() - extra), len(hit)))
        for hit, extra in zip(hits, np.broadcast_to(margin, 3), strict=True)
    )


def centre_of(mask: np.ndarray) -> np.ndarray:
    """The mean index of a non-empty mask's voxels."""
    plane = mask.sum(axis=0, dtype=np.int32)
    counts = [np.array([np.count_nonzero(layer) for layer in mask]), plane.sum(axis=1), plane.sum(axis=0)]
    return np.array([count @ np.arange(len(count)) / count.sum() for count in counts])


def distances_from(voxel: Iterable[float], shape: tuple[int, ...]) -> np.ndarray:
    """Of every voxel of an array, in voxels."""
    z, y, x = np.ix_(
        *[np.arange(length, dtype=np.float32) - float(at) for length, at in zip(shape, voxel, strict=True)]
    )
    return np.asarray(np.sqrt(z**2 + y**2 + x**2))


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one (new length, old length) matrix along each axis: many times faster than convolving."""
    depth, height, width = array.shape
    result = array.astype(np.float32, copy=False).reshape(-1, width) @ matrices[2].T
    result = matrices[1] @ result.reshape(depth, height, -1)
    return (matrices[0] @ result.reshape(depth, -1)).reshape([len(matrix) for matrix in matrices])


@lru_cache(maxsize=256)
def _gaussian_matrix(length: int, sigma: float) -> np.ndarray:
    radius = max(int(_TRUNCATE * sigma), 1)
    total = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2).sum()
    offsets = np.subtract.outer(np.arange(length), np.arange(length))
    return np.where(np.abs(offsets) <= radius, np.exp(-0.5 * (offsets / sigma) ** 2) / total, 0).astype(np.float32)


def gaussian(array: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian smoothing, with zeros beyond the array."""
    return along_axes(array, [_gaussian_matrix(length, sigma) for length in array.shape])


def halve(array: np.ndarray) -> np.ndarray:
    """The mean of each block of 2×2×2 voxels, of an array with even sides."""
    result = array[::2].astype(np.float32) + array[1::2]
    result = result[:, ::2] + result[:, 1::2]
    return (result[:, :, ::2] + result[:, :, 1::2]) / 8


def double(array: np.ndarray) -> np.ndarray:
    """Linear interpolation back onto the grid that `halve` came from."""

    def matrix(length: int) -> np.ndarray:
        positions = np.clip(np.arange(2 * length) / 2 - 0.25, 0, length - 1)
        return np.maximum(1 - np.abs(np.subtract.outer(positions, np.arange(length))), 0).astype(np.float32)

    return along_axes(array, [matrix(length) for length in array.shape])


def over_cube(array: np.ndarray, combine: np.ufunc, side: int = 3, axes: Sequence[int] = (0, 1, 2)) -> np.ndarray:
    """Sum, minimum or maximum over the part of the cube around each voxel that lies in the array."""
    for axis in axes:
        source, array = np.moveaxis(array, axis, 0), array.copy()
        target = np.moveaxis(array, axis, 0)
        for shift in range(1, side // 2 + 1):
            combine(target[shift:], source[:-shift], out=target[shift:])
            combine(target[:-shift], source[shift:], out=target[:-shift])
    return array


def closed(mask: np.ndarray, side: int = 3) -> np.ndarray:
    """Morphological closing with a cube, with nothing beyond the array."""
    border = side // 2
    return over_cube(over_cube(np.pad(mask, border), np.maximum, side), np.minimum, side)[(slice(border, -border),) * 3]


class WeightedMeans:
    """Gaussian means that count each voxel by its weight, such as a mask or a probability."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights.astype(np.float32)
        self._densities: dict[float, np.ndarray] = {}

    def density(self, sigma: float) -> np.ndarray:
        if sigma not in self._densities:
            self._densities[sigma] = gaussian(self.weights, sigma) + np.float32(1e-6)
        return self._densities[sigma]

    def __call__(self, array: np.ndarray, sigma: float) -> np.ndarray:
        return gaussian(array * self.weights, sigma) / self.density(sigma)


def connected_pieces(mask: np.ndarray, by_corners: bool = False) -> tuple[np.ndarray, int]:
    """The pieces of a 2D or 3D mask, numbered from 1, and their count. ITK's, since SciPy is slow to import.

    Voxels are connected by their faces, and with `by_corners` by their edges and corners too.
    """
    labelling = sitk.ConnectedComponentImageFilter()
    labelling.SetFullyConnected(by_corners)
    labelling.SetNumberOfWorkUnits(1)  # Joining the threads' parts takes longer than they save.
    pieces = sitk.GetArrayFromImage(labelling.Execute(sitk.GetImageFromArray(mask.astype(np.uint8))))
    return pieces, labelling.GetObjectCount()


def fill_holes(mask: np.ndarray) -> np.ndarray:
    background, _ = connected_pieces(np.pad(~mask, 1, constant_values=True))
    return np.asarray(background != background.flat[0])[(slice(1, -1),) * mask.ndim]


def fill_holes_by_slice(mask: np.ndarray) -> np.ndarray:
    """`fill_holes` of each slice along the first axis."""
    strip = np.pad(mask, ((0, 0), (0, 1), (0, 0)))
    return fill_holes(strip.reshape(-1, mask.shape[2])).reshape(strip.shape)[:, :-1]


def largest_component(mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return mask
    components, _ = connected_pieces(mask)
    return np.asarray(components == np.bincount(components[mask]).argmax())


def distance_to(region: np.ndarray) -> np.ndarray:
    """From each voxel outside a region to the nearest in it."""
    image = sitk.GetImageFromArray(region.astype(np.uint8))
    return np.asarray(sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(image, squaredDistance=False)))


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """Distance to the mask's surface: negative inside."""
    return np.where(mask, 0.5 - distance_to(~mask), distance_to(mask) - 0.5)
