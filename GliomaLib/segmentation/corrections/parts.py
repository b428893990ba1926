"""Naming the parts of tumour from its intensities alone. Arrays lie in a box of the scans' 1 mm grid."""

import numpy as np

from GliomaLib.core.filters import Box, WeightedMeans, connected_pieces, gaussian
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_NOISE_MM = 0.7
_ENHANCING_SPREADS, _PLAINLY_ENHANCING_SPREADS = 1.0, 2.0
_MIN_ENHANCING_MM3 = 50
_FLUID_PERCENTILE = 25  # Of a cavity, which a nodule may half fill
_ENCLOSING_SIDES = 5  # Of 6
_CORE_SMOOTHING_MM, _BULK_MM = 2.0, 8.0


def parts_of(scans: CompactScans, box: Box, tumour: np.ndarray, doubted: bool) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour: necrosis is what enhancing tumour surrounds.

    Where enhancement is `doubted`, because the rest of the tumour has none, it must be plain.
    """
    if "t1c" not in scans.channels:
        return np.full(tumour.shape, OEDEMA, np.uint8)
    after = scans.fine("t1c", box)
    gain = after - scans.fine("t1", box) / 2 if "t1" in scans.channels else after
    least = _PLAINLY_ENHANCING_SPREADS if doubted else _ENHANCING_SPREADS
    enhances = gaussian(np.minimum(gain, 2 * after), _NOISE_MM) > least
    pieces, count = connected_pieces(enhances & tumour)
    enhances = (np.bincount(pieces[pieces > 0], minlength=count + 1) >= _MIN_ENHANCING_MM3)[pieces]
    sides = np.zeros(tumour.shape, np.uint8)
    for axis in range(3):
        sides += np.logical_or.accumulate(enhances, axis)
        sides += np.flip(np.logical_or.accumulate(np.flip(enhances, axis), axis), axis)
    return np.select([enhances, sides >= _ENCLOSING_SIDES], [ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def bright_amid_fluid(scans: CompactScans, box: Box, fluid: np.ndarray, click: tuple[int, ...]) -> np.ndarray:
    """What on T1C is nearer to the click than to the rest of the mask `fluid`. Empty unless the click stands out."""
    if "t1c" not in scans.channels:
        return np.zeros_like(fluid)
    after = gaussian(scans.fine("t1c", box), _NOISE_MM)
    dark, bright = np.percentile(after[fluid], _FLUID_PERCENTILE), after[click]
    return np.asarray((after > (dark + bright) / 2) & (bright > dark + _ENHANCING_SPREADS))


def non_enhancing_core(scans: CompactScans, box: Box, tumour: np.ndarray) -> np.ndarray:
    """A field that is positive in the core: the half of the tumour that is brightest on T2, darkest on T1, deepest."""
    signs = {name: sign for name, sign in (("t2", 1), ("t1", -1)) if name in scans.channels}
    signs = signs or {scans.lesion_contrast: 1}
    means = WeightedMeans(tumour)
    terms = [sign * means(scans.fine(name, box), _CORE_SMOOTHING_MM) for name, sign in signs.items()]
    score = np.sum([term / (term[tumour].std() + 1e-3) for term in (*terms, means.density(_BULK_MM))], axis=0)
    return np.asarray(score - np.median(score[tumour]))
