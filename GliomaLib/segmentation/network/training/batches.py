"""Batches of patches, with what each voxel teaches."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from GliomaLib.core.filters import halve
from GliomaLib.segmentation.network.architecture import BLOCK, CAVITY, CORE, ENHANCING, INTENSITIES, WHOLE
from GliomaLib.segmentation.network.inputs import Shown, in_blocks, packed
from GliomaLib.segmentation.network.training.curriculum import Curriculum
from GliomaLib.segmentation.network.training.patches import FLAIR, T1, T1C, T2, Patch

RIM_MM = 12  # Of a patch, which only gives the trunk its context
_ESTIMATED_CORE_WEIGHT = 0.4
_UNSEEN_EXTENT_WEIGHT = 0.4  # T1C shows the extent only roughly.


class Batch(NamedTuple):
    """Weights are 0 where a target is unknown or the scans cannot show it, and 1 where it is labelled."""

    inputs: torch.Tensor  # (patch, z, y, x, channel) at 2 mm
    fine: torch.Tensor  # (patch, z, y, x, region, 1 mm voxel) at 2 mm, without the rim
    fine_weights: torch.Tensor  # (patch, z, y, x, region, 1)
    rough: torch.Tensor  # (patch, z, y, x, region, 1) at 4 mm
    rough_weights: torch.Tensor
    rescans: torch.Tensor  # (patch), whether it is a rescan of the one before


def draw_batch(curriculum: Curriculum, patches: int, side: int, random: np.random.Generator) -> Batch:
    drawn = [lesson(patch) for patch in curriculum.patches(patches, side, random)]
    return Batch(*(torch.stack(tensors) for tensors in zip(*drawn, strict=True)))


def lesson(patch: Patch) -> Batch:
    """One patch of a batch."""
    regions = patch.regions.numpy()
    shown = Shown(list(patch.contrasts.numpy()), patch.brain.numpy(), patch.operated, patch.earlier)
    inputs = torch.from_numpy(packed(shown, [side // 2 for side in patch.brain.shape]))
    at2 = torch.from_numpy(np.stack([halve(region) for region in regions]))
    weights = _weights(patch, inputs, at2[WHOLE] > 0)
    inner1, inner2 = ((slice(None), *[slice(RIM_MM // mm, -RIM_MM // mm)] * 3) for mm in (1, 2))
    return Batch(
        inputs,
        torch.from_numpy(in_blocks(regions[inner1])),
        weights[inner2].movedim(0, -1)[..., None],
        functional.avg_pool3d(at2, 2).movedim(0, -1)[..., None],
        -functional.max_pool3d(-weights, 2).movedim(0, -1)[..., None],
        torch.tensor(patch.rescan),
    )


def _weights(patch: Patch, inputs: torch.Tensor, tumour: torch.Tensor) -> torch.Tensor:
    """(region, z, y, x) at 2 mm."""
    weights = torch.ones((len(patch.regions), *tumour.shape))
    if not patch.has_parts:
        # What is no tumour is no core, and what the contrast agent has not brightened does not enhance.
        weights[CORE] = _ESTIMATED_CORE_WEIGHT if patch.has_core else ~tumour
        before, after = (inputs[..., index * BLOCK : (index + 1) * BLOCK] for index in (T1, T1C))
        weights[ENHANCING] = ~tumour | ((after - before).amax(-1) < 0.7)
    weights[CORE:CAVITY] *= inputs[..., INTENSITIES + T1C]
    if not {T2, FLAIR} & set(patch.given):
        weights[WHOLE] = _UNSEEN_EXTENT_WEIGHT
    return weights
