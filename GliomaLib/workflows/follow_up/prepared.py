"""A visit as prepared: its scans at one byte a voxel, where they lie, and labels that suit the other visits'."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin
from GliomaLib.core.study import Study
from GliomaLib.measures.diameters import Line
from GliomaLib.workflows.follow_up.like_with_like import Basis
from GliomaLib.workflows.follow_up.visits import Visit

_LEAST_BRAIN = 0.8  # Of the largest among the visits


@dataclass(frozen=True, eq=False)
class PreparedVisit:
    """What is kept of a visit.

    Attributes
    ----------
    given : Visit
    study : Study
        At one byte a voxel, in the visit's own space.
    contrasts : tuple of str
        Those of `study`, less a T1C without contrast agent.
    to_first : ndarray of shape (4, 4)
        The rigid movement of its points into the first visit's space.
    alignment_warnings : tuple of Caveat
    labels : LabelMap
        Cropped, in the visit's own space.
    grid : Grid
        That of the labels before they were cropped.
    basis : Basis or None
        None for labels that may not be made again.
    is_new : bool
        Whether the labels were made in this run, and differ from any that were given.
    """

    given: Visit
    study: Study
    contrasts: tuple[str, ...]
    to_first: np.ndarray
    alignment_warnings: tuple[Caveat, ...]
    labels: LabelMap
    grid: Grid
    basis: Basis | None
    is_new: bool

    @property
    def contrasts_used(self) -> tuple[str, ...]:
        """Those that gave the whole tumour; none for labels from elsewhere."""
        return self.basis.extent if self.basis else self.labels.provenance.contrasts

    @property
    def is_automatic(self) -> bool:
        return self.labels.provenance.origin is Origin.AUTOMATIC

    @property
    def was_replaced(self) -> bool:
        return self.is_new and self.given.labels is not None

    @property
    def checked(self) -> bool:
        """Nobody has seen labels that have just taken the place of others."""
        return not self.was_replaced and self.given.checked

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """About the labels and the scans."""
        others = (*self.study.warnings, *self.alignment_warnings, *self.given.warnings)
        return self.labels.provenance.warned(others).warnings

    def whole_labels(self) -> LabelMap:
        return self.labels.on(self.grid)

    def aligned(self, image: sitk.Image) -> sitk.Image:
        return moved(image, self.to_first)

    def aligned_labels(self, whole: bool = False) -> LabelMap:
        """Moved and not resampled: volumes stay exact, and all visits' diameters lie in the same planes."""
        labels = self.whole_labels() if whole else self.labels
        return replace(labels, image=self.aligned(labels.image))

    def aligned_study(self) -> Study:
        views = {}
        for name, view in self.study.fields_of_view.items():
            normals = view.normals @ self.to_first[:3, :3].T
            views[name] = FieldOfView(normals, view.offsets + normals @ self.to_first[:3, 3])
        return replace(self.study, grid=self.study.grid.moved(self.to_first), fields_of_view=views)

    def aligned_line(self, line: Line) -> Line:
        start, end = moved_points(np.array([line.start, line.end]), self.to_first).tolist()
        return Line(tuple(start), tuple(end))

    def towards(self, others_to_first: np.ndarray) -> np.ndarray:
        """The movement of its points into another visit's space."""
        return np.asarray(np.linalg.inv(others_to_first) @ self.to_first)


def moved(image: sitk.Image, rigid: np.ndarray) -> sitk.Image:
    """Under a 4×4 transform of patient space. An image that stays keeps all of its header."""
    if np.array_equal(rigid, np.eye(4)):
        return image
    return Grid.of(image).moved(rigid).image(sitk.GetArrayViewFromImage(image))


def moved_points(points: np.ndarray, rigid: np.ndarray) -> np.ndarray:
    return np.asarray(points @ rigid[:3, :3].T + rigid[:3, 3])


def last_whole_brain(visits: Sequence[PreparedVisit]) -> PreparedVisit:
    """The last visit whose scans are not cut short."""
    sizes = np.array([np.count_nonzero(visit.study.brain) for visit in visits])
    return visits[np.flatnonzero(sizes >= _LEAST_BRAIN * sizes.max())[-1]]
