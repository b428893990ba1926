"""The inside of a ring of enhancement, for label maps that have no necrosis to mark it."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import over_cube
from GliomaLib.core.grids import Grid

WIDEST_GAP_MM = 6.0  # A ring is rarely closed all round.


def ring_interior(enhancing: np.ndarray, cavity: np.ndarray, grid: Grid) -> np.ndarray:
    """What the enhancing voxels enclose in any of the grid's planes, but for hollows that hold a marked cavity."""
    radii = np.rint(WIDEST_GAP_MM / 2 / grid.spacing[::-1]).astype(int).tolist()

    def over_box(mask: np.ndarray, combine: np.ufunc) -> np.ndarray:
        for axis, radius in enumerate(radii):
            mask = over_cube(mask, combine, 2 * radius + 1, (axis,))
        return mask

    padding = [(radius + 1, radius + 1) for radius in radii]
    ring = np.pad(enhancing, padding)
    closed = over_box(over_box(ring, np.maximum), np.minimum)
    # Gaps are bridged only beside a hollow, so that a solid lesion keeps its notches.
    bridges = closed & over_box(_enclosed(closed), np.maximum)
    interior = (bridges | _enclosed(ring | bridges)) & ~ring
    hollows, _ = ndimage.label(interior[tuple(slice(before, -after) for before, after in padding)])
    return np.asarray(~np.isin(hollows, [0, *np.unique(hollows[cavity])]))


def _enclosed(mask: np.ndarray) -> np.ndarray:
    """The holes of each plane along each axis. The mask must not touch the array's edge."""
    holes = np.zeros(mask.shape, bool)
    for axis in range(3):
        within_planes = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(within_planes, axis, 0)[[0, 2]] = False
        background, _ = ndimage.label(~mask, within_planes)
        corners = tuple(slice(None) if other == axis else slice(1) for other in range(3))
        holes |= ~mask & (background != background[corners])
    return holes
