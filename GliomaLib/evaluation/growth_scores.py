"""Scoring a model's prediction against a later scan."""

import math
from dataclasses import dataclass

import numpy as np

from GliomaLib.core.roles import Role
from GliomaLib.growth.cdm.model import CdmModel
from GliomaLib.growth.cdm.training import Pair
from GliomaLib.growth.growing import grow
from GliomaLib.growth.model import GrowthModel
from GliomaLib.growth.patient import growing_mask
from GliomaLib.growth.rules.margin import standard_margin
from GliomaLib.measures.overlap import dice, precision, sensitivity


@dataclass(frozen=True)
class GrowthScore:
    """Overlap of added and truly new voxels. NaN where the tumour did not grow in that sense."""

    f: float  # With the true number of new voxels given
    precision: float
    recall: float
    paper_f: float  # With s = s₂ - s₁, which is less wherever part of the tumour receded
    paper_precision: float
    paper_recall: float
    coverage: float  # The fraction of the later tumour inside a prediction as large as the 15 mm margin
    stalled_at: int | None


def score_growth(pair: Pair, model: GrowthModel) -> tuple[GrowthScore, np.ndarray]:
    """The scores, and the voxels predicted when the true number is given."""
    patient, new = pair.patient, pair.new_voxels
    sizes = [int(new.sum()), int(pair.later_tumour.sum()) - patient.tumour_voxels, int(standard_margin(patient).sum())]
    sizes = [max(size, 0) for size in sizes]
    if isinstance(model, CdmModel) and model.depends_on_size:
        growths = [grow(patient, model, size, exact=False) for size in sizes]
    else:
        growths = [grow(patient, model, max(sizes), exact=False)] * len(sizes)
    by_truth, by_paper, by_margin = (
        growth.labels(size).mask(Role.ADDED) for growth, size in zip(growths, sizes, strict=True)
    )

    def overlap(added: np.ndarray, size: int) -> tuple[float, float, float]:
        return (dice(added, new), precision(added, new), sensitivity(added, new)) if size else (math.nan,) * 3

    coverage = sensitivity(by_margin | growing_mask(patient.labels), pair.later_tumour)
    stall = growths[0].stalled_at
    stall = stall if stall is not None and stall < sizes[0] else None
    return GrowthScore(*overlap(by_truth, sizes[0]), *overlap(by_paper, sizes[1]), coverage, stall), by_truth
