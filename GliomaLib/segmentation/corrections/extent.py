"""How far an Add or a Remove reaches."""

import numpy as np

from GliomaLib.segmentation.corrections.features import Candidates, spread

_HALF_COST = 2.5


def error_probability(found: Candidates, adding: bool) -> np.ndarray:
    """In the candidates' box, how likely each voxel is part of the error that was clicked."""
    cost = np.expm1(found.features["path against the evidence"]) + np.expm1(found.features["path over edges"])
    return spread(found, 1 / (1 + (cost / _HALF_COST) ** 2))
