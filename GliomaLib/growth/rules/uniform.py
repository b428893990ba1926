"""UG: every legal voxel on the border joins."""

import numpy as np

from GliomaLib.growth.diffusion import diffuse
from GliomaLib.growth.model import Arrival
from GliomaLib.growth.site import Site


class UniformGrowth:
    name = "ug"
    inputs: frozenset[str] = frozenset()
    mm = None

    def passable(self, site: Site) -> np.ndarray:
        return site.free

    def arrival(self, site: Site, count: int, increase_ml: float) -> Arrival:
        def rule(border: np.ndarray, neighbours: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
            return np.ones(len(border), bool), np.ones(len(border))

        return Arrival(diffuse(site.tumour, site.free, site.distance, rule, count))
