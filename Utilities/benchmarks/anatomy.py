"""The brain mask against a real head's, and estimated tissue maps against FSL FAST's.

usage: python Utilities/benchmarks/anatomy.py MRICRON_TEMPLATES_DIR FAST_DIR
"""

import sys
from pathlib import Path

from GliomaLib.anatomy.atlas import TISSUES
from GliomaLib.anatomy.tissue_estimation import estimate_tissues
from GliomaLib.core.grids import Grid
from GliomaLib.imaging.volumes import read_volume
from GliomaLib.measures.overlap import dice
from GliomaLib.preparation.pipeline import prepare_study

if __name__ == "__main__":
    heads, fast = map(Path, sys.argv[1:])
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
