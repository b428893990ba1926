"""θ relabeling: a voxel is tumour if more than θ of the voxels around it are.

This is section 2.7 of the random forest paper, doi:10.1007/978-3-319-75786-5_12. Every method ends with it.
"""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.filters import over_cube
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Metadata, require

NECROSIS, OEDEMA, ENHANCING = 1, 2, 3


@dataclass(frozen=True)
class Relabeling:
    cube: int  # Its side, in millimetres
    theta: float

    def stored(self) -> Metadata:
        return {"cube": self.cube, "theta": self.theta}

    @classmethod
    def from_stored(cls, metadata: Metadata) -> "Relabeling":
        require(metadata["cube"] in range(1, 32, 2) and 0 <= metadata["theta"] <= 1, "its cube or θ is out of range")
        return cls(int(metadata["cube"]), float(metadata["theta"]))


@dataclass(frozen=True)
class Prediction:
    """A model's answer on a study's working grid."""

    probability: np.ndarray  # What θ thresholds: the `tumour_fraction` around each voxel
    votes: np.ndarray  # The classifier's own labels, before relabeling
    parts: np.ndarray | None  # NECROSIS, OEDEMA or ENHANCING, wherever the probability is positive
    contrasts: tuple[str, ...]  # Those that were used
    notes: tuple[str, ...] = ()
    near_misses: tuple[tuple[np.ndarray, float], ...] = ()  # Peak voxel and probability of each lesion that fell short
    cavity: np.ndarray | None = None  # A mask, if any resection cavity was found
    fluid_mm3: int = 0  # Of what a resection could explain, whether or not there was one
    parts_doubt: tuple[float, ...] = ()  # The error to expect of the core and the enhancing tumour, from 0 to 1


def tumour_fraction(tumour: np.ndarray, brain: np.ndarray, cube: int) -> np.ndarray:
    """The paper's ν_T / ν_All over the brain's voxels in the cube around each, for labels or for probabilities."""
    tumour_count = over_cube((tumour * brain).astype(np.int16 if tumour.dtype == bool else np.float32), np.add, cube)
    all_count = over_cube(brain.astype(np.int16), np.add, cube)
    return np.divide(tumour_count, all_count, out=np.zeros(brain.shape, np.float32), where=brain)


def relabel(probability: np.ndarray, theta: float) -> np.ndarray:
    check_theta(theta)
    return probability > np.float32(theta)


def soft_dice(probability: np.ndarray, mask: np.ndarray, agreed: float = 0.0) -> float:
    """The Dice that a mask can expect, if each voxel is true with its probability, beside `agreed` more voxels."""
    total = np.count_nonzero(mask) + probability.sum(dtype=float) + 2 * agreed
    return float(2 * (probability[mask].sum(dtype=float) + agreed) / total) if total else 1.0


def check_theta(theta: float) -> None:
    if not 0 <= theta <= 1:
        raise GliomaError(f"θ is {theta}. Give a value from 0 to 1.", ("theta",))
