"""The other hemisphere, with which a radiologist compares a place that is only faintly bright."""

import numpy as np

from GliomaLib.anatomy.midline import midsagittal_plane
from GliomaLib.core.filters import double, gaussian, halve

OPPOSITE_BLUR_MM = 3.0  # The hemispheres' folds do not match.
_FLUID_SPREADS = -3


def opposite_side(flair: np.ndarray) -> np.ndarray:
    """A normalized FLAIR, blurred and mirrored about the midline."""
    coarse = halve(flair)
    imaged = coarse != 0
    # By the outline and the fluid alone: a large bright tumour is symmetric about a plane of its own.
    plane = midsagittal_plane((coarse.clip(_FLUID_SPREADS, 0) - _FLUID_SPREADS + 1) * imaged, imaged)
    return double(gaussian(coarse, OPPOSITE_BLUR_MM / 2).take(plane.mirrored_voxels(coarse.shape)))
