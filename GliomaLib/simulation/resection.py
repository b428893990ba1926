"""Simulated resections, from which the network learns cavities: no labelled post-operative scan is at hand.

The idea is from Pérez-García et al. 2021, doi:10.1007/s11548-021-02420-2. Their cavities are cerebrospinal fluid. These
also hold protein, blood or air, have a wall that may enhance, and may leave tumour behind.
"""

import numpy as np

from GliomaLib.core.filters import bounding_box, distance_to, gaussian
from GliomaLib.simulation.tissue import (
    LEAST_TARGET_MM3,
    Tissue,
    add_haemosiderin,
    along,
    blood_levels,
    lump,
    oedema_levels,
    offsets_from,
    paint_enhancement,
    radii_between,
    remnant,
    replace_core_by_oedema,
)

_LEAST_NECROSIS_MM3, _LEAST_CAVITY_MM3 = 3000, 250
_THICKEST_LINING_MM, _THINNEST_TUMOUR_MM, _THICKEST_TUMOUR_MM = 1.9, 2.5, 14
_LINED, _LINED_WITH_BLOOD = 0.75, 0.25


def resect(tissue: Tissue, centre: np.ndarray, random: np.random.Generator, lined: bool = True) -> None:
    """Cut out the tumour, or part of it, or else a lump of brain around the voxel `centre`.

    Unless it is `lined`, the cavity never has a thin line of enhancement.
    """
    residual, necrosis = remnant(tissue, random), tissue.core - tissue.enhancing
    # Real necrosis stands in for some cavities' contents, so that the paint alone does not give a cavity away.
    unpainted = tissue.enhancing.any() and necrosis.sum() > _LEAST_NECROSIS_MM3 and random.random() < 0.2
    cavity = gaussian(necrosis, 1.5) > 0.5 if unpainted else _cavity(tissue, centre, residual, random)
    if np.count_nonzero(cavity) < _LEAST_CAVITY_MM3:  # Nothing could tell it from a sulcus.
        cavity = _cavity(tissue, centre, residual, random)
    if not cavity.any():
        return
    edge, noise = gaussian(cavity, random.uniform(0.3, 1.3)), tissue.noise(random)
    replace_core_by_oedema(tissue, residual, 1 - edge if unpainted else 1, noise, random)
    if random.random() < 0.5:
        _add_gliosis(tissue, cavity, random)
    if not unpainted:
        _fill(tissue, cavity, edge, noise, random)
    for region in (tissue.whole, tissue.core, tissue.enhancing):
        region *= 1 - edge
    np.maximum(tissue.cavity, edge * tissue.brain, out=tissue.cavity)
    if lined and random.random() < _LINED and (tissue.cavity > 0.5).any():
        _line(tissue, random)


def regrow(tissue: Tissue, nodular: bool, random: np.random.Generator) -> None:
    """Tumour in the cavity's wall, all round or as nodules. It is thicker than a lining, as in BraTS 2024."""
    if not (tissue.cavity > 0.5).any():
        return
    mm = random.uniform(*(4, 9) if nodular else (2.2, 6)) * np.exp(random.uniform(0, 0.4) * tissue.field(random, 10))
    grown = _around_cavity(tissue, mm.clip(_THINNEST_TUMOUR_MM, _THICKEST_TUMOUR_MM))
    if nodular and grown.any():
        side = tissue.field(random, 6)
        grown &= side > np.percentile(side[grown], random.uniform(40, 88))
    tissue.label_enhancing(_enhance(tissue, grown, random))


def _line(tissue: Tissue, random: np.random.Generator) -> None:
    """A thin line of enhancement or of blood is no tumour, as in BraTS 2024."""
    lining = _around_cavity(tissue, random.uniform(1, _THICKEST_LINING_MM)) & (tissue.core < 0.5)
    lining &= random.uniform(0, 3) + tissue.field(random, 8) > 0
    if random.random() < _LINED_WITH_BLOOD:
        bright = np.exp(random.uniform(0, 1.6))
        tissue.paint({"t1": bright, "t1c": bright}, gaussian(lining, 0.6))
    else:
        _enhance(tissue, lining, random, gain=random.uniform(1, 1.8))  # Or blur would leave every lining faint.


def _around_cavity(tissue: Tissue, mm: np.ndarray | float) -> np.ndarray:
    cavity = tissue.cavity > 0.5
    box, distance = bounding_box(cavity, int(np.max(mm)) + 1), np.full(cavity.shape, np.inf, np.float32)
    distance[box] = distance_to(cavity[box])
    return _within_reach((distance <= mm) & ~cavity, tissue)


