"""A simulated user, who clicks at the deepest point of the largest error in the whole tumour."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.segmentation.corrections.correction import Action, Correction, patch_for
from GliomaLib.segmentation.corrections.scans import CompactScans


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


def after_each_click(
    labels: LabelMap, truth: np.ndarray, scans: CompactScans, probability: sitk.Image | None, clicks: int = 3
) -> Iterator[LabelMap]:
    """`truth` is the true whole tumour, on the grid of `labels`."""
    brain = labels.grid.sample_labels(scans.grid.image(scans.brain)) > 0
    for _ in range(clicks):
        if click := next_click(labels.mask(*TUMOUR_ROLES), truth, brain, labels.grid):
            labels = patch_for(click, labels, scans, probability).applied_to(labels)
        yield labels
