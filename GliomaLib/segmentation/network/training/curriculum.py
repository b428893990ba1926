"""Which patches the network is shown, and how often. The numbers are chances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from GliomaLib.segmentation.network.architecture import WHOLE
from GliomaLib.segmentation.network.training import plaques, scanners, surgery, tumours
from GliomaLib.segmentation.network.training.examples import Example
from GliomaLib.segmentation.network.training.patches import T1, T1C, Patch, cut_patch
from GliomaLib.simulation.fluid_spaces import dilate_ventricles

_PLACES = {
    "tumour": 0.21,
    "core": 0.24,
    "bright": 0.09,
    "pale": 0.06,
    "fluid": 0.11,
    "brain": 0.05,
    "cerebellum": 0.1,
    "brainstem": 0.14,
}
_STORIES = {"resected": 0.39, "recurred": 0.07, "biopsied": 0.05, "untold": 0.02, "cystic": 0.23, "plain": 0.24}
_ON_TUMOUR = ("tumour", "core")
_MOST_PASTED_ML = {"brain": 60, "cerebellum": 35, "brainstem": 15}
_RESCANNED = 0.5  # Of the batches
_AS_SCANNED, _PLAQUE_STUDY = 0.24, 0.08
# How often a case is drawn, against an enhancing tumour with labelled parts
_WEIGHT_WITHOUT_PARTS, _WEIGHT_BARELY_ENHANCING = 0.75, 2.0
_JITTER_MM = 10


@dataclass(frozen=True)
class Curriculum:
    examples: Sequence[Example]
    plaques: Sequence[Example] = ()  # What these label as tumour is none.

    def patches(self, count: int, side: int, random: np.random.Generator) -> list[Patch]:
        pair = self._scan_and_rescan(side, random) if count > 2 and random.random() < _RESCANNED else []
        return pair + [self._patch(side, random) for _ in range(count - len(pair))]

    def _scan_and_rescan(self, side: int, random: np.random.Generator) -> list[Patch]:
        """One tumour twice, whose volumes must not change."""
        example = _draw(self.examples, random)
        scan = cut_patch(example, _centre(example, "core", random), side, random)
        if scan.has_parts and not scan.operated and random.random() < 0.25:
            surgery.add_doubtful_cyst(scan, random)
        rescan = replace(scan, contrasts=scan.contrasts.clone(), rescan=True)
        if scan.has_parts and random.random() < 0.4:
            tumours.vary_enhancement(rescan, random)
        (scanners.vary_scanner if random.random() < 0.3 else scanners.resample)(rescan, random)
        return [scan, rescan]

    def _patch(self, side: int, random: np.random.Generator) -> Patch:
        if random.random() < _AS_SCANNED:
            return self._real_patch(side, random)
        if self.plaques and random.random() < _PLAQUE_STUDY:
            patch = self._plaque_patch(side, random)
        else:
            patch = self._patient_patch(side, random)
        if patch.has_parts and random.random() < 0.15:
            scanners.keep_t1c(patch, random)
        elif random.random() < 0.1:
            scanners.keep_t1c_and_flair(patch)
        elif random.random() < (0.32 if patch.has_parts else 0.2):
            scanners.drop_contrasts(patch, random)
        if random.random() < 0.2:
            scanners.mismatch_t1(patch, random)
        if random.random() < 0.3:
            scanners.vary_weighting(patch, random)
        if random.random() < 0.2:
            scanners.light_one_side(patch, random)
        scanners.vary_scanner(patch, random)
        return patch

    def _real_patch(self, side: int, random: np.random.Generator) -> Patch:
        """Nothing is painted in. The other chances would leave hardly a patch as the raters saw it."""
        example = _draw(self.examples, random)
        patch = cut_patch(example, _centre(example, str(random.choice(_ON_TUMOUR)), random), side, random)
        if patch.has_parts and random.random() < 0.4:
            tumours.vary_enhancement(patch, random)
        if random.random() < 0.15:
            tumours.vary_conspicuity(patch, random)
        if random.random() < 0.3:
            scanners.vary_weighting(patch, random)
        if patch.has_parts and random.random() < 0.15:
            scanners.keep_t1c(patch, random)
        elif patch.has_parts and random.random() < 0.2:
            scanners.keep_t1c_and_flair(patch)
        if random.random() < 0.25:
            scanners.vary_scanner(patch, random)
        else:
            if random.random() < 0.3:
                scanners.resample(patch, random)
            scanners.vary_gains(patch, random)
        return patch

    def _patient_patch(self, side: int, random: np.random.Generator) -> Patch:
        place = str(random.choice(list(_PLACES), p=list(_PLACES.values())))
        example = _draw(self.examples, random)
        centre, pose = _centre(example, place, random), int(random.integers(2**31))
        patch = cut_patch(example, centre, side, np.random.default_rng(pose))
        donors = [each for each in self.examples if each.has_parts == example.has_parts and each.ml[WHOLE]]
        if pasted := bool(place in _MOST_PASTED_ML and donors and random.random() < 0.8):
            tumours.paste_tumour(patch, _draw(donors, random), _MOST_PASTED_ML[place], random)
        if place in _ON_TUMOUR or (pasted and random.random() < 0.5):
            _vary_tumour(patch, random)
        elif not pasted and random.random() < (0.45 if place == "fluid" else 0.25):
            surgery.operate(patch, random, resects=random.random() < (0.2 if place == "fluid" else 0.5))
        dilated = random.random() < (0.5 if place == "fluid" else 0.35 if patch.operated else 0.12)
        hydrocephalus = dilated and random.random() < 0.35
        if dilated:
            dilate_ventricles(patch.tissue(), hydrocephalus, random)
        if random.random() < (0.5 if place in ("bright", "fluid") else 0.08):
            if self.plaques and random.random() < 0.5:
                donor = self.plaques[int(random.integers(len(self.plaques)))]
                there = (centre * np.divide(donor.depth.shape, example.depth.shape)).astype(int)
                plaques.paste_plaques(patch, cut_patch(donor, there, side, np.random.default_rng(pose)), random)
            else:
                plaques.paint_plaques(patch, random)
        if random.random() < (0.5 if hydrocephalus else 0.02):
            scanners.flatten(patch, random)
        if random.random() < (0.45 if place == "pale" else 0.04):
            scanners.haze(patch, random)
        return patch

    def _plaque_patch(self, side: int, random: np.random.Generator) -> Patch:
        example = self.plaques[int(random.integers(len(self.plaques)))]
        patch = cut_patch(
            example, _centre(example, "tumour" if random.random() < 0.8 else "bright", random), side, random
        )
        tumours.vary_conspicuity(patch, random)
        patch.regions[:], patch.has_parts, patch.has_core = 0, True, True
        if random.random() < 0.4:
            plaques.paint_plaques(patch, random)
        if random.random() < 0.4:  # Or the lack of T1C would give these studies away.
            patch.contrasts[T1C] = patch.contrasts[T1]
        patch.operated = random.random() < 0.1
        return patch


def _vary_tumour(patch: Patch, random: np.random.Generator) -> None:
    story = "plain" if patch.operated else random.choice(list(_STORIES), p=list(_STORIES.values()))
    if story in ("resected", "biopsied"):
        surgery.operate(patch, random, resects=story == "resected")
    elif story == "recurred":
        surgery.recur_as_cyst(patch, random)
    elif story == "untold":
        surgery.resect_untold(patch, random)
    elif story == "cystic":
        surgery.add_doubtful_cyst(patch, random)
    elif story == "plain" and random.random() < 0.3:
        tumours.infiltrate(patch, random)
    if random.random() < {"cystic": 0.22, "plain": 0.18}.get(str(story), 0.04):
        tumours.remove_enhancement(patch, bright_before_contrast=not patch.operated and random.random() < 0.25)
    elif random.random() < 0.55:
        tumours.vary_enhancement(patch, random)
    if random.random() < 0.3:
        tumours.vary_conspicuity(patch, random)


def _draw(examples: Sequence[Example], random: np.random.Generator) -> Example:
    weights = np.array([_weight(example) for example in examples])
    return examples[random.choice(len(examples), p=weights / weights.sum())]


def _weight(example: Example) -> float:
    if not example.has_parts:
        return _WEIGHT_WITHOUT_PARTS
    return _WEIGHT_BARELY_ENHANCING if example.barely_enhances else 1.0


def _centre(example: Example, place: str, random: np.random.Generator) -> np.ndarray:
    centres = next(example.centres[name] for name in (place, "tumour", "brain") if name in example.centres)
    jitter = 0 if place in _MOST_PASTED_ML else _JITTER_MM  # A pasted tumour lands on the centre.
    return np.asarray(random.choice(centres) + random.integers(-jitter, jitter + 1, 3))
