"""The entry point. Subcommands import their work only when they run, so that each starts quickly."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from GliomaLib import DISCLAIMER, __version__
from GliomaLib.cli.allocator import reuse_freed_memory
from GliomaLib.cli.commands import (
    batch,
    compare,
    correct,
    demo,
    evaluate,
    export,
    follow,
    grow,
    measure,
    report,
    segment,
    train,
)
from GliomaLib.cli.printing import explained
from GliomaLib.core.threads import SINGLE_THREADED_BLAS
from GliomaLib.errors import GliomaError


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        # A point such as -31,12,40 is a value, and no option. Python 3.14 has this rule itself.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser("glioma", description="Segment, grow and measure gliomas.", epilog=DISCLAIMER)
    parser.add_argument("--version", action="version", version=f"glioma {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, segment, correct, grow, measure, report, follow, compare, export, batch, train, evaluate):
        module.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parsed = build_parser().parse_args(arguments)
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)  # They are for programmers, and Glioma has messages of its own.
    try:
        return int(parsed.run(parsed) or 0)
    except GliomaError as error:
        print(f"glioma: {explained(error, parsed)}", file=sys.stderr)
    except MemoryError:
        print("glioma: Out of memory. Close other programs, or crop the volumes to the head.", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2


def run() -> None:
    os.environ.update(SINGLE_THREADED_BLAS)  # Before NumPy loads, which then starts no idle threads.
    reuse_freed_memory()
    # A console in a legacy code page cannot print θ.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    code = main()
    gc.freeze()  # Or Python would search every module for garbage before it exits.
    sys.exit(code)
