"""Brain extraction: the atlas says roughly where the brain ends, and the dark skull says exactly."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.anatomy.atlas import best_for_atlas, register_atlas, shipped_atlas
from GliomaLib.core.filters import bounding_box, fill_holes, gaussian, largest_component, signed_distance
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import brightness, foreground
from GliomaLib.core.registration import REGISTRATION_MM, centroid
from GliomaLib.core.resampling import at_spacing

_SURELY_INSIDE_MM, _SURELY_OUTSIDE_MM = -10, 9
_CENTRE_BELOW_VERTEX_MM = 80


def extract_brain(channels: dict[str, np.ndarray], grid: Grid) -> np.ndarray:
    """The brain with the CSF in its sulci, from aligned whole-head contrasts on a canonical 1 mm grid."""
    distance = _distance_from_expected_surface(channels, grid)
    brain = np.zeros(grid.shape, bool)
    inside = distance < _SURELY_INSIDE_MM
    if not inside.any():
        return brain
    box = bounding_box(distance < _SURELY_OUTSIDE_MM, 2)
    distance, inside = distance[box], inside[box]

    # Bone is dark in every contrast. A tumour, a cyst or CSF is bright in at least one, and so is never cut.
    levels = [brightness(array[box]) for array in channels.values()]
    levels = [level / max(np.median(level[inside][::7]), 0.05) for level in levels]
    brightest = gaussian(np.minimum(np.maximum.reduce(levels), 1.2), 0.7)

    markers = np.where(inside, 1, np.where(distance > _SURELY_OUTSIDE_MM, 2, 0)).astype(np.uint8)
    darkness = np.rint((1.2 - brightest) * 60).clip(0, 255).astype(np.uint8)
    flooded = sitk.MorphologicalWatershedFromMarkers(
        sitk.GetImageFromArray(darkness), sitk.GetImageFromArray(markers), markWatershedLine=False
    )
    within_skull = sitk.GetArrayViewFromImage(flooded) == 1
    tissue = fill_holes(inside | (within_skull & (brightest > 0.55)))
    solid = largest_component(gaussian(tissue, 2.5) > 0.6)
    smooth = gaussian(solid | (tissue & (gaussian(solid, 2.0) > 0.15)), 2.0) > 0.5
    brain[box] = [fill_holes(plane) for plane in smooth]  # By slice, since the basal cisterns are open below.
    return brain


def _distance_from_expected_surface(channels: dict[str, np.ndarray], grid: Grid) -> np.ndarray:
    contrast = best_for_atlas(channels)
    coarse = at_spacing(grid.image(channels[contrast]), REGISTRATION_MM)
    head, coarse_grid = foreground(sitk.GetArrayFromImage(coarse)), Grid.of(coarse)
    # The scan may reach far down the neck, so measure from the top of the head.
    vertex = bounding_box(ndimage.binary_opening(head, iterations=2) if head.any() else head)[0].stop
    head[: max(vertex - 50, 0)] = False
    start = coarse_grid.indices(centroid(head, coarse_grid))
    start[0] = vertex - _CENTRE_BELOW_VERTEX_MM / REGISTRATION_MM
    atlas = shipped_atlas()
    to_atlas = register_atlas(atlas, coarse, contrast, coarse_grid.points(start))
    distance = atlas.grid.image((signed_distance(atlas.layers["brain"] > 0.5) * REGISTRATION_MM).astype(np.float32))
    return grid.sample(distance, transform=to_atlas, outside=50)
