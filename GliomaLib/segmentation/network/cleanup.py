"""From the network's probabilities to the field that θ thresholds and the part that names each voxel."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import over_cube
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_NEGLIGIBLE, _LIKELY, _CONFIDENT = 0.02, 0.4, 0.9
MIN_CONFIDENT_MM3 = 150
MIN_ENHANCING_MM3 = 50
_MIN_NEAR_MISS_MM3 = 50


def confident_lesions(probability: np.ndarray) -> np.ndarray:
    """Keep a connected piece, with its surroundings, if enough of it is confident."""
    pieces, count = ndimage.label(probability > _LIKELY)
    kept = (np.bincount(pieces[probability > _CONFIDENT], minlength=count + 1) >= MIN_CONFIDENT_MM3)[pieces]
    near_dropped = over_cube((pieces > 0) & ~kept, np.maximum, 5) & ~kept
    return np.asarray(probability * (over_cube(kept, np.maximum, 11) & ~near_dropped & (probability > _NEGLIGIBLE)))


def near_misses(probability: np.ndarray, kept: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The peak voxel and probability of each sizeable piece that `confident_lesions` dropped, likeliest first."""
    pieces, _ = ndimage.label((probability > _LIKELY) & (kept == 0))
    found = []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        inside = probability[box] * (pieces[box] == number)
        if np.count_nonzero(inside) >= _MIN_NEAR_MISS_MM3:
            peak = np.add(np.unravel_index(inside.argmax(), inside.shape), [part.start for part in box])
            found.append((peak, float(inside.max())))
    return sorted(found, key=lambda miss: -miss[1])


def label_parts(regions: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour."""
    whole, core, enhancing = regions
    possible = probability > 0
    enhances = possible & (enhancing > 0.5 * whole)
    if np.count_nonzero(enhances & (enhancing > _CONFIDENT)) < MIN_ENHANCING_MM3:
        enhances[:] = False
    return np.select([~possible, enhances, core > 0.5 * whole], [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)
