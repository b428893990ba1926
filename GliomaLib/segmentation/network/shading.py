"""Giving T1 the shading of T1C, so that what is left between them is the contrast agent."""

import numpy as np
from numpy.polynomial.legendre import legvander

from GliomaLib.core.filters import along_axes

_DEGREE = 4  # Of the polynomial: too stiff to follow a tumour
_SAMPLE_STEP = 5  # Voxels
_ROUNDS = 5
_OUTLIER_DEVIATIONS = 4.5  # Median absolute ones
_RIDGE = 1e-3  # Holds the terms that a short scan leaves undecided.


def shaded_like(t1: np.ndarray, t1c: np.ndarray) -> np.ndarray:
    """T1 plus the smooth part of its difference from T1C. Both are normalized, and zero where they have no data.

    Two sequences are often lit differently, and deep white matter then seems to enhance.
    """
    sample = (slice(None, None, _SAMPLE_STEP),) * 3
    both = np.nonzero((t1[sample] != 0) & (t1c[sample] != 0))
    before, after = t1[sample][both], t1c[sample][both]
    if not len(before):
        return t1
    bases = [legvander(np.linspace(-1, 1, length), _DEGREE).astype(np.float32) for length in t1.shape]
    terms = np.nonzero(np.indices((_DEGREE + 1,) * 3).sum(axis=0) <= _DEGREE)
    factors = [basis[::_SAMPLE_STEP][at][:, term] for basis, at, term in zip(bases, both, terms, strict=True)]
    # The last column takes up a difference in the tissues' contrast, which is no shading.
    columns = np.column_stack([np.prod(factors, axis=0), before + after])
    coefficients = np.zeros((_DEGREE + 1,) * 3, np.float32)
    coefficients[terms] = _robust_fit(columns, after - before)[:-1]
    shaded = along_axes(coefficients, bases)
    shaded += t1
    shaded *= t1 != 0
    return shaded


def _robust_fit(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares with Tukey's weights, so that enhancing tumour and vessels have no say."""
    residuals, ridge = values - np.median(values), _RIDGE * len(values) * np.eye(columns.shape[1])
    for _ in range(_ROUNDS):
        limit = _OUTLIER_DEVIATIONS * np.median(np.abs(residuals)) + 1e-3
        weighted = columns.T * (1 - (residuals / limit) ** 2).clip(min=0) ** 2
        fitted = np.linalg.solve(weighted @ columns + ridge, weighted @ values).astype(np.float32)
        residuals = values - columns @ fitted
    return fitted
