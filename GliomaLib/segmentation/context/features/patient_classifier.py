"""A logistic regression fitted to one study, with the previous stage's probabilities as its targets.

It learns what this tumour looks like in these scans, and so needs no intensity scale in common with other studies. Its
outputs are the features whose names start with "own".
"""

import numpy as np

from GliomaLib.segmentation.context.boosted_trees import logistic

_SAMPLES = 6000  # At most this many voxels are fitted.
_NEWTON_STEPS = 6
_RIDGE = 2  # The L2 penalty on the coefficients


def fit_patient_classifier(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fit a logistic regression with quadratic terms.

    Parameters
    ----------
    values : (channels, n) array
        Normalized intensities.
    target : (n,) array
        The probability to reproduce at each voxel.

    Returns
    -------
    (terms,) float32 array
        The coefficients.
    """
    step = 1 + len(target) // _SAMPLES
    terms = _quadratic_terms(values[:, ::step]).astype(np.float64)
    coefficients = np.zeros(len(terms))
    for _ in range(_NEWTON_STEPS):
        probability = logistic(coefficients @ terms)
        hessian = (terms * (probability * (1 - probability))) @ terms.T + _RIDGE * np.eye(len(terms))
        coefficients += np.linalg.solve(hessian, terms @ (target[::step] - probability) - _RIDGE * coefficients)
    return coefficients.astype(np.float32)


def patient_probability(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Probabilities (regions, n) from stacked `coefficients` (regions, terms) and intensities (channels, n)."""
    return logistic(coefficients @ _quadratic_terms(values))


def _quadratic_terms(values: np.ndarray) -> np.ndarray:
    compressed = np.arcsinh(values)
    products = [
        compressed[first] * compressed[second] for first in range(len(compressed)) for second in range(first + 1)
    ]
    return np.stack([np.ones(compressed.shape[1], np.float32), *compressed, *products])
