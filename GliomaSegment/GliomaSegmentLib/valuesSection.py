"""The question what a loaded map's values mean."""

from slicer.i18n import tr as _

from GliomaLib.core.contrasts import is_label_name
from GliomaLib.core.roles import Role
from GliomaSegmentLib import labelValues
from GliomaSlicerLib import currentStudy, editing
from GliomaSlicerLib.controls import showItems
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.section import Section
from GliomaSlicerLib.studies import shownScan
from GliomaSlicerLib.studyMembers import studyOf
from GliomaSlicerLib.volumes import LABELMAP

_TAKEN = "Glioma.TakenAsResult"


class ValuesSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._conventions: list[dict[int, Role]] = []
        panel.ui.meaningComboBox.connect("activated(int)", self._onAnswer)

    @property
    def node(self) -> Node:
        return self.panel.parameters.segmentation

    def settled(self) -> None:
        """A tumour's label map that is loaded with a study becomes its result, unless that has one."""
        if self.node or not self.panel.parent.isEntered:
            return
        for node in currentStudy.resultsToChooseFrom():
            isOwn = node.IsA(LABELMAP) and studyOf(node) == currentStudy.study() and studyOf(node)
            if isOwn and is_label_name(node.GetName() or "") and not node.GetAttribute(_TAKEN):
                node.SetAttribute(_TAKEN, "true")
                self.panel.logic.chooseResult(node)
                return

    def refresh(self) -> None:
        ui = self.panel.ui
        ui.meaningFrame.visible = labelValues.needsNames(self.node)
        if labelValues.needsNames(self.node):
            values = labelValues.valuesOf(self.node)
            conventions = labelValues.conventionsFor(values)
            self._conventions = list(conventions.values())
            ui.meaningLabel.text = _("What do its values {values} mean?").format(values=", ".join(map(str, values)))
            showItems(ui.meaningComboBox, [_("Choose…"), *conventions, _("Something else: name the segments…")], 0)

    def _onAnswer(self, index: int) -> None:
        if index > len(self._conventions):
            editing.openEditor(self.node, shownScan(self.node))
        elif index:
            labelValues.nameValues(self.node, self._conventions[index - 1])
        self.panel.refresh()
