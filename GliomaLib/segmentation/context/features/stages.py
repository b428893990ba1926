"""Each stage's feature table: which voxels it judges, and what it knows about them."""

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
    second_view,
    with_enhancement,
)
from GliomaLib.segmentation.context.features.detail import detail_features, interpolated_belief
from GliomaLib.segmentation.context.features.levelling import Levelling, fine_box
from GliomaLib.segmentation.context.features.own_classifier import fit_own_classifier, own_opinion
from GliomaLib.segmentation.context.features.surroundings import belief_features, lesion_features, standing_features
from GliomaLib.segmentation.context.scan import Scan

REGIONS = ("whole", "core", "enhancing")
"""Nested regions. Beliefs are lists of their probabilities, in this order; without T1C, of the first alone."""

Table = dict[str, np.ndarray]


def _gather(*jobs: tuple[Iterable[Features], np.ndarray]) -> Table:
    """Run each group of features in a thread, keeping only its job's flat indices of each volume."""
    groups = [(group, voxels) for some, voxels in jobs for group in some]
    picked = in_threads(lambda job: [(name, volume.take(job[1])) for name, volume in job[0]], groups)
    return {name: column for group in picked for name, column in group}


def _within(indices: Sequence[np.ndarray], box: Box) -> np.ndarray:
    offsets = [index - part.start for index, part in zip(indices, box, strict=True)]
    return np.asarray(np.ravel_multi_index(offsets, [part.stop - part.start for part in box]))


def on_fine_grid(coarse: np.ndarray) -> np.ndarray:
    return coarse.repeat(2, axis=2).repeat(2, axis=1).repeat(2, axis=0)


def first_table(scan: Scan, voxels: np.ndarray) -> Table:
    """Stage one: appearance alone, for flat indices on the 2 mm grid."""
    brain = WeightedMeans(scan.coarse_brain)
    mirror = scan.plane.mirrored_voxels(scan.coarse_brain.shape)

    def corrected(name: str) -> Features:
        levelled = Levelling.of(scan.channels[name], brain, local=False).coarse(scan.channels[name])
        yield from second_view(f"{name} corrected", levelled, brain, mirror)

    channels = with_enhancement(scan.coarse, enhancement_slope(scan.coarse, scan.coarse_brain))
    groups = [appearance_features(name, values, brain, mirror) for name, values in channels.items()]
    table = _gather(([*groups, *map(corrected, scan.channels), position_features(brain, scan.plane)], voxels))
    return table | {
        f"{name} brightness": table[f"{name} mean 2"] * channel.spread for name, channel in scan.channels.items()
    }


