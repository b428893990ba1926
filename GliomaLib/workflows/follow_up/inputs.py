"""A visit as the user gives it, and the check that several are of one patient and in order."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError, failed_check
from GliomaLib.imaging.cases import Scans
from GliomaLib.imaging.dicom import Exam
from GliomaLib.measures.lesions import DrawnDiameters
from GliomaLib.measures.response.history import Clinical, Steroids
from GliomaLib.segmentation.field import Source, TumourField
from GliomaLib.segmentation.methods import METHOD_TITLES
from GliomaLib.workflows.follow_up.like_with_like import Recipe
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.segmenting import SegmentOptions

_MOST_DAYS_OFF = 3  # A study may take more than one day.


@dataclass(frozen=True)
class VisitInput:
    """One visit, whose scans are read only if they are needed.

    Attributes
    ----------
    label : str
        What fits "the … study": its date, or "earlier" or "later".
    contrasts : tuple of str
    read : callable
        Gives the scans.
    key : str
        Changes whenever the scans do, or the `lattice_key` of labels from elsewhere.
        With the same key, a `Store` has the same visit.
    labels : LabelMap, optional
        Without any, the visit is segmented.
    recipe : Recipe, optional
        What `labels` were made from, if they are Glioma's own and may be made again. Others are never replaced.
    options, theta
        How to segment it. `options.checks` holds for all that is done with this visit.
    keep : callable, optional
        Called with each segmentation that is made, the study that it was made on, and its recipe.
    cavity : LabelMap, optional
        Taken out of the tumour.
    belongs : bool
        `labels` are known to be of these scans.
    confirmed : bool
        A person has checked `labels`, or takes those that are made in the absence of any as checked.
    after_surgery : bool
        There was an operation since the visit before, of unknown date.
    """

    label: str
    contrasts: tuple[str, ...]
    read: Callable[[], Scans]
    key: str = ""
    date: datetime.date | None = None
    exam: Exam = field(default_factory=Exam)
    prepared: Study | None = None
    labels: LabelMap | None = None
    recipe: Recipe | None = None
    options: SegmentOptions = field(default_factory=SegmentOptions)
    theta: float | None = None
    keep: Callable[[TumourField, Study, Recipe], None] | None = None
    cavity: LabelMap | None = None
    corrections: Sequence[DrawnDiameters] = ()
    belongs: bool = False
    confirmed: bool = False
    steroids: Steroids | None = None
    clinical: Clinical | None = None
    after_surgery: bool = False

    @classmethod
    def of(cls, visit: LabelledStudy, label: str, may_segment_again: bool = False) -> "VisitInput":
        """From a visit in memory. Only an unchanged result of this release's shipped models is ever made again."""
        if not visit.scans:
            raise GliomaError(f"The visits need their scans, by which they are registered. Give the {label} study's.")
        made = visit.labels.provenance
        again = may_segment_again and _can_be_made_again(made)
        return cls(
            label,
            tuple(name for name in CONTRASTS if name in visit.scans),
            partial(Scans, dict(visit.scans), visit.brain_mask),
            exam=visit.exam,
            prepared=visit.prepared,
            labels=visit.labels,
            recipe=Recipe(made.contrasts, made.contrasts) if again else None,
            options=SegmentOptions(made.method if again else None, checks=visit.checks, operated=made.operated),
            theta=made.theta,
            corrections=visit.corrections,
            belongs=visit.belongs,
        )

    @property
    def checked(self) -> bool:
        return self.confirmed or (self.labels is not None and self.labels.provenance.checked)

    @property
    def name(self) -> str:
        """As it reads inside a sentence."""
        return f"the {self.label} study"

    @property
    def title(self) -> str:
        return f"{self.label.capitalize()} study"


def lattice_key(grid: Grid) -> tuple[object, ...]:
    """The same for labels on one scan, however they are cropped. The other scans are aligned to that one."""
    grid = grid.canonical()
    return (grid.axes.round(3) + 0).tolist(), (grid.indices(np.zeros(3)).round(2) % 1).round(2).tolist()


def _can_be_made_again(made: Provenance) -> bool:
    if made.origin is not Origin.AUTOMATIC or made.method not in METHOD_TITLES or made.theta is None:
        return False
    return made.description == Source(made.method, made.contrasts).provenance(made.theta).description


def check_one_patient_in_order(visits: Sequence[VisitInput]) -> None:
    """By the DICOM tags, where there are any. No message quotes one."""
    pairs = [pair for pair in combinations(visits, 2) if all(visit.options.checks for visit in pair)]
    for earlier, later in pairs:
        if difference := earlier.exam.patient_difference(later.exam):
            raise failed_check(
                f"The {earlier.label} study and {later.name} are of two patients: their DICOM {difference} differ."
                " Give one patient's studies."
            )
    for earlier, later in pairs:
        if earlier.exam.is_after(later.exam):
            remedy = "Correct their dates." if earlier.date else "Swap the two."
            raise failed_check(
                f"The visits are in reverse order: by their DICOM dates, {later.name} was made before {earlier.name}."
                f" {remedy}"
            )


def date_warnings(visits: Sequence[VisitInput]) -> list[Caveat]:
    """De-identification shifts all of a patient's dates alike, so only the time between visits is compared."""
    shifts = [(visit, (visit.date - visit.exam.day).days) for visit in visits if visit.date and visit.exam.day]
    return [
        Caveat(
            "dates-differ", f"The time from {shifts[0][0].name} to {visit.name} is not as in DICOM. Check the dates."
        )
        for visit, days in shifts[1:]
        if abs(days - shifts[0][1]) > _MOST_DAYS_OFF
    ]
