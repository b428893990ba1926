"""The panel's section for a timeline of visits."""

import html
from collections.abc import Callable
from functools import partial
from typing import Any

from slicer.i18n import tr as _

from GliomaLib.core.history import Diagnosis
from GliomaLib.errors import GliomaError
from GliomaLib.measures.response.wording import capitalized
from GliomaLib.reporting.follow_up.warnings import split_by_action
from GliomaLib.workflows.follow_up.cells import OVERRIDES
from GliomaSegmentLib.followUp.sceneTimeline import SceneTimeline
from GliomaSegmentLib.followUp.visitNodes import Reading
from GliomaSlicerLib.controls import colourKey, showText, showWarnings, silently
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Job
from GliomaSlicerLib.panel import Panel, Section

_CLINICAL = (None, "better", "stable", "worse")
_OVERRIDES = ("", *OVERRIDES)
_DIAGNOSES = ("", *Diagnosis)


class TimelineSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.ui = ui = panel.loadSection("Timeline")
        self.logic = panel.logic
        self._selected: Node = None
        self._browser: Node = None
        self._rows: list[str] = []
        self._words: dict[str, Any] = {}
        self._texts: dict[str, tuple[Node, str]] = {}  # What each edit was last given, and for which visit
        self._problem = ""
        self._job: Job | None = None  # The last one, if it was this section's
        ui.clinicalComboBox.addItems([_("Not supplied"), _("Better"), _("Stable"), _("Worse")])
        ui.overrideComboBox.addItems([_("Glioma's"), *map(capitalized, OVERRIDES)])
        ui.diagnosisComboBox.addItems([_("Not stated"), *(capitalized(each.words) for each in Diagnosis)])
        ui.overrideComboBox.connect("activated(int)", lambda index: self.storeReading())
        ui.diagnosisComboBox.connect("activated(int)", lambda index: self.storeHistory())
        for edit in (ui.overrideReasonEdit, ui.targetsEdit):
            edit.connect("editingFinished()", self.storeReading)
        ui.visitsList.connect("currentRowChanged(int)", self.onRow)
        ui.clinicalComboBox.connect("activated(int)", lambda index: self.storeFacts())
        for edit in (ui.visitDateEdit, ui.steroidsEdit):
            edit.connect("editingFinished()", self.storeFacts)
        for edit in (ui.surgeryEdit, ui.radiotherapyEdit, ui.otherEventsEdit):
            edit.connect("editingFinished()", self.storeHistory)
        ui.visitCheckedCheckBox.connect("clicked()", self.onChecked)
        self._onClick(ui.addVisitButton, self.add)
        self._onClick(ui.removeVisitButton, lambda: self.logic.removeVisit(self._selected))
        self._onClick(ui.reviewVisitButton, self.review)
        self._onClick(ui.followButton, self.follow)
        self._onClick(ui.timelineReportButton, self.report)

    def _onClick(self, button: object, action: Callable[[], None]) -> None:
        self.panel.onClick(button, partial(self._do, action))

    def _do(self, action: Callable[[], None]) -> None:
        """A problem is shown here, beside the control that it is about."""
        if not self.panel.parameters:
            return
        self._problem, self._job = "", None
        try:
            action()
        except GliomaError as error:
            self._problem = self.panel.explained(error)
        self.settled()
        self.panel.refresh()

    def add(self) -> None:
        node = self.panel.parameters.segmentation
        self.logic.addVisit(node)
        self._selected = node

    def review(self) -> None:
        self.panel.parameters.segmentation = self._selected
        self.logic.show(self._selected)

    def follow(self) -> None:
        if timeline := self.logic.timeline():
            timeline.show()
        else:
            self.panel.run(self.logic.followTask(), self._selectShown)
            self._job = self.panel.job

    def report(self) -> None:
        self.panel.saveReport("glioma-follow-up", self.logic.timelineReportTask)
        self._job = self.panel.job

    def storeFacts(self) -> None:
        if self._selected:
            ui = self.ui
            facts = ui.visitDateEdit.text, ui.steroidsEdit.text, _CLINICAL[ui.clinicalComboBox.currentIndex]
            self._do(lambda: self.logic.addVisit(self._selected, *facts))

    def storeReading(self) -> None:
        if self._selected:
            override = _OVERRIDES[self.ui.overrideComboBox.currentIndex]
            reading = override, self.ui.overrideReasonEdit.text if override else "", self.ui.targetsEdit.text
            self._do(lambda: self.logic.setReading(self._selected, *reading))

    def storeHistory(self) -> None:
        def store() -> None:
            ui, parameters = self.ui, self.panel.parameters
            texts = ui.surgeryEdit.text, ui.radiotherapyEdit.text, ui.otherEventsEdit.text
            parameters.diagnosis = str(_DIAGNOSES[ui.diagnosisComboBox.currentIndex])
            parameters.surgeryDates, parameters.radiotherapyDates, parameters.otherEvents = texts

        self._do(store)

    def onChecked(self) -> None:
        self.logic.setChecked(self._selected, self.ui.visitCheckedCheckBox.checked)
        self.panel.refresh()

    def onRow(self, row: int) -> None:
        if row >= 0:
            self._selected = self.logic.visits()[row]
            if timeline := self.logic.lastTimeline():
                timeline.showVisit(row)
            self._showSelected()

    def _onScrolled(self, caller: Node, event: str) -> None:
        timeline = self.logic.lastTimeline() if self.panel.parameters else None
        if timeline and timeline.visits[timeline.shownVisit :][:1] != [self._selected]:
            timeline.markShownVisit()
            self._selectShown(timeline)

    def _selectShown(self, timeline: SceneTimeline) -> None:
        self._selected = next(iter(timeline.visits[timeline.shownVisit :]), None)
        self._showSelected()

    def settled(self) -> None:
        timeline = self.logic.timeline()
        if (browser := timeline and timeline.browser) is not self._browser:
            self.panel.removeObservers(self._onScrolled)
            self._browser = browser
            if timeline:
                self.panel.addObserver(browser, "ModifiedEvent", self._onScrolled)
                self._selectShown(timeline)

    def sceneClosing(self) -> None:
        self.panel.removeObservers(self._onScrolled)
        self._selected = self._browser = self._job = None
        self._texts, self._words, self._problem = {}, {}, ""

    def refresh(self) -> None:
        ui, visits, timeline = self.ui, self.logic.visits(), self.logic.lastTimeline()
        if timeline and timeline.visits != visits:  # It goes as soon as the scene has settled.
            timeline = None
        if self._selected not in visits:
            self._selected = visits[-1] if visits else None
        self._words = timeline.words() if timeline else {}
        self._showVisits(visits, [each["response"] for each in self._words.get("responses", ())])
        self._showSelected()

        result, reason, idle = self.panel.parameters.segmentation, self.logic.whyNotFollow(), not self.panel.job
        self._showText("surgeryEdit", self.panel.parameters.surgeryDates)
        self._showText("radiotherapyEdit", self.panel.parameters.radiotherapyDates)
        self._showText("otherEventsEdit", self.panel.parameters.otherEvents)
        diagnosis = self.panel.parameters.diagnosis
        ui.diagnosisComboBox.currentIndex = _DIAGNOSES.index(diagnosis) if diagnosis in _DIAGNOSES else 0
        ui.addVisitButton.enabled = result is not None and result not in visits
        ui.followButton.text = _("Show timeline") if timeline else _("Follow")
        ui.followButton.enabled = idle and not reason
        ui.timelineReportButton.enabled = idle and timeline is not None
        showText(ui.timelineReasonLabel, self._problem or reason or self._status())
        toActOn = split_by_action(timeline.warnings if timeline else (), all(map(self.logic.isChecked, visits)))[0]
        showWarnings(ui.timelineWarningLabel, toActOn)
        key = [([channel / 255 for channel in role.colour], role.title) for role in timeline.roles] if timeline else []
        showText(ui.timelineKeyLabel, colourKey(key))

    def _status(self) -> str:
        """With the outcome of this section's job, since the panel's own status line may be scrolled out of view."""
        if self.panel.job not in (None, self._job):
            self._job = None
        if self._job and self.panel.job:
            return _("Working…")
        if self._job and self.ui.statusLabel.text:
            return str(self.ui.statusLabel.text)
        return _("Out of date: something has changed. Click Follow again.") if self.logic.isOutOfDate() else ""

    def _showVisits(self, visits: list[Node], responses: list[str]) -> None:
        rows = [
            f"{self.logic.visitFacts(node).date or _('No date')} {'☑' if self.logic.isChecked(node) else '☐'} {text}"
            for node, text in zip(visits, responses or [node.GetName() for node in visits], strict=True)
        ]
        if rows != self._rows:
            self._rows = rows
            with silently(self.ui.visitsList) as box:
                box.clear()
                box.addItems(rows)

    def _showSelected(self) -> None:
        """Quick enough for each step of the sequence."""
        ui, node, visits = self.ui, self._selected, self.logic.visits()
        row = visits.index(node) if node in visits else -1
        with silently(ui.visitsList) as box:
            box.currentRow = row
        showText(ui.conclusionLabel, self._conclusion(row) if self._words else "")
        for control in (ui.visitFrame, ui.removeVisitButton, ui.reviewVisitButton):
            control.enabled = node is not None
        facts = self.logic.visitFacts(node) if node else None
        self._showText("visitDateEdit", facts.date if facts else "", node)
        self._showText("steroidsEdit", facts.steroids if facts else "", node)
        ui.clinicalComboBox.currentIndex = _CLINICAL.index(facts.clinical if facts else None)
        reading = self.logic.reading(node) if node else Reading()
        ui.overrideComboBox.currentIndex = _OVERRIDES.index(reading.override)
        ui.overrideReasonEdit.enabled = bool(reading.override)
        self._showText("overrideReasonEdit", reading.reason, node)
        self._showText("targetsEdit", reading.targets, node)
        ui.visitCheckedCheckBox.checked = self.logic.isChecked(node)

    def _showText(self, name: str, text: str, visit: Node = None) -> None:
        """Only when it has changed, so that what the user is typing stays."""
        if self._texts.get(name) != (visit, text):
            self._texts[name] = visit, text
            getattr(self.ui, name).text = text

    def _conclusion(self, row: int) -> str:
        """The last visit's, below that of the chosen visit if that is another."""
        first, *others = map(html.escape, self._words["summary"])
        chosen = [html.escape("{date}: {response}. {reason}".format(**each)) for each in self._words["responses"][:-1]]
        return "".join(f"<p>{text}</p>" for text in (*chosen[row : row + 1], f"<b>{first}</b>", *others))
