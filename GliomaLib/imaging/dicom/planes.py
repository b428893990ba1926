"""Where the pictures of a series or of a SEG lie, and the grid that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from GliomaLib.core.grids import Grid
from GliomaLib.errors import GliomaError

if TYPE_CHECKING:
    from pydicom import Dataset

SAME_PLANE_MM = 0.02  # Some scanners round positions to 0.01 mm.
TOLERANCE_VOXELS = 0.1  # How far a picture may lie from its place in the grid


@dataclass(frozen=True, eq=False)
class Plane:
    """One picture: a file of a classic series, or one frame of a multi-frame file."""

    dataset: "Dataset"
    index: int  # Among the file's frames, from 0

    def tag(self, group: str, keyword: str) -> Any:
        """From the frame's own functional group, the shared one or the top level; None if it is absent or empty."""
        own = self.dataset.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        shared = self.dataset.get("SharedFunctionalGroupsSequence", [])
        items = [item for groups in (*own, *shared) for item in groups.get(group, [])]
        values = (item.get(keyword) for item in (*items, self.dataset))
        return next((value for value in values if value not in (None, "")), None)

    def grid(self, what: str) -> Grid:
        """The picture's pixels, as one slice of 1 mm."""
        try:
            origin = np.array(self.tag("PlanePositionSequence", "ImagePositionPatient"), float).reshape(3)
            cosines = np.array(self.tag("PlaneOrientationSequence", "ImageOrientationPatient"), float).reshape(2, 3)
            down_mm, across_mm = np.array(self.tag("PixelMeasuresSequence", "PixelSpacing"), float).reshape(2)
            size = (int(self.dataset.Columns), int(self.dataset.Rows), 1)
            normal = np.cross(*cosines)
            if not (abs(np.linalg.norm(normal) - 1) < 0.01 and down_mm > 0 and across_mm > 0):
                raise ValueError("no plane")
        except (AttributeError, TypeError, ValueError) as error:
            raise GliomaError(
                f"{what} does not say where its pictures lie in the patient: a position, an orientation or a pixel"
                " size is missing or impossible. Export it again with these tags."
            ) from error
        directions = np.column_stack([*cosines, normal])
        return Grid(size, origin, directions / np.linalg.norm(directions, axis=0) * (across_mm, down_mm, 1))


def planes_of(dataset: "Dataset") -> list[Plane]:
    return [Plane(dataset, index) for index in range(len(dataset.get("PerFrameFunctionalGroupsSequence", [])) or 1)]


def heights_mm(pictures: Sequence[Grid]) -> np.ndarray:
    """The distinct positions along the first picture's normal, ascending."""
    heights = np.sort([picture.origin @ pictures[0].axes[:, 2] for picture in pictures])
    return heights[np.diff(heights, prepend=-np.inf) > SAME_PLANE_MM]


def stack(pictures: Sequence[Grid], step_mm: float, what: str) -> tuple[Grid, list[int]]:
    """The grid with slices `step_mm` apart that spans the pictures, and the slice of each picture."""
    first = min(pictures, key=lambda picture: picture.origin @ pictures[0].axes[:, 2])
    lattice = Grid(first.size, first.origin, first.axes * (1, 1, step_mm))
    found = lattice.indices(np.array([picture.corners(0) for picture in pictures]))
    off = found - lattice.indices(first.corners(0))
    slices = off[:, 0, 0].round()
    off[..., 0] -= slices[:, None]
    if np.abs(off).max() > TOLERANCE_VOXELS or any(picture.size != first.size for picture in pictures):
        raise GliomaError(
            f"{what} is not one even stack: its slices differ in size or direction, are unevenly spaced, or are"
            " sheared by a gantry tilt. Use a regular series, or NIfTI or NRRD."
        )
    return Grid((*first.size[:2], int(slices.max()) + 1), first.origin, lattice.axes), slices.astype(int).tolist()
