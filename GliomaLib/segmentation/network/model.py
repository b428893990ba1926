"""The network as a model that segments a study."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS, listed
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Arrays, Metadata, require, require_array
from GliomaLib.segmentation.network.architecture import INPUTS, OPERATED, layers
from GliomaLib.segmentation.network.cleanup import prediction_from
from GliomaLib.segmentation.network.inference import region_probabilities
from GliomaLib.segmentation.network.inputs import Shown
from GliomaLib.segmentation.network.numpy_backend import NumpyNetwork
from GliomaLib.segmentation.network.surgery_blind import keep_fluid_in_tumour
from GliomaLib.segmentation.relabeling import Prediction, Relabeling

RELABELING = Relabeling(cube=3, theta=0.5)
_MOST_CHANNELS = 512


def check_scans_suffice(available: Collection[str], t1c_suffices: bool) -> None:
    enough = ("flair", "t2", "t1c") if t1c_suffices else ("flair", "t2")
    if not set(enough) & set(available):
        raise GliomaError(
            f"The network needs {'FLAIR, T2 or T1C' if t1c_suffices else 'FLAIR or T2'},"
            f" but can use only {listed(available) or 'none'} of the scans. Add one.",
            enough,
        )


@dataclass(frozen=True)
class NetworkModel:
    method: ClassVar[str] = "network"
    widths: tuple[int, ...]
    arrays: Arrays  # Convolutions in float16, and batch normalization apart from them, so that training can go on
    contrasts: tuple[str, ...]  # Those that it has been trained on
    has_parts: bool
    t1c_suffices: bool  # Whether it has learned to find the core without FLAIR and T2
    relabeling: Relabeling
    training: Metadata
    surgery_blind: bool = False  # A network of 0.2.0, or one tuned from it, finds cavities whatever it is told.

    @classmethod
    def of(
        cls,
        widths: tuple[int, ...],
        arrays: Arrays,
        contrasts: tuple[str, ...],
        has_parts: bool,
        t1c_suffices: bool,
        relabeling: Relabeling,
        training: Metadata,
    ) -> "NetworkModel":
        """From freshly trained weights, rounded as a file will hold them."""
        rounded = {
            name: array.astype(np.float16) if name.endswith("weight") else array for name, array in arrays.items()
        }
        return cls(widths, rounded, contrasts, has_parts, t1c_suffices, relabeling, training)

    def usable(self, available: Collection[str]) -> tuple[str, ...]:
        used = tuple(name for name in self.contrasts if name in available)
        check_scans_suffice(used, self.t1c_suffices)
        return used

    def regions(self, shown: Shown, progress: Progress = quiet) -> np.ndarray:
        return region_probabilities(NumpyNetwork(self.widths, self.arrays), shown, progress)

    def predict(self, study: Study, progress: Progress = quiet) -> Prediction:
        contrasts = self.usable(study.channels)
        progress(0, "Normalizing")
        study = replace(study, channels={name: study.channels[name] for name in contrasts})
        regions = self.regions(Shown.of(study), progress)
        if self.surgery_blind:
            keep_fluid_in_tumour(regions)
        return prediction_from(regions, study, self.relabeling, self.has_parts)

    def stored(self) -> tuple[Metadata, Arrays]:
        metadata = {"widths": self.widths, "inputs": self.contrasts, "parts": self.has_parts, "training": self.training}
        metadata |= {"t1c_suffices": self.t1c_suffices, "surgery_blind": self.surgery_blind}
        return metadata | self.relabeling.stored(), self.arrays

    @classmethod
    def from_stored(cls, metadata: Metadata, arrays: Arrays) -> "NetworkModel":
        widths, contrasts = tuple(metadata["widths"]), tuple(metadata["inputs"])
        require(all(width in range(1, _MOST_CHANNELS + 1) for width in widths), "a layer's width is out of range")
        require(contrasts == tuple(name for name in CONTRASTS if name in contrasts), "it needs an unknown contrast")
        if of_0_2 := arrays["stem/weight"].shape[1] == OPERATED:  # With zeros for the new inputs it answers as it did.
            arrays = arrays | {"stem/weight": np.pad(arrays["stem/weight"], ((0, 0), (0, INPUTS - OPERATED)))}
        expected: dict[str, tuple[type, tuple[int, ...]]] = {}
        for name, layer in layers(widths).items():
            expected[f"{name}/weight"] = np.float16, (layer.outputs, layer.side**3 * layer.inputs)
            for vector in ("bias", "scale", "mean", "variance") if layer.activated else ("bias",):
                expected[f"{name}/{vector}"] = np.float32, (layer.outputs,)
        require(arrays.keys() == expected.keys(), "its layers are not the network's")
        for name, array in arrays.items():
            require_array(array, *expected[name], name)
            require(not name.endswith("variance") or array.min() >= 0, f"{name} is negative")
        has_parts, t1c_suffices = bool(metadata["parts"]), bool(metadata.get("t1c_suffices"))
        relabeling = Relabeling.from_stored(metadata)
        blind = of_0_2 or bool(metadata.get("surgery_blind"))
        return cls(widths, arrays, contrasts, has_parts, t1c_suffices, relabeling, dict(metadata["training"]), blind)
