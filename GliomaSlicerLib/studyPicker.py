"""The lists from which a panel's user chooses the study and its result."""

from collections.abc import Callable

from slicer.i18n import tr as _

from GliomaSlicerLib import currentStudy
from GliomaSlicerLib.controls import showItems
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.sceneStudy import SceneStudy
from GliomaSlicerLib.section import Section
from GliomaSlicerLib.studyMembers import allStudies, titlesOf


class StudyPicker(Section):
    """`chosenResult` gives the panel's, and `choose` makes a listed node that."""

    def __init__(self, panel: Panel, chosenResult: Callable[[], Node], choose: Callable[[Node], object]) -> None:
        super().__init__(panel)
        self._chosenResult, self._choose = chosenResult, choose
        self._studies: list[SceneStudy] = []
        self._results: list[Node] = []
        panel.ui.studyComboBox.connect("activated(int)", self._onStudy)
        panel.ui.resultComboBox.connect("activated(int)", self._onResult)

    def _onStudy(self, index: int) -> None:
        if self._studies:
            self.panel.logic.chooseStudy(self._studies[index])

    def _onResult(self, index: int) -> None:
        if node := self._results[index]:
            with self.panel.reportingErrors():
                self._choose(node)
        self.panel.refresh()

    def sceneClosing(self) -> None:
        self._studies, self._results = [], []

    def refresh(self) -> None:
        ui, current, result = self.panel.ui, currentStudy.study(), self._chosenResult()
        self._studies = sorted(allStudies(), key=lambda study: study.title)
        titles = titlesOf(self._studies) or [_("No study is loaded")]
        showItems(ui.studyComboBox, titles, self._studies.index(current) if current else 0)
        ui.studyComboBox.enabled = current is not None
        self._results = currentStudy.resultsToChooseFrom()
        if result not in self._results:
            self._results.insert(0, None)
        titles = [node.GetName() if node else _("Choose…") for node in self._results]
        showItems(ui.resultComboBox, titles, self._results.index(result) if result in self._results else 0)
        ui.resultComboBox.visible = ui.resultTitle.visible = any(self._results)
