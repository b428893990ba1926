import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_question, progress_bar
from GliomaLib.core.progress import span


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "report", "Write a one-file HTML report on a study.", run)
    options.add_scans(parser)
    options.add_method(parser)
    options.add_history(parser)
    parser.add_argument("--seg", type=Path, metavar="F", help="report on this label map (default: segment the study)")
    options.add_labels(parser)
    parser.add_argument(
        "--growth",
        type=Path,
        nargs="?",
        const=True,
        metavar="F",
        help="also show growth: a result of `glioma grow`, or without F CDM at the margin's volume",
    )
    parser.add_argument(
        "--identifier", default="", metavar="TEXT", help="print this on the page; nothing else names the patient"
    )
    options.add_out(parser, "F.html", "the report")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.api.labels import read_labels
    from GliomaLib.api.reports import report
    from GliomaLib.reporting.text import warning_lines
    from GliomaLib.workflows.report import REPORT_SUFFIXES
    from GliomaLib.workflows.segmenting import check_scans_given

    files = options.scan_files(arguments)
    out = options.output(arguments, files=files.files).checked(*REPORT_SUFFIXES)
    check_scans_given(files.contrasts)
    growth = read_labels(arguments.growth) if isinstance(arguments.growth, Path) else arguments.growth
    with progress_bar(long=False) as progress:
        labels = options.given_or_segmented(arguments, arguments.seg, files, span(progress, 0, 0.4))
        page = report(labels, growth, identifier=arguments.identifier, progress=span(progress, 0.4, 1))
    page.save(out)
    print(*warning_lines(page.warnings), f"Wrote {out}.", sep="\n")
    print_question(page.warnings)
