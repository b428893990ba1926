import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.core.roles import Role
from GliomaLib.imaging.outputs import check_output


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "export", "Convert a label map to NIfTI, .seg.nrrd or DICOM SEG.", run)
    parser.add_argument("seg", type=Path, metavar="SEG", help="a label map")
    options.add_labels(parser)
    parser.add_argument("--source", type=Path, metavar="SERIES", help="for DICOM SEG: the series that was segmented")
    options.add_out(parser, "F", ".nii.gz, .nii, .seg.nrrd, .nrrd, .mha or .dcm")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.imaging.label_files import OUTPUT_SUFFIXES, read_labels, require_named, write_labels
    from GliomaLib.workflows.dicom_export import source_series, write_dicom_seg

    check_output(arguments.out, options.input_paths(arguments), (*OUTPUT_SUFFIXES, ".dcm"))
    labels = read_labels(arguments.seg, options.label_names(arguments), sole=Role.WHOLE)  # A prediction is fine too.
    require_named(labels, arguments.seg)
    if arguments.out.suffix == ".dcm":
        # Nothing says that the file was not edited since a model made it.
        write_dicom_seg(labels, source_series(arguments.source, arguments.out), arguments.out, automatic=False)
    else:
        write_labels(labels, arguments.out)
    print(f"Wrote {arguments.out}.")
