"""Telling a whole head from a brain that is already stripped."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.imaging.filters import fill_holes, gaussian, largest_component, over_cube
from GliomaLib.imaging.grids import Grid

MAX_BRAIN_ML = 2600
MIN_SHARE_OF_SKULL_RAYS = 0.5


def is_signed(values: np.ndarray) -> bool:
    """Whether so many of the non-zero values are negative that zero cannot mean dark, as after z-scoring."""
    return bool((values < 0).mean() > 0.15)


def brightness(array: np.ndarray) -> np.ndarray:
    """The array scaled so that air is about 0 and typical tissue about 1."""
    values = array[array != 0][::3]
    if len(values) == 0:
        return np.zeros_like(array)
    floor = np.percentile(values, 1) if is_signed(values) else 0
    values = values - floor
    level = np.median(values[values > 0.15 * np.percentile(values, 98)]) if values.max() > 0 else 1
    return np.asarray((array - floor) / level * (array != 0), np.float32)


def foreground(array: np.ndarray) -> np.ndarray:
    """The head, or the brain of a stripped scan, as a solid mask on a grid of about 2 mm."""
    tissue = np.pad(gaussian(np.minimum(brightness(array), 1), 0.7) > 0.25, 3)
    closed = over_cube(over_cube(tissue, np.maximum, 5), np.minimum, 5)[3:-3, 3:-3, 3:-3]
    # Slice by slice, because the neck is open where the scan ends.
    return np.stack([fill_holes(plane) for plane in largest_component(closed)])


def is_stripped(image: sitk.Image) -> bool:
    """For a scan from `intake.tidied`."""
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
