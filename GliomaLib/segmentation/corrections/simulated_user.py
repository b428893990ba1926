"""A simulated user, who clicks at the deepest point of the largest error in the whole tumour."""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.segmentation.corrections.correction import Action, Correction


def next_click(tumour: np.ndarray, truth: np.ndarray, brain: np.ndarray, grid: Grid) -> Correction | None:
    """In the largest face-connected error inside the brain; None if there is none. The masks lie on `grid`."""
    wrong = (tumour != truth) & (brain | tumour)
    if not wrong.any():
        return None
    box = bounding_box(wrong)
    largest = {}
    for action, errors in ((Action.ADD, wrong[box] & truth[box]), (Action.REMOVE, wrong[box] & tumour[box])):
        if errors.any():
            pieces, _ = ndimage.label(errors)
            largest[action] = pieces == np.bincount(pieces[errors]).argmax()
    action = max(largest, key=lambda each: np.count_nonzero(largest[each]))
    inner = bounding_box(largest[action])
    depth = ndimage.distance_transform_edt(np.pad(largest[action][inner], 1), grid.spacing[::-1])
    voxel = np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1
    return Correction(action, tuple(grid.crop(box).crop(inner).points(voxel).tolist()))
