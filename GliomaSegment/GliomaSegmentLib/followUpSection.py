"""The panel's section for comparing the chosen segmentation with an earlier one."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from GliomaLib.imaging.contrasts import reference_contrast
from GliomaLib.imaging.roles import Role
from GliomaLib.reporting.tables import CATEGORY_CAVEAT, change_rows
from GliomaLib.workflows.follow_up import Comparison, compare_visits
from GliomaLib.workflows.report import write_comparison_report
from GliomaSlicerLib import views
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Task
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.segments import addLabels, addSegment, segmentRoles
from GliomaSlicerLib.visits import scanVolumes, visitOf
from GliomaSlicerLib.volumes import addVolume

_TABLE = "Glioma.Change"


class FollowUpSection:
    def __init__(self, panel: Panel) -> None:
        self.panel, ui = panel, panel.ui
        self._boxes = (ui.earlierConfirmedCheckBox, ui.laterConfirmedCheckBox)
        self._chosen: tuple[Node, Node] = (None, None)
        panel.onClick(ui.cavityButton, self.markCavity)
        panel.onClick(ui.compareButton, self.compare)
        panel.onClick(ui.compareReportButton, self.report)

    @property
    def confirmed(self) -> bool:
        return all(box.checked for box in self._boxes)

    def refresh(self) -> None:
        ui, chosen = self.panel.ui, (self.panel.parameters.earlierSegmentation, self.panel.parameters.segmentation)
        for box, before, now in zip(self._boxes, self._chosen, chosen, strict=True):
            box.checked = box.checked and before is now
            box.enabled = now is not None
        self._chosen = chosen
        ui.cavityButton.enabled = chosen[1] is not None
        ui.compareButton.enabled = ui.compareReportButton.enabled = (
            all(chosen) and chosen[0] is not chosen[1] and not self.panel.job
        )

    def unconfirm(self, changed: Node) -> None:
        """A confirmation, and a category given on it, hold only for the segments as they were."""
        for box, node in zip(self._boxes, self._chosen, strict=True):
            box.checked = box.checked and node is not changed
        views.outdateTable(self._chosen[1], _TABLE)

    def markCavity(self) -> None:
        node = self._chosen[1]
        cavity = next((identifier for identifier, role in segmentRoles(node).items() if role is Role.CAVITY), None)
        cavity = cavity or addSegment(node, Role.CAVITY)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        if scans := scanVolumes(node):
            editor.setSourceVolumeNode(scans[reference_contrast(scans)])
        editor.setCurrentSegmentID(cavity)

    def compare(self) -> None:
        earlier, later = self._chosen

        def show(comparison: Comparison) -> None:
            views.hide(earlier)
            views.hide(later)
            views.hide(later.GetNodeReference("Glioma.Changes"))
            changes = addLabels(
                _("Change in the {region}").format(region=comparison.region), comparison.changes, earlier
            )
            later.SetNodeReferenceID("Glioma.Changes", changes.GetID())
            views.showScan(addVolume(_("Later study, aligned"), comparison.backgrounds[1]))
            views.lookInto(changes, comparison.changes.mask(Role.GREW, Role.SHRANK), comparison.changes.grid)
            views.showTable(
                views.fillTable(later, _TABLE, _("Follow-up"), change_rows(comparison.size, self.confirmed))
            )
            self.panel.say(CATEGORY_CAVEAT)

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
