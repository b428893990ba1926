"""CSV tables, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import write_text

MAX_TABLE_BYTES = 10_000_000
_SPELLINGS = {
    "t1n": "t1",
    "t1w": "t1",
    "t1ce": "t1c",
    "t1gd": "t1c",
    "t2w": "t2",
    "t2f": "flair",
    "edema": "oedema",
    "tumor": "tumour",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def fault(self, column: str, remedy: str) -> GliomaError:
        return GliomaError(f"{self.table}, line {self.line}: {column} is '{self.text(column)}'. {remedy}")

    def path(self, column: str) -> Path | None:
        """A relative path starts at the table's folder."""
        return self.table.parent / self.text(column).replace("\\", "/") if self.text(column) else None

    def number(self, column: str) -> float | None:
        text = self.text(column)
        if text and not re.fullmatch(r"\d+([.,]\d{1,2}|\.\d{4,})?", text):
            raise self.fault(column, "Write a plain number such as 52 or 52.5, or leave it empty.")
        return float(text.replace(",", ".")) if text else None

    def labels(self, column: str) -> tuple[int, ...]:
        # A spreadsheet may save the label 3 as 3.0.
        text = re.sub(r"^(\d+)[.,]0+$", r"\1", self.text(column))
        if not re.fullmatch(r"[\d\s,;]*", text):
            raise self.fault(column, "Write whole numbers with spaces between them, such as 1 3.")
        return tuple(int(value) for value in re.findall(r"\d+", text))


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all the `required` columns."""
    return _parse(path, required).rows


@dataclass(frozen=True)
class _Table:
    lines: list[list[str]]  # All of the file, titles and empty lines included
    delimiter: str
    header_index: int
    header: list[str]
    rows: list[Row]


def _parse(path: Path, required: Sequence[str]) -> _Table:
    from charset_normalizer import from_bytes

    if not path.is_file():
        raise GliomaError(f"The table {path} does not exist. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise GliomaError(f"The table {path} is over 10 MB. Split it.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(str(text or ""), newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(lines):
            header = [_column_name(cell) for cell in cells]
            if set(required) <= set(header):
                return _Table(
                    [cells for _, cells in lines], delimiter, index, header, _rows(path, header, lines[index + 1 :])
                )
    raise GliomaError(f"The table {path} has no header line with {', '.join(required)}. Add one, and save it as CSV.")


def _column_name(title: str) -> str:
    return "_".join(_SPELLINGS.get(word, word) for word in re.split(r"[\s_-]+", title.lower()))


def _rows(path: Path, header: list[str], lines: list[tuple[int, list[str]]]) -> list[Row]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise GliomaError(f"The table {path} has two columns named {repeated[0]}. Remove one.")
    rows = []
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise GliomaError(f"{path}, line {line} has more cells than the header. Quote any cell with a comma in it.")
        if any(cells):
            plain = [cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell for cell in cells]
            rows.append(Row(path, line, dict(zip(header, plain, strict=False))))
    return rows


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """UTF-8 with the mark that Excel needs. Text that a spreadsheet would run as a formula gets a leading quote."""
    listed = list(rows)
    stream = io.StringIO()
    columns = list(dict.fromkeys(column for row in listed for column in row))
    csv.writer(stream).writerows([columns, *([_cell(row.get(column)) for column in columns] for row in listed)])
    write_text(path, stream.getvalue(), "utf-8-sig")


def append_row(path: Path, required: Sequence[str], row: Mapping[str, object]) -> None:
    """Add a row, and any column that it needs, to a user's table, keeping all that is in it."""
    table = _parse(path, required) if path.exists() else _Table([[]], ",", 0, [], [])
    added = [column for column in row if column not in table.header]
    table.lines[table.header_index] += added
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=table.delimiter)
    writer.writerows([*table.lines, [_cell(row.get(column, "")) for column in table.header + added]])
    write_text(path, stream.getvalue(), "utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
