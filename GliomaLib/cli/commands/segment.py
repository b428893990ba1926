import argparse
from pathlib import Path

from GliomaLib.cli import corrections, options
from GliomaLib.cli.printing import print_question, progress_bar


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "segment", "Segment a study.", run)
    options.add_scans(parser)
    options.add_method(parser)
    options.add_history(parser)
    options.add_out(parser, "F", options.LABEL_MAP_FORMATS)
    parser.add_argument("--probability", type=Path, metavar="F", help="also write the map that θ thresholds")
    parser.add_argument("--save-mask", type=Path, metavar="F", help="also write the brain mask that was used")
    parser.add_argument(
        "--save-aligned", type=Path, metavar="DIR", help="also write the scans as the model saw them, at 1 mm"
    )
    corrections.add_to(parser)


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
    labels = corrections.applied(arguments, result.labels(arguments.theta))
    if destination.series and not labels.labelled.labels.values:
        out.remove_if_own()
        print("No file was written, because DICOM SEG cannot be empty.")
    else:
        destination.write(labels.labelled.labels, not arguments.skip_checks)
    if probability:
        result.save_probability(probability)
    if mask:
        result.save_brain_mask(mask)
    if aligned:
        result.save_aligned(aligned)
    print(*labels.provenance.notes, labels, sep="\n")
    print_question(labels.warnings)
