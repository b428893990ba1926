"""Gross errors, made in a model's result. A good model seldom offers them, and they are what people click on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import (
    Box,
    bounding_box,
    connected_pieces,
    distances_from,
    double,
    gaussian,
    halve,
    largest_component,
)
from GliomaLib.segmentation.corrections.parts import non_enhancing_core
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA
from GliomaLib.simulation.augmentation import smooth_field

_LOBE_MM, _BULGE_MM, _FALSE_REGION_MM = (15, 30), (7, 22), (20, 70)  # Least and most radii


def with_misses(
    scans: CompactScans, probability: np.ndarray, truth: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The probability without a lobe, without the faint side of the tumour, and without the whole lesion."""
    tumour = halve(truth) > 0.5
    voxels = np.argwhere(tumour)
    outer = voxels[np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argsort()[-len(voxels) // 20]]
    lobe = COARSE_MM * distances_from(outer, tumour.shape) < random.uniform(*_LOBE_MM)
    brightness = gaussian(scans.coarse[scans.contrasts.index(scans.lesion_contrast)], 1)
    faint = (brightness < np.percentile(brightness[tumour], random.uniform(30, 70))) & _side(tumour, random)
    for missed in (lobe, gaussian(faint, 1) > 0.5):
        yield probability * (1 - _confidence(missed, random))
    yield probability * ~largest_component(probability > 0)


def with_second_lesion(
    scans: CompactScans, truth: np.ndarray, random: np.random.Generator
) -> tuple[CompactScans, np.ndarray] | None:
    """The scans with a half-size copy of the tumour in healthy brain, and its mask. None if it has no room."""
    small = largest_component(halve(truth) > 0.5)
    inner = bounding_box(small, 3)
    sides = np.array(small[inner].shape)
    room = np.argwhere(gaussian((scans.coarse_brain > 0.5) & ~small, sides.max() / 8) > 0.97) * COARSE_MM - sides // 2
    room = room[((room >= 0) & (room + sides <= truth.shape)).all(axis=1)]
    if not len(room):
        return None
    corner, lesion = random.choice(room), np.zeros_like(truth)
    box = tuple(map(slice, corner, corner + sides))
    lesion[box] = small[inner] & scans.brain[box]
    weight, channels = gaussian(small[inner], 0.7) * scans.brain[box], {}
    for name, scan in scans.channels.items():
        channels[name] = scan.copy()
        channels[name][box] = weight * halve(scan)[inner] + (1 - weight) * scan[box]
    return replace(scans, channels=channels), lesion


def with_false_regions(
    scans: CompactScans, probability: np.ndarray, truth: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The probability with a round bulge, and with a region of one look, such as a ventricle, joined to the tumour."""
    tumour, brain = halve(truth) > 0.5, scans.coarse_brain > 0.5
    away = COARSE_MM * ndimage.distance_transform_edt(~tumour)
    beside = np.argwhere(brain & (away > 4) & (away < 12))
    ball = (
        COARSE_MM
        * distances_from(random.choice(beside), tumour.shape)
        * (1 + 0.15 * smooth_field(tumour.shape, random, 16))
    )
    looks = np.stack([gaussian(scan, 1) for scan in scans.coarse])
    seed = beside[(np.abs(looks[(slice(None), *beside.T)]).sum(axis=0) * random.uniform(0.3, 1, len(beside))).argmax()]
    alike = np.abs(looks - looks[(slice(None), *seed)][:, None, None, None]).mean(axis=0) < random.uniform(0.6, 1.4)
    pieces, _ = connected_pieces(
        alike & brain & ~tumour & (COARSE_MM * distances_from(seed, tumour.shape) < random.uniform(*_FALSE_REGION_MM))
    )
    region = ndimage.binary_dilation(pieces == pieces[tuple(seed)]) if pieces[tuple(seed)] else np.zeros_like(brain)
    for false in (ball < random.uniform(*_BULGE_MM), region):
        yield np.maximum(probability, _confidence(false, random) * scans.brain)


def with_wrong_parts(parts: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Three of the ways in which parts go wrong."""
    enhancing, core, side = parts == ENHANCING, np.isin(parts, (NECROSIS, ENHANCING)), _side(parts, random)
    errors = [
        (enhancing & side & (gaussian(enhancing, 2) < random.uniform(0.55, 1.1)), NECROSIS),  # A thin ring is missed.
        (enhancing & side, OEDEMA),
        ((parts == NECROSIS) & side, OEDEMA),
        (core & side, OEDEMA),
        (core & (gaussian(core, 5) < random.uniform(0.5, 0.9)), OEDEMA),
        ((parts == OEDEMA) & side & (gaussian(core, 6) > random.uniform(0.02, 0.2)), NECROSIS),
        ((parts > 0) & side & (gaussian(enhancing, 3) > random.uniform(0.05, 0.3)), ENHANCING),
    ]
    for index in random.choice(len(errors), 3, replace=False):
        yield np.where(errors[index][0], np.uint8(errors[index][1]), parts)


def as_other_raters(
    scans: CompactScans, box: Box, truth: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Three ways in which another rater draws the parts. They teach marks that go against the network's opinion."""
    necrosis, oedema, enhancing = (truth == part for part in (NECROSIS, OEDEMA, ENHANCING))
    core, unevenness = necrosis | enhancing, smooth_field(truth.shape, random)
    near_core = gaussian(core, 4)
    bright = gaussian(scans.fine("t1c", box), random.uniform(0.5, 1.2)) + random.uniform(0.1, 0.6) * unevenness
    solid = non_enhancing_core(scans, box, truth > 0) + random.uniform(0, 8) * near_core + unevenness
    outer = -near_core - 0.1 * bright + 0.15 * unevenness
    changes = [  # A part, what ranks its voxels, the most of it that changes, and into what
        (enhancing, -bright, 0.55, NECROSIS),
        (enhancing, outer, 0.35, OEDEMA),
        (necrosis, bright, 0.7, ENHANCING),
        (necrosis, -solid, 0.6, OEDEMA),
        (oedema, bright + 3 * gaussian(core, 3), 0.1, ENHANCING),
        (oedema, solid, 0.5, NECROSIS),
        (oedema, solid, 0.15, NECROSIS),
    ]
    possible = [change for change in changes if change[0].any()]
    for index in random.permutation(len(possible))[:3]:
        part, rank, most, value = possible[index]
        changed = part & (rank > np.quantile(rank[part], 1 - most * random.uniform(0.25, 1)))
        yield np.where(changed, np.uint8(value), truth)


def _side(array: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.asarray(smooth_field(array.shape, random) > random.uniform(-1.5, 0.5))


def _confidence(coarse: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """At 1 mm, how sure a model is of an error that is drawn at 2 mm."""
    return double(gaussian(coarse, random.uniform(0.4, 1))) * np.float32(min(random.uniform(0.7, 1.2), 1))
