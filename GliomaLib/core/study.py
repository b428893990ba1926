"""Scans that are ready for a model: aligned, stripped, and on one 1 mm grid."""

from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.grids import Grid
from GliomaLib.core.provenance import Caveat


@dataclass(frozen=True, eq=False)
class Study:
    grid: Grid  # Canonical, 1 mm, with even sides, cropped to the brain
    channels: dict[str, np.ndarray]  # float32; zero outside the brain and where a scan has no data
    brain: np.ndarray
    users_grid: Grid  # The reference contrast's, on which results come back
    notes: tuple[str, ...]  # What was done to the scans, for the user
    warnings: tuple[Caveat, ...] = ()
    fields_of_view: dict[str, FieldOfView] = field(default_factory=dict)  # By contrast; without any, `grid` is it
    operated: bool | None = None  # As the user has stated it
    earlier_tumour: np.ndarray | None = None  # After an operation: where an earlier visit had tumour or a cavity

    def image(self, contrast: str) -> sitk.Image:
        return self.grid.image(self.channels[contrast])

    def imaged(self, points: np.ndarray, contrast: str | None = None) -> np.ndarray:
        """Whether the scans show each point.

        Parameters
        ----------
        points : ndarray of shape (n, 3)
            LPS millimetres, in the space of `grid`.
        contrast : str, optional
            Ask about this scan alone. By default, one scan that shows a point is enough.

        Returns
        -------
        ndarray of bool, shape (n,)
            False beyond the field of view, and beyond a plane at which a scan was cut off and filled with zeros.
        """
        views = self.fields_of_view or dict.fromkeys(self.channels, FieldOfView.of(self.grid))
        seen = np.zeros(len(points), bool)
        for name, view in views.items():
            if contrast in (None, name):
                seen |= view.contains(points)
        return seen
