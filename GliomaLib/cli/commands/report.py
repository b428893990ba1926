import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import progress_bar
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import check_output, write_text


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "report", "Write a one-file HTML report on a study.", run)
    options.add_scans(parser)
    options.add_method(parser)
    parser.add_argument("--seg", type=Path, metavar="F", help="report on this label map (default: segment the study)")
    options.add_labels(parser)
    parser.add_argument(
        "--growth", type=Path, metavar="F", help="a result of `glioma grow` (default: CDM at the margin's volume)"
    )
    parser.add_argument(
        "--identifier", default="", metavar="TEXT", help="print this on the page; nothing else names the patient"
    )
    options.add_out(parser, "F.html", "the report")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.core.progress import span
    from GliomaLib.imaging.label_files import read_labels, read_tumour
    from GliomaLib.workflows.follow_up import visit_of
    from GliomaLib.workflows.growing import GrowthInputs
    from GliomaLib.workflows.report import ShownGrowth, report_html

    paths = options.scan_paths(arguments)
    check_output(arguments.out, options.input_paths(arguments, paths.values()), (".html", ".htm"))
    scans, brain_mask = options.load_scans(arguments, paths)
    if not scans:
        raise GliomaError("No scans were given. Give a case folder, or --t1, --t1c, --t2 and --flair.")
    labels = read_tumour(arguments.seg, options.label_names(arguments)) if arguments.seg else None
    grown = read_labels(arguments.growth) if arguments.growth else None
    if grown and not grown.names(Role.ADDED):
        raise GliomaError(f"{arguments.growth} is not a growth prediction. Give a file that `glioma grow` wrote.")
    with progress_bar(long=False) as progress:
        visit = visit_of(
            scans, labels, options.segment_options(arguments), arguments.theta, brain_mask, span(progress, 0, 0.5)
        )
        growth = ShownGrowth(GrowthInputs(grown, scans), grown) if grown else None
        write_text(arguments.out, report_html(visit, growth, arguments.identifier, span(progress, 0.5, 1)))
    print(f"Wrote {arguments.out}.")
