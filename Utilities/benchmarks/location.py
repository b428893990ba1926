"""Location at known spots, and the midline shift in brains without a tumour, as they are and pushed aside.

usage: python Utilities/benchmarks/location.py spots CHECK_DIR MRICRON_TEMPLATES_DIR
       python Utilities/benchmarks/location.py shift HEADS_DIR MRICRON_TEMPLATES_DIR
"""

import itertools
import sys
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "Testing"))

import numpy as np
import SimpleITK as sitk

from GliomaLib.anatomy.structures.patient import anatomy_of
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.grids import Grid
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.volumes import read_volume
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.measuring import measure_study
from support import landmarks

TURNS = ((0, 0, 0), (30, 0, 0), (-30, 10, 0), (0, 20, 30))
ORDERS = ("LPS", "RAS", "PIL", "SRA")
SHIFTS_MM = (4, -8, 12, -16)


def scans_with_spots(check, templates):
    """Each contrast of each check case alone, and the Colin 27 brain without and with its skull."""
    for number, case in enumerate(sorted(check.iterdir())):
        for index, contrast in enumerate(CONTRASTS):
            scan = read_volume(case / f"{contrast}.nii.gz", contrast)
            yield f"{case.name} {contrast}", scan, landmarks.spots_by_outline(scan), TURNS[(number + index) % 4]
    for name, turn in itertools.product(("ch2bet", "ch2"), TURNS[:2]):
        yield name, read_volume(templates / f"{name}.nii.gz", name), landmarks.spots_by_mni(), turn


def spots(check, templates):
    right = total = 0
    for (title, scan, placed, turn), order in zip(scans_with_spots(check, templates), itertools.cycle(ORDERS)):
        scan, moved = landmarks.turned(scan, placed, turn) if any(turn) else (scan, placed)
        scan = sitk.DICOMOrient(scan, order)
        findings = measure_study(LabelledStudy({}, landmarks.balls(Grid.of(scan), moved.values()), checks=False), scan)
        wrong = {name: found for name, found in landmarks.places_found(findings, moved).items() if found != name}
        right, total = right + len(moved) - len(wrong), total + len(moved)
        print(title, turn, order, f"shift {findings.shift_to_left_mm}", wrong or "", flush=True)
    print(f"{right} of {total} right")


def shift(heads, templates):
    studies = {case.name: lambda case=case: read_scans(find_scans(case)) for case in sorted(heads.iterdir())}
    studies["ch2"] = lambda: {"t1": read_volume(templates / "ch2.nii.gz", "T1")}
    errors = []
    for title, scans in studies.items():
        study = prepare_study(scans())
        nothing = np.zeros(study.grid.shape, bool)
        own = anatomy_of(study, nothing).septum
        contrast = list(study.channels)[-1]
        found = []
        for mm in SHIFTS_MM:
            moved = landmarks.pushed(study.image(contrast), own.points.mean(axis=0), mm)
            one = replace(study, channels={contrast: sitk.GetArrayFromImage(moved) * study.brain})
            found.append(anatomy_of(one, nothing).septum.shift_mm - own.shift_mm)
        errors.append(np.abs(np.subtract(found, SHIFTS_MM)))
        print(title, f"own {own.shift_mm} mm; on {contrast}, {SHIFTS_MM} mm read as {found}", flush=True)
    print(f"error: mean {np.mean(errors):.1f} mm, largest {np.max(errors):.1f} mm")


if __name__ == "__main__":
    {"spots": spots, "shift": shift}[sys.argv[1]](*map(Path, sys.argv[2:]))
