"""From a cascade's beliefs to the share that θ thresholds and the part that names each voxel."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import gaussian, over_cube
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_MIN_PROBABILITY, _LESION_PROBABILITY, _CONFIDENT_PROBABILITY = 0.02, 0.4, 0.8
_MIN_CONFIDENT_MM3, _MIN_CONFIDENT_FRACTION = 300, 0.2
_FALLBACK_CONFIDENT_MM3 = 1000
_MIN_CONFIDENT_PART_MM3 = 25


def keep_confident_lesions(fraction: np.ndarray) -> np.ndarray:
    """The share with doubtful blobs removed. The likeliest need not stay, nor a small one go."""
    components, count = ndimage.label(fraction > _LESION_PROBABILITY)
    confident, size = (
        np.bincount(components[fraction > level], minlength=count + 1)
        for level in (_CONFIDENT_PROBABILITY, _LESION_PROBABILITY)
    )
    accepted = confident >= np.maximum(_MIN_CONFIDENT_MM3, _MIN_CONFIDENT_FRACTION * size)
    # Beside a clear tumour, a wide and mostly doubtful blob is a bias field. Alone, it is too much to call nothing.
    kept = (accepted if accepted.any() else confident >= _FALLBACK_CONFIDENT_MM3)[components]
    dropped = over_cube((components > 0) & ~kept, np.maximum, 5) & ~kept
    return np.asarray(fraction * ((gaussian(kept, 3.0) > 0.01) | kept) * ~dropped * (fraction > _MIN_PROBABILITY))


def label_parts(probabilities: list[np.ndarray], fraction: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour. Enhancement that is nowhere sure is mostly a vessel."""
    whole, core, enhancing = (gaussian(probability, 0.6) * (fraction > 0) for probability in probabilities)
    likely_core, confident_core = core > 0.5 * whole, _confident_components(core > 0.5 * whole, core)
    masks = [
        fraction == 0,
        _confident_components(enhancing > 0.5 * whole, enhancing),
        confident_core if confident_core.any() else likely_core,
    ]
    return np.select(masks, [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def _confident_components(mask: np.ndarray, probability: np.ndarray) -> np.ndarray:
    components, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return (
        np.bincount(components[mask & (probability > _CONFIDENT_PROBABILITY)], minlength=count + 1)
        >= _MIN_CONFIDENT_PART_MM3
    )[components]
