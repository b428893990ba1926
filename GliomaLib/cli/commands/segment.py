import argparse
from functools import partial
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import progress_bar
from GliomaLib.errors import GliomaError


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "segment", "Segment a study.", run)
    options.add_scans(parser)
    options.add_method(parser)
    options.add_out(parser, "F", "the label map: .nii.gz, .nii, .seg.nrrd, .nrrd, .mha, or .dcm for DICOM SEG")
    parser.add_argument("--probability", type=Path, metavar="F", help="also write the map that θ thresholds")
    parser.add_argument("--save-mask", type=Path, metavar="F", help="also write the brain mask that was used")
    parser.add_argument(
        "--save-aligned", type=Path, metavar="DIR", help="also write the scans as the model saw them, at 1 mm"
    )
    _add_corrections(parser)


def _add_corrections(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "corrections", "Applied in the order given, and repeatable. Points are RAS millimetres: --add=-31,12,40"
    )
    for option, about in (
        ("--add", "bring in the missed lesion or lobe at this point"),
        ("--remove", "take away the false piece or bulge at this point"),
        ("--cavity-at", "mark the resection cavity or cyst at this point"),
    ):
        action = option.removeprefix("--").replace("-", "_")
        group.add_argument(
            option, dest="corrections", action="append", type=partial(_click, action), metavar="R,A,S", help=about
        )
    group.add_argument(
        "--non-enhancing",
        dest="corrections",
        action="append_const",
        const=("non_enhancing", ()),
        help="remove the enhancing part, and give the tumour a non-enhancing core",
    )


def _click(action: str, text: str) -> tuple[str, list[str]]:
    from GliomaLib.workflows.correcting import Action, click_at

    point = text.replace(",", " ").split()
    try:
        click_at(Action(action), point)
    except GliomaError:
        raise argparse.ArgumentTypeError(f"'{text}' is not three numbers: R, A and S in millimetres") from None
    return action, point


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.api.labels import reference_path
    from GliomaLib.api.segmenting import aligned_outputs
    from GliomaLib.imaging.label_files import IMAGE_OUTPUT_SUFFIXES
    from GliomaLib.workflows.exporting import LabelDestination

    files = options.scan_files(arguments)
    out, probability, mask, aligned = (
        getattr(arguments, name) and options.output(arguments, name, files.files)
        for name in ("out", "probability", "save_mask", "save_aligned")
    )
    destination = LabelDestination.checked(out, reference_path(files))
    if aligned:
        aligned_outputs(aligned, files)
    for output in filter(None, (probability, mask)):
        output.checked(*IMAGE_OUTPUT_SUFFIXES)

    with progress_bar(long=False) as progress:
        result = options.segmented(arguments, files, progress)
    labels = result.labels(arguments.theta)
    for action, point in arguments.corrections or ():
        labels = labels.corrected(action, point)
    if destination.series and not labels.visit.labels.values:
        out.remove_if_own()
        print("No file was written, because DICOM SEG cannot be empty.")
    else:
        destination.write(labels.visit.labels, not arguments.skip_checks)
    if probability:
        result.save_probability(probability)
    if mask:
        result.save_brain_mask(mask)
    if aligned:
        result.save_aligned(aligned)
    print(*labels.provenance.notes, labels, sep="\n")
