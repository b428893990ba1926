"""A small classifier fitted to this one scan, on the previous stage's beliefs. It needs no common intensity scale."""

import numpy as np

from GliomaLib.segmentation.context.boosted_trees import logistic

_SAMPLES = 6000


def fit_patient_classifier(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Coefficients of a quadratic logistic regression of `belief` (n,) on `values` (channels, n)."""
    step = 1 + len(target) // _SAMPLES
    terms = _quadratic_terms(values[:, ::step]).astype(np.float64)
    coefficients = np.zeros(len(terms))
    for _ in range(6):
        probability = logistic(coefficients @ terms)
        hessian = (terms * (probability * (1 - probability))) @ terms.T + 2 * np.eye(len(terms))
        coefficients += np.linalg.solve(hessian, terms @ (target[::step] - probability) - 2 * coefficients)
    return coefficients.astype(np.float32)


def patient_probability(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    return logistic(coefficients @ _quadratic_terms(values))


def _quadratic_terms(values: np.ndarray) -> np.ndarray:
    compressed = np.arcsinh(values)
    products = [
        compressed[first] * compressed[second] for first in range(len(compressed)) for second in range(first + 1)
    ]
    return np.stack([np.ones(compressed.shape[1], np.float32), *compressed, *products])
