"""The table of visits and events, as a user writes it: for one patient, or for a whole trial."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from GliomaLib.core.history import Diagnosis, History, parse_diagnosis
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dates import HOW_TO_WRITE, column_dates
from GliomaLib.imaging.tables import Row, plain_title, read_table
from GliomaLib.measures.response.categories import Category
from GliomaLib.measures.response.visits import Stated
from GliomaLib.measures.response.wording import joined
from GliomaLib.workflows.follow_up import cells
from GliomaLib.workflows.follow_up.events import Cell, events_from, parse_events

MAX_VISITS = 100  # Of one patient
_LONGEST_HISTORY = datetime.timedelta(days=60 * 365)
_OF_VISITS = ("seg", "steroids", "clinical", "operated", "targets", "override", "override_reason")
COLUMNS = ("patient", "date", "folder", "event", "diagnosis", "note", *_OF_VISITS)
# A title with one of these words may hold what the rules need.
_TELLING = (
    r"steroid|dex|predni|cort|clinic|kps|ecog|event|treat|therap|drug|medic|surg|operat|resect|radia|\brt\b|diagnos|histol"
    r"|grade|idh|overrid|target|baseline|lepto|seg"
)


@dataclass(frozen=True)
class VisitRow:
    row: Row
    folder: Path
    seg: Path | None
    stated: Stated  # Without steroids, which depend on the visit before. No date leaves that to DICOM.


@dataclass(frozen=True)
class PatientRows:
    patient: str  # Empty if the table names none
    visits: list[VisitRow]  # In the table's order
    history: History
    warnings: list[Caveat]


@dataclass(frozen=True)
class VisitsTable:
    patients: list[PatientRows]
    columns: str  # Which were used and which were not, as a sentence
    warnings: list[Caveat]


def read_visits(path: Path, diagnosis: Diagnosis | None = None) -> VisitsTable:
    """From the `COLUMNS`, of which `date` and `folder` must be there. The table's diagnosis wins over `diagnosis`."""
    rows = read_table(path, ["date", "folder"])
    if not rows:
        raise GliomaError(f"The table {path} has no visits. Give each a row with its date and folder.")
    codes = {row.given("patient").casefold() for row in rows} - {""}
    by_patient: dict[str, list[tuple[Row, datetime.date | None]]] = {}
    for row, date in zip(rows, column_dates(rows, "date"), strict=True):
        if len(codes) > 1 and not row.given("patient"):
            raise row.fault("patient", "The table has several patients, so name the patient in every row.")
        by_patient.setdefault(row.given("patient").casefold() if len(codes) > 1 else "", []).append((row, date))
    patients = [_patient(dated, diagnosis) for dated in by_patient.values()]
    _check_no_folder_is_shared(patients)
    return VisitsTable(patients, *_columns(rows))


def _columns(rows: Sequence[Row]) -> tuple[str, list[Caveat]]:
    used, unused = [], []
    for position, (name, (title, _)) in enumerate(zip(rows[0].columns, rows[0].written, strict=True)):
        if name in COLUMNS:
            used.append(title if plain_title(title) == name else f"{title} (as {name})")
        elif any(row.written[position][1] for row in rows):
            unused.append(title or f"column {position + 1}")
    sentence = f"Columns used: {', '.join(used)}. Not used: {', '.join(unused) or 'none'}."
    telling = [f"'{title}'" for title in unused if re.search(_TELLING, plain_title(title).replace("_", " "))]
    if not telling:
        return sentence, []
    message = (
        f"The table's {joined(telling)} {'is' if len(telling) == 1 else 'are'} not understood, and not used. If it"
        f" bears on the response, give it under one of these titles: {', '.join(COLUMNS[3:])}."
    )
    return sentence, [Caveat("unused-columns", message)]


