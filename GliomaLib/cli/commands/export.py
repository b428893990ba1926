import argparse
from pathlib import Path

from GliomaLib.cli import options


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "export", "Convert a label map to NIfTI, .seg.nrrd or DICOM SEG.", run)
    parser.add_argument("seg", type=Path, metavar="SEG", help="a label map")
    options.add_labels(parser)
    parser.add_argument("--source", type=Path, metavar="SERIES", help="for DICOM SEG: the series that was segmented")
    options.add_skip_checks(parser)
    options.add_out(parser, "F", ".nii.gz, .nii, .seg.nrrd, .nrrd, .mha or .dcm")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.api.labels import read_labels
    from GliomaLib.reporting.text import warning_lines

    labels = read_labels(arguments.seg, checks=not arguments.skip_checks, **options.label_names(arguments))
    labels.save(options.output(arguments), source=arguments.source)
    print(*warning_lines(labels.warnings), f"Wrote {arguments.out}.", sep="\n")
