"""Each stage's feature table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from GliomaLib.core.filters import Box, WeightedMeans, bounding_box, gaussian
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.context.features.appearance import (
    Features,
    appearance_features,
    enhancement_slope,
    position_features,
    summary_features,
    with_enhancement,
)
from GliomaLib.segmentation.context.features.detail import detail_features, upsampled_probability_features
from GliomaLib.segmentation.context.features.intensity_correction import IntensityCorrection, fine_box
from GliomaLib.segmentation.context.features.patient_classifier import fit_patient_classifier, patient_probability
from GliomaLib.segmentation.context.features.surroundings import (
    lesion_features,
    probability_features,
    relative_intensity_features,
)
from GliomaLib.segmentation.context.normalized_study import COARSE_MM, NormalizedStudy

REGIONS = ("whole", "core", "enhancing")
"""The nested regions, in the order of every list of probabilities. Without T1C, a list has only the first."""

Table = dict[str, np.ndarray]
"""Each feature's values at the chosen voxels, by name."""

# A voxel is near the tumour if the blurred probability, or the blurred mask of the tumour, is above its level.
_NEAR_PROBABILITY_SIGMA_MM, _NEAR_PROBABILITY_LEVEL = 2, 0.06
_NEAR_MASK_SIGMA_MM, _NEAR_MASK_LEVEL = 5, 0.04
_BOX_MARGIN_VOXELS = 3  # Coarse voxels
_MAX_NORMAL_PROBABILITY = 0.3  # Tissue with a lower tumour probability counts as normal.
_MIN_NORMAL_VOXELS = 1000  # Coarse voxels: 8 mL. With less normal tissue, the whole brain is used.
_MIRROR_SIGMA_MM, _TISSUE_MEAN_SIGMA_MM, _FINE_DEPTH_SIGMA_MM = 4, 8, 1.5
# The "narrow" and "wide" smoothing of the patient classifier's output, in voxels of each grid
_COARSE_CLASSIFIER_SIGMAS, _FINE_CLASSIFIER_SIGMAS = (1, 2), (1, 2.5)


def _gather(*jobs: tuple[Iterable[Features], np.ndarray]) -> Table:
    """Compute groups of features in threads. Each job is some groups, and the flat indices at which to keep them."""
    groups = [(group, voxels) for some, voxels in jobs for group in some]
    picked = in_threads(lambda job: [(name, volume.take(job[1])) for name, volume in job[0]], groups)
    return {name: column for group in picked for name, column in group}


def _within(indices: Sequence[np.ndarray], box: Box) -> np.ndarray:
    """Flat indices within `box`, from indices along each axis of the whole array."""
    offsets = [index - part.start for index, part in zip(indices, box, strict=True)]
    return np.asarray(np.ravel_multi_index(offsets, [part.stop - part.start for part in box]))


def on_fine_grid(coarse: np.ndarray) -> np.ndarray:
    """Repeat each voxel of the 2 mm grid as eight voxels of the 1 mm grid."""
    return coarse.repeat(2, axis=2).repeat(2, axis=1).repeat(2, axis=0)


def first_table(study: NormalizedStudy, voxels: np.ndarray) -> Table:
    """Stage one's features, of appearance and position, for flat indices on the 2 mm grid."""
    brain = WeightedMeans(study.coarse_brain)
    mirror = study.midline.mirrored_voxels(study.coarse_brain.shape)

    def corrected_features(name: str) -> Features:
        channel = study.channels[name]
        corrected = IntensityCorrection.of(channel, brain, remove_residual=False).coarse(channel)
        yield from summary_features(f"{name} corrected", corrected, brain, mirror)

    channels = with_enhancement(study.coarse, enhancement_slope(study.coarse, study.coarse_brain))
    groups = [appearance_features(name, values, brain, mirror) for name, values in channels.items()]
    table = _gather(
        ([*groups, *map(corrected_features, study.channels), position_features(brain, study.midline)], voxels)
    )
    return table | {
        f"{name} brightness": table[f"{name} mean 2"] * channel.spread for name, channel in study.channels.items()
    }


