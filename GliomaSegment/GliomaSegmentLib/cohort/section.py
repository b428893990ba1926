"""The panel's section for stepping through a batch's results, worst first."""

import html
import logging
from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from GliomaLib.errors import GliomaError
from GliomaLib.workflows.cohort.results import Results, facts_of, status_of
from GliomaLib.workflows.cohort.rows import is_checked, needs_attention
from GliomaSlicerLib.controls import showText, silently
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.section import Section

_AUTOSAVE_MS = 2000  # After the last edit


class CohortSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui, self.logic = panel.loadSection("Cohort", panel.ui.cohortPage), panel.logic
        # Above the tabs, so that it stays in sight beside the tools.
        panel.loadSection("CohortBar", ui.barFrame)
        self._listed: Results | None = None
        self._problem = ""
        self.autosaveTimer = qt.QTimer()
        self.autosaveTimer.setSingleShot(True)
        self.autosaveTimer.interval = _AUTOSAVE_MS
        self.autosaveTimer.connect("timeout()", self._autosave)
        panel.onClick(ui.openCohortButton, lambda: self._attempt(self.chooseFolder))
        panel.onClick(ui.previousCaseButton, lambda: self._attempt(lambda: self.step(-1)))
        panel.onClick(ui.nextCaseButton, lambda: self._attempt(lambda: self.step(1)))
        panel.onClick(ui.acceptCaseButton, lambda: self._attempt(self.accept))
        panel.onClick(ui.saveCaseButton, lambda: self._attempt(self.logic.saveCase))
        ui.casesList.connect("clicked(QModelIndex)", lambda index: self._attempt(self.openChosen))

    def _attempt(self, action: Callable[[], None]) -> bool:
        """A problem stays in view until the next attempt, where the panel's own status would be replaced."""
        self._problem = ""
        try:
            action()
        except GliomaError as error:
            logging.warning(str(error))
            self._problem = str(error)
        self.refresh()
        return not self._problem

    def chooseFolder(self) -> None:
        start = str(self.logic.cohort.folder) if self.logic.cohort else slicer.app.defaultScenePath
        if folder := qt.QFileDialog.getExistingDirectory(
            self.panel.parent, _("The folder of a batch's results"), start
        ):
            self.panel.run(self.logic.openCohortTask(Path(folder)), lambda names: self.step(1))

    def step(self, step: int, unchecked: bool = False) -> None:
        if name := self.logic.neighbouringCase(step, unchecked):
            self.open(name)

    def accept(self) -> None:
        self.logic.acceptCase()
        if self.logic.neighbouringCase(1, unchecked=True):
            self.step(1, unchecked=True)
        else:
            self.panel.say(_("Saved. No case after this one is left to check."))

    def openChosen(self) -> None:
        self.open(self.logic.caseNames[self.panel.ui.casesList.currentRow])

    def open(self, name: str) -> None:
        self.panel.run(self.logic.openCaseTask(name), self._showTools)

    def _showTools(self, result: object) -> None:
        self.panel.ui.tabs.setCurrentWidget(self.panel.ui.segmentTab)

    def settled(self) -> None:
        if self.logic.shownCase and self.logic.shownCase.hasChanges():
            self.autosaveTimer.start()

    def _autosave(self) -> None:
        """The label map alone, which is quick. The table follows when the user moves on."""
        if self.logic.shownCase:
            self._attempt(self.logic.shownCase.saveLabels)

    def exit(self) -> None:
        self.autosaveTimer.stop()
        shown = self.logic.shownCase
        if shown and not self._attempt(self.logic.saveCase) and shown.hasChanges() and (file := shown.rescue()):
            self._problem += " " + _("A copy of the segments is in {path}.").format(path=file)
            logging.warning(self._problem)
            self.refresh()

    def sceneClosing(self) -> None:
        self.logic.cohort = self.logic.shownCase = None

    def refresh(self) -> None:
        ui, cohort, shown, idle = self.panel.ui, self.logic.cohort, self.logic.shownCase, not self.panel.job
        ui.openCohortButton.enabled = ui.casesList.enabled = idle
        ui.cohortFrame.visible = ui.caseFrame.visible = cohort is not None
        ui.barFrame.visible = cohort is not None or bool(self._problem)
        showText(ui.cohortProblemLabel, self._problem and f"<b>⚠</b> {html.escape(self._problem)}")
        if cohort is None:
            return
        if cohort.results is not self._listed:
            self._list(cohort.results)
        if idle:
            with silently(ui.casesList) as cases:
                cases.currentRow = self.logic.caseNames.index(shown.name) if shown else -1
        ui.previousCaseButton.enabled = idle and bool(shown and self.logic.neighbouringCase(-1))
        ui.nextCaseButton.enabled = idle and bool(self.logic.neighbouringCase(1))
        ui.saveCaseButton.enabled = idle and shown is not None
        isCurrent = shown is not None and shown.isOfThisCase(self.panel.result())
        ui.acceptCaseButton.enabled = idle and isCurrent
        showText(
            ui.casePositionLabel, self._position(shown.name) if isCurrent else _("No case of the batch is on show.")
        )
        showText(ui.caseLabel, self._description(shown.name) if isCurrent else "")

    def _list(self, results: Results) -> None:
        self._listed, ui, rows = results, self.panel.ui, {row["case"]: row for row in results.rows}
        with silently(ui.casesList) as cases:
            cases.clear()
            cases.addItems(
                [f"{name}: {status_of(rows[name])}" if name in rows else name for name in self.logic.caseNames]
            )
        ui.cohortLabel.text = _("Checked: {checked} of {count}. Failed or in doubt: {left}.").format(
            checked=sum(map(is_checked, results.rows)), count=len(rows), left=sum(map(needs_attention, results.rows))
        )

    def _position(self, name: str) -> str:
        names, status = self.logic.caseNames, status_of(self.logic.cohort.row(name))
        return str(_("Case {number} of {count}: <b>{name}</b>, {status}")).format(
            number=names.index(name) + 1, count=len(names), name=html.escape(name), status=status
        )

    def _description(self, name: str) -> str:
        row = self.logic.cohort.row(name)
        lines = [f"{title}: {text}" for title, text in facts_of(row).items() if not text.endswith(" mL")]
        lines += [f"⚠ {message}" for message in row["warning_messages"]]
        return "<br>".join(map(html.escape, lines))
