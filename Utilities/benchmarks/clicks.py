"""What three simulated clicks do to the whole tumour, and what "does not enhance" does to tumours that barely enhance.

usage: python Utilities/benchmarks/clicks.py CASES_CSV LABELLED_DIR [WHOLE_TUMOUR_DIR ...]

The table gives the label values of the first folder's cases.
"""

import argparse
import os
import time
from pathlib import Path

from GliomaLib.core.threads import SINGLE_THREADED_BLAS

os.environ.update(SINGLE_THREADED_BLAS)

import numpy as np

from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.corrections.simulated_user import next_click
from GliomaLib.segmentation.field import Source, field_of
from GliomaLib.segmentation.labelled_cases import find_labelled_cases
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.correcting import Action, CompactScans, Correction, corrected, patch_for

CLICKS, WORST = 3, 5
BARELY_ENHANCING = 0.05  # Of the core


def score(case, model):
    """Dice before and after, the error in mL before and after, and the slowest click's seconds of CPU."""
    study, truth = case.load()
    prediction = model.predict(study)
    field = field_of(prediction, study, model.relabeling.theta, Source(model.method, prediction.contrasts))
    scans, first, truth = CompactScans.of(study), field.labels(), truth.on(field.grid)
    whole, brain = truth.mask(*TUMOUR_ROLES), field.grid.sample_labels(study.grid.image(study.brain)) > 0
    labels, seconds, steps = first, 0.0, []
    for _ in range(CLICKS):
        if click := next_click(labels.mask(*TUMOUR_ROLES), whole, brain, field.grid):
            started = time.process_time()
            patch = patch_for(click, labels, scans, field.probability)
            seconds = max(seconds, time.process_time() - started)
            labels = patch.applied_to(labels)
            steps.append(f"{click.action} {patch.ml:.1f} mL")
    masks = [each.mask(*TUMOUR_ROLES) for each in (first, labels)]
    before, after = (dice(mask, whole) for mask in masks)
    errors = [np.count_nonzero(mask != whole) * field.grid.voxel_ml for mask in masks]
    print(f"{case.name:24} Dice {before:.3f} to {after:.3f}, error {errors[1] / errors[0] - 1:+.0%}:", ", ".join(steps))

    core = truth.mask(*CORE_ROLES)
    if first.has_role(Role.OEDEMA) and truth.mask(Role.ENHANCING).sum() < BARELY_ENHANCING * core.sum():
        switched = corrected(first, [Correction(Action.NON_ENHANCING)], scans)
        for name, each in (("automatic", first), ("does not enhance", switched)):
            print(f"    {name}: core Dice {dice(each.mask(*CORE_ROLES), core):.3f}; {each.summary()}")
    return before, after, *errors, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--method")
    arguments = parser.parse_args()
    cases = find_labelled_cases(arguments.folders[0], table=arguments.table, checks=False)
    cases += [case for folder in arguments.folders[1:] for case in find_labelled_cases(folder, checks=False)]
    model = load_segmentation_model(arguments.method, None)
    rows = np.array(sorted(score(case, model) for case in cases))
    for name, (before, after, error, left, _) in ((f"The {WORST} worst", rows[:WORST].T), ("All", rows.T)):
        print(
            f"{name}: Dice {before.mean():.3f} to {after.mean():.3f}; error removed {1 - left.sum() / error.sum():.0%}"
            f" of the sum, {np.mean(1 - left / error):.0%} in the mean case"
        )
    print(f"Least gain in Dice {(rows[:, 1] - rows[:, 0]).min():+.4f}; slowest click {rows[:, 4].max():.2f} s of CPU")
