"""Tissue maps from the scans, for users without SPM or FSL."""

import numpy as np

from GliomaLib.anatomy.atlas import TISSUES, best_for_atlas, register_atlas, shipped_atlas
from GliomaLib.anatomy.tissue_maps import TissueMaps
from GliomaLib.core.filters import WeightedMeans, double, gaussian, halve
from GliomaLib.core.study import Study

_PRIOR_WEIGHT = 0.3  # The atlas is only affinely aligned, so it breaks ties and no more.
_GREY_PERCENT = (48, 60)  # Of grey and white together


def estimate_tissues(study: Study, lesion: np.ndarray) -> TissueMaps:
    """Classify the study's T1, or else its T1C; with neither, the atlas decides alone.

    Inside the `lesion`, whose intensities mislead, the atlas decides between grey and white.
    """
    contrast, atlas = best_for_atlas(study.channels), shipped_atlas()
    to_atlas = register_atlas(atlas, study.image(contrast), contrast)
    priors = np.stack([atlas.on(study.grid, name, to_atlas) for name in TISSUES]) + np.float32(0.02)
    maps = priors / priors.sum(axis=0) * (study.brain & ~lesion)
    if contrast in ("t1", "t1c"):
        seen = study.brain & ~lesion & (study.channels[contrast] != 0)
        maps = np.where(seen, classify_t1(study.channels[contrast], seen, priors**_PRIOR_WEIGHT), maps)
    fluid = _free_fluid(study.channels, study.brain & ~lesion)
    maps *= 1 - fluid
    maps[0] += fluid
    maps[1:, lesion] = priors[1:, lesion] / priors[1:, lesion].sum(axis=0)
    return TissueMaps.from_arrays(study.grid, csf=maps[0], gm=maps[1], wm=maps[2])


def _free_fluid(channels: dict[str, np.ndarray], healthy: np.ndarray) -> np.ndarray:
    """How surely a voxel is CSF by being bright in T2 and dark in FLAIR or T1. Many T1s show ventricles as grey."""
    other = next((name for name in ("flair", "t1", "t1c") if name in channels), None)
    nowhere = np.zeros(healthy.shape, np.float32)
    if other is None or "t2" not in channels:
        return nowhere
    seen = healthy & (channels["t2"] != 0) & (channels[other] != 0)
    if not seen.any():
        return nowhere
    typical, brightest = np.percentile(channels["t2"][seen][::5], [50, 99]).astype(np.float32)
    brightness = (channels["t2"] - typical) / max(brightest - typical, np.float32(1e-6))
    dark = channels[other] < np.percentile(channels[other][seen][::5], 25)
    return np.asarray(np.clip((brightness - 0.4) / 0.25, 0, 1) * (seen & dark), np.float32)


def classify_t1(t1: np.ndarray, tissue: np.ndarray, priors: np.ndarray | None = None) -> np.ndarray:
    """CSF, grey and white probabilities (3, z, y, x): three classes of equal variance under a smooth bias field."""
    tissue = tissue & (t1 != 0)
    low, high = np.percentile(t1[tissue][::5], [0.5, 99])
    values = np.clip((t1 - np.float32(low)) / np.float32(high - low), 0, 1.05)
    values = WeightedMeans(tissue)(values, 0.6)
    # A generous brain mask holds a rim of bone, darker than CSF, which would take the darkest class for itself.
    deep = values[tissue & (gaussian(t1 != 0, 3.0) > 0.97)]
    inner = tissue & (values >= (np.percentile(deep[::5], 0.1) if len(deep) else 0))

    for _ in range(3):
        means, deviation = _three_means(values[inner][::11])
        solid = inner & (values > (means[0] + means[1]) / 2)
        residual = values - np.where(values > (means[1] + means[2]) / 2, means[2], means[1])
        values = values - double(gaussian(halve(residual * solid), 10) / (gaussian(halve(solid), 10) + 1e-3))
    means, deviation = _three_means(values[inner][::11])

    distances = ((values[tissue] - means[:, None]) / deviation) ** 2
    likelihood = np.exp(-0.5 * (distances - distances.min(axis=0))) * (1 if priors is None else priors[:, tissue])
    maps = np.zeros((3, *t1.shape), np.float32)
    maps[:, tissue] = likelihood / likelihood.sum(axis=0)
    return maps


def _three_means(values: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """k-means, darkest first, and the deviation within classes.

    Grey matter is held to a likely fraction: in a T1 of low contrast, it would merge with white.
    """
    means = np.percentile(values, [6, 42, 84])
    for _ in range(25):
        borders = (means[:-1] + means[1:]) / 2
        borders[1] = np.clip(borders[1], *np.percentile(values[values > borders[0]], _GREY_PERCENT))
        classes = np.searchsorted(borders, values)
        means = (np.bincount(classes, values, 3) + means) / (np.bincount(classes, minlength=3) + 1)
    return means.astype(np.float32), np.float32((values - means[classes]).std() + 1e-6)
