"""The base of both modules' logic."""

from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic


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
