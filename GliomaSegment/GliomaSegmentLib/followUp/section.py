"""The panel's section for comparing the chosen segmentation with an earlier one, below that for a timeline."""

import html
from functools import partial

from slicer.i18n import tr as _

from GliomaLib.core.roles import Role
from GliomaLib.workflows.follow_up.comparing import Comparison
from GliomaSegmentLib.followUp.timelineSection import TimelineSection
from GliomaSlicerLib import editing
from GliomaSlicerLib.controls import colourKey, showText, showWarnings
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.panel import Panel, Section
from GliomaSlicerLib.signatures import signature
from GliomaSlicerLib.studies import shownScan


class FollowUpSection(Section):
    def __init__(self, panel: Panel) -> None:
        self.timeline = TimelineSection(panel)
        super().__init__(panel)
        ui = panel.loadSection("FollowUp")
        self._compared: list[tuple[Node, str]] = []
        panel.bindChecked(ui.earlierCheckedCheckBox, "earlierSegmentation")
        panel.bindChecked(ui.laterCheckedCheckBox, "segmentation")
        panel.onClick(ui.showEarlierButton, lambda: panel.logic.show(self.chosen[0]))
        panel.onClick(ui.showLaterButton, lambda: panel.logic.show(self.chosen[1]))
        panel.onClick(ui.cavityButton, self.markCavity)
        panel.onClick(ui.compareButton, self.compare)
        panel.onClick(ui.compareReportButton, self.report)

    @property
    def chosen(self) -> tuple[Node, Node]:
        return self.panel.parameters.earlierSegmentation, self.panel.parameters.segmentation

    def _current(self) -> list[tuple[Node, str]]:
        return [(node, signature(node)) for node in self.chosen if node]

    def refresh(self) -> None:
        ui, (earlier, later) = self.panel.ui, self.chosen
        ui.laterLabel.text = later.GetName() if later else _("None: Apply on the later study")
        ui.showEarlierButton.enabled = earlier is not None
        ui.cavityButton.enabled = ui.showLaterButton.enabled = later is not None
        comparable = earlier is not None and later is not None and earlier is not later
        ui.compareButton.enabled = ui.compareReportButton.enabled = comparable and not self.panel.job
        if not self._compared or self._compared != self._current():
            self._compared = []
            showText(ui.changeLabel, "")
            showText(ui.changeWarningLabel, "")

    def markCavity(self) -> None:
        node = self.chosen[1]
        cavity = self.panel.logic.cavitySegment(node)
        self.panel.logic.show(node)
        editing.openEditor(node, shownScan(node), cavity)

    def compare(self) -> None:
        def describe(comparison: Comparison) -> None:
            self._compared = self._current()
            roles = (Role.GREW, Role.SHRANK, Role.KEPT)
            key = colourKey(([channel / 255 for channel in role.colour], role.title) for role in roles)
            conclusion = html.escape(comparison.course.conclusion)
            showText(self.panel.ui.changeLabel, f"<p><b>{conclusion}</b></p>{key}")
            showWarnings(self.panel.ui.changeWarningLabel, comparison.warnings)

        self.panel.run(self.panel.logic.compareTask(*self.chosen), describe)

    def report(self) -> None:
        self.panel.saveReport("glioma-follow-up", partial(self.panel.logic.comparisonReportTask, *self.chosen))
