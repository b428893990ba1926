"""Tumours in unusual places, of another brightness, and with blood in them. None of this is training's code."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from GliomaLib.anatomy.structures.labels import Structure
from GliomaLib.anatomy.structures.patient import anatomy_of, structures_on
from GliomaLib.core.filters import bounding_box, centre_of, distances_from
from GliomaLib.core.roles import TUMOUR_ROLES

PLACES = {"cerebellum": (Structure.CEREBELLUM, 12), "brainstem": (Structure.BRAINSTEM, 5)}  # With the mL to paste


def middle_of(structure, study, labels):
    """The deepest voxel of a structure, by the atlas."""
    inside = (
        structures_on(anatomy_of(study, labels.on(study.grid).mask(*TUMOUR_ROLES)).to_atlas, study.grid) == structure
    )
    box = bounding_box(inside & study.brain, 1)
    depth = ndimage.distance_transform_edt(np.pad((inside & study.brain)[box], 1))
    return np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1 + [part.start for part in box]


def pasted(study, voxel, ml, donor, donors_labels):
    """The study with the donor's tumour, shrunk to `ml`, at a voxel; and the mask of that tumour."""
    tumour = donors_labels.on(donor.grid).mask(*TUMOUR_ROLES)
    pieces, _ = ndimage.label(tumour)
    tumour = pieces == np.bincount(pieces[tumour]).argmax()
    step = max((tumour.sum() / (1000 * ml)) ** (1 / 3), 1)
    box = tuple(slice(max(at - 36, 0), at + 36) for at in voxel)
    offset = np.argwhere(tumour).mean(axis=0) - step * (voxel - [part.start for part in box])

    def moved(array):
        return ndimage.affine_transform(array.astype("f"), [step] * 3, offset, study.brain[box].shape, order=1)

    mask, channels = np.zeros_like(study.brain), {}
    mask[box] = (moved(tumour) > 0.5) & study.brain[box]
    weight = ndimage.gaussian_filter(mask[box].astype("f"), 0.8) * (moved(donor.brain) > 0.9)
    for name in study.channels.keys() & donor.channels.keys():
        here, there = (np.percentile(each.channels[name][each.brain][::9], [16, 50, 84]) for each in (study, donor))
        graft = (moved(donor.channels[name]) - there[1]) * np.ptp(here) / np.ptp(there) + here[1]
        channels[name] = scan = study.channels[name].copy()
        scan[box] += weight * (graft - scan[box]) * (scan[box] != 0)
    return replace(study, channels=channels), mask


def brightened(study, tumour, factor):
    """In the mask `tumour`, `factor` times what the contrast agent adds to T1."""
    t1, t1c, healthy = study.channels["t1"], study.channels["t1c"], study.brain & ~tumour
    added = (t1c - t1 * np.median(t1c[healthy]) / np.median(t1[healthy])).clip(min=0)
    return replace(study, channels=study.channels | {"t1c": t1c + np.float32(factor - 1) * added * tumour})


def scaled(study, mask, factor):
    """A cruder change: T1C itself times `factor` in a mask."""
    t1c = study.channels["t1c"]
    return replace(study, channels=study.channels | {"t1c": np.where(mask, t1c * np.float32(factor), t1c)})


def bled(study, tumour):
    """The study with a clot of some days in the middle of the mask `tumour`, bright on every scan; and its mask."""
    depth = ndimage.distance_transform_edt(tumour)
    distance = distances_from(np.unravel_index(depth.argmax(), depth.shape), depth.shape)
    clot, channels = distance < min(0.8 * depth.max(), 13), {}
    rim, weight = ndimage.binary_dilation(clot) & ~clot, ndimage.gaussian_filter(clot.astype("f"), 0.6)
    for name, scan in study.channels.items():
        dark, bright = np.percentile(scan[study.brain & ~tumour][::9], [5, 99.5])
        lined = np.where(rim, dark, scan) if name in ("t2", "flair") else scan
        channels[name] = (lined + weight * (1.2 * bright - lined)).astype("f")
    return replace(study, channels=channels), clot


def lit_unevenly(study, contrast, tumour):
    """A scan that is 30% darker around the mask `tumour` than far from it, as under another coil."""
    distance = distances_from(centre_of(tumour), tumour.shape)
    shaded = study.channels[contrast] * (1 - 0.3 * np.exp(-((distance / 60) ** 2)))
    return replace(study, channels=study.channels | {contrast: shaded})
