"""The enhancement that the network takes for a cavity's lining. A cystic tumour's wall looks the same."""

from collections.abc import Callable

import numpy as np

from GliomaLib.core.filters import bounding_box, over_cube
from GliomaLib.segmentation.network.architecture import ENHANCING
from GliomaLib.segmentation.network.inputs import Shown

_CONTEXT_MM, _WALL_MM = 24, 6


def lining_mm3(regions_of: Callable[[Shown], np.ndarray], shown: Shown, cavity: np.ndarray, counted: np.ndarray) -> int:
    """What would be enhancing tumour along the mask `cavity` had there been no operation, and is not in `counted`."""
    box = tuple(slice(part.start // 2 * 2, part.stop // 2 * 2) for part in bounding_box(cavity, _CONTEXT_MM))
    untold = shown._replace(operated=False, earlier_tumour=None).changed(lambda array: array[box])
    wall = over_cube(cavity[box], np.maximum, 2 * _WALL_MM + 1)
    return int(np.count_nonzero((regions_of(untold)[ENHANCING] > 0.5) & wall & ~counted[box]))
