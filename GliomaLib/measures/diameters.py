"""RANO's diameters: the longest axial line in a lesion, and the longest perpendicular to it in the same slice."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from GliomaLib.imaging.grids import Grid

_PIXEL_MM, _STEP_MM = 0.5, 0.2
_WIDEST_SMOOTHING_MM = 1.7
_ANGLES = np.radians(np.arange(0, 180, 2))


@dataclass(frozen=True)
class Line:
    """Its ends in patient coordinates (LPS, millimetres)."""

    start: tuple[float, ...]
    end: tuple[float, ...]

    @property
    def mm(self) -> float:
        return float(np.linalg.norm(np.subtract(self.end, self.start)))

    @property
    def middle(self) -> np.ndarray:
        return np.add(self.start, self.end) / 2


def perpendicular_diameters(body: np.ndarray, rim: np.ndarray, grid: Grid) -> tuple[Line, Line]:
    """Lines that stay inside `body` and end in `rim`, which is a part of it. Both need a voxel of background around."""
    planes = _axial_planes(grid)
    bodies, rims = (planes.sample(grid.image(_smoothed(mask, grid))) for mask in (body, rim))
    # A lesion of a few voxels never reaches a half after smoothing.
    bodies /= min(1.0, bodies.max() / 0.75)
    rims = np.where(planes.sample(grid.image(rim)) > 0.3, 1, rims * 1.5).astype(np.float32)

    directions = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
    outlines = [
        np.argwhere((b > 0.5) & (r > 0.5) & ~ndimage.binary_erosion((b > 0.5) & (r > 0.5)))
        for b, r in zip(bodies, rims, strict=True)
    ]
    # No line is longer than the lesion's shadow along it, so most slices and angles need no look.
    shadows = np.array([np.ptp(points @ directions, axis=0) + 1 if len(points) else 0 * _ANGLES for points in outlines])
    best = (0.0, np.zeros((2, 2)), 0, 0.0)
    for flat in np.argsort(-shadows, axis=None, kind="stable"):
        index, turn = divmod(int(flat), len(_ANGLES))
        if shadows[index, turn] <= best[0]:
            break
        length, ends = _longest_chord(bodies[index], rims[index], outlines[index], _ANGLES[turn])
        if length > best[0]:
            best = (length, ends, index, _ANGLES[turn])
    length, longest, index, angle = best
    across = _longest_chord(bodies[index], rims[index], outlines[index], angle + np.pi / 2)[1] if length else longest

    def line(ends: np.ndarray) -> Line:
        start, end = planes.points(np.insert(ends, 0, index, axis=1)).tolist()
        return Line(tuple(start), tuple(end))

    return line(longest), line(across)


def _axial_planes(grid: Grid) -> Grid:
    """Fine pixels in the patient's axial planes, which are the scan's own slices if it has axial ones."""
    axial = np.abs(grid.direction[2]) > 0.9999
    step = float(grid.spacing[axial][0]) if axial.any() else 1.0
    corners = grid.corners(0)
    spacing = np.array([_PIXEL_MM, _PIXEL_MM, step])
    return Grid(
        tuple((np.ptp(corners, axis=0) / spacing + 1.01).astype(int).tolist()), corners.min(axis=0), np.diag(spacing)
    )


def _smoothed(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """Without the voxels' staircase, whose corners a longest line would seek out."""
    in_plane = np.hypot(*grid.direction[:2])
    sigmas = in_plane * min(0.75 * (in_plane * grid.spacing).max(), _WIDEST_SMOOTHING_MM) / grid.spacing
    return np.asarray(ndimage.gaussian_filter(mask.astype(np.float32), sigmas[::-1], mode="constant"))


def _longest_chord(body: np.ndarray, rim: np.ndarray, outline: np.ndarray, angle: float) -> tuple[float, np.ndarray]:
    """Its length in pixels and its two ends, at one angle in one slice."""
    along, across = np.array([np.sin(angle), np.cos(angle)]), np.array([np.cos(angle), -np.sin(angle)])
    step = _STEP_MM / _PIXEL_MM
    steps = np.arange((outline @ along).min() - 2, (outline @ along).max() + 2, step)
    offsets = np.arange((outline @ across).min(), (outline @ across).max() + 0.5)
    points = across[:, None, None] * offsets[:, None] + along[:, None, None] * steps
    inside = ndimage.map_coordinates(body, points, order=1) > 0.5
    inside[:, 0] = False
    possible_ends = np.flatnonzero(inside & (ndimage.map_coordinates(rim, points, order=1) > 0.5))
    if len(possible_ends) == 0:
        return 0.0, outline[[0, 0]].astype(float)
    runs = (~inside).cumsum()[possible_ends]
    first, last = (possible_ends[np.flatnonzero(np.diff(runs, **{side: -1}))] for side in ("prepend", "append"))
    longest = np.flatnonzero(last - first == (last - first).max())
    chosen = longest[len(longest) // 2]
    ends = points.reshape(2, -1)[:, [first[chosen], last[chosen]]].T + np.outer([-0.5, 0.5], along * step)
    return float(np.linalg.norm(ends[1] - ends[0])), ends
