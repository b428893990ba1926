"""Registration with SimpleITK. A transform takes the fixed image's points to the moving image's."""

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid, voxel_count

REGISTRATION_MM = 2.0


def refine(
    fixed: sitk.Image,
    moving: sitk.Image,
    transform: sitk.Transform,
    mask: np.ndarray | None = None,
    levels: tuple[int, ...] = (3, 1),
    samples: int = 20_000,
) -> None:
    """Improve `transform` in place by mutual information, between images of about 2 mm, shrunk by each level."""
    for level in levels:
        method = sitk.ImageRegistrationMethod()
        # One thread, because sums taken in a varying order would give a slightly different result each time.
        method.SetNumberOfThreads(1)
        method.SetNumberOfWorkUnits(1)
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetMetricUseMovingImageGradientFilter(False)
        if mask is not None:
            method.SetMetricFixedMask(Grid.of(fixed).image(mask))
        available = (voxel_count(fixed) if mask is None else int(mask.sum())) / level**3
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(min(1.0, samples / level / max(available, 1)), seed=1)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(0.7 * level, 0.02 * level, 80, 0.6, 1e-8)
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetShrinkFactorsPerLevel([level])
        method.SetSmoothingSigmasPerLevel([level - 1.0])
        method.SetInitialTransform(transform, inPlace=True)
        try:
            method.Execute(fixed, moving)
        except RuntimeError:  # The images slid apart. Callers judge the fit, whatever the reason for a poor one.
            return


def without_outliers(image: sitk.Image) -> sitk.Image:
    """Clip the brightest voxels, which would squeeze all tissue into a few histogram bins."""
    array = sitk.GetArrayViewFromImage(image)
    low, high = np.percentile(array[array != 0][::5], [0.5, 99.5])
    return Grid.of(image).image(np.clip(array, np.float32(min(low, 0)), np.float32(high)))


def matrix_of(affine: sitk.Transform) -> np.ndarray:
    origin, *units = (np.array(affine.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
    return np.vstack([np.column_stack([*(units - origin), origin]), [0, 0, 0, 1]])


def centroid(mask: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.points(np.argwhere(mask).mean(axis=0))


def rigid_start(fixed_centre: np.ndarray, moving_centre: np.ndarray) -> sitk.Euler3DTransform:
    return sitk.Euler3DTransform(fixed_centre.tolist(), 0.0, 0.0, 0.0, (moving_centre - fixed_centre).tolist())
