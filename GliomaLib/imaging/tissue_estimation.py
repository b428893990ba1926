"""Tissue maps from a T1 alone, for users without SPM or FSL."""

import numpy as np

from GliomaLib.imaging.atlas import TISSUES, best_for_atlas, register_atlas, shipped_atlas
from GliomaLib.imaging.filters import WeightedMeans, double, gaussian, halve
from GliomaLib.imaging.study import Study
from GliomaLib.imaging.tissue_maps import TissueMaps

_PRIOR_WEIGHT = 0.3  # The atlas is only affinely aligned, so it breaks ties and no more.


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
    maps[1:, lesion] = priors[1:, lesion] / priors[1:, lesion].sum(axis=0)
    return TissueMaps.from_arrays(study.grid, csf=maps[0], gm=maps[1], wm=maps[2])


def classify_t1(t1: np.ndarray, tissue: np.ndarray, priors: np.ndarray | None = None) -> np.ndarray:
    """CSF, grey and white probabilities (3, z, y, x): three classes of equal variance under a smooth bias field."""
    tissue = tissue & (t1 != 0)
    low, high = np.percentile(t1[tissue][::5], [0.5, 99])
    values = np.clip((t1 - np.float32(low)) / np.float32(high - low), 0, 1.05)
    values = WeightedMeans(tissue)(values, 0.6)

    for _ in range(2):
        means, deviation = _three_means(values[tissue][::11])
        solid = tissue & (values > (means[0] + means[1]) / 2)
        residual = values - np.where(values > (means[1] + means[2]) / 2, means[2], means[1])
        values = values - double(gaussian(halve(residual * solid), 10) / (gaussian(halve(solid), 10) + 1e-3))
    means, deviation = _three_means(values[tissue][::11])

    distances = ((values[tissue] - means[:, None]) / deviation) ** 2
    likelihood = np.exp(-0.5 * (distances - distances.min(axis=0))) * (1 if priors is None else priors[:, tissue])
    maps = np.zeros((3, *t1.shape), np.float32)
    maps[:, tissue] = likelihood / likelihood.sum(axis=0)
    return maps


def _three_means(values: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """k-means, darkest first, and the deviation within classes."""
    means = np.percentile(values, [6, 42, 84])
    for _ in range(25):
        classes = np.searchsorted((means[:-1] + means[1:]) / 2, values)
        means = (np.bincount(classes, values, 3) + means) / (np.bincount(classes, minlength=3) + 1)
    return means.astype(np.float32), np.float32((values - means[classes]).std() + 1e-6)
