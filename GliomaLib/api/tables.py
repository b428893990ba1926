"""Rows that print, save and show themselves."""

from collections.abc import Iterable, Sequence

from GliomaLib.core.provenance import Caveat
from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.imaging.tables import table_text
from GliomaLib.reporting import page
from GliomaLib.reporting.tables import Rows, with_warnings
from GliomaLib.reporting.text import text_table, warning_lines


class Table(list[dict[str, object]]):
    """A list of rows, each a dict by column. `pandas.DataFrame(table)` takes it as it is.

    Attributes
    ----------
    warnings : tuple of Caveat
    """

    def __init__(self, rows: Iterable[dict[str, object]], warnings: Sequence[Caveat] = ()) -> None:
        super().__init__(rows)
        self.warnings = tuple(warnings)

    def save(self, path: Destination, overwrite: bool = False) -> None:
        """Write a .csv file, with a row for each warning."""
        Output.of(path, overwrite).checked(".csv").write_text(table_text(with_warnings(self, self.warnings)))

    def __repr__(self) -> str:
        return "\n".join([text_table(self), *warning_lines(self.warnings)])

    def _repr_html_(self) -> str:
        columns = dict.fromkeys((column for row in self for column in row), "")
        rows: Rows = [columns | {name: cell for name, cell in row.items() if cell is not None} for row in self]
        return page.table(rows) + page.alerts(warning_lines(self.warnings))
