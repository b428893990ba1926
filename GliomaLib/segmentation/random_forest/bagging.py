"""Bagging and the out-of-bag test: section 2.6 of the random-forest paper, doi:10.1007/978-3-319-75786-5_12."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.random_forest.tree import Tree
from GliomaLib.segmentation.random_forest.tree_training import CRITERIA, grow_tree
from GliomaLib.segmentation.random_forest.voting import majority_vote


@dataclass(frozen=True)
class ForestSettings:
    """The forest's parameters. The defaults are the paper's best (its section 3).

    Attributes
    ----------
    negative_share : float
        p_N, the fraction of the training set that is normal tissue.
    samples : int
        N_S, the number of voxels in the training set.
    trees : int
        n_T, the number of trees.
    criterion : {"gain", "printed"}
        Split by information gain, or by the paper's equation 1 as printed.
    """

    negative_share: float = 0.88
    samples: int = 1_000_000
    trees: int = 125
    criterion: str = "gain"

    def __post_init__(self) -> None:
        if not 0 < self.negative_share < 1:
            raise GliomaError(f"p_N is {self.negative_share}. Give a fraction between 0 and 1, such as 0.88.")
        if not 1 <= self.trees <= self.samples // 2:
            raise GliomaError(
                f"{self.trees} trees cannot share {self.samples} samples. Give at least 2 samples a tree."
            )


@dataclass(frozen=True)
class BaggedForest:
    """The trees, the number of samples that no tree was trained on, and the fraction of those classified correctly."""

    trees: list[Tree]
    out_of_bag_count: int
    out_of_bag_accuracy: float


def grow_forest(
    negatives: np.ndarray, positives: np.ndarray, settings: ForestSettings, seed: int, progress: Progress = quiet
) -> BaggedForest:
    """Draw N_S samples at the ratio p_N, and grow each tree on N_S / n_T of them, drawn with replacement.

    Pools too small for N_S give a smaller set at the same ratio. Repeating samples instead would put copies of training
    samples in the out-of-bag test.

    Parameters
    ----------
    negatives, positives : (n, features) arrays
        The pools of normal and of tumour voxels.
    settings : ForestSettings
        p_N, N_S, n_T and the criterion.
    seed : int
        Seeds the draws.
    progress : Progress
        Told of each finished tree.

    Returns
    -------
    BaggedForest
        The trees and their out-of-bag accuracy.
    """
    from joblib import Parallel, delayed

    random = np.random.default_rng(seed)
    negative_fraction = settings.negative_share
    size = int(min(settings.samples, len(negatives) / negative_fraction, len(positives) / (1 - negative_fraction)))
    if size < 2 * settings.trees:
        raise GliomaError("The training cases have too few tumour or normal voxels. Add cases, and check their labels.")
    counts = (round(size * negative_fraction), size - round(size * negative_fraction))
    pools = zip((negatives, positives), counts, strict=True)
    samples = np.concatenate([pool[random.choice(len(pool), count, replace=False)] for pool, count in pools])
    labels = np.repeat([False, True], counts)

    bags = random.integers(size, size=(settings.trees, size // settings.trees))
    jobs = (delayed(grow_tree)(samples[bag], labels[bag], CRITERIA[settings.criterion]) for bag in bags)
    trees = []
    # Processes, as small nodes are Python-bound. Without max_nbytes, joblib would pass voxels through temporary files.
    for tree in Parallel(n_jobs=-1, return_as="generator", max_nbytes=None)(jobs):
        trees.append(tree)
        progress(len(trees) / settings.trees, "Growing trees")

    unused = np.bincount(bags.ravel(), minlength=size) == 0
    correct = majority_vote(trees, samples[unused], shortcut=False) == labels[unused]
    return BaggedForest(trees, len(correct), float(correct.mean()))
