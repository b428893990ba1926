"""From a cascade's beliefs to the share that θ thresholds and the part that names each voxel."""

import numpy as np
from scipy import ndimage

from GliomaLib.imaging.filters import gaussian, over_cube

NECROSIS, OEDEMA, ENHANCING = 1, 2, 3
_POSSIBLE, _LIKELY, _SURE = 0.02, 0.4, 0.8
MIN_SURE_VOXELS, MIN_SURE_SHARE = 300, 0.2
MIN_SURE_ENHANCING_VOXELS = 25


def credible_lesions(share: np.ndarray) -> np.ndarray:
    """The share with doubtful blobs removed. Each is judged alone: the likeliest need not stay, nor a small one go."""
    blobs, count = ndimage.label(share > _LIKELY)
    sure, size = (np.bincount(blobs[share > level], minlength=count + 1) for level in (_SURE, _LIKELY))
    credible = sure >= np.maximum(MIN_SURE_VOXELS, MIN_SURE_SHARE * size)
    kept = credible[blobs]
    dropped = over_cube((blobs > 0) & ~kept, np.maximum, 5) & ~kept
    return np.asarray(share * ((gaussian(kept, 3.0) > 0.01) | kept) * ~dropped * (share > _POSSIBLE))


def name_parts(beliefs: list[np.ndarray], share: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour. Enhancement that is nowhere sure is taken for vessels."""
    whole = gaussian(beliefs[0], 0.6)
    enhancement = gaussian(beliefs[2], 0.6)
    enhancing = enhancement > 0.5 * whole
    core = gaussian(beliefs[1], 0.6) > 0.5 * whole
    if np.count_nonzero(enhancement[share > 0] > _SURE) < MIN_SURE_ENHANCING_VOXELS:
        enhancing[:] = False
    return np.select(
        [share == 0, enhancing, core], [np.uint8(0), np.uint8(ENHANCING), np.uint8(NECROSIS)], np.uint8(OEDEMA)
    )
