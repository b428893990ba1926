"""Tumour that is marked well outside the brain, as by a slip of the brush."""

import numpy as np

from GliomaLib.core.filters import over_cube
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.core.study import Study

_MARGIN_VOXELS = 6  # Of 1 mm. The brain mask may cut that much off a superficial tumour.
_LEAST_ML = 0.01


def far_from_brain(points: np.ndarray, study: Study) -> np.ndarray:
    """For points (n, 3) in LPS millimetres."""
    voxels = np.rint(study.grid.indices(points)).astype(int)
    low, high = voxels.min(axis=0) - _MARGIN_VOXELS, voxels.max(axis=0) + _MARGIN_VOXELS + 1
    brain = study.grid.crop(tuple(map(slice, low.tolist(), high.tolist()))).sample_labels(study.grid.image(study.brain))
    return ~over_cube(brain > 0, np.maximum, 2 * _MARGIN_VOXELS + 1)[tuple((voxels - low).T)]


def outside_brain_warnings(labels: LabelMap, study: Study) -> tuple[Caveat, ...]:
    points = labels.grid.points(np.argwhere(labels.mask(*TUMOUR_ROLES)))
    ml = np.count_nonzero(far_from_brain(points, study)) * labels.grid.voxel_ml if len(points) else 0
    if ml < _LEAST_ML:
        return ()
    message = (
        f"{ml:.2f} mL of what is marked as tumour lies outside the brain, and counts in the volumes. Remove it if it"
        " is a slip of the brush."
    )
    return (Caveat("outside-brain", message),)
