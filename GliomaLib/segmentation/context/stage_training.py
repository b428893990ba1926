"""Training one cascade.

Each stage learns from the previous stage's out-of-fold probabilities. Probabilities for patients that a stage was
trained on would be better than it gives in use, and the next stage would trust them too much.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from GliomaLib.core.filters import gaussian, halve
from GliomaLib.core.progress import Progress, parts, span
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.context.boosted_trees import BoostedTrees, average
from GliomaLib.segmentation.context.boosting import BinnedSamples, Boosting, boost
from GliomaLib.segmentation.context.cascade import Cascade, Stage, StageInput
from GliomaLib.segmentation.context.features.stages import on_fine_grid
from GliomaLib.segmentation.context.normalized_study import COARSE_MM, NormalizedStudy

# For each of a stage's classifiers: the classes (see `Example`) that it learns from, and those that it calls positive.
_DECISIONS = (((0, 1, 2, 3), (1, 2, 3)), ((1, 2, 3), (3,)), ((1, 2), (2,)))
# Samples drawn in and around the tumour or its core, for each sample that is drawn uniformly
_TUMOUR_OVERSAMPLING, _TUMOUR_SIGMA_MM = 0.35, 4
_CORE_OVERSAMPLING, _CORE_SIGMA_MM = 0.5, 3


@dataclass(frozen=True)
class Example:
    """A training study with its true classes. Examples with the same `patient` number fall in the same fold."""

    study: NormalizedStudy
    classes: np.ndarray  # How many nested regions hold each 1 mm voxel: 0 normal, 1 oedema, 2 necrosis, 3 enhancing.
    patient: int


@dataclass(frozen=True)
class StagePlan:
    """How one stage is trained. Model files record these fields by name."""

    voxels_per_scan: int
    folds: int  # The stage is the average of one classifier per fold, each trained without that fold's patients.
    boosting: Boosting


@dataclass(frozen=True)
class _Samples:
    features: tuple[str, ...]
    binned: BinnedSamples
    classes: np.ndarray
    patient: np.ndarray


def train_cascade(
    examples: Sequence[Example], contrasts: tuple[str, ...], plans: Sequence[StagePlan], seed: int, progress: Progress
) -> Cascade:
    """Train the stages for one set of contrasts.

    Parameters
    ----------
    examples : sequence of Example
        Each must have all of `contrasts`.
    contrasts : tuple of str
        With "t1c" the cascade learns the tumour's parts, and without it the whole tumour.
    plans : sequence of StagePlan
        One for each stage.
    seed : int
        Seeds the sampling and the boosting.
    progress : Progress
        Told of each step.
    """
    examples = [replace(example, study=example.study.only(contrasts)) for example in examples]
    probabilities: list[list[np.ndarray]] = [[] for _ in examples]
    stages = []
    for index, (plan, report) in enumerate(parts(plans, progress)):
        samples = _sample(examples, index, probabilities, plan, seed, span(report, 0, 0.3))
        by_fold = _fit(samples, plan, 3 if "t1c" in contrasts else 1, seed, span(report, 0.3, 0.7))
        stages.append(_merge(by_fold))
        if index + 1 < len(plans):
            probabilities = _out_of_fold_probabilities(examples, index, probabilities, by_fold, span(report, 0.7, 1))
    return Cascade(contrasts, tuple(stages))


def _sample(
    examples: Sequence[Example],
    index: int,
    probabilities: list[list[np.ndarray]],
    plan: StagePlan,
    seed: int,
    progress: Progress,
) -> _Samples:
    """The same number of voxels from every study, because Dice counts a small tumour as much as a large one."""

    def draw(number: int) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray] | None:
        example = examples[number]
        stage_input = StageInput(example.study, index, probabilities[number])
        if len(stage_input.voxels) == 0:
            return None
        classes = example.classes if index == 2 else sum(halve(example.classes > level) >= 0.5 for level in range(3))
        sampling_weights = _sampling_weights(stage_input, np.asarray(classes))
        voxels = np.sort(
            np.random.default_rng([seed, index, number]).choice(
                stage_input.voxels, plan.voxels_per_scan, p=sampling_weights
            )
        )
        table = stage_input.table(voxels)
        return (
            tuple(table),
            np.stack(list(table.values())),
            np.take(classes, voxels),
            np.full(len(voxels), example.patient),
        )

    drawn = [found for found in in_threads(draw, range(len(examples)), progress, "Sampling voxels") if found]
    names, blocks, classes, patients = zip(*drawn, strict=True)
    return _Samples(names[0], BinnedSamples.of(list(blocks)), np.concatenate(classes), np.concatenate(patients))


def _sampling_weights(stage_input: StageInput, classes: np.ndarray) -> np.ndarray:
    """The probability of drawing each of the stage's voxels.

    Stage one oversamples the true tumour, so that it misses none. Later stages oversample the predicted core, which
    does not depend on the labels and so keeps their probabilities calibrated.
    """
    voxels, previous = stage_input.voxels, stage_input.context.probabilities
    weights = np.full(len(voxels), 1 / len(voxels))
    if stage_input.stage_index == 0:
        oversampling, emphasis = _TUMOUR_OVERSAMPLING, gaussian(classes > 0, _TUMOUR_SIGMA_MM / COARSE_MM)
    elif len(previous) > 1:
        oversampling, emphasis = _CORE_OVERSAMPLING, gaussian(previous[1], _CORE_SIGMA_MM / COARSE_MM)
    else:
        return weights / weights.sum()
    if stage_input.stage_index == 2:
        emphasis = on_fine_grid(emphasis)
    picked = emphasis.take(voxels).astype(float)
    weights += oversampling * picked / (picked.sum() + 1)
    return weights / weights.sum()


def _fit(samples: _Samples, plan: StagePlan, regions: int, seed: int, progress: Progress) -> list[Stage]:
    """One stage for each fold, trained without that fold's patients; with a single fold, on all patients."""

    def fit(job: tuple[int, int]) -> BoostedTrees:
        (among, positive), fold = _DECISIONS[job[0]], job[1]
        rows = np.isin(samples.classes, among) & ((samples.patient % plan.folds != fold) | (plan.folds == 1))
        return boost(samples.binned.where(rows), np.isin(samples.classes[rows], positive), plan.boosting, seed + fold)

    jobs = [(decision, fold) for decision in range(regions) for fold in range(plan.folds)]
    classifiers = in_threads(fit, jobs, progress, "Growing trees")
    return [Stage(samples.features, tuple(classifiers[fold :: plan.folds])) for fold in range(plan.folds)]


def _out_of_fold_probabilities(
    examples: Sequence[Example],
    index: int,
    probabilities: list[list[np.ndarray]],
    by_fold: list[Stage],
    progress: Progress,
) -> list[list[np.ndarray]]:
    def predict(number: int) -> list[np.ndarray]:
        example = examples[number]
        return StageInput(example.study, index, probabilities[number]).predict(by_fold[example.patient % len(by_fold)])

    return in_threads(predict, range(len(examples)), progress, "Predicting held-out patients")


def _merge(by_fold: list[Stage]) -> Stage:
    """Average the folds, and keep only the features that some tree selected."""
    classifiers = [average(same_region) for same_region in zip(*(stage.classifiers for stage in by_fold), strict=True)]
    used = np.unique(np.concatenate([classifier.features.ravel() for classifier in classifiers]))
    return Stage(
        tuple(by_fold[0].features[feature] for feature in used),
        tuple(
            replace(classifier, features=np.searchsorted(used, classifier.features).astype(np.int16))
            for classifier in classifiers
        ),
    )
