import argparse
from typing import TYPE_CHECKING

from GliomaLib.cli import learning_options, options
from GliomaLib.cli.printing import print_table, progress_bar
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.progress import Progress, span
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import check_output

if TYPE_CHECKING:
    from GliomaLib.segmentation.labelled_cases import LabelledCase
    from GliomaLib.segmentation.models import SegmentationModel

_SHOWN = (
    "cases",
    "n",
    "dice_whole",
    "dice_core",
    "dice_enhancing",
    "hd95_whole_mm",
    "sensitivity",
    "specificity",
    "dice_before",
)


def add_to(commands: options.Commands) -> None:
    kinds = options.add_command(commands, "evaluate", "Score models on your own data.", None).add_subparsers(
        required=True, metavar="KIND"
    )
    segment = options.add_command(kinds, "segment", "Score segmentation on labelled cases.", run_segment)
    learning_options.add_cases(segment)
    options.add_method(segment)
    protocol = segment.add_mutually_exclusive_group()
    protocol.add_argument(
        "--folds",
        type=options.positive,
        default=1,
        metavar="K",
        help="train and test by patient-level cross-validation",
    )
    protocol.add_argument(
        "--odd-even", dest="folds", action="store_const", const=2, help="the paper's protocol: two folds"
    )
    segment.add_argument(
        "--sweep-negative-share",
        type=options.list_of(options.share),
        default=(),
        metavar="P_N,…",
        help="sweep the paper's forest, odd against even",
    )
    segment.add_argument(
        "--sweep-trees", type=options.list_of(options.positive), default=(), metavar="N_T,…", help="likewise"
    )
    growth = options.add_command(kinds, "growth", "Score every growth model, leaving out each patient.", run_growth)
    learning_options.add_pairs(growth)
    for parser in (segment, growth):
        options.add_out(parser, "DIR", "where tables and figures go")


def run_segment(arguments: argparse.Namespace) -> None:
    from GliomaLib.evaluation.segmentation import evaluate_segmentation, sweep_paper_forest
    from GliomaLib.segmentation.models import load_segmentation_model

    sweeps = (arguments.sweep_negative_share, arguments.sweep_trees)
    if arguments.model and (arguments.folds > 1 or any(sweeps)):
        raise GliomaError("Cross-validation and sweeps train their own models. Leave out --model.")
    for name in ("cases", "summary", "theta", "cube", "sweep", "sweep-cases"):
        check_output(arguments.out / f"{name}.csv", options.input_paths(arguments))
    cases, contrasts = learning_options.labelled_cases(arguments), arguments.contrasts or CONTRASTS

    def trainer(training: "list[LabelledCase]", progress: Progress) -> "SegmentationModel":
        if training:
            return learning_options.train_segmentation(arguments, training, contrasts, progress)
        model = load_segmentation_model(arguments.method, arguments.model)
        if seen := {case.name for case in cases} & set(model.training.get("cases", ())):
            print(f"The model was trained on {len(seen)} of these cases, so it scores better here than on new ones.")
        return model

    with progress_bar() as progress:
        if any(sweeps):
            settings = learning_options.forest_settings(arguments)
            summary = sweep_paper_forest(cases, settings, *sweeps, arguments.out, abs(arguments.seed), progress)
        else:
            summary = evaluate_segmentation(
                cases, trainer, arguments.folds, arguments.out, arguments.theta, contrasts, progress
            )
    print_table(summary, None if any(sweeps) else _SHOWN)
    print(f"Tables and figures are in {arguments.out}.")


def run_growth(arguments: argparse.Namespace) -> None:
    from GliomaLib.evaluation.growth import TABLES, evaluate_growth
    from GliomaLib.workflows.growth_pairs import read_pairs

    for name in TABLES:
        check_output(arguments.out / f"{name}.csv", [arguments.pairs])
    with progress_bar() as progress:
        pairs = read_pairs(arguments.pairs, span(progress, 0, 0.1))
        summary, tests, patterns = evaluate_growth(
            pairs, learning_options.recipes(arguments), arguments.out, arguments.choose, span(progress, 0.1, 1)
        )
    print_table(summary, ("quality", "model", "n", "f", "paper_f", "coverage"))
    print()
    print_table(tests)
    if patterns:
        print("\nWhat the learned CDM prefers, on patients that it has not seen:")
        print_table(patterns)
    print(f"Tables and figures are in {arguments.out}.")
