"""The panel's sections for comparing models, exporting, and holding predictions against a later scan."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from GliomaGrowthLib import legends
from GliomaGrowthLib.liveGrowth import LiveGrowth
from GliomaLib.errors import GliomaError
from GliomaLib.workflows.growth_comparison import ModelComparison
from GliomaLib.workflows.planning import StructureSet
from GliomaSlicerLib import panes, views
from GliomaSlicerLib.controls import askWhereToSave, showPath, showText
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.resultTables import showTable
from GliomaSlicerLib.section import Section
from GliomaSlicerLib.segments import addLabels
from GliomaSlicerLib.volumes import backgrounds, dicomSource

_PURPOSE = "models"


class EvidenceSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui = panel.ui
        self._compared: tuple[Node, float] | None = None
        panel.onClick(ui.compareButton, self.compareModels)
        panel.onClick(ui.reportButton, self.report)
        panel.addAction("rtstruct", _("RTSTRUCT: the GTV and this CTV…"), self.exportRtstruct, "export")
        panel.addAction("sequence", _("The animation as a sequence"), self.exportSequence, "export")
        panel.onClick(ui.scoreButton, self.score)
        panel.onClick(ui.addPairButton, self.addPair)
        panel.bindPath(ui.pairsPathEdit, "pairsTable")

    @property
    def live(self) -> LiveGrowth:
        return LiveGrowth(self.panel.parameters.growth)

    def refresh(self) -> None:
        ui, parameters, idle = self.panel.ui, self.panel.parameters, not self.panel.job
        ui.compareButton.enabled = ui.sequenceAction.enabled = ui.reportButton.enabled = idle and ui.sizeSlider.enabled
        ui.exportButton.enabled = idle and parameters.growth is not None
        ui.rtstructAction.enabled = ui.exportButton.enabled and self.live.isCtv
        later = parameters.laterSegmentation
        ui.scoreButton.enabled = idle and later not in (None, parameters.tumour) and not self.panel.whyNotApply()
        ui.addPairButton.enabled = ui.scoreButton.enabled and bool(parameters.pairsTable)
        showPath(ui.pairsPathEdit, parameters.pairsTable)
        self.endOutdatedComparison()

    def endOutdatedComparison(self) -> None:
        ui, growth = self.panel.ui, self.panel.parameters.growth
        if panes.purpose() == _PURPOSE and (growth is None or self._compared != (growth, self.live.level)):
            panes.end()
        ui.compareButton.checked = ui.comparisonLabel.visible = panes.purpose() == _PURPOSE

    def compareModels(self) -> None:
        if panes.purpose() == _PURPOSE:
            panes.end()
            return
        live, level = self.live, self.live.level

        def show(result: tuple[Node, ModelComparison]) -> None:
            if live.node is not self.panel.parameters.growth or live.level != level:
                return
            self.panel.bringIntoView()
            views.putAway()
            scan = next(iter(backgrounds()), None)
            shown = [
                panes.Pane(title, scan, addLabels(title, labels, live.node))
                for title, labels in result[1].labels.items()
            ]
            self._compared = live.node, level
            panes.show(_PURPOSE, shown, [pane.overlay for pane in shown], [live.node], shown[0].overlay)
            showText(self.panel.ui.comparisonLabel, legends.comparisonTable(result[1].rows))

        self.panel.run(self.panel.logic.compareModelsTask(live), show)

    def exportSequence(self) -> None:
        browser = self.live.exportSequence()
        views.showScan(next(iter(backgrounds()), None), browser.GetProxyNode(browser.GetMasterSequenceNode()))
        slicer.modules.sequences.showSequenceBrowser(browser)
        self.panel.say(_("Added a sequence. Play it from the Sequences toolbar; it is saved with the scene."))

    def report(self) -> None:
        self.panel.logic.inputsOf(self.live)  # Refuses a prediction that is out of date, before the dialog.
        self.panel.saveReport("glioma-report", partial(self.panel.logic.reportTask, self.live))

    def exportRtstruct(self) -> None:
        panel, live = self.panel, self.live
        if reason := panel.logic.whyOutOfDate(live):
            raise GliomaError(reason)
        if live.reach and not live.hasMargin(mm := panel.parameters.marginMm):
            raise GliomaError(_("The CTV on show does not have a margin of {mm} mm. Click Apply.").format(mm=mm))
        dicomSource(live.scan)  # Refuses a scan that is not from DICOM, before the dialog.

        def describe(written: StructureSet) -> None:
            warnings = [str(warning) for warning in written.warnings if warning not in live.warnings]
            panel.say(" ".join([_("Wrote {path}.").format(path=path), f"{written.summary()}.", *warnings]))

        if path := askWhereToSave(panel.parent, "rtstruct", {".dcm": "RTSTRUCT"}):
            panel.run(panel.logic.exportRtstructTask(live, path), describe)

    def score(self) -> None:
        self.panel.run(self.panel.logic.scoreTask(self.panel.parameters.laterSegmentation), showTable)

    def addPair(self) -> None:
        panel, parameters = self.panel, self.panel.parameters
        task = panel.logic.addPairTask(parameters.laterSegmentation, parameters.pairsTable, panel.ui.patientEdit.text)
        panel.run(
            task, lambda result: panel.say(_("Added the pair. Train a CDM on the table with: glioma train growth"))
        )
