import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_table, progress_bar
from GliomaLib.core.progress import parts, span

_VISITS = ("earlier", "later")
_SCORES = "growth.csv"
_HOW_TO_CONFIRM = (
    "Check and correct both segmentations. Then run again with --earlier-seg, --later-seg and --confirmed,"
    " and after surgery --later-cavity."
)


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "compare", "Compare two studies of one patient.", run)
    for visit in _VISITS:
        parser.add_argument(visit, type=Path, metavar=f"{visit.upper()}_DIR", help="a case folder or a DICOM study")
    for visit in _VISITS:
        parser.add_argument(f"--{visit}-seg", type=Path, metavar="F", help="its label map (default: segment the study)")
        parser.add_argument(
            f"--{visit}-cavity", type=Path, metavar="F", help="its resection cavity: a mask, or a label map with one"
        )
    options.add_labels(parser)
    options.add_method(parser)
    options.add_skip_checks(parser)
    parser.add_argument(
        "--confirmed", action="store_true", help="you have checked both segmentations: give the RANO size category"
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
    from GliomaLib.api.comparing import CHANGE_FILES, compare
    from GliomaLib.imaging.cases import open_scans
    from GliomaLib.reporting.tables import CATEGORY_CAVEAT
    from GliomaLib.workflows.growth_pairs import check_can_add_pair

    given = vars(arguments)
    if arguments.add_to:
        check_can_add_pair(arguments.add_to, arguments.patient, arguments.confirmed)
    files = {visit: open_scans(given[visit]) for visit in _VISITS}
    out = options.output(arguments, files=[file for found in files.values() for file in found.files])
    # A segmentation that the user gave is not written again, as it may well be the file of an earlier run.
    automatic = {visit: f"{visit}_seg.nii.gz" for visit in _VISITS if not given[f"{visit}_seg"]}
    for name in (*automatic.values(), *CHANGE_FILES, *([_SCORES] if arguments.score_growth else [])):
        (out / name).checked()

    with progress_bar(long=False) as progress:
        labels = {
            visit: options.given_or_segmented(arguments, given[f"{visit}_seg"], files[visit], report)
            for visit, report in parts(_VISITS, span(progress, 0, 0.7))
        }
        earlier, later = (
            labels[visit].with_cavity(cavity, arguments.cavity_labels)
            if (cavity := given[f"{visit}_cavity"])
            else labels[visit]
            for visit in _VISITS
        )
        change = compare(earlier, later, confirmed=arguments.confirmed, progress=span(progress, 0.7, 1))
    for visit, name in automatic.items():
        labels[visit].save(out / name)
    change.save(out, identifier=arguments.identifier)
    print(change, CATEGORY_CAVEAT if change.confirmed else _HOW_TO_CONFIRM, sep="\n")
    if arguments.score_growth:
        scores = change.score_growth(arguments.growth_model, arguments.age)
        scores.save(out / _SCORES)
        print_table(scores)
    if arguments.add_to:
        change.add_to_pairs(arguments.add_to, arguments.patient, arguments.age)
        print(f"Added the pair to {arguments.add_to}.")
