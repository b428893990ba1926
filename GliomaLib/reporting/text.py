"""Results as plain text, for a terminal or a `repr`."""

from collections.abc import Iterable, Mapping, Sequence

from GliomaLib.core.provenance import Caveat


def warning_lines(warnings: Iterable[Caveat]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]


def text_table(rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None) -> str:
    """Columns that are empty in every row are left out."""
    names = columns or list(dict.fromkeys(name for row in rows for name in row))
    names = [name for name in names if any(_cell(row.get(name)) for row in rows)]
    lines = [names, *([_cell(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}" if abs(value) >= 1 else f"{value:.3g}"
    return "" if value is None else str(value)
