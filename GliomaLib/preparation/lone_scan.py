"""What a single scan of unknown contrast tells without being prepared as a study."""

import SimpleITK as sitk

from GliomaLib.anatomy.midline import MIDLINE_MM, Midline, find_midline
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import foreground
from GliomaLib.core.resampling import at_spacing
from GliomaLib.preparation.intake import standardize_scan


def head_mask(scan: sitk.Image) -> sitk.Image:
    """The head, or the brain of a stripped scan, on a 2 mm grid."""
    coarse = _coarse(scan)
    return Grid.of(coarse).image(foreground(sitk.GetArrayFromImage(coarse)))


def midline_of_scan(scan: sitk.Image) -> Midline:
    """The mid-sagittal plane of a scan as it was loaded, by the rule of `anatomy.midline.midline_of`."""
    return find_midline(_coarse(scan))


def _coarse(scan: sitk.Image) -> sitk.Image:
    return at_spacing(standardize_scan(scan, "The scan", checks=False), MIDLINE_MM)
