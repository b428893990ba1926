"""Fit how far the marks reach, or with --outlines how far Add and Remove do, into GliomaLib/assets/clicks.glioma.

usage: python Utilities/fit_clicks.py DATA_DIR TABLES_DIR [--outlines MODEL]

The marks ask the shipped network, and are fitted to its errors. MODEL makes the errors that Add and Remove are fitted
to. Use the network-round-1.glioma that rebuild_assets.py leaves in DATA_DIR, which still makes gross ones. The held-out
patients take no part, so they can be scored.
"""

import argparse
from pathlib import Path

from rebuild_assets import HELD_OUT, asset, network_cases  # First, as it holds BLAS to one thread.

# isort: split
from GliomaLib.core.contrasts import shows_extent
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.corrections import extent, training
from GliomaLib.segmentation.corrections.renaming import numbered_parts
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.correcting import CompactScans


def fitted(examples, kinds):
    return {kind: training.fit([each for each in examples if each.kind == kind]) for kind in kinds}


def has_parts(study, labels):
    return labels.has_role(Role.ENHANCING) and "t1c" in study.channels


def fitted_marks(cases):
    model = load_segmentation_model()

    def marks_in(seed):
        study, labels = cases[seed].load()
        if not (shows_extent(study.channels) and has_parts(study, labels)):
            return []
        prediction = model.predict(study)
        parts = prediction.parts * (prediction.probability > model.relabeling.theta)
        if not parts.any():
            return []
        return list(training.mark_examples(CompactScans.of(study), parts, numbered_parts(labels.on(study.grid)), seed))

    return fitted([each for marks in in_threads(marks_in, range(len(cases))) for each in marks], extent.MARK_KINDS)


def fitted_outlines(cases, model):
    examples, outlines = [], []
    for seed, case in enumerate(cases):
        study, labels = case.load()
        # The low-grade heads have most of the real errors.
        if shows_extent(study.channels) and (seed % 3 == 0 or not has_parts(study, labels)):
            truth = labels.on(study.grid).mask(*TUMOUR_ROLES)
            outlines.append((CompactScans.of(study), model.predict(study).probability, truth))
            examples += training.examples(*outlines[-1], seed)
    first = fitted(examples, extent.OUTLINE_KINDS)
    for seed, outline in enumerate(outlines):
        examples += training.later_examples(*outline, first, seed)
    return fitted(examples, extent.OUTLINE_KINDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--outlines", type=Path, metavar="MODEL")
    arguments = parser.parse_args()
    cases = [case for case in network_cases(arguments.data, arguments.tables) if case.name not in HELD_OUT]
    if arguments.outlines:
        perceptrons = fitted_outlines(cases, load_segmentation_model(None, arguments.outlines))
    else:
        perceptrons = fitted_marks(cases)
    names = [case.name for case in cases]
    training.save_perceptrons(extent.shipped_perceptrons() | perceptrons, names, asset(extent.ASSET))
