"""The region of the patient that a scan shows."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.grids import Grid


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """A convex region: the points p (LPS, mm) with normal · p <= offset for each of its planes."""

    normals: np.ndarray  # (planes, 3), of unit length and pointing outward
    offsets: np.ndarray  # (planes,), mm

    @classmethod
    def of(cls, grid: Grid) -> "FieldOfView":
        """The box that a grid's voxels fill."""
        rows = np.linalg.inv(grid.axes)
        normals = np.vstack([rows, -rows])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        return cls(normals, (grid.corners() @ normals.T).max(axis=0))

    def __and__(self, other: "FieldOfView") -> "FieldOfView":
        return FieldOfView(np.vstack([self.normals, other.normals]), np.concatenate([self.offsets, other.offsets]))

    def contains(self, points: np.ndarray) -> np.ndarray:
        """For points (..., 3), whether each lies in the region."""
        return np.asarray((np.asarray(points) @ self.normals.T <= self.offsets).all(axis=-1))

    def mask(self, grid: Grid) -> np.ndarray:
        """The grid's voxels whose centres lie in the region."""
        inside = np.ones(grid.shape, bool)
        for normal, offset in zip(self.normals, self.offsets, strict=True):
            if (grid.corners(0) @ normal).max() > offset:
                inside &= grid.projected(normal, -offset) <= 0
        return inside
