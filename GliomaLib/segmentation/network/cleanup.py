"""From the network's probabilities to the field that θ thresholds and the part that names each voxel."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import over_cube
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_NEGLIGIBLE, _LIKELY, _CONFIDENT = 0.02, 0.4, 0.9
MIN_CONFIDENT_MM3 = 150
MIN_ENHANCING_MM3 = 50


def confident_lesions(probability: np.ndarray) -> np.ndarray:
    """Keep a connected piece, with its surroundings, if enough of it is confident."""
    pieces, count = ndimage.label(probability > _LIKELY)
    kept = (np.bincount(pieces[probability > _CONFIDENT], minlength=count + 1) >= MIN_CONFIDENT_MM3)[pieces]
    near_dropped = over_cube((pieces > 0) & ~kept, np.maximum, 5) & ~kept
    return np.asarray(probability * (over_cube(kept, np.maximum, 11) & ~near_dropped & (probability > _NEGLIGIBLE)))


def name_parts(regions: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour."""
    whole, core, enhancing = regions
    possible = probability > 0
    enhances = possible & (enhancing > 0.5 * whole)
    if np.count_nonzero(enhances & (enhancing > _CONFIDENT)) < MIN_ENHANCING_MM3:
        enhances[:] = False
    return np.select([~possible, enhances, core > 0.5 * whole], [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)
