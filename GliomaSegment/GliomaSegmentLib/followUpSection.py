"""The panel's section for comparing the chosen segmentation with an earlier one."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from GliomaLib.core.roles import Role
from GliomaLib.reporting.tables import CATEGORY_CAVEAT, change_rows
from GliomaLib.workflows.comparing import Comparison, compare_visits
from GliomaLib.workflows.report import write_comparison_report
from GliomaSlicerLib import resultTables, views
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Task
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.segments import addLabels, addSegment, segmentRoles
from GliomaSlicerLib.signatures import signature
from GliomaSlicerLib.visits import referenceScan, scanVolumes, visitOf
from GliomaSlicerLib.volumes import addVolume

_TABLE = "Glioma.Change"


class FollowUpSection:
    def __init__(self, panel: Panel) -> None:
        self.panel, ui = panel, panel.ui
        self._boxes = (ui.earlierConfirmedCheckBox, ui.laterConfirmedCheckBox)
        self._chosen: tuple[Node, Node] = (None, None)
        self._confirmed: list[tuple[Node, str] | None] = [None, None]
        for index, box in enumerate(self._boxes):
            box.connect("clicked()", partial(self._confirm, index))
        panel.onClick(ui.showEarlierButton, lambda: panel.logic.show(self._chosen[0]))
        panel.onClick(ui.showLaterButton, lambda: panel.logic.show(self._chosen[1]))
        panel.onClick(ui.cavityButton, self.markCavity)
        panel.onClick(ui.compareButton, self.compare)
        panel.onClick(ui.compareReportButton, self.report)

    @property
    def confirmed(self) -> bool:
        return all(box.checked for box in self._boxes)

    def refresh(self) -> None:
        ui, chosen = self.panel.ui, (self.panel.parameters.earlierSegmentation, self.panel.parameters.segmentation)
        # A confirmation holds only for the segments as they were.
        for box, confirmed, node in zip(self._boxes, self._confirmed, chosen, strict=True):
            box.checked = box.checked and node is not None and confirmed == (node, signature(node))
            box.enabled = node is not None
        self._chosen = chosen
        ui.laterLabel.text = chosen[1].GetName() if chosen[1] else _("None: Apply on the later study")
        ui.showEarlierButton.enabled = chosen[0] is not None
        ui.cavityButton.enabled = ui.showLaterButton.enabled = chosen[1] is not None
        ui.compareButton.enabled = ui.compareReportButton.enabled = (
            all(chosen) and chosen[0] is not chosen[1] and not self.panel.job
        )

    def _confirm(self, index: int) -> None:
        self._confirmed[index] = self._chosen[index], signature(self._chosen[index])

    def markCavity(self) -> None:
        node = self._chosen[1]
        cavity = next((identifier for identifier, role in segmentRoles(node).items() if role is Role.CAVITY), None)
        cavity = cavity or addSegment(node, Role.CAVITY)
        self.panel.logic.show(node)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        if scans := scanVolumes(node):
            editor.setSourceVolumeNode(referenceScan(scans))
        editor.setCurrentSegmentID(cavity)

    def compare(self) -> None:
        earlier, later = self._chosen

        def show(comparison: Comparison) -> None:
            changes = addLabels(
                _("Change in the {region}").format(region=comparison.region), comparison.changes, earlier
            )
            views.showScan(addVolume(_("Later study, aligned"), comparison.backgrounds[1]), changes)
            views.lookInto(changes, comparison.changes.mask(Role.GREW, Role.SHRANK), comparison.changes.grid)
            rows = change_rows(comparison.size, self.confirmed and self._chosen == (earlier, later))
            resultTables.showTable(resultTables.fillTable(_TABLE, _("Follow-up"), rows, [later, earlier]))
            self.panel.say(_("Orange grew, blue shrank, and grey is in both.") + " " + CATEGORY_CAVEAT)

        self.panel.run(
            Task(partial(compare_visits, visitOf(earlier), visitOf(later)), show, [earlier, later], readsSegments=True)
        )

    def report(self) -> None:
        (earlier, later), identifier = self._chosen, self.panel.ui.identifierEdit.text
        self.panel.saveReport(
            "glioma-follow-up.html",
            lambda path: partial(
                write_comparison_report, path, visitOf(earlier), visitOf(later), self.confirmed, identifier
            ),
        )