@dataclass
class Context:
    """A study with the previous stage's probabilities on the 2 mm grid: the input of stages two and three."""

    study: NormalizedStudy
    probabilities: list[np.ndarray]

    @cached_property
    def near_tumour(self) -> np.ndarray:
        """The mask of 2 mm voxels that the next stage classifies. All others are taken to be normal."""
        whole = self.probabilities[0]
        possible = gaussian(whole, _NEAR_PROBABILITY_SIGMA_MM / COARSE_MM) > _NEAR_PROBABILITY_LEVEL
        adjacent = gaussian(whole > 0.5, _NEAR_MASK_SIGMA_MM / COARSE_MM) > _NEAR_MASK_LEVEL
        return (possible | adjacent) & self.study.coarse_brain

    def coarse_table(self, voxels: np.ndarray) -> Table:
        """Stage two's features, for flat indices on the 2 mm grid within `near_tumour`."""
        study, patient = self.study, _PatientStatistics(self)
        brain, mirror = WeightedMeans(study.coarse_brain), study.midline.mirrored_voxels(study.coarse_brain.shape)
        wide = [appearance_features(name, values, brain, mirror) for name, values in patient.channels.items()]
        wide += [
            summary_features(f"{name} uncorrected", values, brain, mirror) for name, values in study.coarse.items()
        ]
        wide += [
            position_features(brain, study.midline),
            iter([("whole in mirror", gaussian(self.probabilities[0], _MIRROR_SIGMA_MM / COARSE_MM).take(mirror))]),
        ]

        channels = {name: values[patient.box] for name, values in patient.channels.items()}
        boxed = patient.probability_groups() + patient.classifier_groups(
            channels, self.near_tumour[patient.box], patient.brain, _COARSE_CLASSIFIER_SIGMAS
        )
        boxed += [_relative_intensities(name, values, patient.tissue_means[name]) for name, values in channels.items()]
        table = _gather(
            (boxed, _within(np.unravel_index(voxels, study.coarse_brain.shape), patient.box)), (wide, voxels)
        )
        return table | {
            f"{name} brightness": table[f"{name} mean 2"] * patient.corrections[name].spread for name in study.channels
        }

    def fine_table(self, voxels: np.ndarray) -> Table:
        """Stage three's features, for flat indices on the 1 mm grid within `near_tumour`.

        Stage two's features of appearance and position are left out, because with them this stage overfits.
        """
        study, patient = self.study, _PatientStatistics(self)
        box, indices = patient.box, np.unravel_index(voxels, study.fine_brain.shape)
        brain = WeightedMeans(study.fine_brain[fine_box(box)])
        corrected = in_threads(
            lambda name: patient.corrections[name].fine(study.channels[name], box) * brain.weights, study.channels
        )
        channels = with_enhancement(dict(zip(study.channels, corrected, strict=True)), patient.slope)
        fine = [detail_features(name, values, brain) for name, values in channels.items()]
        fine += patient.classifier_groups(channels, on_fine_grid(self.near_tumour[box]), brain, _FINE_CLASSIFIER_SIGMAS)
        fine += [
            upsampled_probability_features(name, probability)
            for name, probability in zip(REGIONS, patient.probabilities, strict=False)
        ]
        fine += [iter([("depth fine", brain.density(_FINE_DEPTH_SIGMA_MM))])]

        parents = _within([index // 2 for index in indices], box)
        table = _gather((patient.probability_groups(), parents), (fine, _within(indices, fine_box(box))))

        def relative_intensities(name: str) -> Table:
            means = {tissue: mean.take(parents) for tissue, mean in patient.tissue_means[name].items()}
            return dict(_relative_intensities(name, table[f"{name} fine mean 0.7"], means))

        return table | {
            name: column for group in in_threads(relative_intensities, channels) for name, column in group.items()
        }


class _PatientStatistics:
    """What stages two and three both estimate from the previous probabilities.

    That is an intensity correction fitted to this patient's normal tissue, each tissue's local mean intensity, and the
    patient classifiers. `channels` covers the whole 2 mm grid; `brain`, `probabilities` and `tissue_means` cover `box`.
    """

    def __init__(self, context: Context) -> None:
        study, near_tumour, whole = context.study, context.near_tumour, context.probabilities[0]
        normal = study.coarse_brain & (whole < _MAX_NORMAL_PROBABILITY)
        normal = normal if np.count_nonzero(normal) > _MIN_NORMAL_VOXELS else study.coarse_brain
        weights = WeightedMeans(normal)
        self.corrections = dict(
            zip(
                study.channels,
                in_threads(
                    lambda channel: IntensityCorrection.of(channel, weights, remove_residual=True),
                    study.channels.values(),
                ),
                strict=True,
            )
        )
        corrected = {
            name: self.corrections[name].coarse(channel) * study.coarse_brain
            for name, channel in study.channels.items()
        }
        self.slope = enhancement_slope(corrected, normal)
        self.channels = with_enhancement(corrected, self.slope)

        self.box = bounding_box(near_tumour, _BOX_MARGIN_VOXELS)
        self.brain = WeightedMeans(study.coarse_brain[self.box])
        self.probabilities = [probability[self.box] for probability in context.probabilities]
        self.tissue_means = self._tissue_means()
        self._classifiers = {}
        for region, probability in zip(REGIONS, context.probabilities, strict=False):
            among = near_tumour if region == "whole" else whole > 0.5
            self._classifiers[region] = fit_patient_classifier(
                np.stack([values[among] for values in corrected.values()]), probability[among]
            )

    def _tissue_means(self) -> dict[str, dict[str, np.ndarray]]:
        """For each channel, its mean in each tissue nearby."""
        whole, *parts = self.probabilities
        tissues = {"normal": self.brain.weights - whole, "tumour": whole}
        if parts:
            tissues |= {"oedema": whole - parts[0], "necrosis": parts[0] - parts[1], "enhancing": parts[1]}
        # Floored: the squares of tiny probabilities would be denormal numbers, which are very slow.
        means = {tissue: WeightedMeans(np.maximum(weight, 1e-4) ** 2) for tissue, weight in tissues.items()}
        found = in_threads(
            lambda values: {
                tissue: mean(values[self.box], _TISSUE_MEAN_SIGMA_MM / COARSE_MM) for tissue, mean in means.items()
            },
            self.channels.values(),
        )
        return dict(zip(self.channels, found, strict=True))

    def probability_groups(self) -> list[Features]:
        """The features of the previous probabilities, within `box`."""
        groups = [
            probability_features(name, probability, self.brain)
            for name, probability in zip(REGIONS, self.probabilities, strict=False)
        ]
        return [lesion_features(self.probabilities, self.brain), *groups]

    def classifier_groups(
        self,
        channels: dict[str, np.ndarray],
        near_tumour: np.ndarray,
        brain: WeightedMeans,
        sigmas: tuple[float, float],
    ) -> list[Features]:
        """The patient classifiers' outputs, raw and smoothed by `sigmas` voxels, on the grid of the arguments."""
        values = np.stack([channels[name][near_tumour] for name in self.corrections])
        predicted = patient_probability(np.stack(list(self._classifiers.values())), values)

        def features(region: str, row: np.ndarray) -> Features:
            volume = np.zeros(near_tumour.shape, np.float32)
            volume[near_tumour] = row
            yield f"own {region}", volume
            yield f"own {region} narrow", brain(volume, sigmas[0])
            yield f"own {region} wide", brain(volume, sigmas[1])

        return [features(region, row) for region, row in zip(self._classifiers, predicted, strict=True)]


def _relative_intensities(name: str, values: np.ndarray, means: dict[str, np.ndarray]) -> Features:
    yield from relative_intensity_features(f"{name} tumour", values, means["tumour"], means["normal"])
    if "enhancing" in means:
        yield from relative_intensity_features(f"{name} necrosis", values, means["necrosis"], means["oedema"])
        yield from relative_intensity_features(f"{name} enhancing", values, means["enhancing"], means["oedema"])
