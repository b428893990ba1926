"""From scans as they were loaded to aligned, stripped arrays on one 1 mm grid."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS, listed, reference_contrast
from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import MAX_BRAIN_ML
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.study import Study
from GliomaLib.core.threads import in_threads
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.limits import check_volume
from GliomaLib.preparation.alignment import Aligner
from GliomaLib.preparation.brain_mask import extract_brain
from GliomaLib.preparation.contrast_check import check_contrasts, check_distinct
from GliomaLib.preparation.intake import standardize_scan
from GliomaLib.preparation.skull import is_stripped

WORKING_MM = 1.0
MIN_BRAIN_ML = 200


def prepare_study(
    images: Mapping[str, sitk.Image],
    brain_mask: sitk.Image | None = None,
    checks: bool = True,
    progress: Progress = quiet,
    labelled_on: Grid | None = None,
) -> Study:
    """Align the contrasts to the reference, resample each once, and remove the skull.

    `brain_mask` takes precedence over our own. `checks=False` skips the checks that are a judgement.
    If labels were drawn on one of the scans, `labelled_on` is their grid, and that scan is the reference.
    """
    names = [name for name in CONTRASTS if name in images]
    if not names or len(names) != len(images):
        raise GliomaError(f"Give at least one scan, and call each one of {', '.join(CONTRASTS)}.")
    progress(0, "Checking the scans")
    scans = dict(
        zip(names, in_threads(lambda name: standardize_scan(images[name], name.upper(), checks), names), strict=True)
    )
    check_distinct(scans)
    labelled = [name for name in names if labelled_on and labelled_on.shares_lattice(Grid.of(images[name]))]
    reference = reference_contrast(labelled or names)
    users_grid = Grid.of(images[reference])

    progress(0.15, "Aligning the contrasts")
    transforms = _align(scans, reference, checks)
    moved = [name for name in names if transforms[name]]
    notes = [f"Aligned {listed(moved)} to {reference.upper()}."] if moved else []

    lattice = users_grid.isotropic(WORKING_MM)
    grid = lattice.crop(lattice.box_around(Grid.of(scans[reference]).corners()))
    channels = dict(
        zip(names, in_threads(lambda name: grid.sample(scans[name], transform=transforms[name]), names), strict=True)
    )

    progress(0.6, "Finding the brain")
    if brain_mask is not None:
        brain = _given_brain(brain_mask, grid)
        notes.append("Used the given brain mask.")
    elif stripped := [name for name in names if is_stripped(scans[name])]:
        votes = np.add.reduce(
            [_support(scans[name], transforms[name], grid, channels[name]) for name in stripped], dtype=np.uint8
        )
        brain = 2 * votes >= len(stripped)
    else:
        brain = extract_brain(channels, grid)
        notes.append("Removed the skull.")
    if not MIN_BRAIN_ML <= (brain_ml := np.count_nonzero(brain) * grid.voxel_ml) <= 1.5 * MAX_BRAIN_ML:
        raise GliomaError(
            f"The brain found is {brain_ml:.0f} mL, which no brain is. Check the voxel size in the headers,"
            " or give a brain mask that covers the whole brain."
        )

    study = _cropped(grid, channels, brain, users_grid, tuple(notes))
    for name, array in study.channels.items():
        if np.count_nonzero(array) < 0.2 * np.count_nonzero(brain):
            raise GliomaError(
                f"{name.upper()} covers almost none of the brain. Give the whole volume, or leave it out."
            )
    if checks:
        check_contrasts(study.channels, study.brain)
    return replace(study, fields_of_view={name: FieldOfView.of(Grid.of(images[name])) for name in names})


def _align(scans: dict[str, sitk.Image], reference: str, checks: bool) -> dict[str, sitk.Transform | None]:
    others = [name for name in scans if name != reference]
    aligner = Aligner(scans[reference], reference.upper())
    transforms = in_threads(lambda name: aligner.align(scans[name], name.upper(), checks), others)
    return {reference: None, **dict(zip(others, transforms, strict=True))}


def _support(scan: sitk.Image, transform: sitk.Transform | None, grid: Grid, sampled: np.ndarray) -> np.ndarray:
    """Where a stripped scan has data. Interpolating its values would widen that by a slice."""
    if transform is None and grid.shares_lattice(Grid.of(scan)):
        return np.asarray(sampled != 0)
    return grid.sample(scan != 0, transform=transform) > 0.5


def _given_brain(mask: sitk.Image, grid: Grid) -> np.ndarray:
    check_volume(mask, "The brain mask")
    brain = grid.sample(Grid.of(mask).image(sitk.GetArrayViewFromImage(mask) >= 0.5)) >= 0.5
    if not brain.any():
        raise GliomaError("The brain mask is empty or does not overlap the scans. Give a mask in the space of T1C.")
    return brain


def _cropped(
    grid: Grid, channels: dict[str, np.ndarray], brain: np.ndarray, users_grid: Grid, notes: tuple[str, ...]
) -> Study:
    box = bounding_box(brain)
    padding = [(2, 2 + length % 2) for length in brain[box].shape]
    padded = tuple(slice(part.start - low, part.stop + high) for part, (low, high) in zip(box, padding, strict=True))
    inside = {name: np.pad(array[box] * brain[box], padding) for name, array in channels.items()}
    return Study(grid.crop(padded), inside, np.pad(brain[box], padding), users_grid, notes)
