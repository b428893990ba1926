"""The `qt` and `ctk` modules."""

import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

from PySide6 import QtCore, QtGui, QtUiTools

from slicer_host.allowed import QT, SLICER
from slicer_host.pythonqt import classes, wrap

desktop = SimpleNamespace(save_as=[], opened=[])
"""The answers waiting for file dialogs, and the pages that were opened."""

# Slicer's parameterNodeWrapper names these, and our panels use none.
_QT_NAMES = "QColor QFormLayout QSlider QTextEdit"
_CTK_NAMES = """ctkCheckBox ctkCheckablePushButton ctkColorPickerButton ctkComboBox ctkDirectoryButton
ctkDoubleRangeSlider ctkDoubleSlider ctkDoubleSpinBox ctkRangeWidget"""
_SLICER_NAMES = "qMRMLRangeWidget qMRMLSliderWidget qMRMLSpinBox qSlicerWidget"


class _File:
    ReadOnly = 1

    def __init__(self, path):
        self.path = Path(path)

    def exists(self):
        return self.path.exists()

    def open(self, mode):
        return True


class _SaveDialog:
    """The user goes to a folder and keeps the offered name, or types a file's path. The filters were looked through."""

    __slots__ = ("_filters", "_name", "acceptMode")
    AcceptSave = 1

    def __init__(self, parent, caption, folder, filters):
        self._filters, self._name = filters.split(";;"), ""

    @staticmethod
    def getExistingDirectory(parent, caption, folder=""):
        return str(desktop.save_as.pop(0)) if desktop.save_as else ""

    @staticmethod
    def getOpenFileName(parent, caption, folder="", filters=""):
        return str(desktop.save_as.pop(0)) if desktop.save_as else ""

    def selectFile(self, name):
        self._name = name

    def exec_(self):
        assert self.acceptMode == self.AcceptSave
        for chosen in [*self._filters[1:], self._filters[0]] if len(self._filters) > 1 else []:
            if "." in self._name:  # Qt replaces the last suffix with the filter's last.
                self._name = f"{self._name.rpartition('.')[0]}.{chosen.rstrip(')').rpartition('.')[2]}"
        answer = desktop.save_as.pop(0)
        self._name = str(answer / self._name if answer.is_dir() else answer)
        return 1

    def selectedFiles(self):
        return [self._name]

    def selectedNameFilter(self):
        return self._filters[0]

    def deleteLater(self):
        pass


class _Loader(QtUiTools.QUiLoader):
    def createWidget(self, className, parent=None, name=""):
        if className not in SLICER:
            assert className in QT, f"{className} is not on the host's allow-list"
            return super().createWidget(className, parent, name)
        widget = classes[className]._real(parent)
        widget.setObjectName(name)
        self.made.append(widget)
        return widget

    def load(self, file):
        self.made = []
        # PySide cannot declare CTK's flags, so they are read as text.
        text = re.sub(r"<set>(ctk.*?)</set>", r"<string>\1</string>", file.path.read_text(encoding="utf-8"))
        buffer = QtCore.QBuffer()
        buffer.setData(text.encode())
        root = super().load(buffer)
        for child in root.findChildren(QtCore.QObject):
            unknown = [name.data().decode() for name in child.dynamicPropertyNames()]
            unknown = [name for name in unknown if name != "SlicerParameterName" and not name.startswith("_")]
            # The loader itself sets a layout's margins in this way.
            assert not (unknown and child.isWidgetType()), f"{child.objectName()} has no property {unknown}"
            if child.objectName():
                wrap(child)
        return wrap(root)


def install(slicer):
    qt, ctk = ModuleType("qt"), ModuleType("ctk")
    for name, proxy in classes.items():
        setattr(ctk if name.startswith("ctk") else slicer if name.startswith("q") else qt, name, proxy)
    for module, names in ((qt, _QT_NAMES), (ctk, _CTK_NAMES), (slicer, _SLICER_NAMES)):
        for name in names.split():
            setattr(module, name, classes.get(name) or type(name, (), {}))
    qt.QFile, qt.QUiLoader, qt.QIcon = _File, _Loader, Path
    qt.QKeySequence = QtGui.QKeySequence
    qt.QSettings = lambda: SimpleNamespace(contains=lambda key: False)
    qt.QFileDialog = _SaveDialog
    qt.QUrl = SimpleNamespace(fromLocalFile=Path)
    qt.QDesktopServices = SimpleNamespace(openUrl=desktop.opened.append)
    sys.modules.update(qt=qt, ctk=ctk)
