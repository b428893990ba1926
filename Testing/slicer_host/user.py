"""What a user does in Slicer, in a sentence each."""

import numpy as np
import slicer
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDoubleSpinBox

from GliomaSlicerLib.job import waitWhile
from GliomaSlicerLib.segments import labelsOf, referenceGrid, segmentId
from slicer_host.pythonqt import unwrap
from slicer_host.qt_modules import desktop

_fields, _entered = {}, []


class User:
    def __init__(self, host):
        self.host, self.desktop = host, desktop

    def open(self, module):
        if _entered and _entered[0] is not slicer.util.getModuleWidget(module):
            self.leave()
        self.panel = slicer.util.getModuleWidget(module)
        _entered[:] = [self.panel]
        self.ui = self.panel.ui
        self.panel.parent.isEntered = True
        self.panel.enter()
        return self.panel

    def leave(self):
        for panel in _entered:
            panel.parent.isEntered = False
            panel.exit()
        _entered.clear()

    def load(self, folder, *contrasts):
        return {
            name: self.host.load_volume(next(folder.glob(f"{name}.*")))
            for name in contrasts or ("t1", "t1c", "t2", "flair")
        }

    def wait(self):
        waitWhile(lambda: self.panel.job is not None or self.panel.settleTimer.active)

    def click(self, name, save_as=None):
        """A button, or else the item of a menu."""
        button = getattr(self.ui, f"{name}Button", None)
        control = button or getattr(self.ui, f"{name}Action")
        assert control.enabled, self.ui.reasonLabel.text
        desktop.save_as[:] = [save_as] if save_as else []
        control.click() if button else control.trigger()
        self.wait()
        return self.ui.statusLabel.text

    def choose(self, name, text):
        box = unwrap(getattr(self.ui, f"{name}ComboBox"))
        index = [box.itemText(index) for index in range(box.count())].index(text)
        box.setCurrentIndex(index)
        box.activated.emit(index)

    def choose_result(self, node):
        self.wait()
        self.choose("result", node.GetName())
        self.wait()

    def segment(self, folder, *contrasts):
        """As Apply does, but each study is computed once for all tests. `click("apply")` runs the real job."""
        self.volumes = self.load(folder, *contrasts)
        return self.apply(folder)

    def computed(self, folder):
        """Apply's task for the chosen volumes, and its result."""
        task = self.open("GliomaSegment").logic.segmentTask()
        key = folder, frozenset(self.panel.logic.scans())
        if key not in _fields:
            _fields[key] = task.work()
        return task, _fields[key]

    def apply(self, folder):
        task, result = self.computed(folder)
        self.field, self.scans = result
        self.panel.describe(task.finished(result))
        self.wait()
        return self.panel.live.node

    def type_into(self, slider, text):
        box = unwrap(slider).findChild(QDoubleSpinBox)
        box.selectAll()
        QTest.keyClicks(box, text)
        QTest.keyClick(box, Qt.Key.Key_Return)

    def click_in_view(self, tool, ras):
        """Arm a tool, unless that is None, and place its point as a slice view does."""
        if tool:
            self.click(tool)
        placing = slicer.mrmlScene.GetNodeByID(self.host.logic.GetSelectionNode().GetActivePlaceNodeID())
        assert self.host.logic.GetInteractionNode().GetInteractionModeAsString() == "Place"
        placing.AddControlPointWorld(ras)
        waitWhile(lambda: slicer.mrmlScene.IsNodePresent(placing))
        self.wait()
        return self.ui.statusLabel.text

    def pieces(self):
        box = unwrap(self.ui.piecesList)
        return [box.item(row).text() for row in range(box.count())]

    def paint(self, node, segment, mask, erase=False):
        """Through the logic that Segment Editor's effects use, with its default of overwriting other segments."""
        from GliomaSlicerLib.geometry import ijkToRasOf

        brush = slicer.vtkOrientedImageData()
        brush.SetDimensions(mask.shape[::-1])
        brush.AllocateScalars(3, 1)
        brush.SetImageToWorldMatrix(ijkToRasOf(referenceGrid(node)))
        from vtk.util.numpy_support import vtk_to_numpy

        vtk_to_numpy(brush.GetPointData().GetScalars())[:] = mask.ravel()
        settings = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
        editor = slicer.vtkSlicerSegmentEditorLogic()
        editor.SetMRMLScene(slicer.mrmlScene)
        editor.SetSegmentEditorNode(settings)
        editor.SetSegmentationNode(node)
        identifier = segment if isinstance(segment, str) else segmentId(segment)
        editor.ModifySegmentByLabelmap(
            node,
            identifier,
            brush,
            editor.ModificationModeRemove if erase else editor.ModificationModeAdd,
            False,
            False,
        )
        slicer.mrmlScene.RemoveNode(settings)
        self.wait()

    def table(self, name):
        node = slicer.util.getNode(name)
        columns = [node.GetColumnName(index) for index in range(node.GetNumberOfColumns())]
        return [
            {title: node.GetCellText(row, index) for index, title in enumerate(columns)}
            for row in range(node.GetNumberOfRows())
        ]

    def lesions(self):
        return [row for row in self.table("*measurements") if row["Part"].startswith("Lesion")]

    def voxels(self, node, *roles):
        return np.count_nonzero(labelsOf(node).mask(*roles))
