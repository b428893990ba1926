"""Telling a whole head from a brain that is already stripped."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.grids import Grid
from GliomaLib.core.head import MAX_BRAIN_ML, brightness

MIN_SHARE_OF_SKULL_RAYS = 0.5


def is_stripped(image: sitk.Image) -> bool:
    """For a scan from `intake.standardize_scan`."""
    array, grid = sitk.GetArrayViewFromImage(image), Grid.of(image)
    return (
        int(np.count_nonzero(array)) * grid.voxel_ml < MAX_BRAIN_ML and skull_ray_share(image) < MIN_SHARE_OF_SKULL_RAYS
    )


def skull_ray_share(image: sitk.Image) -> float:
    """The share of upward and sideways rays from the centre that leave through dark bone and then bright scalp."""
    array, grid = sitk.GetArrayViewFromImage(image), Grid.of(image)
    sparse = np.argwhere(array[::3, ::3, ::3])
    if len(sparse) == 0:
        return 0.0
    heights, turns = np.linspace(0, 1, 200), np.arange(200) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - heights**2)
    directions = np.stack([across * np.cos(turns), across * np.sin(turns), heights], axis=1)
    points = grid.points(3 * sparse.mean(axis=0)) + directions[:, None] * np.arange(30, 140)[:, None]
    rays = brightness(ndimage.map_coordinates(array, np.moveaxis(grid.indices(points), -1, 0), order=0))
    crossings = 0
    for ray in rays:
        last = len(ray) - int((ray[::-1] > 0.3).argmax())
        outer = ray[max(last - 25, 0) : last][::-1]
        crossings += int(np.count_nonzero(outer < 0.5 * np.minimum(np.maximum.accumulate(outer), 1)) >= 2)
    return crossings / len(rays)
