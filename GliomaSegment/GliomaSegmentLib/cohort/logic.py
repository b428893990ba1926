"""The part of GliomaSegment's logic that goes through a batch's results."""

import os
from functools import partial
from pathlib import Path

from slicer.i18n import tr as _

from GliomaLib.errors import GliomaError
from GliomaLib.workflows.cohort.reviewing import Cohort, OpenCase, open_case, open_cohort
from GliomaLib.workflows.cohort.rows import Status, is_checked, worst_first
from GliomaSegmentLib.cohort.shownCase import ShownCase
from GliomaSegmentLib.inputs import InputsLogic
from GliomaSlicerLib.blas import oneBlasThread
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Task, runAndWait


class CohortLogic(InputsLogic):
    """The batch's folder holds the state of a review, and the scene only the case at hand."""

    cohort: Cohort | None = None
    caseNames: tuple[str, ...] = ()  # Worst first, as they were when the folder was opened
    shownCase: ShownCase | None = None

    def openCohortTask(self, folder: str | os.PathLike[str]) -> Task:
        def keep(cohort: Cohort) -> tuple[str, ...]:
            self.closeCase()
            self.cohort, self.caseNames = cohort, tuple(row["case"] for row in worst_first(cohort.results.rows))
            return self.caseNames

        self.saveCase()
        return Task(partial(open_cohort, Path(folder).expanduser()), keep)

    def openCohort(self, folder: str | os.PathLike[str]) -> tuple[str, ...]:
        """Open the folder that `glioma batch` wrote, and return its cases' names, worst first."""
        names: tuple[str, ...] = runAndWait(self.openCohortTask(folder))
        return names

    def _cohort(self) -> Cohort:
        if self.cohort is None:
            raise GliomaError(_("No batch is open. Open its folder first."))
        return self.cohort

    def neighbouringCase(self, step: int = 1, unchecked: bool = False) -> str | None:
        """The nearest case with a result after the shown one, or with a `step` of -1 before it."""
        rows = {row["case"]: row for row in self._cohort().results.rows}
        names = list(self.caseNames[::step])
        later = names[names.index(self.shownCase.name) + 1 :] if self.shownCase else names
        usable = (name for name in later if name in rows and rows[name]["status"] != Status.FAILED)
        return next((name for name in usable if not (unchecked and is_checked(rows[name]))), None)

    def openCaseTask(self, name: str) -> Task:
        def show(case: OpenCase) -> Node:
            self.closeCase()  # Again, for what was edited while the next case was read
            shown = self.shownCase = ShownCase(case)
            self.chooseResult(shown.node)
            self.getParameterNode().brainMask = shown.brainMask
            self.saveCase()  # The table may lag behind a map that was changed elsewhere.
            return shown.node

        row = self._cohort().row(name)
        if row["status"] == Status.FAILED:
            raise GliomaError(_("{case} failed: {message}").format(case=name, message=row["message"]))
        self.saveCase()
        return Task(partial(open_case, self._cohort().files(name)), show)

    def openCase(self, name: str) -> Node:
        """Save the shown case, put another in its place, and return that one's segmentation."""
        return runAndWait(self.openCaseTask(name))

    def saveCase(self) -> None:
        """Write the shown case's label map if it has changed, and bring results.csv and review.html up to date."""
        if self.shownCase:
            self.shownCase.saveLabels()
            with oneBlasThread():
                row = self.shownCase.case.row()
            if row and row != self._cohort().row(self.shownCase.name):
                self._cohort().update(row)

    def acceptCase(self) -> None:
        """Mark the chosen result as checked and save it. It may be a new one, from Apply on the case's scans."""
        chosen = self.getParameterNode().segmentation
        if not (self.shownCase and self.shownCase.isOfThisCase(chosen)):
            raise GliomaError(_("The chosen result is not of the case under review. Choose that case's result."))
        self.shownCase.node = chosen
        self.setChecked(chosen)
        self.saveCase()

    def closeCase(self) -> None:
        """Save the shown case, and take it out of the scene."""
        self.saveCase()
        if self.shownCase:
            shown, self.shownCase = self.shownCase, None
            shown.remove()
