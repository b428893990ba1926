"""Whether an unchanged patient reads as stable, and whether two people are told apart.

usage: python Utilities/benchmarks/same_patient.py DATA_DIR TABLES_DIR [--parts rescans pairs]

The folders are those of benchmarks/network.py, with followup-t1/ in the first.
"""

import argparse
import os
import re
import sys
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

sys.path += [str(Path(__file__).parents[2]), str(Path(__file__).parents[2] / "Testing")]
from GliomaLib.core.threads import SINGLE_THREADED_BLAS

os.environ.update(SINGLE_THREADED_BLAS)

import numpy as np

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import Scans, open_scans, subfolders
from GliomaLib.workflows.follow_up.following import follow_visits
from GliomaLib.workflows.follow_up.prepared import PreparedVisit
from GliomaLib.workflows.follow_up.preparing import prepare_visits
from GliomaLib.workflows.follow_up.registering import register
from GliomaLib.workflows.follow_up.scans import ScanReader
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.follow_up.visits import Visit
from support.rescans import WAYS, rescanned


def visit_of(label, images):
    return Visit(label, tuple(images), partial(Scans, images), key=label, confirmed=True)


def patients(data, tables):
    return [*subfolders(tables / "check"), *subfolders(data / "low-grade-check")]


def rescans(data, tables):
    changes, stable = [], 0
    for folder in patients(data, tables):
        images, store = open_scans(folder).read().images, Store({})
        first = visit_of("earlier", images)
        (prepared,) = prepare_visits([first], [0], store)
        first = replace(first, labels=prepared.labels, basis=prepared.basis, belongs=True)
        for way in WAYS:
            followed = follow_visits([first, visit_of(way, rescanned(images, way))], store=store)
            later = followed.course.visits[1]
            changes.append(abs(later.product.from_baseline) if later.product else 0)
            stable += later.by_diameters.words == "stable disease"
            codes = [warning.code for warning in followed.warnings if warning.code == "unmarked-lesion"]
            print(
                f"  {folder.name:20} {way:8} {changes[-1]:4.1f}% {later.by_diameters}; {later.by_volume}",
                *codes,
                flush=True,
            )
    print(
        f"{stable} of {len(changes)} are stable. Change in the product: median, largest",
        np.percentile(changes, [50, 100]),
    )


def pairs(data, tables):
    repeated = [folder for name in ("heads", "followup", "followup-t1") for folder in subfolders(data / name)]
    studies = []
    for folder in (*patients(data, tables), *repeated):
        person = (
            folder.parent.name if folder.parent.name.startswith("followup") else re.sub(r"-study\d", "", folder.name)
        )
        files = open_scans(folder)
        reader = ScanReader(Visit(folder.name, files.contrasts, files.read), Store())
        studies.append(
            (person, PreparedVisit(reader.visit, reader.compact(), (), np.eye(4), (), None, None, None, False))
        )
    accepted = {True: [], False: []}
    for (first_person, first), (second_person, second) in combinations(studies, 2):
        try:
            accepted[first_person == second_person].append(bool(register(second.given, second.study, [first], Store())))
        except GliomaError:
            accepted[first_person == second_person].append(False)
    for same, found in accepted.items():
        print(f"Pairs of {'one person' if same else 'two people'}: {sum(found)} of {len(found)} accepted")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rescans, pairs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data, arguments.tables)
