"""Changes to a patch that show the network tumours beyond those of the training cases."""

import numpy as np
import torch

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.segmentation.network.architecture import ENHANCING, WHOLE
from GliomaLib.segmentation.network.inputs import SATURATION_SPREADS
from GliomaLib.segmentation.network.training.examples import Example
from GliomaLib.segmentation.network.training.patches import FLAIR, T1, T1C, T2, Patch, blurred, cut_tumour
from GliomaLib.simulation.augmentation import smooth_field

# A small tumour that does not enhance cannot be told from a plaque.
_LEAST_ENHANCING_ML, _LEAST_ML = 1, 3
_LEAST_ZOOM = 0.25


def paste_tumour(patch: Patch, donor: Example, most_ml: float, random: np.random.Generator) -> None:
    """Another patient's tumour, shrunk, in the middle of the patch: as a second lesion, or in another place."""
    least_ml = _LEAST_ENHANCING_ML if donor.has_parts and not donor.barely_enhances else _LEAST_ML
    ml = random.uniform(least_ml**0.5, most_ml**0.5) ** 2
    zoom = float(np.clip((ml / donor.ml[WHOLE]) ** (1 / 3), _LEAST_ZOOM, 1))
    graft = cut_tumour(donor, zoom, len(patch.brain), random)
    shared = set(patch.given) & set(graft.given)
    if shared & {T2, FLAIR}:
        surroundings = random.uniform(1, 2.5) * blurred(graft.regions[WHOLE], random.uniform(0.6, 1 + 1.5 * zoom))
        weight = surroundings.clamp_(graft.regions[WHOLE], graft.brain) * patch.brain * (1 - patch.regions[WHOLE])
        patch.contrasts.lerp_(graft.contrasts, weight)
        patch.contrasts[[index for index in range(len(CONTRASTS)) if index not in shared]] = 0
        patch.regions.lerp_(graft.regions, weight)
        patch.has_parts &= graft.has_parts
        patch.has_core &= graft.has_core


def vary_conspicuity(patch: Patch, random: np.random.Generator) -> None:
    """A lesion that stands out more or less, and unevenly."""
    unevenness = torch.from_numpy(smooth_field(patch.brain.shape, random))
    weight = (2 * blurred(patch.regions[WHOLE], 4)).clamp_(max=1)
    strengths = random.uniform(-0.6, 0.25, len(CONTRASTS))
    strengths[T1] = strengths[T1C]  # Or their difference would pass for enhancement.
    for contrast, strength in zip(patch.contrasts, strengths, strict=True):
        contrast *= torch.exp(weight * (strength + 0.15 * unevenness))


def vary_enhancement(patch: Patch, random: np.random.Generator) -> None:
    """Another dose of contrast agent, or another delay after it: in the tumour, or in the vessels too."""
    t1c = patch.contrasts[T1C]
    if random.random() < 0.2:  # All of the enhancing tumour alike, however faint it was
        excess = blurred(patch.regions[ENHANCING], 0.5) * (t1c != 0)
        t1c.add_(excess * (1 - t1c / SATURATION_SPREADS).clamp_(0, 1), alpha=random.uniform(0.5, 3))
        return
    t1 = patch.contrasts[T1]
    before = torch.where(t1 != 0, t1, t1c) if T1 in patch.given and random.random() < 0.7 else random.uniform(-0.8, 0.7)
    excess = (t1c - before).clamp_(min=0) * (t1c != 0)
    if random.random() < 0.6:
        excess *= (2.5 * blurred(patch.regions[WHOLE], 3)).clamp_(max=1)
    gain = float(np.exp(random.uniform(-0.9, 0.7)) - 1)
    t1c.add_(excess * (1 - t1c / SATURATION_SPREADS).clamp_(0, 1), alpha=gain)


def remove_enhancement(patch: Patch, bright_before_contrast: bool) -> None:
    """Make T1 and T1C alike in the tumour: both dark, as in a low-grade one, or both bright, as with blood."""
    if patch.has_parts and {T1, T1C} <= set(patch.given):
        source, target = (T1C, T1) if bright_before_contrast else (T1, T1C)
        weight = (4 * blurred(patch.regions[WHOLE], 2)).clamp_(max=1) * patch.brain
        patch.contrasts[target].lerp_(patch.contrasts[source], weight)
        patch.regions[ENHANCING] = 0