def _patient(dated: Sequence[tuple[Row, datetime.date | None]], diagnosis: Diagnosis | None) -> PatientRows:
    visits, mentions, warnings, baselines = [], [], [], {}
    for row, date in dated:
        cell = row.parsed("event", parse_events) or Cell([], False)
        has_folder = _is_path(row.given("folder"))
        if date is None and (cell.mentions or (cell.sets_baseline and not has_folder)):
            raise row.fault("date", f"An event needs its date. {HOW_TO_WRITE}")
        mentions += [(date, mention) for mention in cell.mentions if date]
        if cell.sets_baseline:
            baselines[date if not has_folder else row.line] = row
        if has_folder:
            continue
        if row.parsed("clinical", cells.parse_clinical) == "worse" and not cell.mentions:
            raise row.fault(
                "clinical", "This row has no folder. For a decline without a scan, write the event progression."
            )
        if _is_path(row.given("seg")) or not (row.given("event") or row.given("note") or row.given("diagnosis")):
            raise row.fault("folder", "Give the visit's folder, or name an event in this row.")
        if column := next((name for name in ("targets", "override") if row.given(name)), ""):
            raise row.fault(column, "This row has no folder. Give it in the row of a visit.")
        if unused := [name for name in _OF_VISITS if row.given(name).strip("-")]:
            message = f"Line {row.line} of the table has no folder, so what it has under {joined(unused)} is not used."
            warnings.append(Caveat("unused-cells", message))
    for row, date in dated:
        if _is_path(row.given("folder")):
            is_baseline = [baselines.pop(key, None) for key in (row.line, date)] != [None, None]
            visits.append(_visit(row, date, is_baseline))
    for row in baselines.values():
        raise row.fault(
            "event", "No visit has this date. Write new baseline in the row of the visit that is to be one."
        )

    first = dated[0][0]
    patient = next((row.given("patient") for row, _ in dated if row.given("patient")), "")
    whose = f" of {patient}" if patient else ""
    if not visits:
        raise GliomaError(f"The table {first.table} has no visits{whose}. Give each a row with its date and folder.")
    if len(visits) > MAX_VISITS:
        raise GliomaError(f"The table {first.table} has over {MAX_VISITS} visits{whose}. Name each row's patient.")
    _check_span(dated)
    try:
        events, questions = events_from(mentions)
    except GliomaError as error:
        raise error.within(f"The table {first.table}{whose and f', patient {patient}'}") from error
    history = History(tuple(events), _diagnosis([row for row, _ in dated]) or diagnosis)
    return PatientRows(patient, visits, history, warnings + questions)


def _is_path(text: str) -> bool:
    return bool(text.strip("-–— "))


def _visit(row: Row, date: datetime.date | None, is_baseline: bool) -> VisitRow:
    override, reason = row.parsed("override", cells.parse_override), row.given("override_reason")
    if is_baseline and override not in (None, Category.BASELINE):
        raise row.fault("override", "This visit is also made a baseline. Give one of the two.")
    override = Category.BASELINE if is_baseline else override
    try:
        cells.check_override_has_reason(override, reason)
    except GliomaError as error:
        raise row.fault("override_reason", str(error)) from error
    stated = Stated(
        date=date,
        clinical=row.parsed("clinical", cells.parse_clinical),
        operated=row.yes_or_no("operated"),
        note=row.given("note"),
        override=override,
        override_reason=reason,
        chosen_targets=row.parsed("targets", cells.parse_targets) or (),
    )
    folder = row.path("folder")
    assert folder is not None
    return VisitRow(row, folder, row.path("seg") if _is_path(row.given("seg")) else None, stated)


def _diagnosis(rows: Sequence[Row]) -> Diagnosis | None:
    """One row is enough."""
    found = None
    for row in rows:
        diagnosis = row.parsed("diagnosis", parse_diagnosis)
        if found and diagnosis and diagnosis is not found:
            raise row.fault("diagnosis", f"A row above has {found}. Give one diagnosis for a patient.")
        found = found or diagnosis
    return found


def _check_span(dated: Sequence[tuple[Row, datetime.date | None]]) -> None:
    """Any century may be right in a de-identified table, so this is what shows a slip such as 2204 for 2024."""
    known = sorted(((date, row) for row, date in dated if date), key=lambda each: each[0])
    if known and known[-1][0] - known[0][0] > _LONGEST_HISTORY:
        raise known[-1][1].fault("date", f"That is over 60 years after {known[0][0]}. Correct one of the two.")


def _check_no_folder_is_shared(patients: Sequence[PatientRows]) -> None:
    owners: dict[Path, str] = {}
    for patient in patients:
        for visit in patient.visits:
            if (owner := owners.setdefault(visit.folder.resolve(), patient.patient)) != patient.patient:
                raise visit.row.fault("folder", f"That folder is a visit of {owner} too. Correct one of the two.")
