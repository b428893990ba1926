"""Simulated fluid that no surgeon made: a tumour's cysts and bleeds, thin enhancing rings, and dilated ventricles."""

import numpy as np

from GliomaLib.core.filters import gaussian
from GliomaLib.simulation.tissue import (
    LEAST_TARGET_MM3,
    Tissue,
    add_haemosiderin,
    blood_levels,
    lump,
    oedema_levels,
    paint_enhancement,
    radii_between,
    remnant,
    replace_core_by_oedema,
)


def add_cyst(tissue: Tissue, bled: bool, random: np.random.Generator, bare: bool = False) -> np.ndarray:
    """Hollow a tumour out, or let a cyst bulge from it. The fluid or blood is core. Returns its share of each voxel.

    The ventricles are painted too, so that the paint alone does not give a cyst away. A `bare` cyst is left for
    the caller to wall, and is no speck, which a thick wall would turn into a nodule.
    """
    enhances, noise = bool(tissue.enhancing.any()), tissue.noise(random)
    kind = random.choice(["ring", "bulge", "hollow"], p=[0.75, 0.1, 0.15] if enhances and not bled else [0, 0.3, 0.7])
    if kind == "ring":
        shape = _emptied_core(tissue, noise, random)
    else:
        shape = _bulge(tissue, random) if kind == "bulge" else _hollow(tissue, random)
    if np.count_nonzero(shape) < (LEAST_TARGET_MM3 if bare else 1):  # A small tumour has no room in it.
        shape = _bulge(tissue, random)
    cyst = gaussian(shape, random.uniform(0.3, 0.9)) * tissue.brain
    if not shape.any():
        return cyst
    tissue.paint(tissue.fluid, gaussian(tissue.ventricles(), 0.6), noise)
    if not bare and (kind != "hollow" or random.random() < 0.6):
        _add_wall(tissue, shape, kind == "ring" or (enhances and random.random() < 0.55), noise, random)
    contents = blood_levels(random) if bled else tissue.with_protein(max(random.uniform(-0.3, 1), 0), random)
    tissue.paint(contents, cyst, noise + random.uniform(0, 0.25) * tissue.field(random, 12))
    if bled and random.random() < 0.7:
        add_haemosiderin(tissue, shape, cyst, random)
    for region in (tissue.whole, tissue.core):
        np.maximum(region, cyst, out=region)
    tissue.enhancing *= 1 - cyst**2  # Raters give a ring the voxels that it half fills.
    return cyst


def _emptied_core(tissue: Tissue, noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The whole core, but for a nodule on one side. A new wall is then all that enhances."""
    nodule = remnant(tissue, random)
    shape = gaussian(tissue.core * (1 - nodule), random.uniform(2, 4)) > random.uniform(0.3, 0.55)
    if shape.any():
        replace_core_by_oedema(tissue, nodule, 1, noise, random)
    return np.asarray(shape)


def _hollow(tissue: Tissue, random: np.random.Generator) -> np.ndarray:
    """All of the core or the tumour but a shell, or some chambers in that."""
    host = tissue.core if tissue.core.sum() > LEAST_TARGET_MM3 and random.random() < 0.8 else tissue.whole
    depth = gaussian(host, random.uniform(1.5, 3.5))
    room = depth > random.uniform(0.62, 0.88) + 0.05 * tissue.field(random, 8)
    if room.any() and random.random() < 0.4:
        centres = random.choice(np.argwhere(room), random.integers(1, 4))
        room &= np.max([lump(room.shape, centre, radii_between(8, 24, random), random) for centre in centres], 0) > 0.4
    return gaussian(room, 1.5) > 0.5


def _bulge(tissue: Tissue, random: np.random.Generator) -> np.ndarray:
    host = np.argwhere((tissue.core if tissue.core.any() else tissue.whole) > 0.5)
    if not len(host):
        return np.zeros(tissue.brain.shape, bool)
    ball = lump(tissue.brain.shape, random.choice(host), radii_between(10, 28, random), random)
    inside = (ball * (1 + 0.15 * tissue.field(random, 8)) > 0.4) & (gaussian(tissue.brain, 3) > 0.8)
    return gaussian(inside, 2) > 0.5


def _add_wall(tissue: Tissue, cyst: np.ndarray, enhances: bool, noise: np.ndarray, random: np.random.Generator) -> None:
    """A wall of about 1 to 3 mm."""
    nearness = gaussian(cyst, 2)
    wall = gaussian(nearness > random.uniform(0.1, 0.24) * np.exp(0.2 * tissue.field(random, 8)), 0.6) * tissue.brain
    levels = oedema_levels(random)
    if not enhances and random.random() < 0.6:
        # Compressed brain, which is as bright as white matter before the agent too
        levels |= dict.fromkeys(("t1", "t1c"), random.uniform(0, 1.3))
    tissue.paint(levels, wall * (1 - tissue.core), noise)
    if enhances:
        paint_enhancement(tissue, wall, levels["t1"], noise, random)
        tissue.label_enhancing(wall)  # All over, however faint it gets
    for region in (tissue.whole, tissue.core):
        np.maximum(region, wall, out=region)


def dilate_ventricles(tissue: Tissue, hydrocephalus: bool, random: np.random.Generator) -> None:
    """Unevenly, as when a mass has been removed or the brain beside them has scarred. They are no cavity."""
    ventricles = tissue.ventricles()
    pull = (random.uniform(0.5, 1.5) + 0.7 * tissue.field(random, 3)).clip(min=0)
    mm, level = (random.uniform(5, 12), random.uniform(0.02, 0.07)) if hydrocephalus else (random.uniform(2, 5), 0.2)
    wider = (gaussian(ventricles, mm) * pull > level) | ventricles
    wider &= (gaussian(tissue.brain, 4) > 0.9) | ventricles
    weight = gaussian(wider, random.uniform(0.5, 1.2)) * tissue.brain * (1 - tissue.core) * (1 - tissue.cavity)
    tissue.paint(tissue.fluid, weight, tissue.noise(random))
    tissue.whole *= 1 - weight * (tissue.core == 0)
