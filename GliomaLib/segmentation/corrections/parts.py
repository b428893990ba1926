"""Naming the parts of tumour from its intensities alone. Arrays lie in a box of the scans' 1 mm grid."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import Box, WeightedMeans, gaussian
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_NOISE_MM = 0.7
_ENHANCING_SPREADS = 1.5
_MIN_ENHANCING_MM3 = 50
_ENCLOSING_SIDES = 5  # Of 6
_CORE_SMOOTHING_MM = 2.0


def parts_of(scans: CompactScans, box: Box, tumour: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour: necrosis is what enhancing tumour surrounds."""
    if "t1c" not in scans.channels:
        return np.full(tumour.shape, OEDEMA, np.uint8)
    after = scans.fine("t1c", box)
    gain = after - scans.fine("t1", box) if "t1" in scans.channels else after
    enhances = gaussian(np.minimum(gain, after + 1), _NOISE_MM) > _ENHANCING_SPREADS
    pieces, count = ndimage.label(enhances & tumour)
    enhances = (np.bincount(pieces[pieces > 0], minlength=count + 1) >= _MIN_ENHANCING_MM3)[pieces]
    sides = np.zeros(tumour.shape, np.uint8)
    for axis in range(3):
        sides += np.logical_or.accumulate(enhances, axis)
        sides += np.flip(np.logical_or.accumulate(np.flip(enhances, axis), axis), axis)
    return np.select([enhances, sides >= _ENCLOSING_SIDES], [ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def non_enhancing_core(scans: CompactScans, box: Box, tumour: np.ndarray) -> np.ndarray:
    """A field that is positive in the core: the bulk of the tumour, where it is most abnormal."""
    signs = {name: sign for name, sign in (("t2", 1), ("t1", -1)) if name in scans.channels}
    signs = signs or {scans.lesion_contrast: 1}
    abnormal = np.sum([sign * scans.fine(name, box) for name, sign in signs.items()], axis=0)
    score = WeightedMeans(tumour)(abnormal, _CORE_SMOOTHING_MM)
    return np.asarray(score - np.median(score[tumour]))
