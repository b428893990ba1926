"""How each 2 mm voxel near a click relates to it: by distance, by paths, by appearance and by the model's opinion."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from GliomaLib.core.filters import Box, WeightedMeans, bounding_box, over_cube
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans

ADD_REACH_MM, REMOVE_REACH_MM = 40, 70
_LEAST_SHARE = 0.25  # Of a voxel that must be free to change
_SURE = 0.995
_EDGE_SPREADS = 0.3  # A step in intensity that halves a random walk's chance to cross
_WALK_MM = 30.0
_WALK_ITERATIONS = 50
_SURROUNDINGS_MM = 10.0
_MOST_DEPTH_MM = 30.0


@dataclass(frozen=True)
class Candidates:
    """The voxels that a click could change."""

    box: Box  # Of the scans' coarse grid
    mask: np.ndarray  # In the box
    click: tuple[int, ...]  # In the box
    features: dict[str, np.ndarray]  # One value for each voxel of the mask

    def table(self) -> np.ndarray:
        return np.stack(list(self.features.values()), axis=1, dtype=np.float32)


def candidates(
    scans: CompactScans, tumour: np.ndarray, probability: np.ndarray, point: np.ndarray, adding: bool
) -> Candidates:
    """`tumour`, as a share of each voxel, and `probability` lie on the scans' coarse grid. `point` is in LPS mm."""
    reach = ADD_REACH_MM if adding else REMOVE_REACH_MM
    box, click = scans.coarse_box(point, reach)
    share = np.maximum(scans.coarse_brain[box] - tumour[box], 0) if adding else tumour[box]
    z, y, x = np.ix_(*[np.arange(n, dtype=np.float32) - at for n, at in zip(share.shape, click, strict=True)])
    distance = COARSE_MM * np.sqrt(z**2 + y**2 + x**2)
    free = (share >= _LEAST_SHARE) & (distance <= reach)
    free[click] = True
    pieces, _ = ndimage.label(free)
    mask = pieces == pieces[click]

    inner = bounding_box(mask, 2)
    box = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, inner, strict=True))
    click = tuple(at - part.start for at, part in zip(click, inner, strict=True))
    mask, share, distance = mask[inner], share[inner][mask[inner]], distance[inner][mask[inner]]
    start, near = int(distance.argmin()), distance <= 1.5 * COARSE_MM

    lesion = scans.contrasts.index(scans.lesion_contrast)
    looks = np.stack([channel[box][mask] for channel in scans.coarse])
    clicked = np.median(looks[:, near], axis=1)
    typical = np.median(scans.coarse[:, tumour > 0.5], axis=1) if (tumour > 0.5).any() else clicked
    weights = np.ones(len(looks), np.float32)
    weights[lesion] = max(len(looks) - 1, 1)  # As much as all the others
    weights /= weights.sum()
    unlike_click = np.sqrt(weights @ (looks - clicked[:, None]) ** 2)
    unlike_tumour = np.sqrt(weights @ (looks - typical[:, None]) ** 2)
    healthy = WeightedMeans(np.maximum(scans.coarse_brain[box] - tumour[box], 0))
    stands_out = looks[lesion] - healthy(scans.coarse[lesion][box], _SURROUNDINGS_MM / COARSE_MM)[mask]
    likely = probability[box][mask].clip(1 - _SURE, _SURE)
    logit = np.log(likely / (1 - likely))
    depth = _depth_mm((tumour[box] > 0.5) != adding)[mask]

    def at_click(values: np.ndarray) -> np.ndarray:
        return np.full(len(values), values[near].mean())

    graph = _Graph(mask)
    steps = np.sqrt(weights @ (looks[:, graph.first] - looks[:, graph.second]) ** 2)
    against = np.maximum(at_click(logit) - logit if adding else logit - at_click(logit), 0)
    darker = np.maximum(clicked[lesion] - looks[lesion] if adding else looks[lesion] - clicked[lesion], 0)
    features = {
        "share": share,
        "distance": np.log(distance + COARSE_MM),
        "path over edges": np.log1p(graph.shortest(start, steps + 0.02)),
        "path through unlike": np.log1p(graph.shortest(start, graph.means(unlike_click) ** 2 + 0.02)),
        "path against the evidence": np.log1p(graph.shortest(start, graph.means(against / 2 + darker) + 0.02)),
        "random walk": np.log(graph.visits(near, 1 / (1 + (steps / _EDGE_SPREADS) ** 2) ** 2).clip(1e-4)),
        "unlike the click": np.log(unlike_click + 0.2),
        "size": np.full(len(share), np.log(len(share))),
        "share of the tumour": np.full(len(share), min(share.sum() / max(tumour.sum(), 1), 1)),
    }
    for name, values in {
        "logit": logit,
        "depth": np.log(depth + COARSE_MM),
        "brightness": looks[lesion],
        "stands out": stands_out,
        "unlike the tumour": np.log(unlike_tumour + 0.2),
    }.items():
        features |= {name: values, f"{name} at the click": at_click(values)}
    return Candidates(box, mask, click, features)


