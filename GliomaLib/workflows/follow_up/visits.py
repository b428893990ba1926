"""A visit as the user gives it, and the check that several are of one patient and in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.grids import Grid
from GliomaLib.core.history import History
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError, failed_check
from GliomaLib.imaging.cases import Scans
from GliomaLib.imaging.dicom import Exam
from GliomaLib.measures.lesions import DrawnDiameters
from GliomaLib.measures.response.operations import operations_before
from GliomaLib.measures.response.visits import Stated
from GliomaLib.measures.response.wording import capitalized
from GliomaLib.segmentation.field import Source, TumourField
from GliomaLib.segmentation.methods import METHOD_TITLES
from GliomaLib.workflows.follow_up.like_with_like import Basis
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.segmenting import SegmentOptions

_MOST_DAYS_OFF = 3  # A study may take more than one day.


@dataclass(frozen=True)
class Visit(Stated):
    """One visit as the user gives it. Its scans are read only if they are needed.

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
    scans_digest : str
        The same for the same scans, if it is known.
    labels : LabelMap, optional
        Without any, the visit is segmented.
    basis : Basis, optional
        What `labels` were made from, if they are Glioma's own and may be made again. Others are never replaced.
    options, theta
        How to segment it. `options.checks` holds for all that is done with this visit.
    keep : callable, optional
        Called with each segmentation that is made, the study that it was made on, and its basis.
    cavity : LabelMap, optional
        Taken out of the tumour.
    belongs : bool
        `labels` are known to be of these scans.
    confirmed : bool
        A person has checked `labels`, or takes those that are made in the absence of any as checked.
    warnings : sequence of Caveat
        About where its labels come from. `keep` may add to them.
    """

    label: str
    contrasts: tuple[str, ...]
    read: Callable[[], Scans]
    key: str = ""
    scans_digest: str = ""
    exam: Exam = field(default_factory=Exam)
    prepared: Study | None = None
    labels: LabelMap | None = None
    basis: Basis | None = None
    options: SegmentOptions = field(default_factory=SegmentOptions)
    theta: float | None = None
    keep: Callable[[TumourField, Study, Basis], None] | None = None
    cavity: LabelMap | None = None
    corrections: Sequence[DrawnDiameters] = ()
    belongs: bool = False
    confirmed: bool = False
    warnings: Sequence[Caveat] = ()

    @classmethod
    def of(cls, labelled: LabelledStudy, label: str, may_segment_again: bool = False) -> "Visit":
        """From a visit in memory. Only an unchanged result of this release's shipped models is ever made again."""
        if not labelled.scans:
            raise GliomaError(f"The visits need their scans, by which they are registered. Give the {label} study's.")
        made = labelled.labels.provenance
        again = may_segment_again and _can_be_made_again(made)
        return cls(
            label,
            tuple(name for name in CONTRASTS if name in labelled.scans),
            partial(Scans, dict(labelled.scans), labelled.brain_mask),
            exam=labelled.exam,
            prepared=labelled.prepared,
            labels=labelled.labels,
            basis=Basis(made.contrasts, made.contrasts) if again else None,
            options=SegmentOptions(made.method if again else None, checks=labelled.checks, diagnosis=made.diagnosis),
            theta=made.theta,
            corrections=labelled.corrections,
            belongs=labelled.belongs,
            operated=made.operated,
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


def with_undated_surgery(visits: Sequence[Visit], history: History) -> list[Visit]:
    """A first visit that is operated on, after one that is not, has had an operation that the history may lack."""
    first = next((index for index, visit in enumerate(visits) if visit.operated), 0)
    if first == 0 or visits[first - 1].operated is not False or operations_before(visits, history)[first]:
        return list(visits)
    return [replace(visit, after_surgery=True) if index == first else visit for index, visit in enumerate(visits)]


def with_recorded_diagnosis(history: History, visits: Sequence[Visit]) -> History:
    """If the user gives none now, the one that the label maps were made with."""
    recorded = {visit.labels.provenance.diagnosis for visit in visits if visit.labels} - {None}
    if history.diagnosis is None and len(recorded) > 1:
        raise GliomaError("The label maps were made with different diagnoses. Give the right one.", ("diagnosis",))
    return replace(history, diagnosis=history.diagnosis or next(iter(recorded), None))


def lattice_key(grid: Grid) -> tuple[object, ...]:
    """The same for labels on one scan, however they are cropped. The other scans are aligned to that one."""
    grid = grid.canonical()
    return (grid.axes.round(3) + 0).tolist(), (grid.indices(np.zeros(3)).round(2) % 1).round(2).tolist()


def _can_be_made_again(made: Provenance) -> bool:
    if made.origin is not Origin.AUTOMATIC or made.method not in METHOD_TITLES or made.theta is None:
        return False
    return made.description == Source(made.method, made.contrasts).provenance(made.theta).description


def check_one_patient_in_order(visits: Sequence[Visit]) -> None:
    """By the DICOM tags, where there are any, and by the scans' digests. No message quotes a tag."""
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
    for earlier, later in pairs:
        if earlier.date and earlier.scans_digest and earlier.scans_digest == later.scans_digest:
            raise failed_check(
                f"{capitalized(earlier.name)} and {later.name} have the very same scans. Give each its own."
            )


def date_warnings(visits: Sequence[Visit]) -> list[Caveat]:
    """De-identification shifts all of a patient's dates alike, so only the time between visits is compared."""
    shifts = [(visit, (visit.date - visit.exam.day).days) for visit in visits if visit.date and visit.exam.day]
    return [
        Caveat(
            "dates-differ", f"The time from {shifts[0][0].name} to {visit.name} is not as in DICOM. Check the dates."
        )
        for visit, days in shifts[1:]
        if abs(days - shifts[0][1]) > _MOST_DAYS_OFF
    ]
