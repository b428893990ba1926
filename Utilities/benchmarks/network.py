"""The network on its development sets: accuracy, doubt, and each kind of failure that it is taught to avoid.

usage: python Utilities/benchmarks/network.py DATA_DIR TABLES_DIR [--model F] [--parts PART ...]

DATA_DIR and TABLES_DIR are those of rebuild_assets.py, with low-grade-check/, heads/ and followup/ in the first and
check/ in the second.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "Testing")]
from rebuild_assets import development_sets  # First, as it holds BLAS to one thread.

# isort: split
import numpy as np
from scipy import ndimage, stats

from GliomaLib.core.filters import largest_component
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.measures.measurement import measure, volumes_of
from GliomaLib.measures.overlap import dice
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.workflows.segmenting import SegmentOptions, segment_study
from support.grafts import PLACES, bled, brightened, lit_unevenly, middle_of, pasted, scaled

REGIONS = {"whole": TUMOUR_ROLES, "core": CORE_ROLES, "enhancing": (Role.ENHANCING,)}


def unlabelled(folder):
    return prepare_study(read_scans(find_scans(folder)))


def dices(labels, truth):
    labels = labels.on(truth.grid)
    regions = list(REGIONS.values())[: 3 if truth.has_role(Role.ENHANCING) else 1]
    return [dice(labels.mask(*roles), truth.mask(*roles)) for roles in regions]


def accuracy(sets, data, options):
    doubts = []
    for name, cases in sets.items():
        rows = []
        for case in cases:
            study, truth = case.load()
            field = segment_study(study, options)
            row = dices(field.labels(), truth)
            doubts.append((field.uncertainty, 1 - np.mean(row), len(row) == 3))
            if len(row) == 3 and options.model().t1c_suffices:
                alone = segment_study(replace(study, channels={"t1c": study.channels["t1c"]}), options)
                row += dices(alone.labels(), truth)[1:]
            rows.append(row)
            codes = [warning.code for warning in field.warnings]
            print(f"  {case.name:24}", np.round(row, 3), f"doubt {field.uncertainty:.3f}", *codes, flush=True)
        print(
            f"{name}, and then from T1C alone: mean", np.mean(rows, 0).round(3), "median", np.median(rows, 0).round(3)
        )
    doubt, error, has_parts = np.array(doubts).T
    for name, chosen in (("all cases", has_parts >= 0), ("cases with parts", has_parts > 0)):
        print(f"Doubt against the mean error, {name}: {stats.spearmanr(doubt[chosen], error[chosen]).statistic:.2f}")


def places(sets, data, options):
    """Each held-out patient gets the tumour of the next in the set."""
    found = {place: [] for place in PLACES}
    for cases in (sets["held out"], sets["held out, low-grade"]):
        for case, donor in zip(cases, cases[1:] + cases[:1], strict=True):
            (study, labels), graft = case.load(), donor.load()
            for place, (structure, ml) in PLACES.items():
                after, mask = pasted(study, middle_of(structure, study, labels), ml, *graft)
                tumour = segment_study(after, options).labels().on(study.grid).mask(*TUMOUR_ROLES)
                found[place].append(dice(tumour & ndimage.maximum_filter(mask, 15), mask))
    for place, scores in found.items():
        print(f"{place}: {sum(np.greater(scores, 0.5))} of {len(scores)} over 0.5, median {np.median(scores):.2f}")
        print("  ", np.round(scores, 2))


def disguises(sets, data, options):
    clots, changes = [], []
    for case in (*sets["held out"], *sets["check"]):
        study, labels = case.load()
        tumour = labels.on(study.grid).mask(*TUMOUR_ROLES)
        after, clot = bled(study, tumour)
        clots.append(segment_study(after, options).labels().on(study.grid).mask(*TUMOUR_ROLES)[clot].mean())
        if "t1" in study.channels:
            both = study, lit_unevenly(study, "t1", tumour)
            changes.append(np.diff([volumes_of(segment_study(each, options).labels())["enhancing"] for each in both]))
    print("The share of a clot that stays tumour:", np.round(clots, 2))
    print("The mL of enhancement that a shaded T1 adds:", np.round(np.ravel(changes), 1))


def plaques(sets, data, options):
    for folder in sorted((data / "heads").iterdir()):
        print(f"{folder.name}: {volumes_of(segment_study(unlabelled(folder), options).labels())['whole']:.1f} mL")


def rings(sets, data, options):
    before, after = map(unlabelled, sorted((data / "followup").iterdir()))
    labels = segment_study(before, options).labels().on(before.grid)
    enhancing, necrosis = labels.mask(Role.ENHANCING), labels.mask(Role.NECROSIS)
    centre = largest_component(ndimage.binary_opening(necrosis))
    covered = ndimage.binary_dilation(enhancing, iterations=2)[ndimage.binary_dilation(centre) & ~centre]
    print(f"{covered.mean():.0%} of the centre is lined by enhancement; {measure(labels).lesions[0].product:.0f} mm²")
    print("Before surgery:", labels.summary())
    changes = {f"Enhancement × {by}": brightened(before, labels.mask(*TUMOUR_ROLES), by) for by in (1.4, 0.6)}
    for name, study in (changes | {"T1C × 1.4 in the ring": scaled(before, enhancing, 1.4)}).items():
        print(f"{name}:", segment_study(study, options).labels().summary())
    told = segment_study(before, replace(options, operated=True))
    print("Taken for a recurrence:", told.labels().summary(), *(each.code for each in told.warnings))
    for operated in (None, True):
        field = segment_study(after, replace(options, operated=operated))
        print(f"After surgery, operated={operated}:", field.labels().summary(), *(each.code for each in field.warnings))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, places, disguises, plaques, rings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    sets = development_sets(arguments.data, arguments.tables)
    for part in arguments.parts:
        parts[part](sets, arguments.data, SegmentOptions("network", arguments.model))
