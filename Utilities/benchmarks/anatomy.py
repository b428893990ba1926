"""The brain mask against a real head's, and estimated tissue maps against FSL FAST's.

usage: python Utilities/benchmarks/anatomy.py MRICRON_TEMPLATES_DIR FAST_DIR [LABELLED_HEADS_DIR ...]

For each further folder of cases, it prints the fraction of the labelled tumour that lies inside the brain mask.
"""

import sys
from pathlib import Path

import numpy as np

from GliomaLib.anatomy.atlas import TISSUES
from GliomaLib.anatomy.tissue_estimation import estimate_tissues
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.imaging.volumes import read_volume
from GliomaLib.measures.overlap import dice, sensitivity
from GliomaLib.preparation.pipeline import prepare_study


def tumour_inside(case):
    files = {name: case / f"{name}.nii.gz" for name in CONTRASTS}
    study = prepare_study({name: read_volume(path, name) for name, path in files.items() if path.exists()})
    labels = read_volume(case / "seg.nii.gz", "The labels") != 0
    grid = Grid.of(labels)
    grid = grid.crop(bounding_box(grid.sample(labels) > 0, 1)).isotropic(1)
    inside = sensitivity(grid.sample(study.grid.image(study.brain)) >= 0.5, grid.sample(labels) >= 0.5)
    print(f"{case.name} {inside:.3f}", *(warning.code for warning in study.warnings))
    return inside


if __name__ == "__main__":
    heads, fast, *labelled = map(Path, sys.argv[1:])
    study, true = (
        prepare_study({"t1": read_volume(heads / "ch2.nii.gz", "T1")}),
        read_volume(heads / "ch2bet.nii.gz", ""),
    )
    grid = Grid.of(true)
    print(f"brain {dice(grid.sample(study.grid.image(study.brain)) > 0, grid.sample(true) > 0):.3f}")

    t1 = read_volume(fast / "MNI152_T1_2mm_Brain.nii.gz", "T1")
    study, grid = prepare_study({"t1": t1}), Grid.of(t1)
    maps = estimate_tissues(study, study.brain & False)
    for index, name in enumerate(TISSUES):
        true = read_volume(fast / f"MNI152_T1_2mm_Brain_FAST_pve_{index}.nii.gz", name)
        print(f"{name} {dice(grid.sample(getattr(maps, name)) > 0.5, grid.sample(true) > 0.5):.3f}")

    for folder in labelled:
        fractions = [tumour_inside(case) for case in sorted(folder.iterdir())]
        print(f"{folder.name}: mean {np.mean(fractions):.3f}, worst {min(fractions):.3f}")
