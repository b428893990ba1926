"""Accuracy under what clinics bring. The degradations are simulated: see support/clinic.py.

usage: python Utilities/benchmarks/robustness.py CASES_DIR CASES_CSV [clinic] [healthy] [contrasts] [alarms] [moved]
"""

import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "Testing"))
from GliomaLib.core.threads import SINGLE_THREADED_BLAS

os.environ.update(SINGLE_THREADED_BLAS)

import numpy as np

from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import find_label_file, find_scans, read_scans
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.measures.overlap import dice, sensitivity
from GliomaLib.preparation.contrast_check import describe, shipped_classifier
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.labelled_cases import find_labelled_cases
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.follow_up.comparing import compare_visits
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.segmenting import SegmentOptions, segment, segment_with_study
from support.clinic import clinical_study, moved_copies, movement, tumour_free


def true_labels(case):
    return read_truth(find_label_file(case.folder), case.names)


def segmented(scans):
    field, study = segment_with_study(scans)
    return LabelledStudy(scans, field.labels(), prepared=study, belongs=True)


def clinic(case, scans, seed):
    """Whole-tumour Dice on the labels' own 1 mm grid, and seconds."""
    truth, found = true_labels(case), {}
    for name in ("clean", "thick and moved", "with a skull"):
        given, moves = (scans, None) if name == "clean" else clinical_study(scans, seed, skull="skull" in name)
        started = time.perf_counter()
        field, study = segment_with_study(given)
        found[f"{name}, s"] = time.perf_counter() - started
        back = moves["t1c"].GetInverse() if moves else None
        found[name] = dice(field.labels().on(truth.grid, back).mask(*TUMOUR_ROLES), truth.mask(*TUMOUR_ROLES))
    brain = truth.grid.sample_labels(study.grid.image(study.brain), back) > 0
    found["brain Dice"] = dice(brain, truth.grid.sample(scans["t1c"]) != 0)
    return found | {"tumour inside the mask": sensitivity(brain, truth.mask(*TUMOUR_ROLES))}


def healthy(case, scans, seed):
    study = prepare_study(scans)
    mirrored, left = tumour_free(study, true_labels(case).on(study.grid).mask(*TUMOUR_ROLES), seed)
    if left > 1.5:  # The tumour is in both hemispheres.
        return {}
    return {
        "false mL": segment(mirrored, SegmentOptions("context", checks=False)).labels().mask(*TUMOUR_ROLES).sum() / 1000
    }


def contrasts(case, scans, seed):
    truth, found = true_labels(case), {}
    for cascade in load_segmentation_model("context").cascades:
        labels = (
            segment({name: scans[name] for name in cascade.contrasts}, SegmentOptions("context"))
            .labels()
            .on(truth.grid)
        )
        regions = {"whole": TUMOUR_ROLES, "core": CORE_ROLES, "enhancing": (Role.ENHANCING,)}
        for region, roles in list(regions.items())[: 3 if "t1c" in cascade.contrasts else 1]:
            found[f"{'+'.join(cascade.contrasts)} {region}"] = dice(labels.mask(*roles), truth.mask(*roles))
    return found


def alarms(case, scans, seed):
    """Refusals of a right study, and how far the evidence for a swap is from its limit."""
    try:
        study = prepare_study(scans)
    except GliomaError as error:
        print(case.name, error)
        return {"refused": 1}
    scores = shipped_classifier().scores(describe(study.channels, study.brain))
    margins = scores - np.diag(scores)[:, None]
    swaps = (margins + margins.T)[np.triu_indices(4, 1)]
    return {"refused": 0, "registered": len(study.notes), "evidence for a swap": swaps.max()}


def moved(case, scans, seed):
    """Absolute percent change of a study against a newly segmented copy: moved in its header, or resampled."""
    earlier = segmented(scans)
    grid = earlier.labels.grid
    transform = movement(np.random.default_rng(seed), grid.centre(), mm=6, degrees=6)
    found = {}
    for how, copy in moved_copies(scans, transform).items():
        size = compare_visits(earlier, segmented(copy)).size
        changes = {name: size.volumes[name] for name in ("whole", "core", "enhancing")} | {"product": size.product}
        found |= {f"{how} {name}": abs(c.percent) for name, c in changes.items() if c and c.percent is not None}
    return found


if __name__ == "__main__":
    cases = find_labelled_cases(Path(sys.argv[1]), table=Path(sys.argv[2]))
    for name in sys.argv[3:]:
        rows = [globals()[name](case, read_scans(find_scans(case.folder)), seed) for seed, case in enumerate(cases)]
        for key in dict.fromkeys(key for row in rows for key in row):
            values = np.array([row[key] for row in rows if key in row])
            print(
                f"{name}: {key:28} n {len(values)}  mean {values.mean():.3f}  median {np.median(values):.3f}  from"
                f" {values.min():.3f} to {values.max():.3f}",
                flush=True,
            )
