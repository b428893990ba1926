"""Training a cascade. Each stage learns from what the one before said about patients that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from GliomaLib.core.filters import gaussian, halve
from GliomaLib.core.progress import Progress, parts, span
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.context.boosted_trees import BoostedForest, average
from GliomaLib.segmentation.context.boosting import BinnedSamples, Boosting, boost
from GliomaLib.segmentation.context.cascade import Cascade, Stage, Task
from GliomaLib.segmentation.context.features.stages import on_fine_grid
from GliomaLib.segmentation.context.scan import Scan

# For each of a stage's forests: the depths that it learns from, and those that it calls positive.
_QUESTIONS = (((0, 1, 2, 3), (1, 2, 3)), ((1, 2, 3), (3,)), ((1, 2), (2,)))


@dataclass(frozen=True)
class Example:
    scan: Scan
    depth: np.ndarray  # How many nested regions hold each 1 mm voxel: 0 normal, 1 oedema, 2 necrosis, 3 enhancing.
    patient: int


@dataclass(frozen=True)
class StagePlan:
    voxels_per_scan: int
    folds: int  # The stage is the average of one forest per fold, each trained without that fold's patients.
    boosting: Boosting


@dataclass(frozen=True)
class _Samples:
    features: tuple[str, ...]
    binned: BinnedSamples
    depth: np.ndarray
    patient: np.ndarray


def train_cascade(
    examples: Sequence[Example], contrasts: tuple[str, ...], plans: Sequence[StagePlan], seed: int, progress: Progress
) -> Cascade:
    examples = [replace(example, scan=example.scan.only(contrasts)) for example in examples]
    beliefs: list[list[np.ndarray]] = [[] for _ in examples]
    stages = []
    for index, (plan, report) in enumerate(parts(plans, progress)):
        samples = _sample(examples, index, beliefs, plan, seed, span(report, 0, 0.3))
        by_fold = _fit(samples, plan, 3 if "t1c" in contrasts else 1, seed, span(report, 0.3, 0.7))
        stages.append(_merge(by_fold))
        if index + 1 < len(plans):
            beliefs = _unseen_beliefs(examples, index, beliefs, by_fold, span(report, 0.7, 1))
    return Cascade(contrasts, tuple(stages))


def _sample(
    examples: Sequence[Example],
    index: int,
    beliefs: list[list[np.ndarray]],
    plan: StagePlan,
    seed: int,
    progress: Progress,
) -> _Samples:
    """The same number of voxels from every scan, because Dice counts a small tumour as much as a large one."""

    def draw(number: int) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray] | None:
        example = examples[number]
        task = Task(example.scan, index, beliefs[number])
        if len(task.voxels) == 0:
            return None
        depth = example.depth if index == 2 else sum(halve(example.depth > level) >= 0.5 for level in range(3))
        chances = _chances(task, np.asarray(depth))
        voxels = np.sort(
            np.random.default_rng([seed, index, number]).choice(task.voxels, plan.voxels_per_scan, p=chances)
        )
        table = task.table(voxels)
        return (
            tuple(table),
            np.stack(list(table.values())),
            np.take(depth, voxels),
            np.full(len(voxels), example.patient),
        )

    drawn = [found for found in in_threads(draw, range(len(examples)), progress, "Sampling voxels") if found]
    names, blocks, depths, patients = zip(*drawn, strict=True)
    return _Samples(names[0], BinnedSamples.of(list(blocks)), np.concatenate(depths), np.concatenate(patients))


def _chances(task: Task, depth: np.ndarray) -> np.ndarray:
    """Stage one favours the true tumour, so that it misses none. Later stages go by beliefs, and so stay calibrated."""
    beliefs = task.context.beliefs
    if task.stage_index == 0:
        favoured = [(0.35, gaussian(depth > 0, 2.0))]
    else:
        favoured = [(0.5, gaussian(core, 1.5)) for core in beliefs[1:2]]
    chances = np.full(len(task.voxels), 1 / len(task.voxels))
    for share, weights in favoured:
        picked = (on_fine_grid(weights) if task.stage_index == 2 else weights).take(task.voxels).astype(float)
        chances += share * picked / (picked.sum() + 1)
    return chances / chances.sum()


def _fit(samples: _Samples, plan: StagePlan, regions: int, seed: int, progress: Progress) -> list[Stage]:
    def fit(job: tuple[int, int]) -> BoostedForest:
        (among, positive), fold = _QUESTIONS[job[0]], job[1]
        rows = np.isin(samples.depth, among) & ((samples.patient % plan.folds != fold) | (plan.folds == 1))
        return boost(samples.binned.where(rows), np.isin(samples.depth[rows], positive), plan.boosting, seed + fold)

    jobs = [(question, fold) for question in range(regions) for fold in range(plan.folds)]
    forests = in_threads(fit, jobs, progress, "Growing trees")
    return [Stage(samples.features, tuple(forests[fold :: plan.folds])) for fold in range(plan.folds)]


def _unseen_beliefs(
    examples: Sequence[Example], index: int, beliefs: list[list[np.ndarray]], by_fold: list[Stage], progress: Progress
) -> list[list[np.ndarray]]:
    def answer(number: int) -> list[np.ndarray]:
        example = examples[number]
        return Task(example.scan, index, beliefs[number]).answer(by_fold[example.patient % len(by_fold)])

    return in_threads(answer, range(len(examples)), progress, "Judging unseen patients")


def _merge(by_fold: list[Stage]) -> Stage:
    """Average the folds, and keep only the features that some tree selected."""
    forests = [average(same_region) for same_region in zip(*(stage.forests for stage in by_fold), strict=True)]
    used = np.unique(np.concatenate([forest.features.ravel() for forest in forests]))
    return Stage(
        tuple(by_fold[0].features[feature] for feature in used),
        tuple(replace(forest, features=np.searchsorted(used, forest.features).astype(np.int16)) for forest in forests),
    )
