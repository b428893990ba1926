"""Training the paper's forest on labelled cases."""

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

KEPT_NEGATIVES = 0.1
RELABELING = Relabeling(cube=9, theta=0.4)


def sample_voxels(
    cases: Sequence[LabelledCase], seed: int, progress: Progress = quiet
) -> tuple[np.ndarray, np.ndarray]:
    """Section 2.6: a tenth of the negative voxels and all the positive ones, leaving out any that was interpolated."""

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
    forest = grow_forest(*pools, settings, seed, progress)
    tested = {"out_of_bag_voxels": forest.out_of_bag_count, "out_of_bag_accuracy": forest.out_of_bag_accuracy}
    return RandomForestModel(forest.trees, RELABELING, {**asdict(settings), "seed": seed, "cases": names, **tested})


def train_random_forest(
    cases: Sequence[LabelledCase], settings: ForestSettings, seed: int = 0, progress: Progress = quiet
) -> RandomForestModel:
    pools = sample_voxels(cases, seed, span(progress, 0, 0.8))
    return fit_random_forest(pools, [case.name for case in cases], settings, seed, span(progress, 0.8, 1))
