"""Fit how far Add, Remove and the marks reach, into GliomaLib/assets/clicks.glioma.

usage: python Utilities/fit_clicks.py DATA_DIR TABLES_DIR MODEL

MODEL makes the errors that are clicked. Use the network-round-1.glioma that rebuild_assets.py leaves in DATA_DIR: it is
too young to know its training cases by heart. The held-out patients take no part, so they can be scored.
"""

import argparse
from pathlib import Path

from rebuild_assets import HELD_OUT, asset, network_cases  # First, as it holds BLAS to one thread.

# isort: split
from GliomaLib.core.contrasts import shows_extent
from GliomaLib.core.roles import PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.segmentation.corrections import extent, training
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.correcting import CompactScans


def fitted(examples, kinds):
    return {kind: training.fit([each for each in examples if each.kind == kind]) for kind in kinds}


def simulated_clicks(cases, model):
    examples, outlines = [], []
    for seed, case in enumerate(cases):
        study, labels = case.load()
        has_parts = labels.has_role(Role.ENHANCING) and "t1c" in study.channels
        if not shows_extent(study.channels):
            continue
        scans, prediction, truth = CompactScans.of(study), model.predict(study), labels.on(study.grid)
        tumour = prediction.probability > model.relabeling.theta
        if seed % 3 == 0 or not has_parts:  # The low-grade heads have most of the real errors.
            outlines.append((scans, prediction.probability, truth.mask(*TUMOUR_ROLES)))
            examples += training.examples(*outlines[-1], seed)
        if has_parts and tumour.any():
            true_parts = sum(value * truth.mask(role).view("u1") for value, role in enumerate(PART_ROLES, 1))
            examples += training.mark_examples(scans, prediction.parts * tumour, true_parts, seed)
    first = fitted(examples, ("add", "remove"))
    for seed, outline in enumerate(outlines):
        examples += training.later_examples(*outline, first, seed)
    return examples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "tables", "model"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    cases = [case for case in network_cases(arguments.data, arguments.tables) if case.name not in HELD_OUT]
    perceptrons = fitted(simulated_clicks(cases, load_segmentation_model(None, arguments.model)), extent.KINDS)
    training.save_perceptrons(perceptrons, [case.name for case in cases], asset(extent.ASSET))
