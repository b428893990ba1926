"""Shortest paths and random walks through the voxels of a mask."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

_WALK_ITERATIONS = 50


class VoxelGraph:
    """The voxels of a mask, joined where they share a face. Edge i joins `first[i]` and `second[i]`."""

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

    def visits(self, source: np.ndarray, conductances: np.ndarray, decay: float) -> np.ndarray:
        """How often random walks from `source` reach each voxel before they die, relative to the most visited.

        This solves (Laplacian + decay) x = source, by conjugate gradients with Jacobi's preconditioner. The number
        of steps is fixed, which bounds the time.
        """
        edges = self._matrix(conductances)
        edges = edges + edges.T
        diagonal = edges @ np.ones(self.count) + decay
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
