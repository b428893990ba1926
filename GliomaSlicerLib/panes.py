"""Axial views side by side, which scroll together and each show a scan of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import slicer

from GliomaSlicerLib import layouts
from GliomaSlicerLib.geometry import Node

_FIRST_LAYOUT = 7460  # Any number that no other module has taken
_IN_A_ROW, _MOST = 3, 9
_FOR_PANES, _MADE, _HIDDEN = "Glioma.ForPanes", "made", "hidden"
_VIEW_GROUP = 74
_AROUND_MM = 20
_TITLE_PIXELS = 9  # For each letter. Slicer leaves room for three.
_VIEW = (
    '<item><view class="vtkMRMLSliceNode" singletontag="{tag}">'
    '<property name="orientation" action="default">Axial</property>'
    '<property name="viewcolor" action="default">#c8c8c8</property></view></item>'
)


@dataclass(frozen=True)
class Pane:
    title: str
    scan: Node
    overlay: Node = None  # A segmentation for this pane alone


_purpose: list[str] = []  # Empty for panes that came with a saved scene


def _areOnShow() -> bool:
    manager = slicer.app.layoutManager()
    return bool(manager) and 0 < manager.layout - _FIRST_LAYOUT <= _MOST


def purpose() -> str:
    """Of the panes on show, if there are any."""
    return _purpose[0] if _purpose and _areOnShow() else ""


def endIfLeft() -> None:
    """For when the user has chosen another layout, or a scene was saved with panes."""
    if not purpose():
        end()


def show(
    why: str, panes: Sequence[Pane], made: Sequence[Node] = (), hidden: Sequence[Node] = (), zoomTo: Node = None
) -> None:
    """Until they `end`, which removes the nodes that were `made` for them and shows the `hidden` ones again."""
    manager, tags = slicer.app.layoutManager(), _tags(len(panes))
    rows = (
        "".join(_VIEW.format(tag=tag) for tag in tags[at : at + _IN_A_ROW]) for at in range(0, len(tags), _IN_A_ROW)
    )
    description = "".join(f'<item><layout type="horizontal">{row}</layout></item>' for row in rows)
    layoutNode = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if not layoutNode.IsLayoutDescription(_FIRST_LAYOUT + len(panes)):
        layoutNode.AddLayoutDescription(_FIRST_LAYOUT + len(panes), f'<layout type="vertical">{description}</layout>')
    red = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode")
    height = red.GetSliceToRAS().GetElement(2, 3)
    layouts.borrow(_FIRST_LAYOUT + len(panes))
    _purpose[:] = [why]
    for node in made:
        node.SetAttribute(_FOR_PANES, _MADE)
    for node in hidden:
        node.SetAttribute(_FOR_PANES, _HIDDEN)
        node.GetDisplayNode().SetVisibility(False)
    for tag, pane in zip(tags, panes, strict=True):
        logic = manager.sliceWidget(tag).sliceLogic()
        view, layers = logic.GetSliceNode(), logic.GetSliceCompositeNode()
        view.SetLayoutLabel(pane.title)
        bar = manager.sliceWidget(tag).sliceController()
        bar.sliceOffsetSlider().spinBoxVisible = False  # Or three views would not fit a laptop's screen.
        bar.viewLabel().minimumWidth = _TITLE_PIXELS * (len(pane.title) + 1)
        view.SetViewGroup(_VIEW_GROUP)
        view.SetOrientation("Axial")
        layers.SetBackgroundVolumeID(pane.scan.GetID() if pane.scan else None)
        layers.SetForegroundVolumeID(None)
        layers.SetLabelVolumeID(None)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
        if pane.overlay:
            pane.overlay.GetDisplayNode().AddViewNodeID(view.GetID())
    _frame(tags, height, zoomTo)


def _frame(tags: Sequence[str], height: float, zoomTo: Node) -> None:
    """All as the first, at the height of the axial view that they replace."""
    first, *others = (slicer.app.layoutManager().sliceWidget(tag).sliceLogic() for tag in tags)
    slicer.app.processEvents(1)  # Without the user's input. The views get their sizes in this.
    first.FitSliceToAll()
    first.GetSliceNode().SetSliceOffset(height)
    if zoomTo:
        _zoom(first.GetSliceNode(), zoomTo, height)
    for logic in others:
        logic.GetSliceNode().GetSliceToRAS().DeepCopy(first.GetSliceNode().GetSliceToRAS())
        logic.GetSliceNode().SetFieldOfView(*first.GetSliceNode().GetFieldOfView())
        logic.GetSliceNode().UpdateMatrices()


def _zoom(view: Node, segmentation: Node, height: float) -> None:
    bounds = [0.0] * 6
    segmentation.GetRASBounds(bounds)
    left, right, back, front = bounds[:4]
    width, depth, thickness = view.GetFieldOfView()
    scale = min((max(right - left, front - back) + 2 * _AROUND_MM) / min(width, depth), 1)
    view.SetFieldOfView(scale * width, scale * depth, thickness)
    view.JumpSliceByCentering((left + right) / 2, (back + front) / 2, height)


def _tags(count: int) -> list[str]:
    return [f"Glioma{number}" for number in range(1, count + 1)]


def isMadeForPanes(node: Node) -> bool:
    return bool(node.GetAttribute(_FOR_PANES) == _MADE)


def end() -> None:
    if _areOnShow():
        layouts.giveBack(slicer.app.layoutManager().layout)
    _purpose.clear()
    for tag in _tags(_MOST):
        if layers := slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSliceCompositeNode"):
            red = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
            layers.SetBackgroundVolumeID(red.GetBackgroundVolumeID())
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        if isMadeForPanes(node):
            display = node.GetDisplayNode()  # Slicer leaves it behind while a scene closes.
            slicer.mrmlScene.RemoveNode(node)
            if slicer.mrmlScene.IsNodePresent(display):
                slicer.mrmlScene.RemoveNode(display)
        elif node.GetAttribute(_FOR_PANES):
            node.RemoveAttribute(_FOR_PANES)
            node.GetDisplayNode().SetVisibility(True)
