"""A 3×3×3 convolution with a quarter of the multiplications.

Winograd's F(4, 3) along z and y (Lavin and Gray 2016, arXiv:1509.09308), and a plain matrix product along x.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TILE = 4  # Outputs along each of the two axes, from TILE + 2 inputs
# A convolution is a product of polynomials, and so can be taken point by point: at these, and at infinity.
_POINTS = np.array([0, 1, -1, 2, -0.5])


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_KERNEL = _evaluation(3).astype(np.float32)
_INPUT = np.ascontiguousarray(np.linalg.inv(_evaluation(TILE + 2)).T, np.float32)
_OUTPUT = np.ascontiguousarray(_evaluation(TILE).T, np.float32)


def transformed_kernel(weight: np.ndarray) -> np.ndarray:
    """From (z y x input, output) to (z point, y point, x input, output)."""
    points = np.kron(_KERNEL, _KERNEL) @ weight.reshape(9, -1)
    return points.reshape(TILE + 2, TILE + 2, -1, weight.shape[1])


def convolved_slab(volume: np.ndarray, first: int, kernel: np.ndarray) -> np.ndarray:
    """Up to TILE slices of the convolution of a volume (z, y, x, channel), from `first` on, with zeros beyond it."""
    depth, height, width, channels = volume.shape
    tiles, points = -(-height // TILE), TILE + 2
    slab = np.zeros((points, tiles * TILE + 2, width + 2, channels), np.float32)
    start, stop = max(first - 1, 0), min(first + TILE + 1, depth)
    slab[start - first + 1 : stop - first + 1, 1 : height + 1, 1:-1] = volume[start:stop]

    along_z = (_INPUT @ slab.reshape(points, -1)).reshape(points, len(slab[0]), -1)
    products = np.empty((points, tiles, TILE, width * kernel.shape[-1]), np.float32)
    for point, plane in enumerate(along_z):  # One at a time, so that the work stays in the processor's cache
        along_y = _INPUT @ sliding_window_view(plane, points, 0)[::TILE].swapaxes(1, 2)
        taps = sliding_window_view(along_y, 3 * channels, 2)[:, :, ::channels].swapaxes(0, 1)
        product = taps.reshape(points, tiles * width, -1) @ kernel[point]
        np.matmul(_OUTPUT, product.reshape(points, tiles, -1).swapaxes(0, 1), out=products[point])
    result = (_OUTPUT @ products.reshape(points, -1)).reshape(TILE, tiles * TILE, width, -1)
    return result[: depth - first, :height]
