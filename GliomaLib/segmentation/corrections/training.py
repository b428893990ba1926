"""Fitting the perceptrons of Add and Remove to simulated clicks, in real errors and in made ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from GliomaLib.core.filters import bounding_box, double, gaussian, halve, largest_component
from GliomaLib.imaging.model_files import nested, save_model
from GliomaLib.imaging.outputs import Destination
from GliomaLib.segmentation.corrections.correction import Action
from GliomaLib.segmentation.corrections.extent import KIND, LIKELY, Perceptron
from GliomaLib.segmentation.corrections.features import Candidates, candidates, spread
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans, fine_box
from GliomaLib.segmentation.corrections.simulated_user import next_click

_VOXELS_PER_CLICK = 700
_CLICKS_APART_MM = 14
_CLICKS_IN_A_ROW = 5
_LOBE_MM = 15, 30
_MADE_WEIGHT = 0.5
_UNITS, _MEMBERS, _STEPS, _BATCH, _RATE, _DECAY = 16, 4, 1200, 512, 0.01, 5e-4


@dataclass(frozen=True)
class Example:
    """A sample of one click's candidates."""

    adding: bool
    names: tuple[str, ...]  # Of the features
    table: np.ndarray  # (voxel, feature)
    wrong: np.ndarray  # The share of each that is in error
    weight: np.ndarray  # What each counts for, as a share of the whole error


def examples(scans: CompactScans, probability: np.ndarray, truth: np.ndarray, seed: int = 0) -> Iterator[Example]:
    """From a case that the model was not trained on. `probability` and the mask `truth` lie on the scans' grid."""
    random, coarse = np.random.default_rng(seed), halve(probability)
    for theta, adds, removes in ((0.5, 4, 4), (0.15, 0, 2), (0.85, 1, 0)):
        yield from _clicks(scans, probability > theta, coarse, truth, adds, removes, 1.0, random)
    tumour = probability > 0.5
    yield from _clicks(scans, tumour, gaussian(halve(tumour), 1.0), truth, 1, 1, _MADE_WEIGHT, random)

    # A missed lobe and a missed lesion, which a good model seldom offers.
    voxels = np.argwhere(truth[::4, ::4, ::4]) * 4
    centre = voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argsort()[-len(voxels) // 20]]
    z, y, x = np.ix_(*[np.arange(n, dtype=np.float32) - at for n, at in zip(truth.shape, centre, strict=True)])
    kept = np.clip((np.sqrt(z**2 + y**2 + x**2) - random.uniform(*_LOBE_MM)) / 6 + 0.5, 0, 1)
    for left in (probability * kept, probability * ~largest_component(probability > 0)):
        yield from _clicks(scans, left > 0.5, halve(left), truth, 1, 0, _MADE_WEIGHT, random)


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
    """At the deepest places of the errors, give or take a voxel as a person would."""
    share, total = halve(tumour), np.count_nonzero(tumour != truth) / COARSE_MM**3
    for adding, count, errors in ((True, adds, truth & ~tumour & scans.brain), (False, removes, tumour & ~truth)):
        if not (count and errors.any()):
            continue
        wrong = halve(errors)
        box = bounding_box(wrong > 0, 1)
        depth = ndimage.distance_transform_edt(wrong[box] > 0.6) + gaussian(wrong[box], 1.0)
        voxels = np.argwhere(wrong[box] > 0.6)
        depths = depth[tuple(voxels.T)] * random.uniform(0.75, 1, len(voxels))
        for _ in range(count):
            if not depths.any():
                break
            voxel = voxels[depths.argmax()]
            depths[COARSE_MM * np.linalg.norm(voxels - voxel, axis=1) < _CLICKS_APART_MM] = 0
            found = candidates(scans, share, probability, scans.coarse_grid.crop(box).points(voxel), adding)
            yield _sampled(found, adding, wrong, weight / total, random)


def later_examples(
    scans: CompactScans,
    probability: np.ndarray,
    truth: np.ndarray,
    perceptrons: Mapping[bool, Perceptron],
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
        yield _sampled(found, adding, halve((tumour != truth) & (truth == adding) & scans.brain), 1 / total, random)
        box = fine_box(found.box)
        changed = double(spread(found, perceptrons[adding].probability(found.table()))) > LIKELY
        tumour[box][changed & scans.brain[box]] = adding
        tumour[tuple(np.rint(scans.grid.indices(np.array(click.point))).astype(int))] = adding


def _sampled(found: Candidates, adding: bool, wrong: np.ndarray, weight: float, random: np.random.Generator) -> Example:
    chance = np.exp(-2 * found.features["distance"].astype(float))
    chance /= chance.sum()
    chosen, free = random.choice(len(chance), _VOXELS_PER_CLICK, p=chance), found.features["share"]
    return Example(
        adding,
        tuple(found.features),
        found.table()[chosen],
        np.minimum(wrong[found.box][found.mask] / np.maximum(free, 1 / COARSE_MM**3), 1)[chosen],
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
    shapes = (_MEMBERS, inputs.shape[1], _UNITS), (_MEMBERS, _UNITS, 1), (_MEMBERS, 1, 1)
    hidden, output, bias = values = [random.normal(0, 0.2, shape).astype(np.float32) for shape in shapes]
    moments = [(np.zeros_like(value), np.zeros_like(value)) for value in values]
    for step, batch in enumerate(batches, 1):
        rows = inputs[batch]
        units = np.maximum(rows @ hidden, 0)
        error = (expit(units @ output + bias) - wrong[batch, None]) * weight[batch, None]
        gradients = (
            rows.T @ (error * output.transpose(0, 2, 1) * (units > 0)) + _DECAY * hidden,
            units.transpose(0, 2, 1) @ error + _DECAY * output,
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


def save_perceptrons(perceptrons: Mapping[bool, Perceptron], cases: Sequence[str], path: Destination) -> None:
    arrays = nested("add", perceptrons[True].arrays()) | nested("remove", perceptrons[False].arrays())
    save_model(path, KIND, {"cases": list(cases)}, arrays)
