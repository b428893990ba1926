import argparse
import json
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_table


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "measure", "Measure volumes and RANO diameters.", run)
    parser.add_argument("seg", type=Path, metavar="SEG", help="a label map")
    options.add_labels(parser)
    parser.add_argument("--scan", type=Path, metavar="F", help="any scan in the same space, to tell left from right")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.imaging.label_files import read_tumour
    from GliomaLib.imaging.volumes import read_volume
    from GliomaLib.reporting.tables import lesion_rows, volume_rows
    from GliomaLib.workflows.follow_up import Visit, measure_visit

    labels = read_tumour(arguments.seg, options.label_names(arguments), partial=True)
    measurements = measure_visit(
        Visit({"t1": read_volume(arguments.scan, "The scan")} if arguments.scan else {}, labels)
    )
    if arguments.json:
        print(json.dumps(measurements.as_json(), indent=2))
        return
    print_table(volume_rows(measurements) + lesion_rows(measurements))
    if labels.unnamed_values:
        print(f"Left out, because nothing names them: values {', '.join(map(str, labels.unnamed_values[:8]))}.")
    if measurements.lesions is None:
        print("The segments do not mark enhancing tumour, so there are no RANO diameters.")
