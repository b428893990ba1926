"""The panel's sections for comparing models, exporting, and holding predictions against a later scan."""

import base64
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.errors import GliomaError
from GliomaLib.reporting.tables import Rows
from GliomaLib.workflows.growing import compare_models
from GliomaLib.workflows.growth_check import add_visits_to_table, score_against_visit
from GliomaLib.workflows.report import ShownGrowth, write_report
from GliomaLib.workflows.visits import Visit
from GliomaSlicerLib import views
from GliomaSlicerLib.controls import showPath, showText
from GliomaSlicerLib.job import Task
from GliomaSlicerLib.resultTables import fillTable, showTable
from GliomaSlicerLib.segments import segmentRoles
from GliomaSlicerLib.visits import visitOf

_PICTURE_WIDTH = 380


class EvidenceSection:
    def __init__(self, panel: Any) -> None:
        self.panel, ui = panel, panel.ui
        self._pictured: object = None
        panel.onClick(ui.compareButton, self.compareModels)
        panel.onClick(ui.sequenceButton, self.exportSequence)
        panel.onClick(ui.reportButton, self.report)
        panel.onClick(ui.scoreButton, self.score)
        panel.onClick(ui.addPairButton, self.addPair)
        panel.bindPath(ui.pairsPathEdit, "pairsTable")

    def refresh(self) -> None:
        ui, parameters, idle = self.panel.ui, self.panel.parameters, not self.panel.job
        ui.compareButton.enabled = ui.sequenceButton.enabled = ui.reportButton.enabled = idle and ui.sizeSlider.enabled
        later = parameters.laterSegmentation
        ui.scoreButton.enabled = idle and later not in (None, parameters.tumour) and not self.panel.whyNotApply()
        ui.addPairButton.enabled = ui.scoreButton.enabled and bool(parameters.pairsTable)
        showPath(ui.pairsPathEdit, parameters.pairsTable)
        if not self.panel.live or self._pictured != (parameters.growth, self.panel.live.level):
            showText(ui.pictureLabel, "")

    def compareModels(self) -> None:
        live, logic, level = self.panel.live, self.panel.logic, self.panel.live.level

        def show(result: tuple[Rows, bytes]) -> None:
            self._pictured = live.node, level
            encoded = base64.b64encode(result[1]).decode()
            showText(
                self.panel.ui.pictureLabel, f'<img width="{_PICTURE_WIDTH}" src="data:image/png;base64,{encoded}">'
            )
            showTable(fillTable("Glioma.Models", _("Models at equal volume"), result[0], [live.node]))

        self.panel.run(
            Task(partial(compare_models, logic.inputsOf(live), int(live.level), logic.modelFile()), show, [live.node])
        )

    def exportSequence(self) -> None:
        browser = self.panel.live.exportSequence()
        views.showScan(None, browser.GetProxyNode(browser.GetMasterSequenceNode()))
        slicer.modules.sequences.showSequenceBrowser(browser)
        self.panel.say(_("Added a sequence. Play it from the Sequences toolbar; it is saved with the scene."))

    def report(self) -> None:
        live, identifier = self.panel.live, self.panel.ui.identifierEdit.text
        inputs, tumour = self.panel.logic.inputsOf(live), self.panel.parameters.tumour
        visit = Visit(inputs.scans, inputs.labels, (), inputs.brain_mask, inputs.checks)
        if tumour.IsA("vtkMRMLSegmentationNode") and set(segmentRoles(tumour).values()) & set(TUMOUR_ROLES):
            visit = replace(visitOf(tumour), scans=inputs.scans)
        self.panel.saveReport(
            "glioma-report.html",
            lambda path: partial(write_report, path, visit, ShownGrowth(inputs, live.labels()), identifier),
        )

    def score(self) -> None:
        logic, earlier, later = self.panel.logic, self.panel.parameters.tumour, self.panel.parameters.laterSegmentation

        def show(rows: Rows) -> None:
            showTable(fillTable("Glioma.Scores", _("Models against the later scan"), rows, [later, earlier]))

        self.panel.run(
            Task(
                partial(score_against_visit, logic.inputs(), visitOf(later), logic.modelFile()),
                show,
                [later, earlier],
                readsSegments=True,
            )
        )

    def addPair(self) -> None:
        parameters = self.panel.parameters
        table = Path(parameters.pairsTable)
        if not table.is_absolute() or table.suffix.lower() != ".csv":
            raise GliomaError(
                _("Give the training table's full path, ending in .csv. It is made if it does not exist.")
            )
        work = partial(
            add_visits_to_table,
            self.panel.logic.inputs(),
            visitOf(parameters.laterSegmentation),
            table,
            self.panel.ui.patientEdit.text,
            True,
        )
        self.panel.run(
            Task(
                work,
                lambda result: self.panel.say(_("Added the pair. Train a CDM on the table with: glioma train growth")),
            )
        )
