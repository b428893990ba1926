"""Labelled studies as training holds them, with the places that patches are cut from."""

from dataclasses import dataclass

import numpy as np
import torch

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import bounding_box, gaussian
from GliomaLib.segmentation.network.inputs import as_shown, normalized
from GliomaLib.simulation.tissue import Levels, fluid_levels

_CENTRES_KEPT = 2000
# As fractions of the brain's box: from below, from the front, and from the right
_CEREBELLUM = ((0.05, 0.27), (0.62, 0.88), (0.2, 0.8))
_BRAINSTEM = ((0.1, 0.36), (0.48, 0.6), (0.44, 0.56))
_LEAST_CORE_MM3, _BARELY_ENHANCING = 3000, 0.25  # Of the core


@dataclass(frozen=True)
class Example:
    """A study of about 30 MB."""

    contrasts: torch.Tensor  # (contrast, z, y, x), float16, normalized
    depth: torch.Tensor  # 0 outside the brain, 1 healthy, 2 oedema, 3 necrosis, 4 enhancing
    cavity: torch.Tensor | None  # A labelled one, if there is any
    operated: bool
    fluid: Levels
    has_parts: bool  # Or else the labels give the whole tumour only, and any core in `depth` is an estimate
    centres: dict[str, np.ndarray]  # By place, voxels to centre patches on
    given: tuple[str, ...]
    ml: tuple[float, ...]  # Of the whole tumour, the core and the enhancing tumour

    @property
    def barely_enhances(self) -> bool:
        _, core, enhancing = self.ml
        return self.has_parts and 1000 * core > _LEAST_CORE_MM3 and enhancing < _BARELY_ENHANCING * core

    def arrays(self) -> list[np.ndarray]:
        return [tensor.numpy() for tensor in (self.contrasts, self.depth, self.cavity) if tensor is not None]

    @classmethod
    def of(
        cls,
        channels: dict[str, np.ndarray],
        brain: np.ndarray,
        regions: np.ndarray,
        cavity: np.ndarray,
        has_parts: bool,
        operated: bool = False,
    ) -> "Example":
        """`regions` counts the nested regions that each voxel lies in, from 0 to 3."""
        scans = as_shown({name: normalized(scan, brain) for name, scan in channels.items()})
        contrasts = np.stack([np.zeros(brain.shape, np.float32) if scan is None else scan for scan in scans])
        depth = ((regions + 1) * brain).astype(np.uint8)
        brightness = contrasts[CONTRASTS.index("flair")] if "flair" in channels else contrasts.max(axis=0)
        healthy, deep = depth == 1, gaussian(brain, 4) > 0.8
        places = {
            "brain": deep,
            "bright": healthy & (brightness > 2),  # Where false tumours arise
            "pale": healthy & (gaussian(brightness * healthy, 5) > 0.6),  # And large ones
            "fluid": healthy & (gaussian(brightness < -1.5, 2) > 0.7),  # Where false cavities do
            "tumour": (depth > 1) | cavity,
            "core": depth > 2,
            "cerebellum": healthy & deep & _share_of_box(brain, _CEREBELLUM),
            "brainstem": healthy & deep & _share_of_box(brain, _BRAINSTEM),
        }
        found = {name: np.flatnonzero(mask) for name, mask in places.items()}
        centres = {
            name: np.column_stack(np.unravel_index(flat[:: 1 + len(flat) // _CENTRES_KEPT], brain.shape))
            for name, flat in found.items()
            if len(flat)
        }
        return cls(
            torch.from_numpy(contrasts).half(),
            torch.from_numpy(depth),
            torch.from_numpy(cavity) if cavity.any() else None,
            operated or bool(cavity.any()),
            fluid_levels({name: contrasts[CONTRASTS.index(name)] for name in channels}, healthy),
            has_parts,
            centres,
            tuple(name for name in CONTRASTS if name in channels),
            tuple(int(np.count_nonzero(depth > level)) / 1000 for level in (1, 2, 3)),
        )


def _share_of_box(brain: np.ndarray, shares: tuple[tuple[float, float], ...]) -> np.ndarray:
    mask = np.zeros_like(brain)
    inner = mask[bounding_box(brain)]
    inner[tuple(slice(int(a * side), int(b * side)) for (a, b), side in zip(shares, inner.shape, strict=True))] = True
    return mask
