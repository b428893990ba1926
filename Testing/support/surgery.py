"""Simulated post-operative studies. Each function gives the study, and the mask of what it made."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import bounding_box
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.simulation.resection import resect
from GliomaLib.simulation.tissue import Tissue, fluid_levels


def operated(study, labels, seed):
    """As in training: any contents, wall and remnant."""
    labels, random = labels.on(study.grid), np.random.default_rng(seed)
    whole = labels.mask(*TUMOUR_ROLES)
    healthy, box = study.brain & ~whole, bounding_box(whole, 30)
    levels = {name: np.percentile(scan[healthy][::9], [16, 50, 84]) for name, scan in study.channels.items()}
    scales = {name: (np.float32(median), np.float32((high - low) / 2)) for name, (low, median, high) in levels.items()}
    scans = {name: (study.channels[name] - at) / by + np.float32(1e-4) for name, (at, by) in scales.items()}
    masks = study.brain, whole, labels.mask(*CORE_ROLES), labels.mask(Role.ENHANCING), np.zeros_like(whole)
    tissue = Tissue(
        {name: scan[box] for name, scan in scans.items()},
        *(mask[box].astype(np.float32) for mask in masks),
        fluid_levels(scans, healthy),
    )
    resect(tissue, np.argwhere(tissue.whole).mean(axis=0), random)
    cavity = np.zeros_like(whole)
    cavity[box] = tissue.cavity >= 0.5
    channels = {name: (scans[name] * by + at) * (study.channels[name] != 0) for name, (at, by) in scales.items()}
    return replace(study, channels=channels), cavity


def drained(study, labels, seed):
    """Plainer, and by other code than training's: the core and 2 mm around it become ventricular fluid."""
    labels, random = labels.on(study.grid), np.random.default_rng(seed)
    whole, core = labels.mask(*TUMOUR_ROLES), labels.mask(*CORE_ROLES)
    box, cavity = bounding_box(whole, 4), np.zeros_like(whole)
    if not core.any():
        core[box] = ndimage.binary_erosion(whole[box], iterations=6)
    cavity[box] = ndimage.binary_fill_holes(ndimage.binary_dilation(core[box], iterations=2)) & study.brain[box]
    deep = ndimage.minimum_filter(study.brain, 21) & ~whole
    flair = ndimage.uniform_filter(study.channels["flair"], 3)
    fluid = deep & (flair < np.percentile(flair[deep], 1))
    weight, channels = ndimage.gaussian_filter(cavity[box].astype(np.float32), 0.7), {}
    for name, scan in study.channels.items():
        paint = np.median(scan[fluid]) + 0.1 * scan[deep].std() * random.standard_normal(weight.shape, np.float32)
        channels[name] = scan.copy()
        channels[name][box] += weight * (paint - scan[box]) * (scan[box] != 0)
    return replace(study, channels=channels), cavity


def hollowed(study, labels, seed):
    """By other code again: all of the tumour but a 5 mm shell becomes a fixed fraction of the brain's brightness."""
    random, whole = np.random.default_rng(seed), labels.on(study.grid).mask(*TUMOUR_ROLES)
    box, cavity = bounding_box(whole, 8), np.zeros_like(whole)
    cavity[box] = (ndimage.distance_transform_edt(whole[box]) > 5) & study.brain[box]
    near = ndimage.binary_dilation(whole[box], iterations=6) & ~whole[box] & study.brain[box]
    weight, channels = ndimage.gaussian_filter(cavity[box].astype(np.float32), 1), {}
    for name, scan in study.channels.items():
        level = {"flair": 0.2, "t2": 2.5}.get(name, 0.35)
        paint = np.median(scan[box][near]) * random.normal(level, 0.04, weight.shape).astype(np.float32)
        channels[name] = scan.copy()
        channels[name][box] += weight * (paint - scan[box]) * (scan[box] != 0)
    return replace(study, channels=channels), cavity


def lined(study, cavity, mm, nodule_mm=0):
    """With enhancement `mm` thick around the mask `cavity`, and thicker along its front quarter; and the mask of it."""
    box, line = bounding_box(cavity, 12), np.zeros_like(cavity)
    distance, rows = ndimage.distance_transform_edt(~cavity[box]), np.indices(cavity[box].shape)[1]
    thickness = np.where(rows < np.percentile(rows[cavity[box]], 25), max(mm, nodule_mm), mm)
    line[box] = (distance > 0) & (distance <= thickness) & study.brain[box]
    t1c = study.channels["t1c"].copy()
    bright = 1.7 * np.median(t1c[study.brain])
    t1c[box] += ndimage.gaussian_filter(line[box].astype(np.float32), 0.6) * (bright - t1c[box]) * study.brain[box]
    return replace(study, channels=study.channels | {"t1c": t1c}), line
