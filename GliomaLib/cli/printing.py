"""Progress bars and tables in the terminal."""

import argparse
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError
from GliomaLib.reporting.text import text_table

_ANSWERS = {
    "possible-cavity": "To say whether there was surgery, run again with --operated or --not-operated.",
    "cavity-not-found": "To mark a cavity from here, use glioma correct with --cavity-at.",
    "diagnosis-needed": "To settle it, run again with --diagnosis glioblastoma, grade-3 or grade-2.",
}


def explained(error: GliomaError, arguments: argparse.Namespace) -> str:
    """The message on one line, with the options for its remedy that this command has."""
    wanted = [f"--{name.replace('_', '-')}" for name in error.settings]
    offered = [option for option in wanted if option in arguments.options]
    hint = f" See {', '.join(offered)}." if offered else ""
    return " ".join(str(error).split()) + hint


@contextmanager
def progress_bar(long: bool = True) -> Iterator[Progress]:
    """On standard error. A job of seconds draws one only in a terminal; a long one also in a log, now and then."""
    interactive = sys.stderr.isatty()
    if not (long or interactive):
        yield quiet
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:25}| {elapsed}<{remaining} {desc}"
    with tqdm(
        total=1.0,
        bar_format=layout,
        leave=False,
        miniters=0,
        smoothing=0,
        mininterval=0.1 if interactive else 10,
        delay=0.5,
    ) as bar:

        def report(fraction: float, step: str) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield report


def print_question(
    warnings: Iterable[Caveat], codes: Collection[str] = ("possible-cavity", "cavity-not-found")
) -> None:
    """How to answer the questions with these `codes`, if a result asks them."""
    for code in dict.fromkeys(warning.code for warning in warnings if warning.code in codes):
        print(_ANSWERS[code])


def print_table(rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None) -> None:
    print(text_table(rows, columns))
