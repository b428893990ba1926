"""Cutting training patches out of labelled studies, at any angle and scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import along_axes, gaussian
from GliomaLib.segmentation.network.architecture import CAVITY, REGIONS
from GliomaLib.segmentation.network.inputs import saturated, unsaturated
from GliomaLib.segmentation.network.training.examples import Example
from GliomaLib.simulation.tissue import Levels, Tissue

T1, T1C, T2, FLAIR = (CONTRASTS.index(name) for name in ("t1", "t1c", "t2", "flair"))
_TURN_CHANCE, _SWAP_CHANCE = 0.6, 0.3
_MOST_DEGREES, _MOST_LOG_SCALE = 25, 0.22
_AROUND_TUMOUR_MM = 8


@dataclass
class Patch:
    contrasts: torch.Tensor  # (contrast, z, y, x); zero where there is no data
    brain: torch.Tensor
    regions: torch.Tensor  # (region, z, y, x), the fraction of each voxel
    has_parts: bool
    has_core: bool  # Without parts, an estimated one
    fluid: Levels
    operated: bool  # What the network is told
    earlier: np.ndarray | None = None  # And where it is told that the tumour lay before
    rescan: bool = False  # Of the patch before it in the batch

    @property
    def given(self) -> list[int]:
        return [index for index, contrast in enumerate(self.contrasts) if contrast[::4, ::4, ::4].any()]

    def tissue(self) -> Tissue:
        """The same memory, for a simulation to change."""
        scans = {name: scan for name, scan in zip(CONTRASTS, self.contrasts.numpy(), strict=True) if name in self.fluid}
        whole, core, enhancing, cavity = self.regions.numpy()
        return Tissue(scans, self.brain.numpy(), whole, core, enhancing, cavity, self.fluid)


def blurred(mask: torch.Tensor, mm: float) -> torch.Tensor:
    return torch.from_numpy(gaussian(mask.numpy(), mm))


def cut_patch(example: Example, centre: np.ndarray, side: int, random: np.random.Generator) -> Patch:
    """The cube around `centre`, mirrored at random, and often turned and stretched about one axis."""
    if random.random() < _TURN_CHANCE:
        return _patch_of(_rescaled(_turned_cube(example, centre, side, random), saturated), example, random)
    return _patch_of(_stacked(example, centre, np.full(3, side), (0, 1, 2, 3)), example, random)


def cut_tumour(example: Example, zoom: float, side: int, random: np.random.Generator) -> Patch:
    """The example's tumour, shrunk to `zoom` times its width, in the middle of a cube."""
    voxels = example.centres["tumour"]
    centre = np.median(voxels, axis=0).astype(int)
    sides = np.minimum(2 * (np.abs(voxels - centre).max(axis=0) + _AROUND_TUMOUR_MM), int(side / zoom))
    matrices = []
    for length in sides:
        landing = zoom * (np.arange(length) - length / 2) + side / 2
        matrices.append((zoom * np.maximum(1 - np.abs(np.subtract.outer(np.arange(side), landing)), 0)).astype("f4"))
        matrices[-1] /= np.maximum(matrices[-1].sum(axis=1, keepdims=True), 1e-3)
    stack = _rescaled(_stacked(example, centre, sides, (0, 1, 2, 3)), unsaturated).numpy()
    shrunk = torch.from_numpy(np.stack([along_axes(each, matrices) for each in stack]))
    return _patch_of(_rescaled(shrunk, saturated), example, random)


def _rescaled(stack: torch.Tensor, scale: Callable[[np.ndarray], np.ndarray]) -> torch.Tensor:
    """Scans are resampled unsaturated, as real ones are. Or the network never learns that blur widens a bright rim."""
    contrasts = stack[: len(CONTRASTS)].numpy()
    contrasts[:] = scale(contrasts)
    return stack


def _patch_of(stack: torch.Tensor, example: Example, random: np.random.Generator) -> Patch:
    if random.random() < _SWAP_CHANCE:
        stack = stack.permute(0, *(random.permutation(3) + 1).tolist())
    stack = stack.flip([axis for axis in (1, 2, 3) if random.random() < 0.5]).contiguous()
    contrasts, brain, regions = stack.split([len(CONTRASTS), 1, REGIONS])
    inside, has_core = brain[0].round(), example.has_parts or "core" in example.centres
    return Patch(
        contrasts.mul_(inside),
        inside,
        regions.mul_(inside),
        example.has_parts,
        has_core,
        example.fluid,
        example.operated,
    )


def _stacked(example: Example, centre: np.ndarray, sides: np.ndarray, order: tuple[int, ...]) -> torch.Tensor:
    """Contrasts, brain and regions in a box, zero beyond the study, as (channel, z, y, x) stored in `order`."""
    starts = centre - sides // 2
    low, high = starts.clip(0, example.depth.shape), (starts + sides).clip(0, example.depth.shape)
    source, target = (tuple(map(slice, low - origin, high - origin)) for origin in (0, starts))
    stack = torch.empty_permuted((len(CONTRASTS) + 1 + REGIONS, *sides.tolist()), order).zero_()
    contrasts, (brain,), regions = stack[(slice(None), *target)].split([len(CONTRASTS), 1, REGIONS])
    contrasts.copy_(example.contrasts[(slice(None), *source)])
    brain.copy_(example.depth[source])
    for level, region in enumerate(regions[:CAVITY], 1):
        torch.sub(brain, level, out=region).clamp_(0, 1)
    if example.cavity is not None:
        regions[CAVITY] = example.cavity[source]
    brain.clamp_(max=1)
    return stack


def _turned_cube(example: Example, centre: np.ndarray, side: int, random: np.random.Generator) -> torch.Tensor:
    """Every slice is resampled alike, by weighted sums of whole rows: many times faster than resampling in 3D."""
    angle = np.radians(random.uniform(-_MOST_DEGREES, _MOST_DEGREES))
    scales = np.exp(random.uniform(-_MOST_LOG_SCALE, _MOST_LOG_SCALE) + random.normal(0, 0.04, 2))
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scales
    points = (np.indices((side, side)).reshape(2, -1).T - (side - 1) / 2) @ matrix.T
    points -= points.min(axis=0)
    corners = points.astype(int)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    weights = (1 - np.abs(corners - points[:, None])).prod(axis=-1)

    *plane, pivot = random.permutation(3).tolist()
    sides = np.full(3, side)
    sides[plane] = corners.max(axis=(0, 1)) + 1
    order = (plane[0] + 1, plane[1] + 1, 0, pivot + 1)
    rows = _rescaled(_stacked(example, centre, sides, order), unsaturated).permute(order).flatten(2).flatten(0, 1)
    indices = torch.from_numpy(corners @ [sides[plane[1]], 1])
    turned = functional.embedding_bag(indices, rows, mode="sum", per_sample_weights=torch.from_numpy(weights).float())
    return turned.view(side, side, -1, side).permute(*np.argsort(order).tolist())
