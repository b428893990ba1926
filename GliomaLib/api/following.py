"""Following a patient over any number of visits."""

from contextlib import nullcontext
from dataclasses import dataclass

from GliomaLib.api.arguments import (
    Named,
    PathLike,
    as_path,
    diagnosis_of,
    label_names,
    one_blas_thread,
    optional_path,
    stated,
)
from GliomaLib.api.reports import Report
from GliomaLib.api.tables import Table
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.imaging.outputs import Destination, Output, sole_use
from GliomaLib.reporting.follow_up.rows import lesion_rows, line_summary_rows, visit_rows
from GliomaLib.reporting.follow_up.summary import summary
from GliomaLib.reporting.follow_up.warnings import split_by_action
from GliomaLib.reporting.text import text_table, warning_lines
from GliomaLib.workflows.follow_up.files import Followed, follow_patient
from GliomaLib.workflows.follow_up.folder import Settings
from GliomaLib.workflows.follow_up.following import FollowUp
from GliomaLib.workflows.follow_up.table import read_visits
from GliomaLib.workflows.follow_up.trial import FollowedTrial, follow_trial, is_patient_folder
from GliomaLib.workflows.segmenting import SegmentOptions

_TRIAL_COLUMNS = ("patient", "line", "treatment", "best_response", "progression", "progression_date")


@dataclass(frozen=True, repr=False)
class Timeline:
    """A patient's visits, each with its sizes and its RANO 2.0 category. In a notebook it shows its report."""

    followed: Followed

    @property
    def follow_up(self) -> FollowUp:
        """The result of the layer below, which is no supported interface."""
        return self.followed.follow_up

    @property
    def conclusion(self) -> str:
        """The last visit's category and its reason."""
        return self.follow_up.course.conclusion

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Each has a `code` for programs and a `message` for people."""
        return self.follow_up.warnings

    @property
    def checked(self) -> bool:
        """Whether a person has checked every segmentation, so that no category is withheld."""
        return self.follow_up.checked

    @property
    def table(self) -> Table:
        """The rows of timeline.csv, in date order, with volumes in mL and diameter products in mm²."""
        return Table(self.followed.visits, self.warnings)

    @property
    def patients(self) -> Table:
        """The rows of patients.csv: each line of treatment, with its best response and the date of progression."""
        return Table(self.followed.lines, self.warnings)

    @property
    def lesions(self) -> Table:
        """Each lesion's size at each visit."""
        return Table(lesion_rows(self.follow_up.course), self.warnings)

    @one_blas_thread()
    def report(self, identifier: str = "") -> Report:
        """A page with the conclusion, the chart and each lesion. Nothing names the patient but `identifier`."""
        return Report(self.follow_up.html(identifier), self.follow_up.warnings)

    def save(self, folder: Destination, overwrite: bool = False, identifier: str = "") -> None:
        """Write the report and both tables. For the segmentations too, give `follow` an output folder."""
        with one_blas_thread():
            self.followed.write(Output.of(folder, overwrite), identifier)

    def __repr__(self) -> str:
        course = self.follow_up.course
        lines = [text_table(line_summary_rows(course))] if len(course.lines) > 1 else []
        to_act_on, others = split_by_action(self.warnings, self.checked)
        text = [*summary(course), text_table(visit_rows(course)), *lines, self.follow_up.columns]
        return "\n".join(filter(None, [*text, *(f"Note: {each}" for each in others), *warning_lines(to_act_on)]))

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


@dataclass(frozen=True, repr=False)
class Trial:
    """The patients of one table. Their reports are in the output folder, if there was one."""

    followed: FollowedTrial

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Those that need action, each with its patient's code."""
        return self.followed.warnings

    @property
    def failures(self) -> dict[str, str]:
        """Why a patient could not be followed, by the patient's code."""
        return self.followed.failures

    @property
    def checked(self) -> bool:
        """Whether a person has checked every segmentation."""
        return all(row["checked"] == "yes" for row in self.followed.visits)

    @property
    def table(self) -> Table:
        """The rows of timeline.csv, for all patients."""
        return Table(self.followed.visits, self.warnings)

    @property
    def patients(self) -> Table:
        """The rows of patients.csv: one for each patient and line of treatment."""
        return Table(self.followed.lines, self.warnings)

    def save(self, folder: Destination, overwrite: bool = False) -> None:
        """Write timeline.csv and patients.csv."""
        self.followed.write(Output.of(folder, overwrite))

    def __repr__(self) -> str:
        failures = [f"{patient} failed: {reason}" for patient, reason in self.failures.items()]
        text = text_table(self.followed.lines, _TRIAL_COLUMNS)
        return "\n".join([text, self.followed.columns, *warning_lines(self.warnings), *failures])


@one_blas_thread()
def follow(
    visits: PathLike,
    out: Destination | None = None,
    *,
    confirmed: bool = False,
    method: str | None = None,
    model: PathLike | None = None,
    theta: float | None = None,
    operated: bool | None = None,
    diagnosis: str | None = None,
    checks: bool = True,
    identifier: str = "",
    overwrite: bool = False,
    progress: Progress = quiet,
    **names: Named,
) -> Timeline | Trial:
    """Register and segment a patient's visits, and judge each by RANO 2.0 (doi:10.1200/JCO.23.01059).

    Parameters
    ----------
    visits : str or Path
        A CSV table with the columns `date` and `folder`. Optional are `patient`, `seg`, `event`, `steroids`,
        `clinical`, `operated`, `diagnosis`, `note`, `targets`, `override` and `override_reason`.
    out : str or Path, optional
        The folder for report.html, timeline.csv, patients.csv and each visit's segmentation. A later call takes the
        segmentations as they are there, with any corrections, and works only on what is new. Without it, nothing is
        written.
    confirmed : bool
        A person has checked the segmentations. Without that, the categories are withheld.
    method, model, checks, progress
        As in `segment`.
    theta : float, optional
        From 0 to 1. By default the model's.
    operated : bool, optional
        Whether the first visit is after surgery already. Later operations are events in the table.
    diagnosis : {"glioblastoma", "grade-3", "grade-2"}, optional
        For the patients that have none in the table. Without one, a category that depends on it says so.
    identifier : str
        Printed on the report. Nothing else names the patient.
    overwrite : bool
        Replace a report or a table that is not Glioma's own unchanged output, and the automatic segmentations that
        another release made. A corrected or checked segmentation always stays.
    **names : int or str, or several
        As in `read_labels`, for the label maps in the `seg` column.

    Returns
    -------
    Timeline
        Or a Trial, if the table names several patients. One that fails then stops nothing.

    Raises
    ------
    GliomaError
        For a table or scans that cannot be used, two patients, and dates in another order than DICOM's.

    Examples
    --------
    >>> glioma.follow("visits.csv", "timeline/")  # Then check the segmentations in timeline/
    >>> glioma.follow("visits.csv", "timeline/", confirmed=True).conclusion
    """
    options = SegmentOptions(method, optional_path(model), checks, stated(operated))
    settings = Settings(options, theta, label_names(names), confirmed)
    table = read_visits(as_path(visits), diagnosis_of(diagnosis))
    output = None if out is None else Output.of(out, overwrite, [as_path(visits)])
    with sole_use(output.path) if output else nullcontext():
        # A patient of a former trial keeps the folder that holds their corrections.
        patient = table.patients[0]
        if len(table.patients) > 1 or (output and patient.patient and is_patient_folder(output, patient.patient)):
            return Trial(follow_trial(table, output, settings, identifier, progress))
        return Timeline(follow_patient(patient, table, output, settings, identifier, None, progress))
