"""A cavity or cyst: fluid that looks like the click, without the channels by which it joins other fluid."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.contrasts import FLUID_SIGNS
from GliomaLib.core.filters import Box, connected_pieces, distances_from, fill_holes, gaussian, over_cube
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans

REACH_MM = 50
_TOLERANCE = 0.45  # Of the contrast between the click and healthy brain
_LEAST_TOLERANCE_SPREADS = 0.5
_LEAST_CONTRAST_SPREADS = 1.5
_NECK = 0.5  # A channel narrower than this share of the cavity's width is not followed.
_CENTRE_WITHIN_MM = 8
_CYST_RADIUS_MM = 4


def _looks_at(scans: CompactScans, point: np.ndarray) -> np.ndarray:
    """The median of the voxels around the point that are most like its own: a collapsed cavity holds few."""
    box, click = scans.coarse_box(point, COARSE_MM)
    around = scans.coarse[(slice(None), *box)]
    looks = around[:, scans.coarse_brain[box] > 0]
    unlike = np.abs(looks - np.array([[scan[click]] for scan in around])).sum(axis=0)
    return np.asarray(np.median(looks[:, unlike <= np.quantile(unlike, 1 / 3)], axis=1))


def could_be_fluid(scans: CompactScans, point: np.ndarray) -> bool:
    """Whether a point in the brain differs from healthy tissue on some scan."""
    return bool(np.abs(_looks_at(scans, point)).max() >= _LEAST_CONTRAST_SPREADS)


def is_in_cyst(scans: CompactScans, point: np.ndarray) -> bool:
    """Whether clear fluid lies all round a point: more of it than a sulcus holds."""
    box, click = scans.coarse_box(point, _CYST_RADIUS_MM)
    ball = COARSE_MM * distances_from(click, scans.coarse_brain[box].shape) <= _CYST_RADIUS_MM
    return all(
        np.quantile(FLUID_SIGNS[name] * scan[box][ball], 0.1) > _LEAST_CONTRAST_SPREADS
        for name, scan in zip(scans.contrasts, scans.coarse, strict=True)
        if name != "flair" or len(scans.contrasts) == 1  # Protein makes a cyst bright on FLAIR.
    )


def cavity_around(scans: CompactScans, point: np.ndarray) -> tuple[Box, np.ndarray]:
    """A box of the scans' coarse grid, and in it a field that is positive in the cavity."""
    box, click = scans.coarse_box(point, REACH_MM)
    looks, brain = scans.coarse[(slice(None), *box)], scans.coarse_brain[box] > 0
    distance = COARSE_MM * distances_from(click, brain.shape)
    clicked = _looks_at(scans, point)
    unlike = np.sqrt(((looks - clicked[:, None, None, None]) ** 2).mean(axis=0))
    tolerance = max(_TOLERANCE * np.sqrt((clicked**2).mean()), _LEAST_TOLERANCE_SPREADS)
    alike = (unlike < tolerance) & brain & (distance <= REACH_MM)
    alike[click] = True
    alike = fill_holes(_piece_at(alike, click))

    depth = ndimage.distance_transform_edt(np.pad(alike, 1))[1:-1, 1:-1, 1:-1]
    centre = np.unravel_index((depth * (distance <= _CENTRE_WITHIN_MM)).argmax(), depth.shape)
    neck = _NECK * depth[centre]
    body = _piece_at(depth > neck, centre)
    cavity = ndimage.binary_dilation(body, np.ones((3, 3, 3), bool), int(np.ceil(neck)) + 1, alike)
    # At the wall the intensities place the border within a voxel.
    wall = np.clip(1 - unlike / (2 * tolerance), 0, 1) * over_cube(cavity, np.maximum)
    return box, (np.where(cavity, np.maximum(wall, 0.75), np.minimum(wall, 0.45)) + gaussian(cavity, 0.7)) / 2 - 0.5


def ventricles_of(scans: CompactScans, lesion: np.ndarray) -> sitk.Image | None:
    """The patient's own, outside the mask `lesion` on the scans' grid. None if the atlas does not fit."""
    from GliomaLib.anatomy.structures.patient import anatomy_of  # Slow to import, and other clicks do without it.

    anatomy = anatomy_of(scans.as_study(), lesion)
    return anatomy.fluid.grid.image(over_cube(anatomy.ventricles, np.maximum)) if anatomy.fits else None


def _piece_at(mask: np.ndarray, voxel: tuple[int | np.integer, ...]) -> np.ndarray:
    pieces, _ = connected_pieces(mask)
    return np.asarray(pieces == pieces[voxel])
