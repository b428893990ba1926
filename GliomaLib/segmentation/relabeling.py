"""Section 2.7 of the segmentation paper: a voxel is tumour if more than θ of the voxels around it are."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.filters import over_cube
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Metadata, require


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

    share: np.ndarray
    votes: np.ndarray  # The forest's own labels, before relabeling
    parts: np.ndarray | None  # 1 necrosis, 2 oedema or 3 enhancing, wherever the share is positive
    contrasts: tuple[str, ...]
    notes: tuple[str, ...] = ()


def neighbour_share(tumour: np.ndarray, brain: np.ndarray, cube: int) -> np.ndarray:
    """ν_T / ν_All over the brain's voxels in the cube around each, for labels or for probabilities."""
    tumour_count = over_cube((tumour * brain).astype(np.int16 if tumour.dtype == bool else np.float32), np.add, cube)
    all_count = over_cube(brain.astype(np.int16), np.add, cube)
    return np.divide(tumour_count, all_count, out=np.zeros(brain.shape, np.float32), where=brain)


def relabel(share: np.ndarray, theta: float) -> np.ndarray:
    check_theta(theta)
    return share > np.float32(theta)


def check_theta(theta: float) -> None:
    if not 0 <= theta <= 1:
        raise GliomaError(f"θ is {theta}. Give a value from 0 to 1.")
