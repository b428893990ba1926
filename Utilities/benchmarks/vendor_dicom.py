"""Compare each DICOM series in a folder with dcm2niix's volume of it.

usage: vendor_dicom.py DICOM_FOLDER REFERENCE_FOLDER    (the references need dcm2niix's JSON files beside them)
"""

import json
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

from GliomaLib.core.grids import Grid
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import dicom_files, find_series, read_series


def compared(image, reference):
    """The correlation of the voxels, and the largest distance between corners in mm."""
    affine = np.diag([-1, -1, 1, 1]) @ reference.affine
    grid = Grid(reference.shape, affine[:3, 3], affine[:3, :3])
    gap = np.linalg.norm(grid.corners()[:, None] - Grid.of(image).corners(), axis=2).min(axis=1).max()
    ours = grid.sample_labels(image).ravel()
    return np.corrcoef(reference.get_fdata().T.ravel(), ours)[0, 1] if ours.any() else 0, gap


def main(folder, reference_folder):
    references = [
        (json.loads(path.with_suffix(".json").read_text())["SeriesNumber"], nib.load(path))
        for path in reference_folder.glob("*.nii")
    ]
    for series in find_series(dicom_files(folder)):
        try:
            image = read_series(series, series.title)
        except GliomaError as error:
            print(f"refused: {error}")
            continue
        # Echoes and patient positions share a series number.
        correlation, gap = max(
            compared(image, reference) for number, reference in references if number == series.header.SeriesNumber
        )
        print(f"read: {series.title}, within {gap:.4f} mm, correlation {correlation:.6f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
