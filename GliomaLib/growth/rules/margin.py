"""The plain Euclidean margin inside the brain: the comparison that a prediction has to beat, not a target volume."""

import numpy as np

from GliomaLib.growth.domain import Domain
from GliomaLib.growth.model import Arrival, earliest
from GliomaLib.growth.patient import Patient

STANDARD_MARGIN_MM = 15


class MarginGrowth:
    name = "margin"
    inputs: frozenset[str] = frozenset()
    mm = None

    def passable(self, domain: Domain) -> np.ndarray:
        return domain.free

    def arrival(self, domain: Domain, count: int, increase_ml: float) -> Arrival:
        return Arrival(earliest(domain.distance, domain.free, domain.distance, count))


def standard_margin(patient: Patient) -> np.ndarray:
    """The voxels of the label's grid that the 15 mm margin adds."""
    domain = Domain.around(patient, None, STANDARD_MARGIN_MM)
    return (
        patient.labels.grid.sample_labels(domain.grid.image(domain.free & (domain.distance <= STANDARD_MARGIN_MM))) > 0
    )
