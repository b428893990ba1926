"""The one place that touches scikit-learn's private `Tree`, for its compiled traversal."""

from functools import cache
from typing import Any

import numpy as np

from GliomaLib.segmentation.random_forest.tree import LEAF, Tree, check_tree


def load_traversal() -> None:
    """Import scikit-learn, which takes long enough to be worth doing beside other work."""
    _template(1)


@cache
def _template(feature_count: int) -> Any:
    """A split and two leaves that scikit-learn made itself: its constructor and node fields vary between releases."""
    from sklearn.tree import DecisionTreeRegressor

    return DecisionTreeRegressor().fit(np.outer([0, 1], np.ones(feature_count)), [0, 1]).tree_.__reduce__()


class CompiledTree:
    """A `Tree` copied into scikit-learn's tree structure, whose traversal is compiled and releases the GIL."""

    def __init__(self, tree: Tree, feature_count: int) -> None:
        check_tree(tree, feature_count)
        kind, arguments, state = _template(feature_count)
        inner = tree.feature != LEAF
        nodes = state["nodes"][np.where(inner, 0, 1)]
        nodes["left_child"][inner] = tree.left[inner]
        nodes["right_child"][inner] = tree.left[inner] + 1
        nodes["feature"][inner] = tree.feature[inner]
        # scikit-learn goes left on <=, and the paper on <.
        nodes["threshold"][inner] = np.nextafter(tree.threshold[inner].astype(np.float64), -np.inf)
        self._tree = kind(*arguments)
        self._tree.__setstate__(
            {**state, "node_count": len(nodes), "nodes": nodes, "values": np.zeros((len(nodes), 1, 1))}
        )
        self._labels = (tree.label != 0).view(np.uint8)

    def votes(self, samples: np.ndarray) -> np.ndarray:
        """0 or 1 for each row of float32 `samples`."""
        return self._labels.take(self._tree.apply(samples))
