"""Training on labelled cases: section 2.6 of the random-forest paper, doi:10.1007/978-3-319-75786-5_12."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.labelled_cases import LabelledCase
from GliomaLib.segmentation.random_forest.bagging import ForestSettings, grow_forest
from GliomaLib.segmentation.random_forest.features import voxel_features
from GliomaLib.segmentation.random_forest.model import RandomForestModel
from GliomaLib.segmentation.relabeling import Relabeling

KEPT_NEGATIVES = 0.1  # The fraction of normal voxels that is kept
RELABELING = Relabeling(cube=9, theta=0.4)  # θ is from section 2.7, which gives no size for the cube.


def sample_voxels(
    cases: Sequence[LabelledCase], seed: int, progress: Progress = quiet
) -> tuple[np.ndarray, np.ndarray]:
    """Pool a random tenth of the normal voxels and all tumour voxels, leaving out any with an interpolated value.

    Parameters
    ----------
    cases : sequence of LabelledCase
        Each with all four contrasts.
    seed : int
        Seeds the choice of normal voxels.
    progress : Progress
        Told of each case.

    Returns
    -------
    negatives, positives : (n, 16) float32 arrays
        The feature vectors.
    """

    def sample(number: int) -> tuple[np.ndarray, np.ndarray]:
        study, labels = cases[number].load(all_contrasts=True)
        features = voxel_features(study.channels)
        tumour = labels.on(study.grid).mask(*TUMOUR_ROLES)[features.brain]
        kept = np.random.default_rng([seed, number]).random(len(tumour)) < KEPT_NEGATIVES
        return features.columns.T[features.complete & ~tumour & kept], features.columns.T[features.complete & tumour]

    negatives, positives = zip(*in_threads(sample, range(len(cases)), progress, "Sampling voxels"), strict=True)
    return np.concatenate(negatives), np.concatenate(positives)


def fit_random_forest(
    pools: tuple[np.ndarray, np.ndarray],
    names: list[str],
    settings: ForestSettings,
    seed: int,
    progress: Progress = quiet,
) -> RandomForestModel:
    """Grow a model from the `pools` of `sample_voxels`, which a sweep reuses. It records the cases' `names`."""
    forest = grow_forest(*pools, settings, seed, progress)
    tested = {"out_of_bag_voxels": forest.out_of_bag_count, "out_of_bag_accuracy": forest.out_of_bag_accuracy}
    return RandomForestModel(forest.trees, RELABELING, {**asdict(settings), "seed": seed, "cases": names, **tested})


def train_random_forest(
    cases: Sequence[LabelledCase], settings: ForestSettings, seed: int = 0, progress: Progress = quiet
) -> RandomForestModel:
    """Train the random forest.

    Parameters
    ----------
    cases : sequence of LabelledCase
        Each with all four contrasts.
    settings : ForestSettings
        p_N, N_S, n_T and the criterion.
    seed : int
        Seeds all sampling.
    progress : Progress
        Told of each step.

    Returns
    -------
    RandomForestModel
        With the settings, the names of the cases and the out-of-bag accuracy in its `training` metadata.
    """
    pools = sample_voxels(cases, seed, span(progress, 0, 0.8))
    return fit_random_forest(pools, [case.name for case in cases], settings, seed, span(progress, 0.8, 1))
