"""From the network's probabilities to lesions, their parts and the cavity."""

import numpy as np

from GliomaLib.core.contrasts import shows_extent
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.study import Study
from GliomaLib.segmentation.cleanup import LesionFilter, near_misses
from GliomaLib.segmentation.network.architecture import CAVITY, CORE, WHOLE
from GliomaLib.segmentation.relabeling import (
    ENHANCING,
    NECROSIS,
    OEDEMA,
    Prediction,
    Relabeling,
    soft_dice,
    tumour_fraction,
)

# The limits on lesions and parts were tuned on held-out patients. Those on cavities were not.
keep_confident_lesions = LesionFilter(confident_probability=0.9, min_confident_mm3=150, min_confident_fraction=0.1)
_keep_confident_cavities = LesionFilter(confident_probability=0.7, min_confident_mm3=100)
_CUBE_MM = 3
_NEGLIGIBLE_MM3 = 2000  # Or a trace of probability in a part that is absent would count as a complete miss.
_CORE_PROBABILITY, _ENHANCING_PROBABILITY = 0.45, 0.4  # Given that the voxel is tumour
_CONFIDENT_ENHANCEMENT = 0.8
_MIN_CONFIDENT_MM3, _MIN_CONFIDENT_FRACTION = 30, 0.25  # Of all that enhances
# Laxer than for a lesion, since a nodule lies in tumour that is already found, and however much doubt lies beside it
_keep_nodules = LesionFilter(confident_probability=0.85, min_confident_mm3=150, min_confident_fraction=0)


def prediction_from(regions: np.ndarray, study: Study, relabeling: Relabeling, has_parts: bool) -> Prediction:
    """From the probabilities (region, z, y, x) that the network gave for `study`. They are changed in place."""
    contrasts, box = tuple(study.channels), _occupied(regions, relabeling.cube)
    around, brain = regions[(slice(None), *box)], study.brain[box]

    def on_study(array: np.ndarray) -> np.ndarray:
        whole = np.zeros(study.brain.shape, array.dtype)
        whole[box] = array
        return whole

    if not shows_extent(contrasts):
        around[WHOLE] = around[CORE]
    fluid = _confident_fluid(around[CAVITY], brain)
    if study.operated:
        # Given that it is no cavity. Or else what is half tumour and half cavity would be a hole, and neither.
        around[:CAVITY] = np.minimum(around[:CAVITY] / np.maximum(1 - around[CAVITY], 0.5), 1) * ~fluid
        brain = brain & ~fluid  # Counted as healthy, a cavity would erode the tumour in its wall.
    smoothed = tumour_fraction(around[WHOLE], brain, relabeling.cube)
    probability = keep_confident_lesions(smoothed)
    parts = label_parts(around, probability) if has_parts and "t1c" in contrasts else None
    if parts is not None and not shows_extent(contrasts):
        parts[parts == OEDEMA] = NECROSIS
    corner = [part.start for part in box]
    return Prediction(
        on_study(probability),
        on_study((around[WHOLE] > 0.5) & brain),
        None if parts is None else on_study(parts),
        contrasts,
        near_misses=tuple((voxel + corner, peak) for voxel, peak in near_misses(smoothed, probability)),
        cavity=on_study(fluid) if study.operated and fluid.any() else None,
        fluid_mm3=int(np.count_nonzero(fluid)),
        parts_doubt=() if parts is None else _parts_doubt(around, parts, probability, relabeling.theta),
    )


def _occupied(regions: np.ndarray, margin: int) -> tuple[slice, ...]:
    """The box around all that the refiner has looked at, or a corner if that is nothing."""
    seen = (regions[WHOLE] > 0) | (regions[CAVITY] > 0)
    return bounding_box(seen, margin) if seen.any() else (slice(0, 2),) * 3


def _confident_fluid(probability: np.ndarray, brain: np.ndarray) -> np.ndarray:
    if probability.max() <= 0.5:
        return np.zeros(brain.shape, bool)
    return _keep_confident_cavities(tumour_fraction(probability, brain, _CUBE_MM)) > 0.5


def label_parts(regions: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Label each voxel with the part that it would be if it were tumour, so that θ never changes a part."""
    whole, core, enhancing, _ = regions
    possible = probability > 0
    enhances = possible & (enhancing > _ENHANCING_PROBABILITY * whole)
    confident = np.count_nonzero(enhances & (enhancing > _CONFIDENT_ENHANCEMENT))
    if confident < max(_MIN_CONFIDENT_MM3, _MIN_CONFIDENT_FRACTION * np.count_nonzero(enhances)) and enhances.any():
        # It is usually a vessel, a lining or partial volume. A piece with a thick, confident middle stays.
        box = bounding_box(enhances, _CUBE_MM)
        enhances[box] &= _keep_nodules(tumour_fraction(enhancing[box], possible[box], _CUBE_MM)) > 0
    in_core = core > _CORE_PROBABILITY * whole
    return np.select([~possible, enhances, in_core], [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def _parts_doubt(regions: np.ndarray, parts: np.ndarray, probability: np.ndarray, theta: float) -> tuple[float, ...]:
    """The error to expect of the core and of the enhancing tumour."""
    possible = probability > 0
    _, core, enhancing, _ = regions[:, possible]
    found = parts[possible] * (probability[possible] > theta)
    pairs = (core, np.isin(found, (NECROSIS, ENHANCING))), (enhancing, found == ENHANCING)
    return tuple(1 - soft_dice(likely, mask, _NEGLIGIBLE_MM3) for likely, mask in pairs)
