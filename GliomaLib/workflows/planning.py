"""Contours for radiotherapy planning: a tumour's parts, its GTV and a proposed CTV, as one RTSTRUCT."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.provenance import Caveat, Provenance
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.growing import check_margin
from GliomaLib.growth.patient import gtv_mask
from GliomaLib.growth.rules.ctv import CtvGrowth
from GliomaLib.growth.rules.margin import STANDARD_MARGIN_MM
from GliomaLib.imaging.dicom import read_series
from GliomaLib.imaging.dicom_seg.source import SourceSeries, ml_outside, segments_on
from GliomaLib.imaging.label_files import output_for
from GliomaLib.imaging.labels.records import Record
from GliomaLib.imaging.labels.segments import LABEL_SETTINGS, TARGET_SETTINGS
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.rtstruct.writing import Structure, write_rtstruct
from GliomaLib.measures.extent import NON_ENHANCING_TITLE, enhances, extent_title
from GliomaLib.measures.measurement import label_warnings
from GliomaLib.reporting.text import warning_lines
from GliomaLib.workflows.exporting import dicom_algorithm, moved, on_source
from GliomaLib.workflows.growing import GrowthInputs, propose_ctv
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.measuring import study_of_scan

_GTV_COLOUR = (255, 0, 160)  # Apart from the enhancing tumour's red, which it often follows
_TARGET_ROLES = (Role.GIVEN, Role.CAVITY, Role.CTV_MARGIN)


@dataclass(frozen=True, repr=False)
class StructureSet:
    """What an RTSTRUCT was given.

    Attributes
    ----------
    volumes : dict
        Millilitres by the name of each structure, on the voxels of the source series.
    warnings : tuple of Caveat
        Those of the segmentation, and those about the GTV and the CTV.
    """

    volumes: dict[str, float]
    warnings: tuple[Caveat, ...]

    def summary(self) -> str:
        """Each structure with its volume."""
        return "; ".join(f"{name} {ml:.1f} mL" for name, ml in self.volumes.items())

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *warning_lines(self.warnings)])


def write_structure_set(
    labelled: LabelledStudy,
    output: Output,
    source: Path | None,
    mm: float | None = None,
    to_series: np.ndarray | None = None,
    progress: Progress = quiet,
    with_ctv: bool = True,
) -> StructureSet:
    """Write a visit's segments with their GTV and CTV, unapproved, on the series that was segmented.

    Parameters
    ----------
    labelled : LabelledStudy
        With a segmentation, or with a CTV that was drawn already. Without scans, the series itself bounds the CTV.
    output : Output
    source : Path
        The series' folder, or one of its files.
    mm : float, optional
        The CTV's margin. Without it that is 15 mm, and where no CTV can be drawn a warning says why.
    to_series : ndarray of shape (4, 4), optional
        Takes the visit's points to the series', if the visit has been moved.
    with_ctv : bool
        False writes the segments and the GTV alone.
    """
    _check_request(labelled.labels, mm)
    output, series = on_source(output_for(labelled.labels, output).checked(".dcm"), source, "RTSTRUCT")
    labels = moved(labelled.labels, to_series)
    structures, made = _segments(labels, series, labelled.checks), labels.provenance.warned(label_warnings(labels))
    if (gtv := gtv_mask(labels)).any():
        structures.append(_gtv(labels, gtv, series))
    try:
        if with_ctv:
            ctv = moved(_ctv_of(labelled, series, mm, span(progress, 0, 0.9)), to_series)
            structures.append(_ctv(ctv, series))
            made = made.warned([*ctv.provenance.warnings, *_cut_off(ctv, series)])
    except GliomaError as error:
        if mm is not None:
            raise
        made = made.warned([Caveat("no-ctv", f"There is no CTV, since the scans do not allow one. {error}")])
    progress(0.9, "Writing the contours")
    record = Record(labels.roles, made, points={}).as_text()
    with output.draft() as draft:
        write_rtstruct(structures, series, draft, _description(made), record)
    volumes = {each.name: int(np.count_nonzero(each.mask)) * series.grid.voxel_ml for each in structures}
    return StructureSet(volumes, made.warnings)


def _check_request(labels: LabelMap, mm: float | None) -> None:
    if labels.has_role(Role.CTV_MARGIN):
        if mm is not None:
            raise GliomaError("The label map has its CTV already. Give no margin, or give the segmentation.", ("mm",))
        if labels.mask(*TUMOUR_ROLES).any():
            raise GliomaError(
                "A CTV that was drawn already goes with its GTV and cavity alone. Name the tumour's parts as the GTV or"
                " the CTV.",
                TARGET_SETTINGS,
            )
    elif labels.has_role(Role.ADDED) or not any(map(labels.has_role, (*TUMOUR_ROLES, Role.GIVEN, Role.CAVITY))):
        raise GliomaError(
            "The label map names no part of a tumour. RTSTRUCT is for a segmentation or a CTV: save a prediction or a"
            " change map as DICOM SEG.",
            LABEL_SETTINGS,
        )
    elif mm is not None:
        check_margin(CtvGrowth(), mm)


def _segments(labels: LabelMap, series: SourceSeries, checks: bool) -> list[Structure]:
    """The parts and the cavity, under the guards of DICOM SEG. Only a CTV's margin may leave the series."""
    roles: dict[int, Role] = {value: role for value, role in labels.roles.items() if role is not Role.CTV_MARGIN}
    if not labels.mask(*roles.values()).any():  # A CTV without its GTV
        roles = labels.roles
    masks = segments_on(replace(labels, roles=roles), series, labels.provenance.frame or None, checks)
    algorithm, structures = dicom_algorithm(labels.provenance), []
    for role, mask in masks.items():
        kind = "CAVITY" if role is Role.CAVITY else ""
        if role is Role.OEDEMA and not enhances(labels):
            structures.append(Structure(extent_title(labels), mask, role.colour, algorithm, code=Role.WHOLE.code))
        elif role not in (Role.GIVEN, Role.CTV_MARGIN):  # Those are the GTV and the CTV.
            structures.append(Structure(role.title, mask, role.colour, algorithm, kind, code=role.code))
    return structures


