import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_question, print_table, progress_bar

_VISITS = ("earlier", "later")
_SCORES = "growth.csv"


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "compare", "Compare two studies of one patient.", run)
    for visit in _VISITS:
        parser.add_argument(visit, type=Path, metavar=f"{visit.upper()}_DIR", help="a case folder or a DICOM study")
    for visit in _VISITS:
        parser.add_argument(f"--{visit}-seg", type=Path, metavar="F", help="its label map (default: segment the study)")
        parser.add_argument(
            f"--{visit}-cavity", type=Path, metavar="F", help="its resection cavity: a mask, or a label map with one"
        )
    parser.add_argument("--surgery", action="store_true", help="there was an operation between the two studies")
    options.add_labels(parser)
    options.add_method(parser)
    options.add_history(parser, "the earlier study is")
    options.add_skip_checks(parser)
    parser.add_argument(
        "--confirmed", action="store_true", help="you have checked both segmentations: give the RANO category"
    )
    parser.add_argument("--score-growth", action="store_true", help="score each growth model against the later study")
    parser.add_argument("--growth-model", type=Path, metavar="F", help="score this CDM and not the shipped one")
    parser.add_argument(
        "--add-to", type=Path, metavar="PAIRS.csv", help="add the pair to a table for `glioma train growth`"
    )
    parser.add_argument("--patient", default="", metavar="CODE", help="the patient's code in that table")
    parser.add_argument("--age", type=float, metavar="N", help="in years, at the earlier study")
    parser.add_argument("--identifier", default="", metavar="TEXT", help="print this on the report")
    options.add_out(parser, "DIR", "where the label maps, the table and the report go")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.api.arguments import diagnosis_of, label_names
    from GliomaLib.api.comparing import StudyFiles, compare_files
    from GliomaLib.workflows.follow_up.folder import Settings
    from GliomaLib.workflows.growth_pairs import check_can_add_pair
    from GliomaLib.workflows.segmenting import SegmentOptions

    if arguments.add_to:
        check_can_add_pair(arguments.add_to, arguments.patient, arguments.confirmed)
    out = options.output(arguments)
    scores = (out / _SCORES).checked() if arguments.score_growth else None
    earlier = StudyFiles(arguments.earlier, arguments.earlier_seg, arguments.earlier_cavity)
    later = StudyFiles(arguments.later, arguments.later_seg, arguments.later_cavity)
    method = SegmentOptions(
        arguments.method,
        arguments.model,
        not arguments.skip_checks,
        arguments.operated,
        diagnosis_of(arguments.diagnosis),
    )
    settings = Settings(method, arguments.theta, label_names(options.label_names(arguments)), arguments.confirmed)
    with progress_bar(long=False) as progress:
        change = compare_files(earlier, later, out, settings, arguments.surgery, arguments.identifier, progress)
    print(change)
    print_question(change.warnings, ["diagnosis-needed"])
    if not change.confirmed:
        print(f"Check the segmentations in {arguments.out}, and correct them there. Then run again with --confirmed.")
    if scores:
        table = change.score_growth(arguments.growth_model, arguments.age)
        table.save(scores)
        print_table(table)
    if arguments.add_to:
        change.add_to_pairs(arguments.add_to, arguments.patient, arguments.age)
        print(f"Added the pair to {arguments.add_to}.")
