"""Working with Slicer's Segment Editor, which keeps its own choice of segmentation and the Undo history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import slicer

from GliomaSlicerLib.geometry import Node

_EDITOR = "SegmentEditor"


def _settings() -> Node:
    return slicer.mrmlScene.GetSingletonNode(_EDITOR, "vtkMRMLSegmentEditorNode")


def editedNode() -> Node:
    return _settings().GetSegmentationNode() if _settings() else None


def offer(node: Node, scan: Node) -> None:
    """Segment Editor would otherwise stay on an earlier, hidden result."""
    settings = _settings()
    if settings is None:
        settings = slicer.vtkMRMLSegmentEditorNode()
        settings.SetSingletonTag(_EDITOR)
        settings = slicer.mrmlScene.AddNode(settings)
    with slicer.util.NodeModify(settings):
        if settings.GetSegmentationNode() is not node:
            settings.SetActiveEffectName("")  # A brush was armed for the other.
        settings.SetAndObserveSegmentationNode(node)
        settings.SetAndObserveSourceVolumeNode(scan)


def _editor() -> Any:
    module = slicer.util.getModuleWidget(_EDITOR)
    module.selectParameterNode()  # After a scene was closed, it does so itself only when it is opened.
    return module.editor


@contextmanager
def _keepingScans() -> Iterator[None]:
    """Segment Editor puts its source volume in every slice, but the user may be aiming at another scan."""
    slices = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    shown = [(view, view.GetBackgroundVolumeID(), view.GetForegroundVolumeID()) for view in slices]
    yield
    for view, background, foreground in shown:
        view.SetBackgroundVolumeID(background)
        view.SetForegroundVolumeID(foreground)


@_keepingScans()
def prepare() -> None:
    """Slicer builds Segment Editor when it is first needed, which takes a moment."""
    _editor()


def openEditor(node: Node, scan: Node, segment: str = "") -> None:
    offer(node, scan)
    slicer.util.selectModule(_EDITOR)
    if segment:
        _editor().setCurrentSegmentID(segment)


@_keepingScans()
def saveForUndo(node: Node, scan: Node) -> None:
    """Call before changing segments, so that Segment Editor's Undo takes the change back."""
    offer(node, scan)
    _editor().saveStateForUndo()


def undo(node: Node) -> None:
    if _editor().segmentationNode() is node:
        _editor().undo()


def redo(node: Node) -> None:
    if _editor().segmentationNode() is node:
        _editor().redo()
