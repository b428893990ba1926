"""Majority voting among the trees."""

from collections.abc import Sequence

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.random_forest.compiled import CompiledTree
from GliomaLib.segmentation.random_forest.tree import Tree

_BLOCK = 1 << 16  # Samples that one thread classifies at a time
# Trees counted: the most dissenting votes with which a sample's count stops there. This is not in the paper.
_EARLY_STOPS = {12: 0, 24: 3, 40: 9, 60: 18, 90: 34}


def majority_vote(
    trees: Sequence[Tree], samples: np.ndarray, shortcut: bool = True, progress: Progress = quiet
) -> np.ndarray:
    """Classify samples by the majority of the trees. A tie is negative.

    Parameters
    ----------
    trees : sequence of Tree
        The forest.
    samples : (n, features) array
        The vectors to classify.
    shortcut : bool
        Stop counting for a sample once the first trees clearly agree. This can differ from the full count:
        docs/random-forest.md says how rarely.
    progress : Progress
        Told of each block of samples.

    Returns
    -------
    (n,) bool array
        True for tumour.
    """
    compiled = [CompiledTree(tree, samples.shape[1]) for tree in trees]

    def vote(start: int) -> np.ndarray:
        block = np.ascontiguousarray(samples[start : start + _BLOCK], np.float32)
        positive, rows, votes = np.zeros(len(block), bool), np.arange(len(block)), np.zeros(len(block), np.int32)
        for count, tree in enumerate(compiled, 1):
            votes += tree.votes(block)
            if shortcut and count in _EARLY_STOPS:
                positive[rows] = 2 * votes > count
                undecided = np.minimum(votes, count - votes) > _EARLY_STOPS[count]
                block, rows, votes = block[undecided], rows[undecided], votes[undecided]
                if len(rows) == 0:
                    break
        positive[rows] = 2 * votes > len(compiled)
        return positive

    blocks = in_threads(vote, range(0, len(samples), _BLOCK), progress, "Classifying voxels")
    return np.concatenate([np.zeros(0, bool), *blocks])
