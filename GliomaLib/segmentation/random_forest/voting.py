"""Majority voting."""

from collections.abc import Sequence

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.random_forest.compiled import CompiledTree
from GliomaLib.segmentation.random_forest.tree import Tree

_BLOCK = 1 << 16
# After this many trees, a sample is settled if its minority has at most this many votes.
_EARLY_VERDICTS = {12: 0, 24: 3, 40: 9, 60: 18, 90: 34}


def majority_vote(
    trees: Sequence[Tree], samples: np.ndarray, shortcut: bool = True, progress: Progress = quiet
) -> np.ndarray:
    """Whether most trees call each row of `samples` positive. With `shortcut`, a clear vote is not counted out."""
    compiled = [CompiledTree(tree, samples.shape[1]) for tree in trees]

    def vote(start: int) -> np.ndarray:
        block = np.ascontiguousarray(samples[start : start + _BLOCK], np.float32)
        verdict, rows, votes = np.zeros(len(block), bool), np.arange(len(block)), np.zeros(len(block), np.int32)
        for count, tree in enumerate(compiled, 1):
            votes += tree.votes(block)
            if shortcut and count in _EARLY_VERDICTS:
                verdict[rows] = 2 * votes > count
                unsettled = np.minimum(votes, count - votes) > _EARLY_VERDICTS[count]
                block, rows, votes = block[unsettled], rows[unsettled], votes[unsettled]
                if len(rows) == 0:
                    break
        verdict[rows] = 2 * votes > len(compiled)
        return verdict

    blocks = in_threads(vote, range(0, len(samples), _BLOCK), progress, "Classifying voxels")
    return np.concatenate([np.zeros(0, bool), *blocks])
