"""What a batch writes about the whole cohort: the table, the review page, and the list that a review starts from."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from GliomaLib.core.history import Diagnosis
from GliomaLib.core.roles import PART_ROLES, Role, fixed_values
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.bids import derivative
from GliomaLib.imaging.bids.dataset import Columns
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.tables import table_text
from GliomaLib.reporting.cohort.review_page import Entry, review_html
from GliomaLib.workflows.cohort.cases import PICTURES, BatchCase, picture_file
from GliomaLib.workflows.cohort.rows import COLUMNS, Row, Status, is_checked, needs_attention, worst_first
from GliomaLib.workflows.segmenting import SegmentOptions

TABLE, PAGE = "results.csv", "review.html"
_INDEX, _INDEX_FORMAT = f"{PICTURES}/cases.json", 1
_VOLUME_TITLES = {"whole_ml": "Whole tumour", "core_ml": "Core", "enhancing_ml": "Enhancing", "cavity_ml": "Cavity"}


@dataclass(frozen=True)
class Results:
    """A cohort's rows, and how they were made."""

    source: Path
    options: SegmentOptions
    theta: float | None
    rows: list[Row]  # In the order of the cases
    columns: list[Row]  # For each row, the user's own cells under their titles in the table

    def table(self) -> list[Row]:
        return [
            {name: row.get(name) for name in COLUMNS} | cells
            for row, cells in zip(self.rows, self.columns, strict=True)
        ]

    def with_row(self, row: Row) -> "Results":
        return replace(self, rows=[row if old["case"] == row["case"] else old for old in self.rows])

    def write(self, out: Output) -> None:
        """The index comes last, so that it never has a row that the table lacks, as when a spreadsheet locks that."""
        index, page = _index_and_page(out)
        model = self.options.model_file
        stored = {
            "format": _INDEX_FORMAT,
            "source": str(self.source.absolute()),
            "folder": str(out.path.absolute()),
            "settings": [self.options.method, model and str(model), self.options.checks, self.theta],
            "operated": self.options.operated,
            "diagnosis": self.options.diagnosis,
            "rows": self.rows,
            "columns": self.columns,
        }
        page.write_text(review_html([_entry(row) for row in worst_first(self.rows)]))
        _checked_table(out, self.source).write_text(table_text(self.table()))
        index.write_text(json.dumps(stored))

    @classmethod
    def read(cls, folder: Path) -> "Results":
        """If the results were moved together with their cases, those are found in their new place."""
        try:
            stored = json.loads((folder / _INDEX).read_bytes())
            if stored["format"] > _INDEX_FORMAT:
                raise GliomaError(f"{folder} was written by a later release of Glioma. Update Glioma.")
            method, model, checks, theta = stored["settings"]
            diagnosis = Diagnosis(stored["diagnosis"]) if stored.get("diagnosis") else None
            options = SegmentOptions(method, model and Path(model), checks, stored.get("operated"), diagnosis)
            source = _relocated(stored["source"], stored["folder"], folder)
            return cls(source, options, theta, list(stored["rows"]), list(stored["columns"]))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise GliomaError(
                f"{folder} holds no finished batch. Choose the folder with its {PAGE}, or run the batch again."
            ) from error


def _relocated(source: str, old_folder: str, folder: Path) -> Path:
    if Path(source).drive != Path(old_folder).drive:
        return Path(source)
    moved = Path(os.path.normpath(folder.absolute() / os.path.relpath(source, old_folder)))
    return moved if moved.exists() else Path(source)


def check_outputs(out: Output, source: Path) -> None:
    """Refuse a folder in which the results could not be written, before the work is done."""
    _checked_table(out, source)
    _index_and_page(out)


def _index_and_page(out: Output) -> tuple[Output, Output]:
    """An index that can be read shows that both are ours, also in a copy of the folder that lacks the ledger."""
    try:
        ours = bool(Results.read(out.path))
    except GliomaError:
        ours = False
    return Output.of(out / _INDEX, ours).checked(), Output.of(out / PAGE, ours).checked()


def _checked_table(out: Output, source: Path) -> Output:
    table = Output.of(out / TABLE, inputs=[source])
    Output.of(table, overwrite=True).checked()
    if os.path.lexists(table.path) and not (out.overwrite or table.is_own_and_unchanged()):
        # Overwriting is not offered, since the review has no such option.
        raise GliomaError(f"Cannot write {table}: it exists, and is not Glioma's own unchanged output. Move it away.")
    return table


def users_columns(cases: Iterable[BatchCase]) -> list[Row]:
    """Each case's own cells, with every column that any case has. An empty column without a title is left out."""
    cells = [_titled(case.columns) for case in cases]
    titles = dict.fromkeys(title for own in cells for title in own)
    return [{title: own.get(title, "") for title in titles} for own in cells]


def _titled(columns: Columns) -> Row:
    """A title that is one of ours gets "input_" before it, and one that repeats a number after it."""
    cells: Row = {}
    taken: Counter[str] = Counter()
    for written, cell in columns:
        title = f"input_{written}" if written.lower() in COLUMNS else written or "untitled"
        while taken[title.lower()]:
            taken[title.lower()] += 1
            title = f"{title}_{taken[title.lower()]}"
        taken[title.lower()] += 1
        if written or cell:
            cells[title] = cell
    return cells


def describe_derivative(out: Output, rows: Iterable[Row]) -> None:
    """Make the folder of a BIDS data set's results a valid derivative."""
    has_parts = any(row.get("enhancing_ml") is not None for row in rows)
    values = fixed_values([*PART_ROLES, Role.CAVITY] if has_parts else [Role.WHOLE, Role.CAVITY])
    derivative.write_common_values(out, {value: role for role, value in values.items()})
    derivative.write_description(out, [TABLE, PAGE, PICTURES])


def facts_of(row: Row) -> dict[str, str]:
    """What a reviewer wants to know of a case, by title."""
    facts = {"Uncertainty": None if row.get("uncertainty") is None else f"{row['uncertainty']:.2f}"}
    facts |= {title: f"{row[name]:.1f} mL" for name, title in _VOLUME_TITLES.items() if row.get(name) is not None}
    facts |= {"Location": row.get("location") or row.get("side"), "Scans": row.get("contrasts")}
    facts |= {"Operated": row.get("operated"), "Diagnosis": row.get("diagnosis")}
    return {title: text for title, text in facts.items() if text}


def status_of(row: Row) -> str:
    """With what a person has done about it."""
    words = [] if row["status"] == Status.OK and is_checked(row) else [row["status"]]
    if row.get("origin") in ("corrected", "external"):
        words.append("corrected")
    return ", ".join([*words, "checked"] if is_checked(row) else words)


def _entry(row: Row) -> Entry:
    picture = "" if row["status"] == Status.FAILED else picture_file(row["case"])
    warnings, remarks = row["warning_messages"], row.get("remarks", "")
    return Entry(row["case"], status_of(row), needs_attention(row), facts_of(row), warnings, remarks, picture)
