"""From a cascade's beliefs to the share that θ thresholds and the part that names each voxel."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import gaussian, over_cube
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_POSSIBLE, _LIKELY, _SURE = 0.02, 0.4, 0.8
MIN_SURE_VOXELS, MIN_SURE_SHARE = 300, 0.2
NEVER_NOTHING_VOXELS = 1000
MIN_SURE_PART_VOXELS = 25


def credible_lesions(share: np.ndarray) -> np.ndarray:
    """The share with doubtful blobs removed. The likeliest need not stay, nor a small one go."""
    blobs, count = ndimage.label(share > _LIKELY)
    sure, size = (np.bincount(blobs[share > level], minlength=count + 1) for level in (_SURE, _LIKELY))
    credible = sure >= np.maximum(MIN_SURE_VOXELS, MIN_SURE_SHARE * size)
    # Beside a clear tumour, a wide and mostly doubtful blob is a bias field. Alone, it is too much to call nothing.
    kept = (credible if credible.any() else sure >= NEVER_NOTHING_VOXELS)[blobs]
    dropped = over_cube((blobs > 0) & ~kept, np.maximum, 5) & ~kept
    return np.asarray(share * ((gaussian(kept, 3.0) > 0.01) | kept) * ~dropped * (share > _POSSIBLE))


def name_parts(beliefs: list[np.ndarray], share: np.ndarray) -> np.ndarray:
    """Each voxel's part, supposing that it is tumour. Enhancement that is nowhere sure is mostly a vessel."""
    whole, core, enhancing = (gaussian(belief, 0.6) * (share > 0) for belief in beliefs)
    likely_core, sure_core = core > 0.5 * whole, _sure_pieces(core > 0.5 * whole, core)
    masks = [
        share == 0,
        _sure_pieces(enhancing > 0.5 * whole, enhancing),
        sure_core if sure_core.any() else likely_core,
    ]
    return np.select(masks, [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def _sure_pieces(mask: np.ndarray, belief: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return (np.bincount(pieces[mask & (belief > _SURE)], minlength=count + 1) >= MIN_SURE_PART_VOXELS)[pieces]
