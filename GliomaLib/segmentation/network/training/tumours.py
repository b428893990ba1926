"""Changes to a patch that show the network tumours beyond those of the training cases."""

import numpy as np
import torch

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.segmentation.network.architecture import CORE, ENHANCING, WHOLE
from GliomaLib.segmentation.network.inputs import saturated, unsaturated
from GliomaLib.segmentation.network.training.examples import Example
from GliomaLib.segmentation.network.training.patches import FLAIR, T1, T1C, T2, Patch, blurred, cut_tumour
from GliomaLib.simulation.augmentation import smooth_field

# A small tumour that does not enhance cannot be told from a plaque.
_LEAST_ENHANCING_ML, _LEAST_ML = 1, 3
_LEAST_ZOOM = 0.25
_SEE_THROUGH, _LEAST_SEE_THROUGH_ML = 0.3, 5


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
        # A diffuse glioma leaves the brain's own folds and nuclei to be seen.
        see_through = ml > _LEAST_SEE_THROUGH_ML and random.random() < _SEE_THROUGH
        patch.contrasts.lerp_(graft.contrasts, weight * (random.uniform(0.55, 0.85) if see_through else 1))
        patch.contrasts[[index for index in range(len(CONTRASTS)) if index not in shared]] = 0
        patch.regions.lerp_(graft.regions, weight)
        patch.has_parts &= graft.has_parts
        patch.has_core &= graft.has_core


def infiltrate(patch: Patch, random: np.random.Generator) -> None:
    """A diffuse margin: bright on FLAIR and T2, hardly dark on T1, and with the brain's own structure."""
    tissue, whole = patch.tissue(), patch.regions[WHOLE]
    if not (whole > 0.5).any():
        return
    reach = blurred(whole, random.uniform(5, 10)) * torch.from_numpy(np.exp(0.9 * tissue.field(random, 6)))
    margin = blurred((reach > random.uniform(0.1, 0.35)) | (whole > 0.5), random.uniform(1, 2.5)) * patch.brain
    unlike_fluid = patch.contrasts[FLAIR] + 2 if FLAIR in patch.given else 2.2 - patch.contrasts[T2] + 8 * whole
    margin *= unlike_fluid.clamp_(0, 1) * (1 - blurred(patch.regions[CORE], 3))
    bright, dark = random.uniform(1.7, 3), random.uniform(-0.75, 0)
    looks = {T1: (dark, 0.75), T1C: (dark, 0.75), T2: (bright * random.uniform(0.35, 0.7), 0.75), FLAIR: (bright, 0.4)}
    for index in patch.given:
        contrast, (level, grain) = patch.contrasts[index], looks[index]
        change = (level + (grain - 1) * contrast) * margin * (contrast != 0)
        contrast += change * (1 - whole) if index in (T1, T1C) else change.clamp_(min=0)
    torch.maximum(whole, margin, out=whole)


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
    t1, t1c = (unsaturated(patch.contrasts[index].numpy()) for index in (T1, T1C))
    if random.random() < 0.2:  # All of the enhancing tumour alike, however faint it was
        added = random.uniform(0.5, 3.5) * blurred(patch.regions[ENHANCING], 0.5).numpy()
    else:
        before = (
            np.where(t1 != 0, t1, t1c) if T1 in patch.given and random.random() < 0.7 else random.uniform(-0.8, 0.7)
        )
        added = (t1c - before).clip(min=0) * float(np.exp(random.uniform(-0.9, 0.7)) - 1)
        if random.random() < 0.6:
            added *= (2.5 * blurred(patch.regions[WHOLE], 3)).clamp_(max=1).numpy()
    patch.contrasts[T1C] = torch.from_numpy(saturated(t1c + added * (t1c != 0)))


def remove_enhancement(patch: Patch, bright_before_contrast: bool) -> None:
    """Make T1 and T1C alike in the tumour: both dark, as in a low-grade one, or both bright, as with blood."""
    if patch.has_parts and {T1, T1C} <= set(patch.given):
        source, target = (T1C, T1) if bright_before_contrast else (T1, T1C)
        weight = (4 * blurred(patch.regions[WHOLE], 2)).clamp_(max=1) * patch.brain
        patch.contrasts[target].lerp_(patch.contrasts[source], weight)
        patch.regions[ENHANCING] = 0
