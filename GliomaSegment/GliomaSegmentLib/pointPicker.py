"""Asking for one click in a slice view, by way of a markups point that is gone again afterwards."""

from collections.abc import Callable, Sequence

import qt
import slicer

from GliomaSlicerLib.geometry import Node


class PointPicker:
    """`onEnd` gets the point in RAS, or None if the user left the placing mode, as a right click does."""

    def __init__(self, onEnd: Callable[[Sequence[float] | None], None]) -> None:
        self._onEnd = onEnd
        self._points: Node = None
        self._observers: list[tuple[Node, int]] = []
        self._formerPlace = "", ""
        # The view is still handling the click when the events come, and needs the node until it is done.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._check)

    def start(self, label: str) -> None:
        self.stop()
        logic = slicer.app.applicationLogic()
        selection, interaction = logic.GetSelectionNode(), logic.GetInteractionNode()
        self._formerPlace = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
        points = self._points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Glioma click")
        points.SetSaveWithScene(False)
        points.SetControlPointLabelFormat(label)
        points.CreateDefaultDisplayNodes()
        display = points.GetDisplayNode()
        display.SetSaveWithScene(False)
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):  # A click in 3D would hit only a surface.
            display.AddViewNodeID(view.GetID())
        selection.SetReferenceActivePlaceNodeClassName(points.GetClassName())
        selection.SetActivePlaceNodeID(points.GetID())
        interaction.SetSaveWithScene(False)  # Or a scene saved now would reopen with the mouse placing points.
        interaction.SetCurrentInteractionMode(interaction.Place)
        for node, event in (
            (points, points.PointPositionDefinedEvent),
            (interaction, interaction.InteractionModeChangedEvent),
            (selection, selection.ActivePlaceNodeIDChangedEvent),
        ):
            self._observers.append((node, node.AddObserver(event, lambda caller, event: self._timer.start())))

    def _isPlacing(self) -> bool:
        logic = slicer.app.applicationLogic()
        interaction = logic.GetInteractionNode()
        return bool(
            interaction.GetCurrentInteractionMode() == interaction.Place
            and logic.GetSelectionNode().GetActivePlaceNodeID() == self._points.GetID()
        )

    def _check(self) -> None:
        clicked = self._points.GetNumberOfDefinedControlPoints() > 0
        if clicked or not self._isPlacing():
            point = tuple(self._points.GetNthControlPointPositionWorld(0)) if clicked else None
            self.stop()
            self._onEnd(point)

    def stop(self) -> None:
        if self._points is None:
            return
        self._timer.stop()
        while self._observers:
            node, observer = self._observers.pop()
            node.RemoveObserver(observer)
        logic = slicer.app.applicationLogic()
        logic.GetInteractionNode().SetSaveWithScene(True)
        if self._isPlacing():
            logic.GetInteractionNode().SwitchToViewTransformMode()
        if logic.GetSelectionNode().GetActivePlaceNodeID() == self._points.GetID():
            logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(self._formerPlace[0])
            logic.GetSelectionNode().SetActivePlaceNodeID(self._formerPlace[1])
        points, self._points = self._points, None
        if slicer.mrmlScene.IsNodePresent(points):
            slicer.mrmlScene.RemoveNode(points)
