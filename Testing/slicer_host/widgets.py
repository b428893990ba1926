"""The CTK and qMRML widgets that our panels use, rebuilt in PySide with the behaviour that matters to them."""

import vtk
from PySide6.QtCore import Property, QObject, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QSlider,
    QToolButton,
    QWidget,
)


def _stored(kind, name, default, changed=None):
    def write(self, value):
        self.__dict__[f"_{name}"] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: self.__dict__.get(f"_{name}", default), write)


def _side_by_side(parent, *children):
    layout = QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qSlicerAbstractModuleWidget(QWidget):
    isEntered = _stored(bool, "isEntered", False)


class ctkCollapsibleButton(QGroupBox):
    text = _stored(str, "text", "", "_draw")
    collapsed = _stored(bool, "collapsed", False, "_draw")
    collapsedHeight = _stored(int, "collapsedHeight", 14)

    def _draw(self):
        self.setTitle(("▸ " if self.collapsed else "▾ ") + self.text)
        self.setFlat(self.collapsed)
        self.setMaximumHeight(self.fontMetrics().height() + 6 if self.collapsed else 16777215)


class ctkSliderWidget(QWidget):
    valueChanged = Signal(float)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider, self._box = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        self._slider.setMaximum(1000)
        _side_by_side(self, self._slider, self._box)
        self._box.valueChanged.connect(self._changed)

    def _changed(self, value):
        self._box.setValue(value)  # As CTK does, which reformats a number that is still being typed.
        self._slider.setValue(round(1000 * value / (self._box.maximum() or 1)))
        self.valueChanged.emit(value)

    def _forwarded(kind, name):
        return Property(
            kind, lambda self: self._box.property(name), lambda self, value: self._box.setProperty(name, value)
        )

    value, minimum = _forwarded(float, "value"), _forwarded(float, "minimum")
    maximum, singleStep = _forwarded(float, "maximum"), _forwarded(float, "singleStep")
    decimals = _forwarded(int, "decimals")
    pageStep = _stored(float, "pageStep", 10.0)


class ctkPathLineEdit(QWidget):
    currentPathChanged = Signal(str)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    filters = _stored(str, "filters", "")
    showHistoryButton = _stored(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QLineEdit()
        _side_by_side(self, self._edit, QToolButton(text="…"))
        self._edit.textChanged.connect(self.currentPathChanged)


class qMRMLSortFilterProxyModel(QObject):
    hiddenNodeIDs = _stored("QStringList", "hiddenNodeIDs", [])


class qMRMLNodeComboBox(QWidget):
    currentNodeChanged = Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes", [], "_update")
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene = self._current = None
        self._filter = qMRMLSortFilterProxyModel(self)
        self._box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._box.setMinimumContentsLength(30)  # In Slicer it asks for the width of the longest name.
        _side_by_side(self, self._box)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        self._scene = scene
        self.setEnabled(True)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, lambda caller, event: self._update())

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def leaving(caller, event, node):
            """As in Slicer, a selector whose node is deleted moves to a neighbour."""
            if node is self._current and not scene.IsClosing():
                others = (other for other in scene.GetNodes() if other is not node and self._listed(other))
                self.setCurrentNode(next(others, None))

        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, leaving)

    def sortFilterProxyModel(self):
        return self._filter

    def _listed(self, node):
        if not (node and self._scene and self._scene.IsNodePresent(node)) or node.GetHideFromEditors():
            return False
        return node.GetID() not in self._filter.hiddenNodeIDs and any(
            node.IsA(kind) if self.showChildNodeTypes else node.GetClassName() == kind for kind in self.nodeTypes
        )

    def _update(self):
        self.setCurrentNode(self._current)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        """A node that is not in the list selects nothing."""
        node, previous = node if self._listed(node) else None, self._current
        self._current = node
        self._box.clear()
        self._box.addItem(node.GetName() if node else "None")
        if node is not previous:
            self.currentNodeChanged.emit(node)
