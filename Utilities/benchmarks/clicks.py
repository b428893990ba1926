"""What three simulated clicks and three marks mend, what stray Adds bring in, and what "does not enhance" does.

usage: python Utilities/benchmarks/clicks.py DATA_DIR TABLES_DIR [--model F]

The folders are those of network.py.
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from rebuild_assets import development_sets  # First, as it holds BLAS to one thread.

# isort: split
import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import over_cube
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.corrections.renaming import numbered_parts
from GliomaLib.segmentation.corrections.simulated_user import next_click, next_mark
from GliomaLib.workflows.correcting import Action, CompactScans, Correction, corrected, patch_for
from GliomaLib.workflows.segmenting import SegmentOptions, segment_study

CLICKS, WORST, STRAYS = 3, 5, 4
FOUND = 0.5  # The whole tumour's Dice under which its outline needs mending before its parts
BARELY_ENHANCING = 0.05  # Of the core


class Case:
    def __init__(self, case, options):
        self.name, (study, truth) = case.name, case.load()
        self.field, self.scans = segment_study(study, options), CompactScans.of(study)
        self.first, self.grid = self.field.labels(), self.field.grid
        self.truth, self.seconds = truth.on(self.grid), []
        self.brain = self.grid.sample_labels(study.grid.image(study.brain)) > 0

    def patch(self, click, labels):
        started = time.process_time()
        patch = patch_for(click, labels, self.scans, self.field.probability)
        self.seconds.append(time.process_time() - started)
        return patch

    def clicked(self, choose):
        labels = self.first
        for _ in range(CLICKS):
            if click := choose(labels):
                labels = self.patch(click, labels).applied_to(labels)
        return self.first, labels

    def outline(self):
        """Dice before and after, and the error in mL before and after."""
        true = self.truth.mask(*TUMOUR_ROLES)
        both = self.clicked(lambda labels: next_click(labels.mask(*TUMOUR_ROLES), true, self.brain, self.grid))
        masks = [labels.mask(*TUMOUR_ROLES) for labels in both]
        return *(dice(mask, true) for mask in masks), *((mask != true).sum() * self.grid.voxel_ml for mask in masks)

    def parts(self):
        """As `outline`: the mean Dice of core and enhancement, and the tumour that has the wrong part."""
        true = numbered_parts(self.truth)
        both = self.clicked(lambda labels: next_mark(sitk.GetArrayFromImage(labels.image), true, self.grid))
        regions, arrays = (CORE_ROLES, (Role.ENHANCING,)), [sitk.GetArrayFromImage(each.image) for each in both]
        scores = [np.mean([dice(each.mask(*roles), self.truth.mask(*roles)) for roles in regions]) for each in both]
        return *scores, *(((each != true) & (each > 0) & (true > 0)).sum() * self.grid.voxel_ml for each in arrays)

    def strays(self, random):
        """The mL of Adds at random places that are well away from the tumour."""
        near = over_cube(self.truth.mask(*TUMOUR_ROLES) | self.first.mask(*TUMOUR_ROLES), np.maximum, 11)
        points = self.grid.points(random.choice(np.argwhere(over_cube(self.brain, np.minimum) & ~near), STRAYS))
        return [self.patch(Correction(Action.ADD, tuple(point)), self.first).ml for point in points]

    def print_switch(self):
        core = self.truth.mask(*CORE_ROLES)
        if self.truth.mask(Role.ENHANCING).sum() < BARELY_ENHANCING * core.sum():
            both = self.first, corrected(self.first, [Correction(Action.NON_ENHANCING)], self.scans)
            print(
                "    Core Dice, and with 'does not enhance':",
                [round(dice(each.mask(*CORE_ROLES), core), 3) for each in both],
            )


def print_summary(title, rows):
    rows = np.array(sorted(rows))
    for name, (before, after, error, left) in ((f"the {WORST} worst", rows[:WORST].T), (f"all {len(rows)}", rows.T)):
        print(
            f"{title}, {name}: Dice {before.mean():.3f} to {after.mean():.3f}, least {(after - before).min():+.3f};"
            f" error removed {1 - left.sum() / error.sum():.0%} of the sum, {np.mean(1 - left / error):.0%} in the mean"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    outlines, parts, strays, seconds, random = [], [], [], [], np.random.default_rng(0)
    for cases in development_sets(arguments.data, arguments.tables).values():
        for case in (Case(each, SegmentOptions("network", arguments.model)) for each in cases):
            outlines.append(case.outline())
            print(f"{case.name:24}", np.round(outlines[-1], 3), flush=True)
            if case.truth.has_role(Role.ENHANCING) and outlines[-1][0] > FOUND:
                parts.append(case.parts())
                print(f"{'    parts':24}", np.round(parts[-1], 3))
                case.print_switch()
            strays += case.strays(random)
            seconds += case.seconds
    print_summary("Add and Remove", outlines)
    print_summary("Marks", parts)
    print(f"{len(strays)} stray Adds: median {np.median(strays):.2f} mL, the largest", np.sort(strays)[-5:].round(1))
    print(f"Seconds of CPU for a click: median {np.median(seconds):.2f}, most {max(seconds):.2f}")