def spread(found: Candidates, values: np.ndarray) -> np.ndarray:
    """Values of the candidates as a volume to interpolate: the voxels beside them take their neighbours' mean."""
    volume = np.zeros(found.mask.shape, np.float32)
    volume[found.mask] = values
    beside = over_cube(volume, np.add) / np.maximum(over_cube(found.mask.astype(np.float32), np.add), 1)
    return np.where(found.mask, volume, beside)


def _depth_mm(mask: np.ndarray) -> np.ndarray:
    if mask.all():
        return np.full(mask.shape, _MOST_DEPTH_MM)
    return np.asarray(np.minimum(COARSE_MM * ndimage.distance_transform_edt(mask), _MOST_DEPTH_MM))


class _Graph:
    """The voxels of a mask, joined where they share a face."""

    def __init__(self, mask: np.ndarray) -> None:
        self.count = int(np.count_nonzero(mask))
        numbers = np.full(np.add(mask.shape, 1), -1, np.int32)
        own = numbers[:-1, :-1, :-1]
        own[mask] = np.arange(self.count)
        following = np.stack([numbers[:-1, :-1, 1:][mask], numbers[:-1, 1:, :-1][mask], numbers[1:, :-1, :-1][mask]], 1)
        self.first, self.second = np.nonzero(following >= 0)[0], following[following >= 0]
        self._starts = np.searchsorted(self.first, np.arange(self.count + 1)).astype(np.int32)

    def _matrix(self, values: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((values.astype(float), self.second, self._starts), shape=(self.count, self.count))

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each edge, the mean of its two voxels."""
        return np.asarray(values[self.first] + values[self.second]) / 2

    def shortest(self, start: int, costs: np.ndarray) -> np.ndarray:
        return np.asarray(dijkstra(self._matrix(costs), directed=False, indices=start))

    def visits(self, source: np.ndarray, conductances: np.ndarray) -> np.ndarray:
        """How often random walks from `source` reach each voxel before they die, relative to the most visited.

        By conjugate gradients with Jacobi's preconditioner. The number of steps is fixed, which bounds the time.
        """
        edges = self._matrix(conductances)
        edges = edges + edges.T
        diagonal = edges @ np.ones(self.count) + (COARSE_MM / _WALK_MM) ** 2
        solution, residual = np.zeros(self.count), source.astype(float)
        direction = residual / diagonal
        error = (residual * direction).sum()
        for _ in range(_WALK_ITERATIONS):
            if error < 1e-20:
                break
            pushed = diagonal * direction - edges @ direction
            step = error / (direction * pushed).sum()
            solution += step * direction
            residual -= step * pushed
            scaled = residual / diagonal
            error, before = (residual * scaled).sum(), error
            direction = scaled + error / before * direction
        return solution / solution.max()
