import argparse
from dataclasses import replace
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_table, progress_bar
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import check_output, write_text

_VISITS = ("earlier", "later")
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
        parser.add_argument(f"--{visit}-cavity", type=Path, metavar="F", help="a mask of its resection cavity")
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
    from GliomaLib.core.progress import parts, span
    from GliomaLib.imaging.cases import find_scans, read_scans
    from GliomaLib.imaging.label_files import read_labels, read_tumour, write_labels
    from GliomaLib.imaging.tables import table_text
    from GliomaLib.imaging.volumes import read_volume
    from GliomaLib.reporting.tables import CATEGORY_CAVEAT, change_rows
    from GliomaLib.workflows.follow_up import compare_visits, visit_of
    from GliomaLib.workflows.growing import GrowthInputs, prepare_patient
    from GliomaLib.workflows.growth_check import comparable, score_models
    from GliomaLib.workflows.growth_pairs import add_pair
    from GliomaLib.workflows.report import comparison_html

    out, given = arguments.out, vars(arguments)
    if arguments.add_to and not (arguments.confirmed and arguments.patient):
        raise GliomaError("--add-to needs --patient and --confirmed: a model should learn only from checked labels.")
    paths = {visit: find_scans(given[visit]) for visit in _VISITS}
    inputs = options.input_paths(arguments, [path for found in paths.values() for path in found.values()])
    # A segmentation that the user gave is not written again, as it may well be the file of an earlier run.
    segmentations = {visit: out / f"{visit}_seg.nii.gz" for visit in _VISITS if not given[f"{visit}_seg"]}
    for path in (
        *segmentations.values(),
        *(out / name for name in ("change.nii.gz", "change.csv", "growth.csv", "report.html")),
    ):
        check_output(path, inputs)

    with progress_bar(long=False) as progress:
        visits, made = {}, {}
        for name, report in parts(_VISITS, span(progress, 0, 0.7)):
            seg, cavity = given[f"{name}_seg"], given[f"{name}_cavity"]
            labels = read_tumour(seg, options.label_names(arguments)) if seg else None
            visit = visit_of(
                read_scans(paths[name]), labels, options.segment_options(arguments), arguments.theta, progress=report
            )
            if not seg:
                made[path := segmentations[name]] = visit.labels
                if path.exists() and not read_labels(path).same_voxels(visit.labels):
                    raise GliomaError(
                        f"{path} exists and is not this study's automatic segmentation, so it may hold your edits."
                        f" Use it with --{name}-seg, or move it away."
                    )
            visits[name] = (
                replace(visit, labels=visit.labels.with_cavity(read_volume(cavity, "The cavity"))) if cavity else visit
            )
        earlier, later = visits.values()
        comparison = compare_visits(earlier, later, span(progress, 0.7, 1))

    rows = change_rows(comparison.size, arguments.confirmed)
    for path, automatic in made.items():
        write_labels(automatic, path)
    write_labels(comparison.changes, out / "change.nii.gz")
    write_text(out / "change.csv", table_text(rows))
    write_text(
        out / "report.html", comparison_html(earlier, later, comparison, arguments.confirmed, arguments.identifier)
    )
    print_table(rows)
    print(CATEGORY_CAVEAT if arguments.confirmed else _HOW_TO_CONFIRM)

    if arguments.score_growth or arguments.add_to:
        patient = prepare_patient(GrowthInputs(earlier.labels, age=arguments.age), study=earlier.study())
        grown = comparable(comparison.later, earlier.labels)
        if arguments.score_growth:
            write_text(out / "growth.csv", table_text(scores := score_models(patient, grown, arguments.growth_model)))
            print_table(scores)
        if arguments.add_to:
            add_pair(arguments.add_to, arguments.patient, patient, grown)
            print(f"Added the pair to {arguments.add_to}.")
