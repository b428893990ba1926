"""Growing one binary decision tree: section 2.5 of the random-forest paper, doi:10.1007/978-3-319-75786-5_12."""

from collections.abc import Callable

import numpy as np

from GliomaLib.segmentation.random_forest.tree import LEAF, Tree

Criterion = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From labels sorted along each feature (features, n) and a table of k·log k, the cost of each of the n - 1 cuts."""


def child_entropy(labels: np.ndarray, k_log_k: np.ndarray) -> np.ndarray:
    """The labels' entropy in the two children, in nats, weighted by their sizes. Its minimum is the greatest gain."""
    count = labels.shape[1]
    sizes, positives = np.arange(1, count), labels.cumsum(axis=1)
    left, right = positives[:, :-1], positives[:, -1:] - positives[:, :-1]

    def entropy(size: np.ndarray, positive: np.ndarray) -> np.ndarray:
        return k_log_k[size] - k_log_k[positive] - k_log_k[size - positive]

    return entropy(sizes, left) + entropy(count - sizes, right)


def equation_1(labels: np.ndarray, k_log_k: np.ndarray) -> np.ndarray:
    """The paper's E = n₁ log(n₁/n) + n₂ log(n₂/n), as printed. It ignores the labels, and prefers an even split."""
    count = labels.shape[1]
    sizes = np.arange(1, count)
    return np.broadcast_to(k_log_k[sizes] + k_log_k[count - sizes] - k_log_k[count], (len(labels), count - 1))


CRITERIA: dict[str, Criterion] = {"gain": child_entropy, "printed": equation_1}


def grow_tree(samples: np.ndarray, labels: np.ndarray, criterion: Criterion = child_entropy) -> Tree:
    """Split until each leaf is pure or holds identical vectors, trying every feature at every node.

    Parameters
    ----------
    samples : (n, features) array
        The training vectors.
    labels : (n,) bool array
        True for tumour.
    criterion : Criterion
        The cost of a split, which is minimized.

    Returns
    -------
    Tree
        With each threshold midway between two consecutive values.
    """
    columns = np.ascontiguousarray(samples.T, np.float32)
    counts = np.arange(len(labels) + 1)
    k_log_k = counts * np.log(np.maximum(counts, 1))
    # Each node keeps its rows sorted along every feature, so sorting happens once.
    pending: list[np.ndarray | None] = [np.argsort(columns, axis=1, kind="stable")]
    nodes = []
    for index, rows in enumerate(pending):
        assert rows is not None
        pending[index] = None
        positives, count = np.count_nonzero(labels[rows[0]]), rows.shape[1]
        split = _best_split(columns, labels, rows, criterion, k_log_k) if 0 < positives < count else None
        if split is None:
            nodes.append((LEAF, 0.0, LEAF, 2 * positives >= count))  # A tie is tumour.
        else:
            goes_left = columns[split[0]][rows] < split[1]
            nodes.append((*split, len(pending), False))
            pending += [rows[goes_left].reshape(len(columns), -1), rows[~goes_left].reshape(len(columns), -1)]
    feature, threshold, left, label = zip(*nodes, strict=True)
    return Tree(np.array(feature, np.int16), np.array(threshold, np.float32), np.array(left, np.int32), np.array(label))


def _best_split(
    columns: np.ndarray, labels: np.ndarray, rows: np.ndarray, criterion: Criterion, k_log_k: np.ndarray
) -> tuple[int, float] | None:
    values = np.take_along_axis(columns, rows, axis=1)
    cost = np.where(values[:, 1:] > values[:, :-1], criterion(labels[rows], k_log_k), np.inf)
    feature, cut = divmod(int(cost.argmin()), cost.shape[1])
    if cost[feature, cut] == np.inf:
        return None
    below, above = values[feature, cut : cut + 2]
    # Between neighbouring floats the middle may round down, which would send both values right.
    return feature, float(max(below / 2 + above / 2, np.nextafter(below, above)))
