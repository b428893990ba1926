"""Options that several subcommands share."""

import argparse
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.history import Diagnosis
from GliomaLib.core.progress import Progress
from GliomaLib.core.roles import ROLES_BY_SETTING
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import Output
from GliomaLib.segmentation.methods import DEFAULT_METHOD, METHOD_TITLES

if TYPE_CHECKING:
    from GliomaLib.api.labels import Labels
    from GliomaLib.api.segmenting import Segmentation
    from GliomaLib.imaging.cases import ScanFiles

Item = TypeVar("Item")
Commands = Any  # argparse does not publish the type that add_subparsers returns.
LABEL_MAP_FORMATS = "the label map: .nii.gz, .nii, .seg.nrrd, .nrrd, .mha, or .dcm for DICOM SEG"
SEGMENTATION_LABELS = tuple(name for name in ROLES_BY_SETTING if name != "tumour")


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], int | None] | None
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    if run:
        parser.set_defaults(run=run, options=parser._option_string_actions)  # It fills as options are added.
    return parser


def list_of(kind: Callable[[str], Item]) -> Callable[[str], tuple[Item, ...]]:
    def comma_separated(text: str) -> tuple[Item, ...]:
        return tuple(kind(part) for part in text.lower().replace(",", " ").split())

    return comma_separated


def contrast(text: str) -> str:
    if text not in CONTRASTS:
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(CONTRASTS)}")
    return text


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return float(text)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def label_list(text: str) -> tuple[int | str, ...]:
    """Values or segment names, with commas between them."""
    if re.fullmatch(r"[-\d\s,]*", text):
        return list_of(int)(text)
    return tuple(int(part) if part.strip().isdecimal() else part.strip() for part in text.split(",") if part.strip())


def add_out(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=help)
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that are not Glioma's own unchanged output"
    )


def output(arguments: argparse.Namespace, name: str = "out", files: Iterable[Path] = ()) -> Output:
    """The option's destination, which may be no other path on the command line, and none of the input `files`."""
    others = [path for option, path in vars(arguments).items() if isinstance(path, Path) and option != name]
    return Output(getattr(arguments, name), arguments.overwrite, (*others, *files))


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


def scan_files(arguments: argparse.Namespace) -> "ScanFiles":
    from GliomaLib.imaging.cases import open_scans

    given = {name: getattr(arguments, name) for name in CONTRASTS if getattr(arguments, name)}
    return open_scans(arguments.case, given, arguments.stack, arguments.order, arguments.brain_mask)


def add_method(parser: argparse.ArgumentParser) -> None:
    titles = "; ".join(f"{name}: {title}" for name, title in METHOD_TITLES.items())
    parser.add_argument("--method", choices=METHOD_TITLES, help=f"{titles} (default: {DEFAULT_METHOD})")
    parser.add_argument("--model", type=Path, metavar="F", help="a model from `glioma train segment`")
    parser.add_argument(
        "--theta", type=fraction, metavar="X", help="from 0 to 1; higher gives less tumour (default: the model's)"
    )


def add_history(parser: argparse.ArgumentParser, subject: str = "this study is") -> None:
    add_operated(parser, subject)
    parser.add_argument(
        "--diagnosis", choices=[each.value for each in Diagnosis], help="the grades are those of an IDH-mutant glioma"
    )


def add_before(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--before", type=Path, metavar="CASE_DIR", help="the study before surgery, whose tumour's place joins the GTV"
    )
    parser.add_argument("--before-seg", type=Path, metavar="F", help="its label map (default: segment it)")


def before_surgery(arguments: argparse.Namespace) -> "Labels | Path | None":
    from GliomaLib.api.labels import read_labels

    if arguments.before_seg is None:
        return None if arguments.before is None else Path(arguments.before)
    if arguments.before is None:
        raise GliomaError("The label map from before surgery is aligned by its scans. Give them too.", ("before",))
    return read_labels(
        arguments.before_seg, arguments.before, checks=not arguments.skip_checks, **label_names(arguments)
    )


def add_operated(parser: argparse.ArgumentParser, subject: str) -> None:
    either = parser.add_mutually_exclusive_group()
    for option, value, about in (
        ("--operated", True, "after a resection, and not a biopsy alone"),
        ("--not-operated", False, "before any surgery"),
    ):
        either.add_argument(option, dest="operated", action="store_const", const=value, help=f"{subject} {about}")


def segmented(arguments: argparse.Namespace, files: "ScanFiles", progress: Progress) -> "Segmentation":
    from GliomaLib.api.segmenting import segment

    return segment(
        files,
        arguments.method,
        model=arguments.model,
        operated=arguments.operated,
        diagnosis=arguments.diagnosis,
        checks=not arguments.skip_checks,
        progress=progress,
    )


def given_or_segmented(
    arguments: argparse.Namespace, seg: Path | None, files: "ScanFiles", progress: Progress
) -> "Labels":
    from GliomaLib.api.labels import read_labels

    if seg:
        labels = read_labels(seg, files, checks=not arguments.skip_checks, **label_names(arguments))
        return labels.with_history(arguments.operated, arguments.diagnosis)
    return segmented(arguments, files, progress).labels(arguments.theta)


def add_labels(parser: argparse.ArgumentParser, names: Iterable[str] = SEGMENTATION_LABELS) -> None:
    group = parser.add_argument_group("what a label map's values or segments are; these win over the file's own names")
    for name in names:
        group.add_argument(f"--{name}-labels", type=label_list, default=(), metavar="N,…|NAME,…")


def label_names(arguments: argparse.Namespace) -> dict[str, Any]:
    """As the API's keyword arguments."""
    return {name: getattr(arguments, f"{name}_labels", ()) for name in ROLES_BY_SETTING}