def _enhance(tissue: Tissue, mask: np.ndarray, random: np.random.Generator, gain: float = 1) -> np.ndarray:
    """One brush for lining and tumour, so that only their thickness tells them apart. Returns each voxel's share."""
    wall = gain * np.minimum(gaussian(mask, random.uniform(0.4, 0.8)) * tissue.brain, 1 - tissue.cavity)
    wall = wall.clip(0, 1)
    levels, noise = oedema_levels(random), tissue.noise(random)
    swollen = np.clip(random.uniform(-0.5, 1.5), 0, 1)
    tissue.paint(levels, swollen * wall * (1 - tissue.core), noise)
    paint_enhancement(tissue, wall, levels["t1"] if swollen > 0.5 else None, noise, random)
    return np.asarray(wall)


def _cavity(tissue: Tissue, centre: np.ndarray, residual: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.22:  # Months later, it has shrunk to a slit.
        radii = radii_between(7, 15, random) * [random.uniform(0.35, 0.6), random.uniform(0.6, 0.9), 1]
        slit = lump(tissue.brain.shape, centre, radii, random) * (1 + 0.3 * tissue.field(random, 24)) > 0.4
        return _within_reach(slit, tissue)
    target = tissue.core if tissue.enhancing.any() or random.random() < 0.5 else tissue.whole
    if target.sum() > LEAST_TARGET_MM3 and random.random() < 0.55:
        shape = gaussian(target * (1 - residual), random.uniform(1.5, 5))
        level = random.uniform(0.15, 0.85)  # From a wide margin to a shrunken cavity
    else:
        radii = radii_between(6, 24, random)
        if random.random() < 0.45:  # It has collapsed.
            radii *= [random.uniform(0.3, 0.5), random.uniform(0.5, 0.9), 0.9]
        shape, level = lump(tissue.brain.shape, centre, radii, random), 0.4
    cavity = shape * (1 + random.uniform(0, 0.35) * tissue.field(random, 14)) > level
    if cavity.any() and random.random() < 0.5:  # Or else the way in has closed.
        cavity = gaussian(cavity | _tract(cavity, tissue, random), 1.5) > 0.5
    return _within_reach(cavity & (residual * tissue.core < 0.5), tissue)


def _within_reach(cavity: np.ndarray, tissue: Tissue) -> np.ndarray:
    return np.asarray(cavity & (tissue.brain > 0) & ~tissue.ventricles())


def _tract(cavity: np.ndarray, tissue: Tissue, random: np.random.Generator) -> np.ndarray:
    """The surgeon's way in, from the nearest surface of the brain."""
    outside = 4 * np.argwhere(tissue.brain[::4, ::4, ::4] == 0)
    if not len(outside):
        return cavity
    start = np.argwhere(cavity).mean(axis=0)
    way = outside[np.linalg.norm(outside - start, axis=1).argmin()] - start
    length = max(float(np.linalg.norm(way)), 1.0)
    z, y, x = offsets = offsets_from(start, cavity.shape)
    travelled = along(offsets, way / length)
    radius = random.uniform(0.25, 0.9) * (np.count_nonzero(cavity) / 4.2) ** (1 / 3)
    width = np.float32(radius) * (1 + 0.2 * tissue.field(random, 12))
    return np.asarray((travelled > 0) & (travelled < length + 10) & (z**2 + y**2 + x**2 - travelled**2 < width**2))


def _add_gliosis(tissue: Tissue, cavity: np.ndarray, random: np.random.Generator) -> None:
    """It counts as oedema."""
    patchiness = (1 + 0.8 * tissue.field(random, 8)).clip(min=0)
    gliosis = (8 * gaussian(cavity, random.uniform(2, 6)) * patchiness - 0.5).clip(0, 1)
    gliosis *= (1 - tissue.whole) * tissue.brain * ~tissue.ventricles()
    if "flair" in tissue.scans:
        gliosis *= (tissue.scans["flair"] + 2).clip(0, 1)  # Not in the sulci
    tissue.paint(oedema_levels(random), 0.8 * gliosis)
    tissue.whole += gliosis


def _fill(tissue: Tissue, cavity: np.ndarray, edge: np.ndarray, noise: np.ndarray, random: np.random.Generator) -> None:
    kind = random.random()
    is_blood = kind > (0.35 if np.count_nonzero(cavity) < 6000 else 0.85)  # Small cavities stay full of blood.
    if is_blood:
        levels = blood_levels(random)
    elif kind < 0.25:
        levels = tissue.with_protein(random.uniform(0.3, 1), random)
    else:
        levels = {name: level * random.uniform(0.7, 1.35) for name, level in tissue.fluid.items()}
    tissue.paint(levels, edge, noise + random.uniform(0, 0.15) * tissue.field(random, 12))
    air = dict.fromkeys(tissue.scans, random.uniform(-4.5, -3))
    for contents, chance in ((blood_levels(random), 0.3), (tissue.fluid, 0.15), (air, 0.1)):
        if random.random() < chance:
            where = tissue.field(random, int(random.choice([2, 8, 16])))
            pocket = gaussian(where > np.percentile(where[cavity], random.uniform(55, 90)), 0.8)
            tissue.paint(contents, pocket * edge, noise)
    if random.random() < (0.7 if is_blood else 0.3):
        add_haemosiderin(tissue, cavity, edge, random)
