"""Scans with their labels, and the brushes with which simulations paint them.

Arrays have 1 mm voxels. Intensities are in spreads (half the 16–84% range) from the healthy brain's median.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from GliomaLib.core.contrasts import FLUID_SIGNS
from GliomaLib.core.filters import gaussian
from GliomaLib.simulation.augmentation import smooth_field

Levels = dict[str, float]  # An intensity for each contrast

LEAST_TARGET_MM3 = 800  # A smaller part of a tumour is not worth cutting out or hollowing.
_FLUID_PERCENTILE = 98.5
_DARKEST_SURROUNDINGS = -0.4  # Without a T1, a wall that is no brighter than plain brain cannot be told to enhance.
_BRIGHTEST = 6.0


@dataclass
class Tissue:
    """Scans with their labels, which a simulation changes in place. Labels are the fraction of each voxel."""

    scans: dict[str, np.ndarray]
    brain: np.ndarray
    whole: np.ndarray
    core: np.ndarray
    enhancing: np.ndarray
    cavity: np.ndarray
    fluid: Levels  # Of this patient's cerebrospinal fluid

    def paint(self, levels: Levels, weight: np.ndarray, texture: np.ndarray | float = 0.0) -> None:
        for name in levels.keys() & self.scans.keys():
            scan = self.scans[name]
            scan += (weight * (scan != 0)) * (levels[name] + texture - scan)

    def label_enhancing(self, share: np.ndarray) -> None:
        for region in (self.whole, self.core, self.enhancing):
            np.maximum(region, share, out=region)

    def field(self, random: np.random.Generator, knots: int) -> np.ndarray:
        return smooth_field(self.brain.shape, random, knots)

    def noise(self, random: np.random.Generator) -> np.ndarray:
        noise = gaussian(random.standard_normal(self.brain.shape, np.float32), random.uniform(0.4, 1))
        return np.asarray(noise * np.float32(max(random.uniform(-0.04, 0.3), 0) / noise.std()))

    def ventricles(self) -> np.ndarray:
        like_fluid = [
            scan * (1 if self.fluid[name] > 0 else -1) > 0.6 * abs(self.fluid[name])
            for name, scan in self.scans.items()
        ]
        return gaussian(np.all(like_fluid, axis=0) & (self.whole < 0.5), 1.5) > 0.7  # Sulci are too thin for this.

    def with_protein(self, fraction: float, random: np.random.Generator) -> Levels:
        """From clear fluid at 0 to fluid so rich in protein that FLAIR no longer darkens it, at 1."""
        dark = random.uniform(-2.5, -0.7)
        protein = {"t1": dark, "t1c": dark, "t2": self.fluid.get("t2", 0), "flair": random.uniform(-1, 4)}
        return {name: level + fraction * (protein[name] - level) for name, level in self.fluid.items()}


def fluid_levels(scans: Mapping[str, np.ndarray], healthy: np.ndarray) -> Levels:
    """The intensities of the ventricles, as those of the most fluid-like voxels well inside the brain."""
    sample = (slice(None, None, 2),) * 3
    deep = gaussian(healthy[sample], 2) > 0.97
    values = {name: scan[sample][deep if deep.any() else healthy[sample]] for name, scan in scans.items()}
    likeness = np.sum([FLUID_SIGNS[name] * value for name, value in values.items()], axis=0)
    fluid = likeness >= np.percentile(likeness, _FLUID_PERCENTILE)
    return {name: float(np.median(value[fluid])) for name, value in values.items()}


def oedema_levels(random: np.random.Generator) -> Levels:
    dark = random.uniform(-1.5, -0.2)
    return {"t1": dark, "t1c": dark, "t2": random.uniform(1, 2.5), "flair": random.uniform(1.8, 3.5)}


def blood_levels(random: np.random.Generator) -> Levels:
    bright = random.uniform(0.5, 4)
    t2 = random.uniform(1.5, 4) if random.random() < 0.7 else random.uniform(-2, 0.5)
    return {"t1": bright, "t1c": bright * random.uniform(0.6, 1.1), "t2": t2, "flair": t2 + random.uniform(-0.5, 2.5)}


def add_haemosiderin(tissue: Tissue, space: np.ndarray, filled: np.ndarray, random: np.random.Generator) -> None:
    """The dark lining that old blood leaves in the mask `space`, of whose voxels `filled` gives the fractions."""
    lining = (4 * (1 - gaussian(space, random.uniform(0.8, 1.8)))).clip(max=1) * filled
    dark = random.uniform(-3, -1)
    tissue.paint({"t1": dark / 2, "t1c": dark / 2, "t2": dark, "flair": dark}, lining)


def paint_enhancement(
    tissue: Tissue, wall: np.ndarray, before: float | None, noise: np.ndarray, random: np.random.Generator
) -> None:
    """Brighten a wall unevenly on T1C. It gets the level `before` on T1, or else stays as it is there."""
    outside = (gaussian(wall, 2) > 0.03) & (wall < 0.1) & (tissue.brain > 0) & (tissue.enhancing + tissue.cavity < 0.1)
    around = float(np.median(tissue.scans["t1c"][outside])) if "t1c" in tissue.scans and outside.any() else 0.0
    if "t1" not in tissue.scans:
        around = max(around, _DARKEST_SURROUNDINGS)
    elif before is not None:
        around = max(around, before)
        tissue.paint({"t1": before}, wall * (1 - tissue.enhancing), noise)
    added = np.exp(random.uniform(-0.6, 1.6) + random.uniform(0.1, 0.5) * tissue.field(random, 10))
    brightness = np.minimum(around + added, _BRIGHTEST) + noise
    tissue.paint({"t1c": 0}, wall ** random.uniform(1, 3) * (1 - tissue.enhancing), brightness)


def offsets_from(point: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return np.ix_(
        *[np.arange(length, dtype=np.float32) - np.float32(at) for length, at in zip(shape, point, strict=True)]
    )


def along(offsets: tuple[np.ndarray, ...], direction: np.ndarray) -> np.ndarray:
    z, y, x = (offset * np.float32(step) for offset, step in zip(offsets, direction, strict=True))
    return np.asarray(z + y + x)


def lump(shape: tuple[int, ...], centre: np.ndarray, radii: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An ellipsoid at any angle, which is 1 at its centre and 1/e at its surface."""
    axes, _ = np.linalg.qr(random.normal(size=(3, 3)))
    offsets = offsets_from(centre, shape)
    z, y, x = (along(offsets, axis / radius) ** 2 for axis, radius in zip(axes, radii, strict=True))
    return np.asarray(np.exp(-np.minimum(z + y + x, 20)))


