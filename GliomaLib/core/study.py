"""Scans that are ready for a model: aligned, stripped, and on one 1 mm grid."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.provenance import Caveat


@dataclass(frozen=True)
class Study:
    grid: Grid  # Canonical, 1 mm, with even sides, cropped to the brain
    channels: dict[str, np.ndarray]  # float32; zero outside the brain and where a scan has no data
    brain: np.ndarray
    users_grid: Grid  # The reference contrast's, on which results come back
    notes: tuple[str, ...]  # What was done to the scans, for the user
    warnings: tuple[Caveat, ...] = ()

    def image(self, contrast: str) -> sitk.Image:
        return self.grid.image(self.channels[contrast])
