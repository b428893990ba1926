"""Fitting the perceptrons of Add, Remove and the marks to simulated clicks, in real errors and in made ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from GliomaLib.core.filters import bounding_box, double, gaussian, halve
from GliomaLib.core.roles import PART_ROLES
from GliomaLib.imaging.model_files import nested, save_model
from GliomaLib.imaging.outputs import Destination
from GliomaLib.segmentation.corrections import made_errors
from GliomaLib.segmentation.corrections.correction import Action
from GliomaLib.segmentation.corrections.extent import KIND, LIKELY, OUTLINE_KINDS, Perceptron
from GliomaLib.segmentation.corrections.features import Candidates, candidates, spread
from GliomaLib.segmentation.corrections.marks import mark_candidates
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans, fine_box
from GliomaLib.segmentation.corrections.simulated_user import next_click

_VOXELS_PER_CLICK = 700
_CLICKS_APART_MM = 14
_CLICKS_IN_A_ROW = 3
_MADE_WEIGHT = 0.5
_STRAY_CLICKS, _STRAY_BEYOND_MM, _STRAY_WEIGHT_MM3 = 2, 12, 2500  # They count as in a case with this much error.
_REAL_MARKS_BY_PART, _LEAST_MARKED_MM3, _LEAST_MARKED_SHARE = 2, 30, 0.25
_UNITS, _MEMBERS, _STEPS, _BATCH, _RATE = 16, 4, 4000, 512, 0.01
_OUTLINE_DECAY, _MARK_DECAY = 5e-4, 5e-3  # Marks have more features, and fewer patients to learn from.


@dataclass(frozen=True)
class Example:
    """A sample of one click's candidates."""

    kind: str  # One of KINDS
    table: np.ndarray  # (voxel, feature)
    wrong: np.ndarray  # The share of each that is in error
    weight: np.ndarray  # What each counts for, as a share of the whole error


def examples(scans: CompactScans, probability: np.ndarray, truth: np.ndarray, seed: int = 0) -> Iterator[Example]:
    """Clicks in one case's errors. `probability` and the mask `truth` lie on the scans' grid."""
    random, coarse = np.random.default_rng(seed), halve(probability)
    for theta, adds, removes in ((0.5, 2, 2), (0.15, 0, 1), (0.85, 1, 0)):
        yield from _clicks(scans, probability > theta, coarse, truth, adds, removes, 1.0, random)
    tumour = probability > 0.5
    yield from _clicks(scans, tumour, gaussian(halve(tumour), 1.0), truth, 1, 1, _MADE_WEIGHT, random)

    for missed in made_errors.with_misses(scans, probability, truth, random):
        yield from _clicks(scans, missed > 0.5, halve(missed), truth, 1, 0, 1.0, random)
    for false in made_errors.with_false_regions(scans, probability, truth, random):
        yield from _clicks(scans, false > 0.5, halve(false), truth, 0, 1, 1.0, random)
    yield from _stray_adds(scans, tumour, coarse, truth, random)
    yield from _adds_of_a_second_lesion(scans, tumour, coarse, truth, random)


def _adds_of_a_second_lesion(
    scans: CompactScans, tumour: np.ndarray, probability: np.ndarray, truth: np.ndarray, random: np.random.Generator
) -> Iterator[Example]:
    """Anywhere in it: a person who sees a whole lesion missed takes less care to hit its middle."""
    if made := made_errors.with_second_lesion(scans, truth, random):
        scans, wrong = made[0], halve(made[1] & ~tumour)
        for voxel in random.permutation(np.argwhere(wrong == 1))[:2]:
            found = candidates(scans, halve(tumour), probability, scans.coarse_grid.points(voxel), True)
            yield _sampled(found, Action.ADD, wrong[found.box], 1 / wrong.sum(), random)


