"""The base of both modules' logic."""

from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaSlicerLib import records
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.studies import labelledStudyOf


class ModuleLogic(ScriptedLoadableModuleLogic):
    parametersClass: Any = None
    _parameters: Any = None

    def getParameterNode(self) -> Any:
        """One wrapper for all callers: each caches its values, and a second would lag behind the first."""
        node = super().getParameterNode()
        if self._parameters is None or self._parameters.parameterNode is not node:
            # VTK calls a node's first observer last. That must not be the one that refreshes a cached value.
            node.AddObserver("ModifiedEvent", lambda caller, event: None)
            self._parameters = self.parametersClass(node)
        return self._parameters

    def rereadParameters(self) -> None:
        """After a scene was loaded, whose references resolve without an event."""
        self._parameters = None

    def modelFile(self) -> Path | None:
        text = self.getParameterNode().modelFile
        return Path(text) if text else None

    def setChecked(self, node: Node, checked: bool = True) -> None:
        """Record that a person has reviewed a segmentation or label map. Any later change to it clears that."""
        records.setChecked(node, checked)

    def isChecked(self, node: Node) -> bool:
        return records.isChecked(node)

    def _labelledStudy(self, node: Node) -> LabelledStudy:
        return labelledStudyOf(node, not self.getParameterNode().skipChecks)

    def _output(self, path: Destination, overwrite: bool) -> Output:
        """A destination that is none of the loaded volumes' files."""
        storages = slicer.util.getNodesByClass("vtkMRMLVolumeArchetypeStorageNode")
        return Output.of(path, overwrite, [Path(each.GetFileName()) for each in storages if each.GetFileName()])
