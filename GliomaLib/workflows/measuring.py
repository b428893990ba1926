"""Measuring one visit."""

from dataclasses import asdict, dataclass
from typing import Any

import SimpleITK as sitk

from GliomaLib.anatomy.midline import midline_of
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.provenance import Provenance
from GliomaLib.measures.measurement import Measurements, measure
from GliomaLib.preparation.label_check import check_labels_in_head
from GliomaLib.preparation.lone_scan import midline_of_scan
from GliomaLib.workflows.visits import Visit


@dataclass(frozen=True)
class Findings:
    measurements: Measurements
    provenance: Provenance

    def as_json(self) -> dict[str, Any]:
        made = self.provenance.as_json()
        del made["warnings"]
        warnings = [asdict(warning) for warning in self.provenance.warnings]
        return self.measurements.as_json() | {"warnings": warnings, "provenance": made}


def measure_visit(visit: Visit, scan: sitk.Image | None = None, progress: Progress = quiet) -> Findings:
    """The side comes from the visit's scans, or without any from one `scan` of whatever contrast."""
    study = visit.checked_study(span(progress, 0, 0.7))
    progress(0.7, "Measuring")
    midline, labels = None, visit.labels
    if study is not None:
        midline = midline_of(study)
    elif scan is not None:
        labels = labels.placed_on([scan])
        if visit.checks:
            check_labels_in_head(labels, scan, "The segmentation")
        midline = midline_of_scan(scan)
    return Findings(measure(labels, midline, visit.corrections), visit.provenance())
