"""The options for corrections by click, which `segment` and `correct` share."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from GliomaLib.errors import GliomaError

if TYPE_CHECKING:
    from GliomaLib.api.labels import Labels
    from GliomaLib.workflows.correcting import Correction


def add_to(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "corrections", "Applied in the order given, and repeatable. Points are RAS millimetres: --add -31,12,40"
    )
    for option, metavar, about in (
        ("--add", "R,A,S", "bring in the missed lesion or lobe at this point, or make a cavity core"),
        ("--remove", "R,A,S", "take away the false piece or bulge at this point"),
        ("--cavity-at", "R,A,S", "mark the resection cavity or cyst at this point"),
        ("--mark", "PART:R,A,S", "make the tumour at this point enhancing, core (not enhancing) or oedema"),
    ):
        click = partial(_click, option.removeprefix("--").replace("-", "_"))
        group.add_argument(option, dest="corrections", action="append", type=click, metavar=metavar, help=about)
    group.add_argument(
        "--non-enhancing",
        dest="corrections",
        action="append_const",
        const=None,
        help="remove the enhancing part, and give the tumour a non-enhancing core",
    )


def _click(action: str, text: str) -> "Correction":
    from GliomaLib.workflows.correcting import Action, click_at

    part, _, point = text.rpartition(":") if action == Action.MARK else ("", "", text)
    try:
        return click_at(Action(action), point.replace(",", " ").split(), part)
    except GliomaError:
        wanted = "enhancing, core or oedema, a colon and " if action == Action.MARK else ""
        raise argparse.ArgumentTypeError(f"'{text}' is not {wanted}three numbers: R, A and S in millimetres") from None


def applied(arguments: argparse.Namespace, labels: "Labels") -> "Labels":
    """It prints what each correction did, since one may do little."""
    for number, click in enumerate(arguments.corrections or (), 1):
        before, labels = labels, labels.corrected(click) if click else labels.non_enhancing()
        print(f"Correction {number} changed {labels.labelled.labels.ml_unlike(before.labelled.labels):.2f} mL.")
    return labels
