"""The aligned scans that a result keeps in the scene, for clicks and for showing its extent."""

import json
from dataclasses import replace
from functools import lru_cache

import numpy as np
import slicer
import vtk

from GliomaLib.core.grids import Grid
from GliomaLib.workflows.correcting import CompactScans
from GliomaSlicerLib.geometry import Node, isLeftHanded, linearParent, slicesReversed, toWorld, underParent
from GliomaSlicerLib.volumes import addVolume

_SCANS, _LAYOUT = "Glioma.AlignedScans", "Glioma.Layout"
_EXTENT, _SUBTRACTION = "Glioma.ExtentScan", "Glioma.Subtraction"
_CORNER_AND_STEPS = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]])
_BLACK_SPREADS, _DARKEST_WHITE_SPREADS = -4.0, 5.0
_WHITE_PERCENTILE = 99.95  # Of the brain, so that a bright tumour keeps its texture


def keepScans(node: Node, scans: CompactScans, field: Grid) -> None:
    """Both grids are in world coordinates. The scans are placed by the field's indices, so they move with it."""
    # One above the other, since Slicer cannot save a volume with five components.
    layers = np.concatenate(np.moveaxis(scans.stacked(), -1, 0))
    grid = replace(scans.grid, size=layers.shape[::-1])
    if isLeftHanded(underParent(grid, linearParent(node))):
        grid = slicesReversed(grid)  # Only `place` below says where the voxels lie.
    volume = addVolume(f"{node.GetName()} scans", grid.image(layers), parent=linearParent(node))
    place = field.indices(scans.grid.points(_CORNER_AND_STEPS))
    volume.SetAttribute(_LAYOUT, json.dumps({"contrasts": scans.contrasts, "place": place.tolist()}))
    node.SetNodeReferenceID(_SCANS, volume.GetID())


def hasScans(node: Node) -> bool:
    volume = node.GetNodeReference(_SCANS)
    return bool(volume and volume.GetImageData())


def keptScans(node: Node, field: Grid) -> CompactScans:
    """In the frame that `field` is given in."""
    volume = node.GetNodeReference(_SCANS)
    layout = json.loads(volume.GetAttribute(_LAYOUT))
    place = field.points(np.array(layout["place"])).round(9)
    return _scansOf(volume, volume.GetImageData().GetMTime(), tuple(layout["contrasts"]), tuple(place.flat))


@lru_cache(maxsize=1)
def _scansOf(
    volume: vtk.vtkObject, modified: int, contrasts: tuple[str, ...], place: tuple[float, ...]
) -> CompactScans:
    stacked = np.stack(np.split(slicer.util.arrayFromVolume(volume), 1 + len(contrasts)), -1)
    origin, *neighbours = np.reshape(place, (4, 3))
    grid = Grid(stacked.shape[2::-1], origin, (np.array(neighbours) - origin).T)
    return CompactScans.from_stacked(stacked, grid, contrasts)


def extentScan(node: Node, field: Grid) -> Node:
    """The contrast that the whole tumour is judged on, as a volume that lies on the result. It is added once."""
    if node.GetNodeReference(_EXTENT) is None:
        scans = keptScans(node, field)
        contrast = scans.lesion_contrast
        _addShown(node, _EXTENT, f"Aligned {contrast.upper()}", scans, scans.linear(contrast), _BLACK_SPREADS)
    return _shown(node, _EXTENT)


def subtractionScan(node: Node, field: Grid) -> Node:
    """T1C minus T1, each in spreads of its healthy brain. None without both."""
    scans = keptScans(node, field)
    if not {"t1", "t1c"} <= set(scans.contrasts):
        return None
    if node.GetNodeReference(_SUBTRACTION) is None:
        _addShown(node, _SUBTRACTION, "T1C minus T1", scans, scans.linear("t1c") - scans.linear("t1"), -1.0)
    return _shown(node, _SUBTRACTION)


def _addShown(node: Node, role: str, name: str, scans: CompactScans, spreads: np.ndarray, black: float) -> None:
    parent = linearParent(node)
    image = scans.grid.moved(toWorld(parent)).image(np.where(scans.brain, spreads, np.float32(black)))
    volume = addVolume(name, image, parent=parent)
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    white = max(float(np.percentile(spreads[scans.brain][::7], _WHITE_PERCENTILE)), _DARKEST_WHITE_SPREADS)
    volume.GetDisplayNode().SetWindowLevelMinMax(black, white)
    node.SetNodeReferenceID(role, volume.GetID())


def _shown(node: Node, role: str) -> Node:
    volume = node.GetNodeReference(role)
    volume.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    return volume
