"""Following a table of visits into an output folder, where each segmentation can be corrected."""

import datetime
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from GliomaLib.core.history import EventKind, History
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import ScanFiles, open_scans
from GliomaLib.imaging.dates import HOW_TO_WRITE
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.tables import table_text
from GliomaLib.reporting.follow_up.rows import line_rows
from GliomaLib.reporting.tables import Rows
from GliomaLib.workflows.follow_up.cells import steroid_course
from GliomaLib.workflows.follow_up.folder import Folder, KeptFiles, Settings, dated_maps
from GliomaLib.workflows.follow_up.following import FollowUp, follow_visits
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.follow_up.table import PatientRows, VisitRow, VisitsTable
from GliomaLib.workflows.follow_up.visits import Visit, check_one_patient_in_order
from GliomaLib.workflows.kept_maps import ScanDigests

REPORT, TIMELINE, PATIENTS = "report.html", "timeline.csv", "patients.csv"


@dataclass(frozen=True)
class Followed:
    """One patient's follow-up, with the rows of timeline.csv and patients.csv."""

    follow_up: FollowUp
    visits: Rows
    lines: Rows

    def write(self, out: Output, identifier: str) -> None:
        report, timeline, patients = ((out / name).checked() for name in (REPORT, TIMELINE, PATIENTS))
        report.write_text(self.follow_up.html(identifier))
        timeline.write_text(table_text(self.visits))
        patients.write_text(table_text(self.lines))


def follow_patient(
    patient: PatientRows,
    table: VisitsTable,
    out: Output | None,
    settings: Settings,
    identifier: str = "",
    other_maps: Mapping[Path, str] | None = None,
    progress: Progress = quiet,
) -> Followed:
    """With `out`, write the results there, and go on from what is there already. See `Folder` for `other_maps`."""
    found = _in_order([_found(row) for row in patient.visits])
    settings = replace(settings, options=replace(settings.options, diagnosis=patient.history.diagnosis))
    given = _visits(found, patient.history, settings)
    visits = [visit for visit, _ in given]
    check_one_patient_in_order(visits)
    folder, kept = None, KeptFiles(out.path) if out else None
    if out:
        inputs = [path for each in found for path in (*each.files.files, each.row.seg) if path]
        folder = Folder(
            Output.of(out, inputs=inputs), settings, dated_maps(out.path) if other_maps is None else other_maps
        )
        for name in (REPORT, TIMELINE, PATIENTS):
            (folder.out / name).checked()
        visits = folder.resumed(given)

    store, warnings = Store(kept), [*table.warnings, *patient.warnings]
    follow_up = follow_visits(visits, patient.history, store, warnings, span(progress, 0, 0.93))
    follow_up = replace(follow_up, columns=table.columns)
    rows = follow_up.timeline_rows()
    for row, visit in zip(rows, visits, strict=True):
        path = folder.files.get(visit.label) if folder else None
        row |= {
            "seg": Path(os.path.relpath(path, out.path)).as_posix() if path and out else None,
            "patient": patient.patient,
        }
    followed = Followed(follow_up, rows, line_rows(follow_up.course, patient.patient))
    if folder and kept is not None:
        progress(0.93, "Writing the report")
        followed.write(folder.out, identifier)
        folder.tidy()
        for key in set(kept) - store.used:
            del kept[key]
    return followed


@dataclass(frozen=True)
class _Found:
    row: VisitRow
    files: ScanFiles
    date: datetime.date


def _found(row: VisitRow) -> _Found:
    try:
        files = open_scans(row.folder)
    except GliomaError as error:
        raise error.within(f"{row.row.table}, line {row.row.line}") from error
    if (date := row.stated.date or files.exam.day) is None:
        raise row.row.fault("date", f"The scans have no DICOM date, so give it here. {HOW_TO_WRITE}")
    return _Found(row, files, date)


def _in_order(found: Sequence[_Found]) -> list[_Found]:
    ordered = sorted(found, key=lambda each: each.date)
    for first, second in pairwise(ordered):
        if first.date == second.date:
            remedy = f"Line {first.row.row.line} has a visit on the same day. Correct a date, or leave one out."
            raise second.row.row.fault("date", remedy)
    return ordered


def _visits(found: Sequence[_Found], history: History, settings: Settings) -> list[tuple[Visit, ScanDigests]]:
    visits: list[tuple[Visit, ScanDigests]] = []
    for each, steroids in zip(found, steroid_course([each.row.row for each in found]), strict=True):
        row, operated = each.row.row, each.row.stated.operated
        try:
            visit, scans = settings.visit(each.date.isoformat(), each.files, each.row.seg)
        except GliomaError as error:
            raise error.within(f"{row.table}, line {row.line}") from error
        after_surgery = any(event.day < each.date for event in history.of(EventKind.SURGERY))
        after_surgery |= any(earlier.operated for earlier, _ in visits)
        if operated is False and after_surgery:
            raise row.fault("operated", "There was surgery before this visit. Write yes, or leave it empty.")
        if operated is None and not after_surgery:
            operated = visit.operated if visits or settings.options.operated is None else settings.options.operated
        stated = replace(each.row.stated, date=each.date, steroids=steroids, operated=operated)
        visits.append((replace(visit, **stated.stated()), scans))
    return visits
