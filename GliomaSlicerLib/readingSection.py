"""The View menu: the next scan, scans side by side, and the outline without its fill."""

from collections.abc import Callable
from functools import partial

import slicer
from slicer.i18n import tr as _

from GliomaSlicerLib import currentStudy, panes, views
from GliomaSlicerLib.alignedScans import extentScan, hasScans, subtractionScan
from GliomaSlicerLib.geometry import Node, gridOfVolume
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.section import Section
from GliomaSlicerLib.segments import SEGMENTATION
from GliomaSlicerLib.studies import referenceScan
from GliomaSlicerLib.volumes import backgrounds

_PURPOSE = "scans"


class ReadingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        panel.addAction("nextScan", _("Next scan: T1C, FLAIR, subtraction"), self.nextScan, "view", "C")
        panel.addAction("sideBySide", _("Scans side by side"), self.sideBySide, "view", "D").checkable = True
        panel.addAction("outline", _("Outline only"), self.toggleFill, "view", "O").checkable = True

    def _scans(self) -> dict[str, Node]:
        """By title. A result of Apply has them aligned with itself."""
        live = LiveTumour.of(currentStudy.resultOf(currentStudy.study()))
        if not (live and live.canSlide() and hasScans(live.node) and live.scans):
            chosen = self.panel.logic.scans()
            return {name.upper(): chosen[name] for name in ("t1c", "flair", "t2", "t1") if name in chosen}
        reference, field = referenceScan(live.scans), gridOfVolume(live.field)
        made: dict[str, Callable[[], Node]] = {
            live.alignedScans().lesion_contrast.upper(): partial(extentScan, live.node, field),
            _("T1C minus T1"): partial(subtractionScan, live.node, field),
        }
        scans = {name.upper(): scan for name, scan in live.scans.items() if scan is reference}
        return scans | {title: scan for title, make in made.items() if title not in scans and (scan := make())}

    def nextScan(self) -> None:
        if any(section.showNextScan() for section in self.panel.sections):
            return
        panes.end()
        self.panel.bringIntoView()
        if scans := list(self._scans().items()):
            shown = [index for index, (_title, scan) in enumerate(scans) if scan in backgrounds()]
            title, scan = scans[(shown[0] + 1) % len(scans) if shown else 0]
            views.setBackground(scan)
            self.panel.say(_("Showing {scan}.").format(scan=title))

    def sideBySide(self) -> None:
        if panes.purpose() == _PURPOSE:
            panes.end()
        elif scans := self._scans():
            self.panel.bringIntoView()
            views.putAway()
            panes.show(_PURPOSE, [panes.Pane(title, scan) for title, scan in scans.items()])

    def _display(self) -> Node:
        result = self.panel.result()
        return result.GetDisplayNode() if result and result.IsA(SEGMENTATION) else None

    def toggleFill(self) -> None:
        if display := self._display():
            display.SetVisibility2DFill(not display.GetVisibility2DFill())

    def refresh(self) -> None:
        ui, display = self.panel.ui, self._display()
        ui.nextScanAction.enabled = bool(self.panel.logic.scans())
        ui.sideBySideAction.enabled = len(self.panel.logic.scans()) > 1 and slicer.app.layoutManager() is not None
        ui.sideBySideAction.checked = panes.purpose() == _PURPOSE
        ui.outlineAction.enabled = display is not None
        ui.outlineAction.checked = bool(display) and not display.GetVisibility2DFill()
