"""Typed parameters bound to widgets, for the types that we use. With SLICER_SOURCE set, the real one replaces it."""

import ast
import enum
import typing
from typing import NamedTuple

import qt
import slicer


class WithinRange(NamedTuple):
    minimum: int
    maximum: int


def _node_types(hint):
    return [kind for kind in typing.get_args(hint) or [hint] if hasattr(kind, "GetNodeTagName")]


def _parameter(name, hint, default):
    """Under the names and in the notation of the real one, so that we can open its scenes."""
    union = typing.get_args(hint)
    roles = {kind: f"{name}.{union.index(kind)}" if union else name for kind in _node_types(hint)}

    def read(self):
        if roles:
            return next(filter(None, map(self.parameterNode.GetNodeReference, roles.values())), None)
        if not self.parameterNode.HasParameter(name):
            return default
        text = self.parameterNode.GetParameter(name)
        if isinstance(default, enum.Enum):
            return hint[text]
        return text if isinstance(default, str) else ast.literal_eval(text)

    def write(self, value):
        if not isinstance(value, (*_node_types(hint), type(default))):
            raise TypeError(f"{name} cannot be {value!r}")
        if roles:
            chosen = next((role for kind, role in roles.items() if isinstance(value, kind)), None)
            with slicer.util.NodeModify(self.parameterNode):
                for role in roles.values():
                    self.parameterNode.SetNodeReferenceID(role, value.GetID() if role == chosen else None)
        else:
            self.parameterNode.SetParameter(name, value.name if isinstance(value, enum.Enum) else str(value))

    return property(read, write)


def _connector(widget, hint):
    """The widget's signal, and how to read and write it."""
    if _node_types(hint):
        widget.nodeTypes = [kind.__name__ for kind in _node_types(hint)]
        return widget.currentNodeChanged, widget.currentNode, widget.setCurrentNode
    if isinstance(widget, qt.QComboBox):
        members = list(hint)
        widget.clear()
        widget.addItems([member.label() for member in members])
        return (
            widget.currentIndexChanged,
            lambda: members[widget.currentIndex],
            lambda value: setattr(widget, "currentIndex", members.index(value)),
        )
    if isinstance(widget, qt.QCheckBox):
        return widget.stateChanged, lambda: widget.checked, lambda value: setattr(widget, "checked", value)
    widget.setRange(*hint.__metadata__[0])
    return widget.valueChanged, lambda: widget.value, lambda value: setattr(widget, "value", value)


def parameterNodeWrapper(declared):
    hints = typing.get_type_hints(declared, include_extras=True)

    class Wrapper:
        def __init__(self, parameterNode):
            self.parameterNode, self._writing = parameterNode, False

        def connectGui(self, ui):
            named = {widget.property("SlicerParameterName"): widget for widget in vars(ui).values()}
            connectors = {name: _connector(widget, hints[name]) for name, widget in named.items() if name}

            def show(*event):
                self._writing = True
                for name, (_, _, write) in connectors.items():
                    write(getattr(self, name))
                self._writing = False

            def storing(name, read):
                return lambda: self._writing or setattr(self, name, read())

            show()
            slots = [(signal, storing(name, read)) for name, (signal, read, _) in connectors.items()]
            for signal, slot in slots:
                signal.connect(slot)
            return slots, self.parameterNode.AddObserver("ModifiedEvent", show)

        def disconnectGui(self, tag):
            for signal, slot in tag[0]:
                signal.disconnect(slot)
            self.parameterNode.RemoveObserver(tag[1])

    for name, hint in hints.items():
        setattr(Wrapper, name, _parameter(name, hint, getattr(declared, name, None)))
    return Wrapper
