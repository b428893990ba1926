"""How far an Add, a Remove or a mark reaches: for each, a small perceptron, fitted to simulated clicks."""

from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from GliomaLib.imaging.model_files import ASSETS, Arrays, Metadata, load_model, under
from GliomaLib.segmentation.corrections.features import Candidates, spread

ASSET, KIND = "clicks.glioma", "clicks"
LIKELY = 0.57  # Over one half: when in doubt, a click does little.
MARKED = 0.5  # With less, a mark now and then does more harm than good.
AS_THE_CLICK, BESIDE_CLICK_MM = 0.35, 8  # Chosen on the development sets
OUTLINE_KINDS, MARK_KINDS = ("add", "remove"), ("necrosis", "oedema", "enhancing")
KINDS = (*OUTLINE_KINDS, *MARK_KINDS)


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
def shipped_perceptrons() -> dict[str, Perceptron]:
    def build(_: Metadata, arrays: Arrays) -> dict[str, Perceptron]:
        return {kind: Perceptron(**under(kind, arrays)) for kind in KINDS}

    return load_model(ASSETS / ASSET, {KIND: build})


def error_probability(found: Candidates, kind: str) -> np.ndarray:
    """In the candidates' box, how likely each voxel is part of the error that was clicked."""
    return spread(found, shipped_perceptrons()[kind].probability(found.table()))
