"""A report on one study."""

from dataclasses import dataclass
from html import escape

from GliomaLib.api.arguments import Volume, one_blas_thread
from GliomaLib.api.growing import GrowthPrediction
from GliomaLib.api.labels import Labels, as_tumour, read_labels
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.workflows.report import REPORT_SUFFIXES, ShownGrowth, report_html


@dataclass(frozen=True, repr=False)
class Report:
    """One self-contained page, in `html`."""

    html: str

    def save(self, path: Destination, overwrite: bool = False) -> None:
        """Write an .html file."""
        Output.of(path, overwrite).checked(*REPORT_SUFFIXES).write_text(self.html)

    def __repr__(self) -> str:
        return f"<Glioma report of {len(self.html) // 1000} kB: use .save('report.html')>"

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles stay out of the notebook.
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:900px;border:0"></iframe>'


@one_blas_thread()
def report(
    labels: Labels | Volume,
    growth: GrowthPrediction | Labels | Volume | None = None,
    *,
    identifier: str = "",
    progress: Progress = quiet,
) -> Report:
    """Make a page with the warnings, key slices, measurements and predicted growth.

    Parameters
    ----------
    labels : Labels, str, Path or SimpleITK.Image
        The pictures show the scans, without the skull, if the labels know them.
    growth : GrowthPrediction, Labels, str or Path, optional
        By default, CDM at the volume of a 15 mm margin.
    identifier : str
        Printed on the page. Nothing else names the patient.
    progress : callable, optional

    Returns
    -------
    Report
    """
    visit, shown = as_tumour(labels).visit, None
    if isinstance(growth, GrowthPrediction):
        growth = growth.labels()
    if growth is not None:
        shown = ShownGrowth.of((growth if isinstance(growth, Labels) else read_labels(growth)).visit.labels, visit)
    return Report(report_html(visit, shown, identifier, progress))