def radii_between(least_mm: float, most_mm: float, random: np.random.Generator) -> np.ndarray:
    """Three similar radii, with small ones as likely as large."""
    return np.asarray(np.exp(random.uniform(np.log(least_mm), np.log(most_mm)) + random.normal(0, 0.2, 3)))


def remnant(tissue: Tissue, random: np.random.Generator) -> np.ndarray:
    """Where the core stays as it is: nowhere, or on one side."""
    core = tissue.core > 0.5
    if random.random() < 0.4 or not core.any():
        return np.zeros(core.shape, np.float32)
    side = tissue.field(random, 5)
    return gaussian(side > np.percentile(side[core], random.uniform(45, 93)), 1)


def replace_core_by_oedema(
    tissue: Tissue, residual: np.ndarray, paintable: np.ndarray | float, noise: np.ndarray, random: np.random.Generator
) -> None:
    """But for the `residual`."""
    if not tissue.enhancing.any():
        return
    oedema = (tissue.whole > 0.5) & (tissue.core < 0.5)
    levels = oedema_levels(random)
    if oedema.any():
        levels = {name: float(scan[oedema].mean()) for name, scan in tissue.scans.items()}
    weight = (4 * gaussian(tissue.core, 1.5)).clip(max=1) * (1 - residual) * tissue.whole * paintable
    tissue.paint(levels, weight, noise + 0.2 * tissue.field(random, 14))
    tissue.core *= residual
    tissue.enhancing *= residual
