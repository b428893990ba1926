"""Dates as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.tables import DATE_LAYOUT, Row, plain_title

HOW_TO_WRITE = "Write it as year-month-day, such as 2024-03-25."
_ORDERS = ("ymd", "dmy", "mdy")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME_OF_DAY = re.compile(r"(t|,? +)\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?$")
_FIELD = r"[a-z]+|\d+"
_DATE_CHARACTERS = re.compile(r"[a-z\d][-–/., a-z\d年月]*[a-z\d][.日]?")  # "~1 March 2024?" is no date.
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
_SPREADSHEET_DAYS = range(25_569, 73_051)  # 1970 to 2099
_YEARS = range(1800, 3000)  # De-identification shifts dates by centuries.
_FIRST_SHORT_YEAR = 1970  # "70" is this year, and "69" a century less one later.


def readings(text: str) -> dict[str, date]:
    """The date that a text stands for under each order of year, month and day: "ymd", "dmy" and "mdy".

    A text that shows its own order, as 2024-03-01 and 1 March 2024 do, has the same date under all three.
    """
    text = _TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", text).lower().strip())
    if (serial := re.fullmatch(r"(\d{5})([.,]\d+)?", text)) and int(serial[1]) in _SPREADSHEET_DAYS:
        return dict.fromkeys(_ORDERS, _SPREADSHEET_DAY_ZERO + timedelta(int(serial[1])))
    if as_in_dicom := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\.0)?", text):
        text = "-".join(as_in_dicom.groups()[:3])
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    fields = re.findall(_FIELD, text)
    if len(fields) != 3 or not _DATE_CHARACTERS.fullmatch(text):
        return {}
    if len(fields[0]) == 4 and fields[0].isdigit():
        return _whatever_the_order(fields, "ymd")
    if fields[0].isalpha():
        return _whatever_the_order(fields, "mdy")
    if fields[1].isalpha():
        return _whatever_the_order(fields, "dmy")
    # No country that writes dots puts the month first.
    orders = [order for order in _ORDERS if order != "mdy" or "." not in text]
    if "." in text and len(fields[2]) == 4:
        return _whatever_the_order(fields, "dmy")
    return {order: day for order in orders if (day := _date(fields, order))}


def _whatever_the_order(fields: Sequence[str], order: str) -> dict[str, date]:
    day = _date(fields, order)
    return dict.fromkeys(_ORDERS, day) if day else {}


def _date(fields: Sequence[str], order: str) -> date | None:
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if len(day) > 2:
        return None
    if len(month) >= 3:
        month = next((str(number) for number, name in enumerate(_MONTHS, 1) if name.startswith(month)), "")
    with suppress(ValueError, OverflowError):
        full_year = _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100 if len(year) == 2 else int(year)
        if full_year in _YEARS:
            return date(full_year, int(month), int(day))
    return None


def parse_date(text: str) -> date:
    """A date that stands alone, and so must show its own order."""
    possible = sorted(set(readings(text).values()))
    if len(possible) != 1:
        cause = f"may be {' or '.join(map(str, possible))}" if possible else "is no date"
        raise GliomaError(f"'{text.strip()}' {cause}. {HOW_TO_WRITE}")
    return possible[0]


def column_dates(rows: Sequence[Row], column: str) -> list[date | None]:
    """Each row's date, or None for an empty cell. One date such as 25/03/2024 settles the order of all, as does
    a title such as "Date (dd/mm/yy)".

    Raises
    ------
    GliomaError
        For a cell that is no date, and where the column leaves open which number is the day.
    """
    cells = [readings(row.text(column)) for row in rows]
    layout = re.search(f"{DATE_LAYOUT}$", plain_title(rows[0].title(column))) if rows else None
    orders = {"".join(dict.fromkeys(layout[1].replace("_", "")))} if layout else set(_ORDERS)
    for row, cell in zip(rows, cells, strict=True):
        if not row.given(column):
            continue
        if not cell:
            raise row.fault(column, f"That is no date. {HOW_TO_WRITE}")
        orders &= cell.keys()
        if not orders:
            other = "The title has" if layout else "The rows above have"
            raise row.fault(column, f"{other} day and month in another order. {HOW_TO_WRITE}")
    dates = []
    for row, cell in zip(rows, cells, strict=True):
        possible = sorted({cell[order] for order in orders}) if cell else []
        if len(possible) > 1:
            either = " or ".join(map(str, possible))
            raise row.fault(column, f"That is ambiguous: it may be {either}. Write every date as year-month-day.")
        dates.append(possible[0] if possible else None)
    return dates
