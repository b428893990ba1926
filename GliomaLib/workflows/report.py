"""Gathering what a report shows."""

from dataclasses import dataclass
from pathlib import Path

from GliomaLib.anatomy.midline import find_midline
from GliomaLib.core.contrasts import reference_contrast
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.roles import Role
from GliomaLib.growth.growing import grow
from GliomaLib.growth.models import load_cdm
from GliomaLib.growth.patient import growing_mask
from GliomaLib.growth.rules.margin import standard_margin
from GliomaLib.imaging.outputs import write_text
from GliomaLib.measures.measurement import measure
from GliomaLib.reporting import sections
from GliomaLib.reporting.page import page
from GliomaLib.workflows.follow_up import Comparison, Visit, compare_visits
from GliomaLib.workflows.growing import GrowthInputs, growth_notes, prepare_patient


@dataclass(frozen=True)
class ShownGrowth:
    """A prediction that the user has made, and what it was made from."""

    inputs: GrowthInputs
    labels: LabelMap


def report_html(
    visit: Visit, growth: ShownGrowth | None = None, identifier: str = "", progress: Progress = quiet
) -> str:
    """One self-contained page. Without `growth`, it shows CDM at the volume of the 15 mm margin.

    Nothing identifies the patient but `identifier`: no file or node name is printed, and pictures show the brain alone.
    """
    study = visit.study(span(progress, 0, 0.4)) if visit.scans else None
    midline = find_midline(study.image(reference_contrast(study.channels))) if study else None
    measurements = measure(visit.labels, midline, visit.corrections)
    parts = [sections.findings(visit.labels, measurements, study)]
    inputs = growth.inputs if growth else GrowthInputs(visit.labels, visit.scans)
    if growing_mask(inputs.labels).any():
        patient = prepare_patient(inputs, span(progress, 0.4, 0.8), study)
        margin = standard_margin(patient)
        predicted = (
            growth.labels
            if growth
            else grow(patient, load_cdm(), int(margin.mask(Role.ADDED).sum()), exact=False).labels()
        )
        parts.append(sections.growth(patient, predicted, margin, growth_notes(inputs)))
    progress(0.9, "Writing the report")
    return page(
        "Glioma report", identifier, [*parts, sections.provenance({"Segmentation": visit.labels}, visit.scans, study)]
    )


def write_report(
    path: Path, visit: Visit, growth: ShownGrowth | None, identifier: str, progress: Progress = quiet
) -> None:
    write_text(path, report_html(visit, growth, identifier, progress))


def write_comparison_report(
    path: Path, earlier: Visit, later: Visit, confirmed: bool, identifier: str, progress: Progress = quiet
) -> None:
    write_text(path, comparison_html(earlier, later, compare_visits(earlier, later, progress), confirmed, identifier))


def comparison_html(earlier: Visit, later: Visit, comparison: Comparison, confirmed: bool, identifier: str = "") -> str:
    change = sections.follow_up(
        comparison.size, comparison.changes, comparison.region, comparison.backgrounds, confirmed
    )
    made = sections.provenance({"Earlier segmentation": earlier.labels, "Later segmentation": later.labels}, {}, None)
    return page("Glioma follow-up", identifier, [change, made])
