"""Section 2.6 of the segmentation paper: the forest's sampling and its out-of-bag test."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.random_forest.tree import Tree
from GliomaLib.segmentation.random_forest.tree_training import CRITERIA, grow_tree
from GliomaLib.segmentation.random_forest.voting import majority_vote


@dataclass(frozen=True)
class ForestSettings:
    negative_share: float = 0.88  # p_N
    samples: int = 1_000_000  # N_S
    trees: int = 125  # n_T
    criterion: str = "gain"

    def __post_init__(self) -> None:
        if not 0 < self.negative_share < 1:
            raise GliomaError(f"p_N is {self.negative_share}. Give a share between 0 and 1, such as 0.88.")
        if not 1 <= self.trees <= self.samples // 2:
            raise GliomaError(
                f"{self.trees} trees cannot share {self.samples} samples. Give at least 2 samples a tree."
            )


@dataclass(frozen=True)
class BaggedForest:
    trees: list[Tree]
    out_of_bag_count: int
    out_of_bag_accuracy: float


def grow_forest(
    negatives: np.ndarray, positives: np.ndarray, settings: ForestSettings, seed: int, progress: Progress = quiet
) -> BaggedForest:
    """Draw N_S samples at the ratio p_N, and grow each tree on N_S / n_T of them.

    Pools too small for N_S give a smaller set at the same ratio: a repeated sample would not be out of the bag.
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
