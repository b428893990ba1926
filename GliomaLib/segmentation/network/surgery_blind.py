"""Networks that users fine-tuned from 0.2.0's. They cannot be told of surgery, and never call a cavity tumour."""

import numpy as np

from GliomaLib.core.filters import bounding_box, connected_pieces, gaussian, over_cube
from GliomaLib.segmentation.network.architecture import CAVITY, CORE, WHOLE

_SMOOTHING_MM, _POSSIBLE = 1.0, 0.45
_RIM_MM, _LEAST_MM3 = 2, 150


def keep_fluid_in_tumour(regions: np.ndarray) -> None:
    """In the probabilities (region, z, y, x), make fluid that touches the tumour core too, as today's network does."""
    if regions[CAVITY].max() <= _POSSIBLE:
        return
    around = regions[(slice(None), *bounding_box(regions[CAVITY] > _POSSIBLE, 3 * _RIM_MM))]
    pieces, count = connected_pieces(gaussian(around[CAVITY], _SMOOTHING_MM) > _POSSIBLE)
    with_rim = over_cube(pieces, np.maximum, 2 * _RIM_MM + 1)
    touching = np.bincount(with_rim[(with_rim > 0) & (around[WHOLE] > 0.5)], minlength=count + 1) > 0
    touching &= np.bincount(pieces.ravel()) >= _LEAST_MM3
    for region in (WHOLE, CORE):
        around[region] = np.minimum(around[region] + around[CAVITY] * touching[with_rim], 1)
