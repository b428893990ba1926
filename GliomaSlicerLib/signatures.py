"""Telling whether segments have changed. Events cannot: Undo sends few, and a new 3D surface sends many."""

import hashlib

import numpy as np
import slicer

from GliomaLib.core.grids import Grid
from GliomaSlicerLib.geometry import Node, gridOfVolume
from GliomaSlicerLib.segments import segmentMask, segmentRoles


def signature(node: Node) -> str:
    """Of each segment's or label's size and centre, which saving, cropping and reordering leave alone."""
    if node.IsA("vtkMRMLSegmentationNode"):
        roles, names = segmentRoles(node), sorted(node.GetSegmentation().GetSegmentIDs())
        parts = [(name, roles.get(name), _moments(*stored)) for name in names if (stored := segmentMask(node, name))]
    else:
        array = slicer.util.arrayFromVolume(node) if node.GetImageData() else np.zeros(0)
        parts = [
            (str(value), None, _moments(array == value, gridOfVolume(node)))
            for value in np.unique(array[array > 0])[:32]
        ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _moments(mask: np.ndarray, grid: Grid) -> list[float]:
    voxels = np.flatnonzero(mask)
    centre = grid.points(np.mean(np.unravel_index(voxels, mask.shape), axis=1))
    # Off round numbers, where a symmetric shape's centre would sit on the edge between two roundings.
    return [len(voxels), *(centre + 1e-4 * np.pi).round(3).tolist()]
