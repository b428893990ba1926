"""Bias-field estimation that ignores the tumour: a quadratic polynomial, fitted robustly to the commonest tissue."""

import itertools

import numpy as np

from GliomaLib.core.filters import along_axes

_POWERS = np.array([powers for powers in itertools.product(range(3), repeat=3) if sum(powers) <= 2])
_SAMPLES = 8000  # At most this many voxels are fitted.
_FIELD_LIMITS = (0.5, 2)
_ITERATIONS = 8
_TUKEY_CUTOFF = 4  # In median absolute residuals
_RIDGE = 1e-3


def bias_field(brightness: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Estimate a multiplicative bias field.

    Parameters
    ----------
    brightness : 3D array
        Intensities, scaled so that typical tissue is about 1.
    valid : 3D bool array
        The voxels to fit.

    Returns
    -------
    3D float32 array
        The brightness of typical tissue at each voxel.
    """
    voxels = np.flatnonzero(valid)
    voxels = voxels[:: 1 + len(voxels) // _SAMPLES]
    axes = [np.vander(np.linspace(-1, 1, length, dtype=np.float32), 3, increasing=True) for length in valid.shape]
    indices = np.unravel_index(voxels, valid.shape)
    terms = np.prod(
        [axis[index][:, powers] for axis, index, powers in zip(axes, indices, _POWERS.T, strict=True)], axis=0
    )

    coefficients = np.zeros((3, 3, 3), np.float32)
    coefficients[tuple(_POWERS.T)] = _robust_fit(terms, brightness.take(voxels))
    return along_axes(coefficients, axes).clip(*_FIELD_LIMITS)


def _robust_fit(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares under Tukey's biweight, which gives no weight to tumour or CSF."""
    coefficients = np.zeros(terms.shape[1])
    coefficients[0] = 1
    for _ in range(_ITERATIONS):
        residual = values - terms @ coefficients
        weights = np.maximum(1 - (residual / (_TUKEY_CUTOFF * np.median(np.abs(residual)) + 1e-6)) ** 2, 0) ** 2
        normal = (terms.T * weights) @ terms + _RIDGE * np.eye(len(coefficients))
        coefficients += np.linalg.solve(normal, terms.T @ (weights * residual))
    return coefficients
