"""Coarser copies of an image."""

import SimpleITK as sitk

from GliomaLib.core.grids import Grid


def shrunk(image: sitk.Image, mm: float) -> sitk.Image:
    """Average voxels in blocks no larger than `mm`, so that later sampling does not pick up noise."""
    factors = [
        max(min(int(mm / step + 1e-3), n), 1) for step, n in zip(image.GetSpacing(), image.GetSize(), strict=True)
    ]
    return sitk.BinShrink(image, factors) if max(factors) > 1 else image


def at_spacing(image: sitk.Image, mm: float) -> sitk.Image:
    smaller = shrunk(image, mm)
    grid = Grid.of(smaller).isotropic(mm)
    return grid.image(grid.sample(smaller))
