"""The sentence that says where the chosen tumour is. It is worked out in the background, once the segments rest."""

import qt
from slicer.i18n import tr as _

from GliomaLib.errors import GliomaError
from GliomaLib.workflows.measuring import Findings
from GliomaSlicerLib.controls import showText
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Job
from GliomaSlicerLib.panel import Panel, Section
from GliomaSlicerLib.signatures import signature
from GliomaSlicerLib.studies import shownScan

REST_MS = 1000  # Longer than the pauses within a drag or between strokes
_USUAL_LINES = 4


class LocationSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.job: Job | None = None
        self._node: Node = None
        self._located: object = None  # The `_state` that the sentence is about
        self.timer = qt.QTimer()
        self.timer.setSingleShot(True)
        self.timer.connect("timeout()", self._locate)

    def exit(self) -> None:
        self.timer.stop()

    def sceneClosing(self) -> None:
        if self.job:
            self.job.cancel()
        self.job, self._node = None, None
        showText(self.panel.ui.locationLabel, "")

    def refresh(self) -> None:
        if (node := self.panel.parameters.segmentation) is not self._node:
            self._node, self._located = node, None
            showText(self.panel.ui.locationLabel, "")
        if not (self._node and shownScan(self._node)) or self._located == self._state():
            self.panel.ui.locationLabel.enabled = True
            self.timer.stop()
            return
        self.outdate()
        if self.panel.parent.isEntered and not (self.job or self.panel.job):
            self.timer.start(REST_MS)

    def _state(self) -> tuple[str, bool]:
        return signature(self._node), self.panel.parameters.skipChecks

    def outdate(self) -> None:
        """Grey and not gone, or the controls below would jump under the mouse."""
        label = self.panel.ui.locationLabel
        showText(label, label.text or _("Finding the location…") + "\n" * (_USUAL_LINES - 1))
        label.enabled = False
        self.timer.stop()

    def _locate(self) -> None:
        node, located = self._node, self._state()

        def say(text: str) -> None:
            self.job = None
            if node is self._node:
                self._located = located
                showText(self.panel.ui.locationLabel, text)
            self.panel.refresh()

        def found(findings: Findings) -> None:
            say(findings.summary or _("No location: that takes an MR scan of most of the brain."))

        def failed(error: GliomaError) -> None:
            say(_("No location: {cause}").format(cause=self.panel.explained(error)))

        try:
            self.job = Job(self.panel.logic.locateTask(node), found, failed, brief=True)
        except GliomaError as error:
            failed(error)
