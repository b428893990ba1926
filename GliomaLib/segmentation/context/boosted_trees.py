"""Prediction with gradient-boosted oblivious trees.

In an oblivious tree all nodes of a level test the same feature against the same threshold, so finding every sample's
leaf takes one array comparison per level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from GliomaLib.imaging.model_files import Arrays, require, require_array

MAX_DEPTH = 8  # A leaf's number fits one byte.
_BLOCK = 1 << 17  # Samples classified at a time


@dataclass(frozen=True)
class BoostedTrees:
    """A binary classifier: the log-odds of a sample is the sum of the leaves that it reaches, one in each tree."""

    features: np.ndarray  # (trees, depth) int16
    thresholds: np.ndarray  # (trees, depth) float32; the first level is the leaf number's highest bit
    leaves: np.ndarray  # (trees, 2 ** depth) float16

    def probability(self, columns: np.ndarray) -> np.ndarray:
        """Predict the probability of the positive class.

        Parameters
        ----------
        columns : (features, samples) float32 array
            One row for each feature.

        Returns
        -------
        (samples,) float32 array
            Probabilities, from 0 to 1.
        """
        log_odds = np.zeros(columns.shape[1], np.float32)
        trees = list(zip(self.features.tolist(), self.thresholds, self.leaves.astype(np.float32), strict=True))
        for start in range(0, len(log_odds), _BLOCK):
            block, total = columns[:, start : start + _BLOCK], log_odds[start : start + _BLOCK]
            for features, thresholds, leaves in trees:
                total += leaves.take(leaf_numbers(block, features, thresholds), mode="wrap")
        return logistic(log_odds)

    def to_arrays(self) -> Arrays:
        """The arrays that a model file stores."""
        return {"features": self.features, "thresholds": self.thresholds, "leaves": self.leaves}

    @classmethod
    def from_arrays(cls, arrays: Arrays, feature_count: int) -> "BoostedTrees":
        """Rebuild a classifier from a model file, refusing arrays of the wrong type, shape or range."""
        classifier = cls(arrays["features"], arrays["thresholds"], arrays["leaves"])
        trees, depth = classifier.features.shape
        require(trees > 0 and 0 < depth <= MAX_DEPTH, "a classifier has no trees or is too deep")
        require_array(classifier.features, np.int16, (trees, depth), "features")
        require_array(classifier.thresholds, np.float32, (trees, depth), "thresholds")
        require_array(classifier.leaves, np.float16, (trees, 1 << depth), "leaves")
        require(
            classifier.features.min() >= 0 and classifier.features.max() < feature_count,
            "a tree asks for no known feature",
        )
        return classifier


def logistic(log_odds: np.ndarray) -> np.ndarray:
    """Turn log-odds into probabilities. Written with tanh, which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def leaf_numbers(columns: np.ndarray, features: Sequence[int], thresholds: np.ndarray) -> np.ndarray:
    """Each sample's leaf in one tree, as uint8: one bit for each level, set where the feature exceeds the threshold."""
    leaf = (columns[features[0]] > thresholds[0]).view(np.uint8)
    for feature, threshold in zip(features[1:], thresholds[1:], strict=True):
        leaf += leaf
        leaf += (columns[feature] > threshold).view(np.uint8)
    return leaf


def average(classifiers: Sequence[BoostedTrees]) -> BoostedTrees:
    """One classifier whose log-odds is the mean of the given classifiers' log-odds."""
    return BoostedTrees(
        np.concatenate([classifier.features for classifier in classifiers]),
        np.concatenate([classifier.thresholds for classifier in classifiers]),
        np.concatenate([classifier.leaves for classifier in classifiers]) / np.float16(len(classifiers)),
    )
