"""Following a patient over any number of visits."""

from dataclasses import dataclass

from GliomaLib.api.arguments import Named, PathLike, as_path, label_names, one_blas_thread, optional_path, stated
from GliomaLib.api.reports import Report
from GliomaLib.api.tables import Table
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.imaging.tables import table_text
from GliomaLib.reporting.follow_up.rows import lesion_rows, summary, visit_rows
from GliomaLib.reporting.tables import Rows
from GliomaLib.reporting.text import text_table, warning_lines
from GliomaLib.workflows.follow_up.files import REPORT, TIMELINE, Settings, follow_table
from GliomaLib.workflows.follow_up.following import FollowUp
from GliomaLib.workflows.segmenting import SegmentOptions


@dataclass(frozen=True, repr=False)
class Timeline:
    """A patient's visits, each with its sizes and its RANO 2.0 category. In a notebook it shows its report."""

    follow_up: FollowUp
    rows: Rows

    @property
    def conclusion(self) -> str:
        """The last visit's category and its reason."""
        return self.follow_up.timeline.conclusion

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Each has a `code` for programs and a `message` for people."""
        return self.follow_up.warnings

    @property
    def checked(self) -> bool:
        """Whether a person has checked every segmentation, so that no category is withheld."""
        return all(visit.checked for visit in self.follow_up.visits)

    @property
    def table(self) -> Table:
        """The rows of timeline.csv, in date order, with volumes in mL and diameter products in mm²."""
        return Table(self.rows, self.warnings)

    @property
    def lesions(self) -> Table:
        """Each lesion's size at each visit."""
        return Table(lesion_rows(self.follow_up.timeline), self.warnings)

    @one_blas_thread()
    def report(self, identifier: str = "") -> Report:
        """A page with the conclusion, the chart and each lesion. Nothing names the patient but `identifier`."""
        return Report(self.follow_up.html(identifier), self.follow_up.warnings)

    def save(self, folder: Destination, overwrite: bool = False, identifier: str = "") -> None:
        """Write timeline.csv and report.html. For the segmentations too, give `follow` an output folder."""
        table, page = ((Output.of(folder, overwrite) / name).checked() for name in (TIMELINE, REPORT))
        table.write_text(table_text(self.rows))
        self.report(identifier).save(page)

    def __repr__(self) -> str:
        timeline = self.follow_up.timeline
        return "\n".join([*summary(timeline), text_table(visit_rows(timeline)), *warning_lines(self.warnings)])

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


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
    checks: bool = True,
    identifier: str = "",
    overwrite: bool = False,
    progress: Progress = quiet,
    **names: Named,
) -> Timeline:
    """Register and segment a patient's visits, and judge each by RANO 2.0 (doi:10.1200/JCO.23.01059).

    Parameters
    ----------
    visits : str or Path
        A CSV table with the columns `date` and `folder`, and optionally `seg`, `event`, `steroids` and `clinical`.
    out : str or Path, optional
        The folder for report.html, timeline.csv and each visit's segmentation. A later call takes the segmentations
        as they are there, with any corrections, and works only on what is new. Without it, nothing is written.
    confirmed : bool
        A person has checked the segmentations. Without that, the categories are withheld.
    method, model, checks, progress
        As in `segment`.
    theta : float, optional
        From 0 to 1. By default the model's.
    operated : bool, optional
        Whether the first visit is after surgery already. Later operations are events in the table.
    identifier : str
        Printed on the report. Nothing else names the patient.
    overwrite : bool
        Replace a report or a table that is not Glioma's own unchanged output. A corrected segmentation always stays.
    **names : int or str, or several
        As in `read_labels`, for the label maps in the `seg` column.

    Returns
    -------
    Timeline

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
    output = None if out is None else Output.of(out, overwrite)
    return Timeline(*follow_table(as_path(visits), output, settings, identifier, progress))