@dataclass
class Context:
    """A scan together with a stage's beliefs about it, on the 2 mm grid."""

    scan: Scan
    beliefs: list[np.ndarray]

    @cached_property
    def near(self) -> np.ndarray:
        """The 2 mm voxels that are worth another look."""
        whole = self.beliefs[0]
        return ((gaussian(whole, 1.0) > 0.06) | (gaussian(whole > 0.5, 2.5) > 0.04)) & self.scan.coarse_brain

    def coarse_table(self, voxels: np.ndarray) -> Table:
        """Stage two, for flat indices of `near` voxels."""
        scan, local = self.scan, _Locale(self)
        brain, mirror = WeightedMeans(scan.coarse_brain), scan.plane.mirrored_voxels(scan.coarse_brain.shape)
        wide = [appearance_features(name, values, brain, mirror) for name, values in local.channels.items()]
        wide += [second_view(f"{name} uncorrected", values, brain, mirror) for name, values in scan.coarse.items()]
        wide += [
            position_features(brain, scan.plane),
            iter([("whole in mirror", gaussian(self.beliefs[0], 2).take(mirror))]),
        ]

        channels = {name: values[local.box] for name, values in local.channels.items()}
        boxed = local.belief_groups() + local.opinions(channels, self.near[local.box], local.brain, (1, 2))
        boxed += [_standing(name, values, local.tissue_means[name]) for name, values in channels.items()]
        table = _gather((boxed, _within(np.unravel_index(voxels, scan.coarse_brain.shape), local.box)), (wide, voxels))
        return table | {
            f"{name} brightness": table[f"{name} mean 2"] * local.levellings[name].spread for name in scan.channels
        }

    def fine_table(self, voxels: np.ndarray) -> Table:
        """Stage three, for flat indices on the 1 mm grid of voxels that lie in `near` voxels.

        It sees only what is close by. Given the wide features too, it learned patients by heart and scored lower.
        """
        scan, local = self.scan, _Locale(self)
        box, indices = local.box, np.unravel_index(voxels, scan.fine_brain.shape)
        brain = WeightedMeans(scan.fine_brain[fine_box(box)])
        levelled = in_threads(
            lambda name: local.levellings[name].fine(scan.channels[name], box) * brain.weights, scan.channels
        )
        channels = with_enhancement(dict(zip(scan.channels, levelled, strict=True)), local.slope)
        fine = [detail_features(name, values, brain) for name, values in channels.items()]
        fine += local.opinions(channels, on_fine_grid(self.near[box]), brain, (1, 2.5))
        fine += [interpolated_belief(name, belief) for name, belief in zip(REGIONS, local.beliefs, strict=False)]
        fine += [iter([("depth fine", brain.density(1.5))])]

        parents = _within([index // 2 for index in indices], box)
        table = _gather((local.belief_groups(), parents), (fine, _within(indices, fine_box(box))))

        def standing(name: str) -> Table:
            means = {tissue: mean.take(parents) for tissue, mean in local.tissue_means[name].items()}
            return dict(_standing(name, table[f"{name} fine mean 0.7"], means))

        return table | {name: column for group in in_threads(standing, channels) for name, column in group.items()}


class _Locale:
    """What stages two and three both derive from the beliefs: this patient's normal tissue, and this tumour's looks."""

    def __init__(self, context: Context) -> None:
        scan, near, whole = context.scan, context.near, context.beliefs[0]
        normal = scan.coarse_brain & (whole < 0.3)
        normal = normal if np.count_nonzero(normal) > 1000 else scan.coarse_brain
        weights = WeightedMeans(normal)
        self.levellings = dict(
            zip(
                scan.channels,
                in_threads(lambda channel: Levelling.of(channel, weights, local=True), scan.channels.values()),
                strict=True,
            )
        )
        levelled = {
            name: self.levellings[name].coarse(channel) * scan.coarse_brain for name, channel in scan.channels.items()
        }
        self.slope = enhancement_slope(levelled, normal)
        self.channels = with_enhancement(levelled, self.slope)

        self.box = bounding_box(near, 3)
        self.brain = WeightedMeans(scan.coarse_brain[self.box])
        self.beliefs = [belief[self.box] for belief in context.beliefs]
        self.tissue_means = self._tissue_means()
        self._classifiers = {}
        for region, belief in zip(REGIONS, context.beliefs, strict=False):
            among = near if region == "whole" else whole > 0.5
            self._classifiers[region] = fit_own_classifier(
                np.stack([values[among] for values in levelled.values()]), belief[among]
            )

    def _tissue_means(self) -> dict[str, dict[str, np.ndarray]]:
        """For each channel, its mean in each tissue nearby."""
        whole, *parts = self.beliefs
        tissues = {"normal": self.brain.weights - whole, "tumour": whole}
        if parts:
            tissues |= {"oedema": whole - parts[0], "necrosis": parts[0] - parts[1], "enhancing": parts[1]}
        # Floored: the squares of tiny beliefs would be denormal numbers, which are very slow.
        means = {tissue: WeightedMeans(np.maximum(weight, 1e-4) ** 2) for tissue, weight in tissues.items()}
        found = in_threads(
            lambda values: {tissue: mean(values[self.box], 4) for tissue, mean in means.items()}, self.channels.values()
        )
        return dict(zip(self.channels, found, strict=True))

    def belief_groups(self) -> list[Features]:
        groups = [
            belief_features(name, belief, self.brain) for name, belief in zip(REGIONS, self.beliefs, strict=False)
        ]
        return [lesion_features(self.beliefs, self.brain), *groups]

    def opinions(
        self, channels: dict[str, np.ndarray], near: np.ndarray, brain: WeightedMeans, sigmas: tuple[float, float]
    ) -> list[Features]:
        values = np.stack([channels[name][near] for name in self.levellings])
        opinions = own_opinion(np.stack(list(self._classifiers.values())), values)

        def features(region: str, row: np.ndarray) -> Features:
            opinion = np.zeros(near.shape, np.float32)
            opinion[near] = row
            yield f"own {region}", opinion
            yield f"own {region} narrow", brain(opinion, sigmas[0])
            yield f"own {region} wide", brain(opinion, sigmas[1])

        return [features(region, row) for region, row in zip(self._classifiers, opinions, strict=True)]


def _standing(name: str, values: np.ndarray, means: dict[str, np.ndarray]) -> Features:
    yield from standing_features(f"{name} tumour", values, means["tumour"], means["normal"])
    if "enhancing" in means:
        yield from standing_features(f"{name} necrosis", values, means["necrosis"], means["oedema"])
        yield from standing_features(f"{name} enhancing", values, means["enhancing"], means["oedema"])
