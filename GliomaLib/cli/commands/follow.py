import argparse
from pathlib import Path

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_question, progress_bar


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "follow", "Follow a patient, or a trial, by RANO 2.0.", run)
    parser.add_argument(
        "visits",
        type=Path,
        metavar="VISITS.csv",
        help="a table with date and folder. Optional are patient, seg, event, steroids, clinical, operated, diagnosis,"
        " note, targets, override and override_reason",
    )
    parser.add_argument(
        "--confirmed", action="store_true", help="you have checked the segmentations: give the RANO categories"
    )
    options.add_labels(parser)
    options.add_method(parser)
    options.add_history(parser, "the first visit is")
    options.add_skip_checks(parser)
    parser.add_argument("--identifier", default="", metavar="TEXT", help="print this on the report")
    options.add_out(parser, "DIR", "where the report, the timeline and the segmentations go")


def run(arguments: argparse.Namespace) -> int:
    from GliomaLib.api.following import Trial, follow

    with progress_bar() as progress:
        timeline = follow(
            arguments.visits,
            options.output(arguments),
            confirmed=arguments.confirmed,
            method=arguments.method,
            model=arguments.model,
            theta=arguments.theta,
            operated=arguments.operated,
            diagnosis=arguments.diagnosis,
            checks=not arguments.skip_checks,
            identifier=arguments.identifier,
            progress=progress,
            **options.label_names(arguments),
        )
    print(timeline)
    print_question(timeline.warnings, ["diagnosis-needed"])
    if not timeline.checked:
        print(f"Check the segmentations in {arguments.out}, and correct them there. Then run again with --confirmed.")
    return 1 if isinstance(timeline, Trial) and timeline.failures else 0
