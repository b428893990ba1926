"""How far an Add or a Remove reaches: for each, a small perceptron on the features, fitted to simulated clicks."""

from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from GliomaLib.imaging.model_files import ASSETS, Arrays, Metadata, load_model, under
from GliomaLib.segmentation.corrections.features import REMOVE_REACH_MM, Candidates, spread
from GliomaLib.segmentation.corrections.scans import COARSE_MM

ASSET, KIND = "clicks.glioma", "clicks"
LIKELY = 0.57  # Over one half: when in doubt, a click does little.

_MINOR_SHARE, _SMALL_ML, _MIDDLE = 0.4, 3.0, 0.5


@dataclass(frozen=True)
class Perceptron:
    """One hidden layer of rectified units. Features are clipped to the range that it was fitted on."""

    low: np.ndarray  # (feature,)
    high: np.ndarray
    hidden: np.ndarray  # (feature, unit)
    hidden_bias: np.ndarray
    output: np.ndarray  # (unit,)
    output_bias: np.ndarray  # (1,)

    def probability(self, table: np.ndarray) -> np.ndarray:
        units = np.maximum(table.clip(self.low, self.high) @ self.hidden + self.hidden_bias, 0)
        return np.asarray(expit(units @ self.output + self.output_bias))

    def arrays(self) -> Arrays:
        return asdict(self)


@cache
def shipped_perceptrons() -> dict[bool, Perceptron]:
    """By whether the click adds."""

    def build(_: Metadata, arrays: Arrays) -> dict[bool, Perceptron]:
        return {True: Perceptron(**under("add", arrays)), False: Perceptron(**under("remove", arrays))}

    return load_model(ASSETS / ASSET, {KIND: build})


def error_probability(found: Candidates, adding: bool) -> np.ndarray:
    """In the candidates' box, how likely each voxel is part of the error that was clicked."""
    if not adding and _is_separate_piece(found):
        return spread(found, np.ones(np.count_nonzero(found.mask)))
    return spread(found, shipped_perceptrons()[adding].probability(found.table()))


def _is_separate_piece(found: Candidates) -> bool:
    """Whether the click is well inside a small or minor piece. That goes whole, however much it looks like tumour."""
    features = found.features
    within_reach = np.exp(features["distance"].max()) < REMOVE_REACH_MM
    small = features["share"].sum() * COARSE_MM**3 / 1000 < _SMALL_ML
    minor = features["share of the tumour"][0] < _MINOR_SHARE
    return bool(within_reach and (small or minor) and features["click's share of the depth"][0] >= _MIDDLE)
