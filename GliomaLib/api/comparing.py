"""Comparing two visits."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from GliomaLib.api.arguments import PathLike, as_path, diagnosis_of, one_blas_thread, optional_path
from GliomaLib.api.following import Timeline
from GliomaLib.api.labels import Labels, as_tumour
from GliomaLib.api.tables import Table
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import open_scans
from GliomaLib.imaging.label_files import read_cavity
from GliomaLib.imaging.outputs import Destination, Output, sole_use
from GliomaLib.reporting.follow_up.rows import line_rows
from GliomaLib.reporting.follow_up.summary import summary
from GliomaLib.reporting.page import paragraph
from GliomaLib.workflows.follow_up.comparing import Comparison, compare_inputs
from GliomaLib.workflows.follow_up.files import Followed
from GliomaLib.workflows.follow_up.folder import Folder, Settings
from GliomaLib.workflows.follow_up.visits import Visit
from GliomaLib.workflows.growing import GrowthInputs
from GliomaLib.workflows.growth_check import add_visits_to_table, score_against_visit
from GliomaLib.workflows.labelled_study import LabelledStudy

CHANGE_FILES = ("change.nii.gz", "change.csv", "report.html")


@dataclass(frozen=True, repr=False)
class Change(Timeline):
    """A timeline of two visits, with what grew and what shrank in the space of the earlier.

    Attributes
    ----------
    earlier, later : Labels
        The segmentations as they were compared, each on its own scans.
    """

    earlier: Labels
    later: Labels

    @classmethod
    def of(cls, comparison: Comparison, earlier: Labels, later: Labels) -> "Change":
        """From the result of the layer below."""
        return cls(Followed(comparison, comparison.timeline_rows(), line_rows(comparison.course)), earlier, later)

    @property
    def comparison(self) -> Comparison:
        """The result of the layer below, which is no supported interface."""
        assert isinstance(self.follow_up, Comparison)
        return self.follow_up

    @property
    def confirmed(self) -> bool:
        """Whether a person has checked both segmentations as they were compared."""
        return self.checked

    @property
    def table(self) -> Table:
        """Volumes in mL and diameter products in mm², with their change in percent and the RANO category."""
        return Table(self.comparison.rows(), self.warnings)

    def labels(self) -> Labels:
        """1 for tumour in both visits, 2 where it grew, 3 where it shrank."""
        return self.earlier.like(self.comparison.changes)

    def save(self, folder: Destination, overwrite: bool = False, identifier: str = "") -> None:
        """Write change.nii.gz, change.csv and report.html."""
        labels, table, page = ((Output.of(folder, overwrite) / name).checked() for name in CHANGE_FILES)
        self.labels().save(labels)
        self.table.save(table)
        self.report(identifier).save(page)

    @one_blas_thread()
    def score_growth(self, model: PathLike | None = None, age: float | None = None) -> Table:
        """Each growth model's prediction from the earlier visit, scored against the later. `model` is your own CDM."""
        return Table(score_against_visit(self._inputs(age), self.comparison, optional_path(model)), self.warnings)

    @one_blas_thread()
    def add_to_pairs(self, table: PathLike, patient: str, age: float | None = None) -> None:
        """Add the confirmed visits to a CSV table for `train_growth`, under the patient's code. `age` is in years."""
        add_visits_to_table(self._inputs(age), self.comparison, as_path(table), patient, self.confirmed)

    def _inputs(self, age: float | None) -> GrowthInputs:
        return replace(GrowthInputs.of(self.earlier.labelled), age=age)

    def __repr__(self) -> str:
        return "\n".join([*summary(self.comparison.course), repr(self.table)])

    def _repr_html_(self) -> str:
        return "".join(map(paragraph, summary(self.comparison.course))) + self.table._repr_html_()


@one_blas_thread()
def compare(
    earlier: Labels,
    later: Labels,
    *,
    confirmed: bool = False,
    surgery: bool = False,
    diagnosis: str | None = None,
    progress: Progress = quiet,
) -> Change:
    """Register two visits of one patient, and judge the change by RANO 2.0 (doi:10.1200/JCO.23.01059).

    Parameters
    ----------
    earlier, later : Labels
        Each with its scans: from `segment`, or from `read_labels(path, scans)`. If the visits have different contrasts,
        an uncorrected result of `segment` is made again from those that they share, and then counts as not checked.
    confirmed : bool
        A person has checked both segmentations. Without that, the category is withheld.
    surgery : bool
        There was an operation between the two, which is never a response.
    diagnosis : {"glioblastoma", "grade-3", "grade-2"}, optional
        By default that which the labels were made with. Without one, a category that depends on it says so.
    progress : callable, optional
        As in `segment`.

    Returns
    -------
    Change

    Raises
    ------
    GliomaError
        If the visits are of two patients, or in reverse order by their DICOM dates.
    """
    if not (isinstance(earlier, Labels) and isinstance(later, Labels)):
        raise GliomaError("Give each visit with its scans: segment(scans).labels(), or read_labels(path, scans).")
    pair = as_tumour(earlier), as_tumour(later)
    first, second = (
        replace(Visit.of(each.labelled, label, each.field is not None), confirmed=confirmed)
        for each, label in zip(pair, ("earlier", "later"), strict=True)
    )
    comparison = compare_inputs(first, replace(second, after_surgery=surgery), diagnosis_of(diagnosis), progress)
    compared = [
        replace(each.like(visit.whole_labels()), field=None) if visit.is_new else each
        for each, visit in zip(pair, comparison.visits, strict=True)
    ]
    return Change.of(comparison, *compared)


@dataclass(frozen=True)
class StudyFiles:
    folder: Path
    seg: Path | None = None  # Without it, the study is segmented.
    cavity: Path | None = None


@one_blas_thread()
def compare_files(
    earlier: StudyFiles,
    later: StudyFiles,
    out: Output,
    settings: Settings,
    surgery: bool = False,
    identifier: str = "",
    progress: Progress = quiet,
) -> Change:
    """`compare` from files to files. A segmentation that was given is not written again: it may be an earlier run's."""
    studies = {"earlier": earlier, "later": later}
    files = {label: open_scans(study.folder) for label, study in studies.items()}
    inputs = [
        *(file for found in files.values() for file in found.files),
        *(each.seg for each in studies.values() if each.seg),
    ]
    out = Output.of(out, inputs=inputs)
    for name in CHANGE_FILES:
        (out / name).checked()

    given = []
    for label, study in studies.items():
        cavity = read_cavity(study.cavity, {Role.CAVITY: settings.names.get(Role.CAVITY, ())}) if study.cavity else None
        visit, digests = settings.visit(label, files[label], study.seg)
        if label == "later":
            visit = replace(visit, after_surgery=surgery, operated=surgery or visit.operated)
        elif settings.options.operated is not None:
            visit = replace(visit, operated=settings.options.operated)
        given.append((replace(visit, read=cache(visit.read), cavity=cavity), digests))
    with sole_use(out.path):
        first, second = Folder(out, settings).resumed(given)
        comparison = compare_inputs(first, second, settings.options.diagnosis, progress)
        compared = []
        for each in comparison.visits:
            scans, checks = each.given.read().images, settings.options.checks
            compared.append(
                Labels(LabelledStudy(scans, each.whole_labels(), checks=checks, belongs=True), files[each.given.label])
            )
        change = Change.of(comparison, *compared)
        change.save(out, identifier=identifier)
    return change
