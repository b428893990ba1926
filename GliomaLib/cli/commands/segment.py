import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import progress_bar
from GliomaLib.core.contrasts import listed, reference_contrast
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import check_output


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "segment", "Segment a study.", run)
    options.add_scans(parser)
    options.add_method(parser)
    options.add_out(parser, "F", "the label map: .nii.gz, .nii, .seg.nrrd, .nrrd, .mha, or .dcm for DICOM SEG")
    parser.add_argument("--probability", type=Path, metavar="F", help="also write the map that θ thresholds")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.imaging.label_files import OUTPUT_SUFFIXES, check_replaceable, write_image, write_labels
    from GliomaLib.workflows.segmenting import segment

    paths = options.scan_paths(arguments)
    inputs = options.input_paths(arguments, paths.values())
    check_output(arguments.out, inputs, (*OUTPUT_SUFFIXES, ".dcm"))
    if arguments.out.suffix != ".dcm":
        check_replaceable(arguments.out)
    if arguments.probability:
        check_output(arguments.probability, [*inputs, arguments.out], OUTPUT_SUFFIXES)
    scans, brain_mask = options.load_scans(arguments, paths)
    if not scans:
        raise GliomaError("No scans were given. Give a case folder, or --t1, --t1c, --t2 and --flair.")
    if arguments.out.suffix == ".dcm":
        from GliomaLib.workflows.dicom_export import source_series, write_dicom_seg

        source = source_series(paths.get(reference_contrast(scans), arguments.stack), arguments.out)
    with progress_bar(long=False) as progress:
        field = segment(scans, options.segment_options(arguments), brain_mask, progress)
    labels = field.labels(arguments.theta)
    print(*field.notes, f"Used {listed(field.source.contrasts)}.", labels.summary() or "No tumour found.", sep="\n")
    if arguments.out.suffix != ".dcm":
        write_labels(labels, arguments.out)
    elif labels.values:
        write_dicom_seg(labels, source, arguments.out)
    else:
        print("No file was written, because DICOM SEG cannot be empty.")
    if arguments.probability:
        write_image(field.grid.image(field.grid.sample(field.share)), arguments.probability)
