"""The plain Euclidean margin inside the brain: the comparison that a prediction has to beat, not a target volume."""

import numpy as np

from GliomaLib.growth.model import Arrival, earliest
from GliomaLib.growth.patient import Patient
from GliomaLib.growth.site import Site

STANDARD_MARGIN_MM = 15


class MarginGrowth:
    name = "margin"
    inputs: frozenset[str] = frozenset()
    mm = None

    def passable(self, site: Site) -> np.ndarray:
        return site.free

    def arrival(self, site: Site, count: int, increase_ml: float) -> Arrival:
        return Arrival(earliest(site.distance, site.free, site.distance, count))


def standard_margin(patient: Patient) -> np.ndarray:
    """The voxels of the label's grid that the 15 mm margin adds."""
    site = Site.around(patient, None, STANDARD_MARGIN_MM)
    return patient.labels.grid.sample_labels(site.grid.image(site.free & (site.distance <= STANDARD_MARGIN_MM))) > 0