def _stray_adds(
    scans: CompactScans, tumour: np.ndarray, probability: np.ndarray, truth: np.ndarray, random: np.random.Generator
) -> Iterator[Example]:
    """In healthy brain, where there is nothing to bring in. Half are where it is brightest."""
    far = ndimage.distance_transform_edt(halve(tumour | truth) == 0) * COARSE_MM > _STRAY_BEYOND_MM
    voxels = np.argwhere(far & (scans.coarse_brain == 1))
    brightness = scans.coarse[scans.contrasts.index(scans.lesion_contrast)][tuple(voxels.T)]
    brightest = voxels[brightness >= np.percentile(brightness, 95)]
    for voxel in (*random.choice(voxels, _STRAY_CLICKS // 2), *random.choice(brightest, _STRAY_CLICKS // 2)):
        found = candidates(scans, halve(tumour), probability, scans.coarse_grid.points(voxel), True)
        yield _sampled(found, Action.ADD, np.zeros(found.mask.shape), COARSE_MM**3 / _STRAY_WEIGHT_MM3, random)


def mark_examples(scans: CompactScans, parts: np.ndarray, truth: np.ndarray, seed: int = 0) -> Iterator[Example]:
    """Marks in a model's parts: as they are, spoilt, and against a redrawn truth.

    Both arrays hold the values 1 to 3, on the scans' grid.
    """
    random = np.random.default_rng(seed)
    box = scans.even_box(scans.grid.crop(bounding_box(parts > 0, 10)).corners())
    parts, truth = parts[box], truth[box]
    spoilt = [(given, truth, 1) for given in made_errors.with_wrong_parts(parts, random)]
    redrawn = [(parts, true, 1) for true in made_errors.as_other_raters(scans, box, truth, random)]
    for given, true, count in ((parts, truth, _REAL_MARKS_BY_PART), *spoilt, *redrawn):
        wrong = (given > 0) & (true > 0) & (given != true)
        for value, role in enumerate(PART_ROLES, 1):
            errors = wrong & (true == value)
            if np.count_nonzero(errors) < max(_LEAST_MARKED_MM3, _LEAST_MARKED_SHARE * np.count_nonzero(wrong)):
                continue
            for voxel in _deepest(errors, count, 1, random):
                found = mark_candidates(scans, box, given, tuple(voxel), value)
                yield _sampled(found, role.key, errors, 1 / np.count_nonzero(wrong), random)


def _deepest(wrong: np.ndarray, count: int, voxel_mm: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The deepest voxels of the errors, well apart, and give or take a voxel as a person would click."""
    box = bounding_box(wrong > 0, 1)
    depth = ndimage.distance_transform_edt(wrong[box] > 0.6) + gaussian(wrong[box], 1.0)
    voxels = np.argwhere(wrong[box] > 0.6)
    depths = depth[tuple(voxels.T)] * random.uniform(0.75, 1, len(voxels))
    for _ in range(count):
        if not depths.any():
            break
        voxel = voxels[depths.argmax()]
        depths[voxel_mm * np.linalg.norm(voxels - voxel, axis=1) < _CLICKS_APART_MM] = 0
        yield voxel + [part.start for part in box]


def _clicks(
    scans: CompactScans,
    tumour: np.ndarray,
    probability: np.ndarray,
    truth: np.ndarray,
    adds: int,
    removes: int,
    weight: float,
    random: np.random.Generator,
) -> Iterator[Example]:
    share, total = halve(tumour), np.count_nonzero(tumour != truth) / COARSE_MM**3
    by_action = (Action.ADD, adds, truth & ~tumour & scans.brain), (Action.REMOVE, removes, tumour & ~truth)
    for action, count, errors in by_action:
        if count and errors.any():
            wrong = halve(errors)
            for voxel in _deepest(wrong, count, COARSE_MM, random):
                found = candidates(scans, share, probability, scans.coarse_grid.points(voxel), action is Action.ADD)
                yield _sampled(found, action, wrong[found.box], weight / total, random)


def later_examples(
    scans: CompactScans,
    probability: np.ndarray,
    truth: np.ndarray,
    perceptrons: Mapping[str, Perceptron],
    seed: int = 0,
) -> Iterator[Example]:
    """Clicks in a row, each in what `perceptrons` left of the error. They teach how to mend an earlier click."""
    random, coarse, tumour = np.random.default_rng(seed), halve(probability), probability > 0.5
    total = np.count_nonzero(tumour != truth) / COARSE_MM**3
    for _ in range(_CLICKS_IN_A_ROW):
        click = next_click(tumour, truth, scans.brain, scans.grid)
        if click is None:
            return
        adding = click.action is Action.ADD
        found = candidates(scans, halve(tumour), coarse, np.array(click.point), adding)
        wrong = halve((tumour != truth) & (truth == adding) & scans.brain)
        yield _sampled(found, click.action, wrong[found.box], 1 / total, random)
        box = fine_box(found.box)
        changed = double(spread(found, perceptrons[click.action].probability(found.table()))) > LIKELY
        tumour[box][changed & scans.brain[box]] = adding
        tumour[tuple(np.rint(scans.grid.indices(np.array(click.point))).astype(int))] = adding


def _sampled(found: Candidates, kind: str, wrong: np.ndarray, weight: float, random: np.random.Generator) -> Example:
    """`wrong` lies in the candidates' box."""
    chance = np.exp(-2 * found.features["distance"].astype(float))
    chance /= chance.sum()
    chosen, free = random.choice(len(chance), _VOXELS_PER_CLICK, p=chance), found.features.get("share", 1.0)
    return Example(
        kind,
        found.table()[chosen],
        np.minimum(wrong[found.mask] / np.maximum(free, 1 / COARSE_MM**3), 1)[chosen],
        (free / chance)[chosen] * weight / _VOXELS_PER_CLICK,
    )


def fit(clicks: Sequence[Example], seed: int = 0) -> Perceptron:
    """Several small perceptrons by Adam on the weighted log loss, joined into one that gives their mean logit."""
    table, wrong, weight = (
        np.concatenate([getattr(click, name) for click in clicks]).astype(np.float32)
        for name in ("table", "wrong", "weight")
    )
    random, mean, scale = np.random.default_rng(seed), table.mean(axis=0), table.std(axis=0) + np.float32(1e-3)
    inputs = np.column_stack([(table - mean) / scale, np.ones(len(table), np.float32)])
    # Half of the weight is applied by sampling, so that the many far voxels do not crowd out the near ones.
    root = np.sqrt(weight).astype(float)
    batches = random.choice(len(table), (_STEPS, _BATCH), p=root / root.sum())
    weight = (root / root[batches].mean() / _BATCH).astype(np.float32)
    decay = _OUTLINE_DECAY if clicks[0].kind in OUTLINE_KINDS else _MARK_DECAY
    shapes = (_MEMBERS, inputs.shape[1], _UNITS), (_MEMBERS, _UNITS, 1), (_MEMBERS, 1, 1)
    hidden, output, bias = values = [random.normal(0, 0.2, shape).astype(np.float32) for shape in shapes]
    moments = [(np.zeros_like(value), np.zeros_like(value)) for value in values]
    for step, batch in enumerate(batches, 1):
        rows = inputs[batch]
        units = np.maximum(rows @ hidden, 0)
        error = (expit(units @ output + bias) - wrong[batch, None]) * weight[batch, None]
        gradients = (
            rows.T @ (error * output.transpose(0, 2, 1) * (units > 0)) + decay * hidden,
            units.transpose(0, 2, 1) @ error + decay * output,
            error.sum(axis=1, keepdims=True),
        )
        rate = _RATE * (1 - step / _STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for value, gradient, (first, second) in zip(values, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            value -= rate * first / (np.sqrt(second) + 1e-8)
    joined = np.concatenate(list(hidden), axis=1)
    slopes = joined[:-1] / scale[:, None]
    low, high = table.min(axis=0), table.max(axis=0)
    return Perceptron(low, high, slopes, joined[-1] - mean @ slopes, output.ravel() / _MEMBERS, bias.mean(axis=(0, 1)))


def save_perceptrons(perceptrons: Mapping[str, Perceptron], cases: Sequence[str], path: Destination) -> None:
    arrays = {name: array for kind, each in perceptrons.items() for name, array in nested(kind, each.arrays()).items()}
    save_model(path, KIND, {"cases": list(cases)}, arrays)
