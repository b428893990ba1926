"""Placing the atlas's brain in a whole head, which may be tilted, cut short or of an unusual shape."""

import itertools

import numpy as np

from GliomaLib.core.filters import bounding_box, gaussian

# All lengths are in voxels of 2 mm, and all vectors in array order: superior, posterior, left.
_SCALP_AND_SKULL = 6.5
_BONE = 2.3  # How far the dark rim reaches beyond the atlas's brain
_CENTRE_BELOW_VERTEX = (32, 39, 46)
_DOME_HEIGHT = 40  # From the head's widest slice to its vertex
_HEIGHTS = (0.85, 1.15)  # Times the atlas's
_PITCH_DEGREES = (-22, 0, 22)
_STRETCH_LIMITS = (0.5, 1.7)  # A fit that leaves these has failed
_MIN_SEEN = 0.1  # The same for the fraction of the atlas that meets data
_BEST_STARTS = 3
_COARSE_SIGMA, _COARSE_POINTS, _COARSE_STEPS = 1.5, 1200, 20
_FINE_SIGMA, _FINE_POINTS, _FINE_STEPS = 0.8, 6000, 15
_STIFFNESS = 0.015  # Of the spring against stretching, for each point


def place_atlas(
    tissue: np.ndarray, seen: np.ndarray, head: np.ndarray, template: np.ndarray, distance: np.ndarray
) -> tuple[np.ndarray, float]:
    """The affine map from the atlas's array indices to the head's, by least squares from several starts.

    Parameters
    ----------
    tissue, seen, head : ndarray
        On the head's grid: brightness (bone 0, brain 1), where there is data, and the solid head.
    template, distance : ndarray
        On the atlas's grid: brightness, and the signed distance from the brain's surface in voxels.

    Returns
    -------
    matrix : ndarray of shape (3, 4)
    correlation : float
        Between the head and the template, over the brain and the bone around it.
    """
    voxels = np.argwhere(distance < _BONE)
    centre = np.argwhere(distance < 0).mean(axis=0)
    # The surface says most about the pose, so it is sampled four times as densely as the inside.
    chance = np.where(distance[tuple(voxels.T)] > -_BONE, 1.0, 0.25)
    voxels = voxels[np.argsort(np.random.default_rng(0).random(len(voxels)) / chance)[:_FINE_POINTS]]
    points = np.column_stack([voxels - centre, np.ones(len(voxels))])
    expected = gaussian(template, 0.7)[tuple(voxels.T)]

    extent = np.array([part.stop - part.start for part in bounding_box(distance < 0)])
    coarse, fine = (_Fit(tissue, seen, sigma) for sigma in (_COARSE_SIGMA, _FINE_SIGMA))
    few = points[:_COARSE_POINTS], expected[:_COARSE_POINTS]
    fits = [coarse.improve(start, *few, _COARSE_STEPS) for start in _starts(head, extent)]
    fits.sort(key=lambda fit: -fit[1])
    fits = [fine.improve(matrix, points, expected, _FINE_STEPS) for matrix, _ in fits[:_BEST_STARTS]]
    matrix, correlation = max(fits, key=lambda fit: fit[1])
    return np.column_stack([matrix[:, :3], matrix[:, 3] - matrix[:, :3] @ centre]), correlation


def vertex_of(head: np.ndarray) -> float:
    """The slice at the top of the head. If the scan ends below it, the head is continued as an ellipsoid."""
    areas = _dome(head).sum(axis=(1, 2))
    last_area = areas[-2:].max() / areas.max()
    return float(_top_slice(head) + _DOME_HEIGHT * (1 - np.sqrt(1 - last_area)))


def _top_slice(head: np.ndarray) -> int:
    """The highest slice that holds more of the head than a marker or a ghost would."""
    areas = head.sum(axis=(1, 2))
    return int(np.flatnonzero(areas > 0.1 * areas.max())[-1])


def _dome(head: np.ndarray) -> np.ndarray:
    top = _top_slice(head)
    return head[max(top - _DOME_HEIGHT, 0) : top + 1]


def _starts(head: np.ndarray, extent: np.ndarray) -> list[np.ndarray]:
    """Poses that fit the width and length of the top of the head, since the scan may reach far down the neck."""
    vertex, dome = vertex_of(head), _dome(head)
    outline = np.argwhere(dome[dome.sum(axis=(1, 2)).argmax()])
    # A filled ellipse is four standard deviations across.
    scales = ((4 * outline.std(axis=0) - 2 * _SCALP_AND_SKULL) / extent[1:]).clip(0.6, 1.4)
    starts = []
    for depth, height, pitch in itertools.product(_CENTRE_BELOW_VERTEX, _HEIGHTS, np.radians(_PITCH_DEGREES)):
        turn = np.array([[np.cos(pitch), -np.sin(pitch), 0], [np.sin(pitch), np.cos(pitch), 0], [0, 0, 1]])
        starts.append(np.column_stack([np.diag([height, *scales]) @ turn, [vertex - depth * height, *outline.mean(0)]]))
    return starts


class _Fit:
    """Gauss-Newton steps on the squared difference between a smoothed head and the template."""

    def __init__(self, tissue: np.ndarray, seen: np.ndarray, sigma: float) -> None:
        smooth = gaussian(tissue * seen, sigma) / (gaussian(seen, sigma) + np.float32(1e-3))
        self._samples = np.stack([smooth, *np.gradient(smooth)], axis=-1).reshape(-1, 4)
        self._seen = seen

    def improve(
        self, start: np.ndarray, points: np.ndarray, expected: np.ndarray, steps: int
    ) -> tuple[np.ndarray, float]:
        matrix, correlation, shape = start, 0.0, self._seen.shape
        for _ in range(steps):
            positions = points @ matrix.T
            nearest = np.rint(positions).astype(int)
            flat = np.ravel_multi_index(tuple(nearest.T), shape, mode="clip")
            valid = ((nearest >= 0) & (nearest < shape)).all(axis=1) & self._seen.take(flat)
            stretches = np.linalg.svd(matrix[:, :3], compute_uv=False)
            if valid.mean() < _MIN_SEEN or stretches[-1] < _STRETCH_LIMITS[0] or stretches[0] > _STRETCH_LIMITS[1]:
                return start, 0.0
            samples, wanted = self._samples[flat[valid]], expected[valid] - expected[valid].mean()
            gradients = samples[:, 1:]
            found = samples[:, 0] + (gradients * (positions - nearest)[valid]).sum(axis=1)
            found -= found.mean()
            correlation = float(found @ wanted / (np.linalg.norm(found) * np.linalg.norm(wanted) + 1e-9))
            residuals = wanted * found.std() / wanted.std() - found
            jacobian = (gradients[:, :, None] * points[valid][:, None, :]).reshape(-1, 12)
            # A spring towards the nearest rigid pose holds what a short scan leaves undetermined.
            left, _, right = np.linalg.svd(matrix[:, :3])
            strain = np.column_stack([left @ right - matrix[:, :3], np.zeros(3)]).ravel()
            spring = _STIFFNESS * len(points) * np.tile([1, 1, 1, 1e-5], 3)
            step = np.linalg.solve(jacobian.T @ jacobian + np.diag(spring), jacobian.T @ residuals + spring * strain)
            matrix = matrix + step.reshape(3, 4)
        return matrix, correlation
