"""How well the network finds simulated cavities when it is told of the operation, and whether it asks when it is not.

usage: python Utilities/benchmarks/cavities.py DATA_DIR TABLES_DIR [--model F]

The folders are those of network.py. support/surgery.py has the simulations.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "Testing")]
from rebuild_assets import development_sets  # First, as it holds BLAS to one thread.

# isort: split
import numpy as np

from GliomaLib.core.provenance import POSSIBLE_CAVITY
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.measures.overlap import dice
from GliomaLib.workflows.segmenting import SegmentOptions, segment_study
from support.surgery import drained, hollowed, lined, operated

WALLS_MM = ((1, 0), (2, 0), (3, 0), (5, 0), (1, 6))  # All round, and of a nodule


def scores(case, untold, seed):
    (study, labels), told = case.load(), replace(untold, operated=True)
    earlier = labels.grid.image(labels.mask(*TUMOUR_ROLES))
    for simulation in (operated, drained, hollowed):
        after, cavity = simulation(study, labels, seed)
        if not cavity.any():
            continue
        for name, before in (("Dice", None), ("Dice with the earlier tumour", earlier)):
            found = segment_study(after, told, before).labels().on(study.grid).mask(Role.CAVITY)
            yield f"{simulation.__name__}: {name}", dice(found, cavity)
        yield f"{simulation.__name__}: asks if not told", POSSIBLE_CAVITY in segment_study(after, untold).warnings
        has_walls = simulation is drained and labels.has_role(Role.ENHANCING)
        for mm, nodule_mm in WALLS_MM if has_walls else ():
            walled, wall = lined(after, cavity, mm, nodule_mm)
            kept = segment_study(walled, told).labels().on(study.grid).mask(Role.ENHANCING)[wall].mean()
            yield f"a wall of {mm} mm, with a nodule of {nodule_mm} mm: share that stays enhancing tumour", kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    sets, figures = development_sets(arguments.data, arguments.tables), defaultdict(list)
    for seed, case in enumerate(sets["check"] + sets["low-grade-check"]):
        for name, score in scores(case, SegmentOptions("network", arguments.model), seed):
            figures[name].append(float(score))
    for name, values in figures.items():
        print(f"{name}: median {np.median(values):.2f}; {sum(np.greater(values, 0.5))} of {len(values)} over 0.5")
        print("  ", np.round(values, 2))
