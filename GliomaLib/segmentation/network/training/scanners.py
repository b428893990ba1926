"""Changes to a patch that show the network scanners and protocols beyond those of the training cases.

A scanner blurs before the extremes are squeezed, so that what is bright spreads farther than what is dark.
"""

import numpy as np
import torch

from GliomaLib.core.filters import gaussian
from GliomaLib.segmentation.network.architecture import WHOLE
from GliomaLib.segmentation.network.inputs import saturated, unsaturated
from GliomaLib.segmentation.network.training.patches import FLAIR, T1, T1C, T2, Patch, blurred
from GliomaLib.simulation.augmentation import smooth_field, with_thick_slices


def vary_scanner(patch: Patch, random: np.random.Generator) -> None:
    """Each contrast with its own gain, shading, noise, resolution and slight misalignment."""
    clinical = random.random() < 0.55 and patch.has_parts  # The cases without parts are thick-sliced already.
    shadings = {index: _shading(patch.brain.shape, random) for index in (T1C, T2, FLAIR)}
    shadings[T1] = shadings[T1C]  # As `shaded_like` leaves it
    vary_gains(patch, random)
    for index in patch.given:
        contrast = patch.contrasts[index]
        imaged = contrast.sign().abs_()
        contrast += shadings[index]
        if random.random() < 0.15:
            noise = torch.randn(contrast.shape, generator=torch.Generator().manual_seed(int(random.integers(2**31))))
            contrast.add_(noise, alpha=random.uniform(0, 0.35))
        if clinical:
            thickness = random.choice([1, 1, 2, 3, 5] if index in (T1, T1C) else [1, 3, 4, 5, 6])
            array = unsaturated(contrast.numpy())
            array = with_thick_slices(array, thickness, int(random.integers(3)), random.normal(0, 0.5, 3))
            array = gaussian(array, random.uniform(0.2, 0.8))  # Aligning the scans resamples them.
            # Blur narrows the spread by which FLAIR is normalized.
            array *= 1 + (index == FLAIR) * thickness * random.uniform(0, 0.07)
            contrast.copy_(torch.from_numpy(saturated(array)))
        contrast *= imaged


def vary_gains(patch: Patch, random: np.random.Generator) -> None:
    """Above and below the median."""
    for contrast in patch.contrasts:
        contrast.add_(contrast.abs(), alpha=random.normal(0, 0.1)).mul_(np.exp(random.normal(0, 0.12)))


def vary_weighting(patch: Patch, random: np.random.Generator) -> None:
    """Other echo and inversion times: grey and white matter differ more or less, and T2 and FLAIR take after T1."""
    given = patch.given
    if T1 in given:
        white = patch.contrasts[T1].clamp(-1.5, 1.5)
        for index in {T2, FLAIR} & set(given):
            contrast = patch.contrasts[index]
            contrast.addcmul_(white, (-contrast.square() / 4).exp_() * (contrast != 0), value=random.normal(0, 0.25))
    bends = random.normal(0, 0.2, len(patch.contrasts))
    bends[T1] = bends[T1C]
    for index in given:
        patch.contrasts[index].add_(patch.contrasts[index].tanh(), alpha=max(bends[index], -0.5))


def resample(patch: Patch, random: np.random.Generator) -> None:
    """The slight blur of a study that has been moved to another grid."""
    mm = random.uniform(0.4, 0.7)
    gain = 1 + mm * random.uniform(0, 0.2)  # Blur narrows the spread by which a scan is normalized.
    for index in patch.given:
        contrast = patch.contrasts[index].numpy()
        contrast[:] = saturated(gain * gaussian(unsaturated(contrast), mm)) * (contrast != 0)


def haze(patch: Patch, random: np.random.Generator) -> None:
    """A lobe that is smeared and pale on every scan, as from movement near a coil. A tumour would darken T1."""
    weight = torch.from_numpy(smooth_field(patch.brain.shape, random, 3) + random.uniform(0, 1)).clamp_(0, 1)
    weight *= 1 - (2 * blurred(patch.regions[WHOLE], 4)).clamp_(max=1)
    mm, smear = random.uniform(1, 3), random.uniform(0.3, 0.9) * weight
    lifts = random.uniform(0.3, 1.2) * random.uniform(0.5, 1.2, len(patch.contrasts))
    lifts[T1] = lifts[T1C]
    for index in patch.given:
        contrast = patch.contrasts[index]
        imaged = contrast != 0
        contrast.lerp_(blurred(contrast, mm), smear).add_(weight, alpha=lifts[index]).mul_(imaged)


def _shading(shape: tuple[int, ...], random: np.random.Generator) -> torch.Tensor | float:
    offset = random.normal(0, 0.1)
    if random.random() < 0.5:
        return offset
    strength = random.uniform(0, 0.9 if random.random() < 0.25 else 0.3)  # Some scans come uncorrected.
    return offset + strength * torch.from_numpy(smooth_field(shape, random, 3))


def light_one_side(patch: Patch, random: np.random.Generator) -> None:
    """A coil that is nearer to this side of the brain than to the other. Unlike a tumour, it brightens T1 too."""
    light = random.uniform(-0.6, 1.1) + random.uniform(0.1, 0.5) * smooth_field(patch.brain.shape, random, 2)
    gains = random.uniform(0.6, 1.3, len(patch.contrasts))
    gains[T1] = gains[T1C]
    for contrast, gain in zip(patch.contrasts, gains, strict=True):
        contrast.addcmul_(torch.from_numpy(light), contrast.sign().abs_(), value=gain)


def flatten(patch: Patch, random: np.random.Generator) -> None:
    """Much fluid in the brain widens the spread that normalizes it, and draws the median towards itself."""
    gain, pull = random.uniform(0.35, 0.8), random.uniform(0, 0.25)
    tissue = patch.tissue()
    for name, scan in tissue.scans.items():
        scan -= pull * tissue.fluid[name] * (scan != 0)
        scan *= gain


def mismatch_t1(patch: Patch, random: np.random.Generator) -> None:
    """A T1 from another kind of sequence than the T1C: thick and astray. Their difference is no enhancement."""
    if {T1, T1C} <= set(patch.given):
        t1 = patch.contrasts[T1]
        array = unsaturated(t1.numpy())
        array = with_thick_slices(array, random.uniform(3, 7), int(random.integers(3)), random.normal(0, 1.2, 3))
        array += random.uniform(0, 0.3) * smooth_field(t1.shape, random, 5)
        t1.copy_(torch.from_numpy(saturated(array)) * (t1 != 0))


def drop_contrasts(patch: Patch, random: np.random.Generator) -> None:
    """Leave out some scans, or let one stop short. FLAIR or T2 always stays whole."""
    given = patch.given
    needed = [index for index in given if index in (T2, FLAIR)]
    if not needed:
        return
    kept = random.choice(needed)
    chances = {T1: 0.55, T1C: 0.25, T2: 0.7, FLAIR: 0.85}
    short = random.random() < 0.12
    for index in given:
        if index != kept and random.random() < chances[index]:
            first = random.integers(len(patch.brain)) if short else 0
            patch.contrasts[index].movedim(int(random.integers(3)), 0)[first:] = 0


def keep_t1c_and_flair(patch: Patch) -> None:
    if {T1C, FLAIR} <= set(patch.given):
        patch.contrasts[[T1, T2]] = 0


def keep_t1c(patch: Patch, random: np.random.Generator) -> None:
    """T1C alone, or now and then with T1."""
    if T1C in patch.given:
        patch.contrasts[[T2, FLAIR] if random.random() < 0.2 else [T1, T2, FLAIR]] = 0
