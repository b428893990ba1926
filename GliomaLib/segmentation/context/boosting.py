"""Gradient boosting of oblivious trees on the logistic loss."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.segmentation.context.boosted_trees import BoostedTrees, leaf_numbers, logistic

BINS = 32  # Quantile bins for each feature; their borders are the candidate thresholds.
_QUANTILE_SAMPLES = 50_000  # At most this many values estimate a feature's quantiles.
_MAX_NEWTON_STEP = 4  # In log-odds, before the learning rate
_UNSEEN_LOG_ODDS = -10  # A class with no training samples is never predicted.
_SPLIT_DAMPING_SAMPLES = 10  # Added to a leaf's count, so that a nearly empty leaf cannot win a split.


@dataclass(frozen=True)
class Boosting:
    """Settings of gradient boosting. Model files record these fields by name."""

    trees: int
    rate: float  # The learning rate
    depth: int = 6
    rows_per_tree: int = 12_000  # Samples drawn to choose the splits
    features_per_tree: int = 32  # Drawn at random
    damping: float = 100.0  # L2 regularization: added to each leaf's Hessian, so that a sparse leaf stays near zero.


@dataclass(frozen=True)
class BinnedSamples:
    """Samples with each value replaced by the number of its feature's borders that lie below it."""

    bins: np.ndarray  # (features, samples) uint8
    borders: np.ndarray  # (features, BINS - 1) float32

    @classmethod
    def of(cls, blocks: list[np.ndarray]) -> "BinnedSamples":
        """Bin blocks of samples, each (features, samples), at their common quantiles."""
        borders = np.empty((len(blocks[0]), BINS - 1), np.float32)
        bins = np.zeros((len(borders), sum(block.shape[1] for block in blocks)), np.uint8)
        for feature in range(len(borders)):
            values = np.concatenate([block[feature] for block in blocks], dtype=np.float32)
            borders[feature] = np.quantile(values[:: 1 + len(values) // _QUANTILE_SAMPLES], np.arange(1, BINS) / BINS)
            for border in borders[feature]:
                bins[feature] += (values > border).view(np.uint8)
        return cls(bins, borders)

    def where(self, chosen: np.ndarray) -> "BinnedSamples":
        """The samples at which the boolean array `chosen` is true."""
        return BinnedSamples(self.bins.compress(chosen, axis=1), self.borders)


def boost(samples: BinnedSamples, labels: np.ndarray, settings: Boosting, seed: int) -> BoostedTrees:
    """Fit boosted trees to binary labels.

    Each tree's splits are chosen on a subsample, drawn in proportion to the current error. Its leaves are then fitted
    on all samples by one Newton step.

    Parameters
    ----------
    samples : BinnedSamples
        The training features.
    labels : (samples,) bool array
        True for the positive class.
    settings : Boosting
        The number and shape of the trees.
    seed : int
        Seeds the draws of samples and features.

    Returns
    -------
    BoostedTrees
        With thresholds in the features' own units, so that it classifies unbinned samples.
    """
    features = np.zeros((settings.trees, settings.depth), np.int16)
    cuts = np.zeros(features.shape, np.uint8)
    leaves = np.zeros((settings.trees, 1 << settings.depth), np.float16)
    if len(labels) == 0:
        leaves[0] = _UNSEEN_LOG_ODDS
        return BoostedTrees(features, samples.borders[features, cuts], leaves)

    random = np.random.default_rng(seed)
    log_odds = np.zeros(len(labels), np.float32)
    targets = labels.astype(np.float32)
    for tree in range(settings.trees):
        probability = logistic(log_odds)
        error = targets - probability
        rows = _draw_by_error(error, settings.rows_per_tree, random)
        offered = random.permutation(len(samples.bins))[: settings.features_per_tree]
        drawn = np.stack([samples.bins[feature].take(rows) for feature in offered])
        chosen, cuts[tree] = _choose_splits(drawn, labels[rows], settings.depth)
        features[tree] = offered[chosen]

        leaf = leaf_numbers(samples.bins, features[tree].tolist(), cuts[tree]).astype(np.intp)
        gradient = np.bincount(leaf, error, leaves.shape[1])
        hessian = np.bincount(leaf, probability * (1 - probability), leaves.shape[1])
        leaves[tree] = settings.rate * np.clip(
            gradient / (hessian + settings.damping), -_MAX_NEWTON_STEP, _MAX_NEWTON_STEP
        )
        log_odds += leaves[tree].astype(np.float32).take(leaf)
    return BoostedTrees(features, samples.borders[features, cuts], leaves)


def _draw_by_error(error: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Indices of about `count` samples, each drawn with a probability proportional to its absolute error."""
    size = np.abs(error)
    # Fewer than `count` if need be, since no probability can exceed 1.
    return np.flatnonzero(random.random(len(size), np.float32) * max(size.sum() / count, size.max()) < size)


def _choose_splits(bins: np.ndarray, labels: np.ndarray, depth: int) -> tuple[list[int], list[int]]:
    """The best feature and cut for each level in turn.

    Rows were drawn in proportion to their error, so a leaf's gradient is its positives minus its negatives, and its
    Hessian is about half its count. One unweighted histogram per level therefore scores every cut.
    """
    count = len(bins)
    keys = (bins.astype(np.intp) * count + np.arange(count)[:, None]) * 2 + labels
    leaf = np.zeros(len(labels), np.intp)
    features, cuts = [], []
    for level in range(depth):
        cells = BINS * count * 2
        histogram = np.bincount((keys + leaf * cells).ravel(), minlength=cells << level)
        below = histogram.reshape(-1, BINS, count, 2).cumsum(axis=1, dtype=np.float32)
        score = _gain(below[:, :-1]) + _gain(below[:, -1:] - below[:, :-1])
        cut, feature = divmod(int(score.argmax()), count)
        features.append(feature)
        cuts.append(cut)
        leaf = 2 * leaf + (bins[feature] > cut)
    return features, cuts


def _gain(counts: np.ndarray) -> np.ndarray:
    negatives, positives = counts[..., 0], counts[..., 1]
    return ((positives - negatives) ** 2 / (positives + negatives + _SPLIT_DAMPING_SAMPLES)).sum(axis=0)