def _gtv(labels: LabelMap, gtv: np.ndarray, series: SourceSeries) -> Structure:
    titles = [role.title for role, mask in labels.masks().items() if (mask & gtv).any()]
    if Role.OEDEMA.title in titles:
        titles = [NON_ENHANCING_TITLE]
    mask = series.grid.sample_labels(labels.grid.image(gtv)) > 0
    return Structure("GTV", mask, _GTV_COLOUR, dicom_algorithm(labels.provenance), "GTV", " + ".join(titles))


def _ctv_of(labelled: LabelledStudy, series: SourceSeries, mm: float | None, progress: Progress) -> LabelMap:
    if labelled.labels.has_role(Role.CTV_MARGIN):
        return labelled.labels
    if not labelled.scans:
        labelled = _with_series(labelled, series, span(progress, 0, 0.3))
    return propose_ctv(GrowthInputs.of(labelled), STANDARD_MARGIN_MM if mm is None else mm, span(progress, 0.3, 1))


def _with_series(labelled: LabelledStudy, series: SourceSeries, progress: Progress) -> LabelledStudy:
    """With the series as its only scan, under the contrast that its tags name, or else that it looks like."""
    scan = read_series(series.series, "The source series")
    if contrast := series.series.description.contrast:
        return replace(labelled, scans={contrast: scan})
    study = study_of_scan(scan, progress)
    return replace(labelled, scans=dict.fromkeys(study.channels, scan), prepared=study)


def _ctv(ctv: LabelMap, series: SourceSeries) -> Structure:
    mask = ctv.on(series.grid).mask(*_TARGET_ROLES)
    description = f"A proposal to review. {ctv.provenance.description}".strip()
    return Structure("CTV", mask, Role.CTV_MARGIN.colour, dicom_algorithm(ctv.provenance), "CTV", description)


def _cut_off(ctv: LabelMap, series: SourceSeries) -> list[Caveat]:
    if ml := ml_outside(ctv, series):
        return [Caveat("ctv-cut-off", f"{ml:.3g} mL of the CTV lie outside the series, and have no contours.")]
    return []


def _description(made: Provenance) -> str:
    """Planning systems show this, and not the private attribute."""
    return " ".join(["For research. Review every contour before any use.", *warning_lines(made.warnings), f"{made}."])
