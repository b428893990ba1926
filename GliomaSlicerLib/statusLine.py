"""The foot of a panel: it runs one job at a time, and says what happened."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import qt
from slicer.i18n import tr as _

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import Output
from GliomaSlicerLib.controls import askWhereToSave, showText
from GliomaSlicerLib.job import Job, Task

_ERROR_STYLE = "color: #8b0000; background: #ffe3e0; border-left: 4px solid #d02010; padding: 2px"


class StatusLine:
    """A base of `Panel`."""

    ui: Any
    parent: Any
    job: Job | None = None

    def refresh(self) -> None:
        raise NotImplementedError

    def controlNames(self) -> Mapping[str, str]:
        raise NotImplementedError

    @contextmanager
    def reportingErrors(self) -> Iterator[None]:
        try:
            yield
        except GliomaError as error:
            self.fail(error)

    def say(self, text: str) -> None:
        self.ui.statusLabel.styleSheet = ""
        showText(self.ui.statusLabel, text)

    def explained(self, error: GliomaError) -> str:
        """The message, with the controls of this panel that carry out its remedy."""
        message, names = str(error), self.controlNames()
        if controls := list(dict.fromkeys(names[setting] for setting in error.settings if setting in names)):
            message += " " + _("See: {controls}.").format(controls="; ".join(controls))
        return message

    def fail(self, error: GliomaError) -> None:
        logging.warning(str(error))
        self.say(self.explained(error))
        self.ui.statusLabel.styleSheet = _ERROR_STYLE

    def run(self, task: Task, then: Callable[[Any], None] = lambda finished: None) -> None:
        """Start a task in the background. `then` gets what its `finish` returned."""

        def onResult(result: Any) -> None:
            self.job = None
            self.say("")
            self.refresh()
            with self.reportingErrors():
                then(task.finished(result))
            self.refresh()

        def onError(error: GliomaError) -> None:
            self.job = None
            self.fail(error)
            self.refresh()

        def onProgress(fraction: float, step: str) -> None:
            self.ui.progressBar.value = round(100 * fraction)
            self.say(step)

        self.cancel()
        self.job = Job(task, onResult, onError, onProgress)
        onProgress(0, _("Starting"))
        self.refresh()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self.job = None
            self.say(_("Cancelled. Nothing was changed."))
            self.refresh()

    def saveReport(self, name: str, task: Callable[[Output, str], Task]) -> None:
        """Ask for a file, run the task that is made for it and the identifier, and open the page."""

        def opened(result: None) -> None:
            self.say(_("Wrote {path}.").format(path=path))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

        if path := askWhereToSave(self.parent, name, {".html": _("Web page")}):
            self.run(task(path, self.ui.identifierEdit.text), opened)
