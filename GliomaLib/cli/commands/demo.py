import argparse

from GliomaLib.cli.options import Commands, add_command, add_out, output
from GliomaLib.cli.printing import progress_bar


def add_to(commands: Commands) -> None:
    add_out(add_command(commands, "demo", "Segment and grow a synthetic phantom.", run), "DIR", "where the results go")


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.workflows.demo import run_demo

    with progress_bar(long=False) as progress:
        labels = run_demo(output(arguments), progress)
    print(f"Segmented and grew a synthetic phantom: {labels.summary()}")
    print(f"See segmentation.png, growth.gif and report.html in {arguments.out}.")
