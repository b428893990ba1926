"""A small classifier fitted to this one scan, on the previous stage's beliefs. It needs no common intensity scale."""

import numpy as np

from GliomaLib.segmentation.context.boosted_trees import logistic

_SAMPLES = 6000


def fit_own_classifier(values: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """Coefficients of a quadratic logistic regression of `belief` (n,) on `values` (channels, n)."""
    step = 1 + len(belief) // _SAMPLES
    terms = _quadratic_terms(values[:, ::step]).astype(np.float64)
    coefficients = np.zeros(len(terms))
    for _ in range(6):
        probability = logistic(coefficients @ terms)
        curvature = (terms * (probability * (1 - probability))) @ terms.T + 2 * np.eye(len(terms))
        coefficients += np.linalg.solve(curvature, terms @ (belief[::step] - probability) - 2 * coefficients)
    return coefficients.astype(np.float32)


def own_opinion(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    return logistic(coefficients @ _quadratic_terms(values))


def _quadratic_terms(values: np.ndarray) -> np.ndarray:
    tamed = np.arcsinh(values)
    products = [tamed[first] * tamed[second] for first in range(len(tamed)) for second in range(first + 1)]
    return np.stack([np.ones(tamed.shape[1], np.float32), *tamed, *products])
