"""Options that several subcommands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.errors import GliomaError

if TYPE_CHECKING:
    import SimpleITK as sitk

    from GliomaLib.workflows.segmenting import SegmentOptions

Item = TypeVar("Item")
Commands = Any  # argparse does not publish the type that add_subparsers returns.
LABEL_ROLES = {role.key: role for role in (*PART_ROLES, Role.CAVITY, Role.WHOLE)}


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], int | None] | None
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    if run:
        parser.set_defaults(run=run)
    return parser


def list_of(kind: Callable[[str], Item]) -> Callable[[str], tuple[Item, ...]]:
    def comma_separated(text: str) -> tuple[Item, ...]:
        return tuple(kind(part) for part in text.lower().replace(",", " ").split())

    return comma_separated


def contrast(text: str) -> str:
    if text not in CONTRASTS:
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(CONTRASTS)}")
    return text


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def add_out(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=help)


def add_skip_checks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-checks", action="store_true", help="skip the input checks that are a judgement")


def add_scans(parser: argparse.ArgumentParser, positional: bool = True) -> None:
    about = "a folder of files named by contrast, or a DICOM study"
    if positional:
        parser.add_argument("case", nargs="?", type=Path, metavar="CASE_DIR", help=about)
    else:
        parser.add_argument("--case", type=Path, metavar="CASE_DIR", help=about)
    for name in CONTRASTS:
        parser.add_argument(f"--{name}", type=Path, metavar="F", help=f"{name.upper()}: a file or a DICOM series")
    parser.add_argument("--stack", type=Path, metavar="F", help="several contrasts in one 4D file")
    parser.add_argument("--order", type=list_of(contrast), default=(), metavar="t1,t1c,…", help="the stack's contrasts")
    parser.add_argument("--brain-mask", type=Path, metavar="F", help="use this mask, on the scan that results lie on")
    add_skip_checks(parser)


def scan_paths(arguments: argparse.Namespace) -> dict[str, Path]:
    from GliomaLib.imaging.cases import find_scans

    return find_scans(
        arguments.case, {name: getattr(arguments, name) for name in CONTRASTS if getattr(arguments, name)}
    )


def input_paths(arguments: argparse.Namespace, found: Iterable[Path] = ()) -> list[Path]:
    """Every path on the command line but the outputs, and those `found` in folders."""
    return [
        *found,
        *(path for name, path in vars(arguments).items() if isinstance(path, Path) and name not in _OUTPUTS),
    ]


_OUTPUTS = ("out", "probability", "animation", "comparison")


def load_scans(
    arguments: argparse.Namespace, paths: dict[str, Path]
) -> "tuple[dict[str, sitk.Image], sitk.Image | None]":
    """The scans and the brain mask."""
    from GliomaLib.imaging.cases import read_scans
    from GliomaLib.imaging.volumes import read_stack, read_volume

    if arguments.order and not arguments.stack:
        raise GliomaError("--order describes a 4D file. Give that file with --stack.")
    stacked = read_stack(arguments.stack, arguments.order) if arguments.stack else {}
    return stacked | read_scans(paths), read_volume(
        arguments.brain_mask, "The brain mask"
    ) if arguments.brain_mask else None


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", choices=("context", "paper"), help="default: context")
    parser.add_argument("--model", type=Path, metavar="F", help="a model from `glioma train segment`")
    parser.add_argument(
        "--theta", type=share, metavar="X", help="from 0 to 1; higher gives less tumour (default: the model's)"
    )


def segment_options(arguments: argparse.Namespace) -> "SegmentOptions":
    from GliomaLib.workflows.segmenting import SegmentOptions

    return SegmentOptions(arguments.method, arguments.model, not arguments.skip_checks)


def add_labels(parser: argparse.ArgumentParser, roles: dict[str, Role] = LABEL_ROLES) -> None:
    group = parser.add_argument_group("label values, for a map that does not name its segments")
    for name in roles:
        group.add_argument(f"--{name}-labels", type=list_of(int), default=(), metavar="N,…")


def label_names(arguments: argparse.Namespace, roles: dict[str, Role] = LABEL_ROLES) -> dict[Role, tuple[int, ...]]:
    return {role: getattr(arguments, f"{name}_labels") for name, role in roles.items()}
