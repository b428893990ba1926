"""Patches of white matter that multiple sclerosis or age has left bright. They are no tumour."""

import numpy as np
import torch

from GliomaLib.segmentation.network.architecture import CAVITY, WHOLE
from GliomaLib.segmentation.network.training.patches import FLAIR, T1, T1C, T2, Patch, blurred
from GliomaLib.simulation.augmentation import smooth_field


def paste_plaques(patch: Patch, donor: Patch, random: np.random.Generator) -> None:
    """Real plaques, which `donor` has in the place of a tumour. Both patches show the same part of the brain."""
    weight = (3 * blurred(donor.regions[WHOLE], 1.5)).clamp_(max=1) * donor.brain * _room(patch)
    looks = {T1: donor.contrasts[T1], T1C: donor.contrasts[T1], FLAIR: donor.contrasts[FLAIR]}
    looks[T2] = donor.contrasts[T2] if T2 in donor.given else 0.7 * donor.contrasts[FLAIR]
    gains = random.uniform(0.7, 1.3, len(looks))
    gains[T1] = gains[T1C]
    for index in patch.given:
        patch.contrasts[index].lerp_(looks[index] * gains[index], weight)


def paint_plaques(patch: Patch, random: np.random.Generator) -> None:
    """Spots, and patches along the ventricles."""
    side = len(patch.brain)
    spots, largest_mm = torch.zeros_like(patch.brain), random.uniform(4, 7.5)
    for centre in random.uniform(0.1 * side, 0.9 * side, (random.integers(4, 22), 3)):
        radii = random.uniform(1.2, largest_mm) * np.exp(random.normal(0, 0.22, 3))
        z, y, x = (torch.exp(-(((torch.arange(side) - at) / mm) ** 2)) for at, mm in zip(centre, radii, strict=True))
        spots += z[:, None, None] * (y[:, None] * x)
    if random.random() < 0.6:
        fluid = ((patch.contrasts[FLAIR] < -1.5) | (patch.contrasts[T1] < -2.5)) * (blurred(patch.brain, 8) > 0.97)
        ventricles = blurred(fluid, 1.5) > 0.7  # Sulci are too thin for this.
        patchiness = torch.from_numpy(smooth_field(patch.brain.shape, random, knots=12) + 0.3).clamp_(0, 2)
        spots += random.uniform(3, 14) * blurred(ventricles, random.uniform(4, 7)) * patchiness
    raggedness = 1 + 0.25 * torch.from_numpy(smooth_field(patch.brain.shape, random, knots=24))
    weight = (random.uniform(1.6, 4) * spots * raggedness - 0.5).clamp_(0, 1) * _room(patch)
    darkness = random.uniform(-1.5, 0.3)
    levels = {T1: darkness, T1C: darkness, T2: random.uniform(1, 3), FLAIR: random.uniform(1.8, 5)}
    for index in patch.given:
        contrast = patch.contrasts[index]
        contrast.lerp_(levels[index] + 0.4 * contrast, weight)  # The brain's own grain shows through.


def _room(patch: Patch) -> torch.Tensor:
    """Where a plaque may lie: deep, in no fluid, and away from any tumour."""
    deep = (10 * blurred(patch.brain, 5) - 9).clamp_(min=0)
    away_from_tumour = (1 - 20 * blurred(patch.regions[WHOLE] + patch.regions[CAVITY], 4)).clamp_(min=0)
    not_fluid = (patch.contrasts[FLAIR] + 2).clamp_(0, 1)
    return deep * away_from_tumour * not_fluid
