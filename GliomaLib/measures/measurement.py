"""Volumes of each part and each lesion, with side and diameters. What the segments cannot tell is None."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import ndimage

from GliomaLib.anatomy.midline import FRACTION_FOR_ONE_SIDE, Midline
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.diameters import Line, perpendicular_diameters
from GliomaLib.measures.rings import ring_interior

MEASURABLE_MM = 10.0
SMALLEST_LESION_ML = 0.02  # A speck counts in the volumes, but is not listed.
_ENHANCING_SPECK_ML = 0.1  # No diameter ends in a smaller piece of enhancement, unless it is the lesion's largest.
_POINTS_PER_LESION = 5000

Correction = tuple[Line, Line]
"""A user's own longest and perpendicular diameters. They replace those of the lesion that they lie in."""


@dataclass(frozen=True)
class Region:
    """A connected piece of the whole tumour."""

    ml: float
    side: str | None


@dataclass(frozen=True)
class Lesion:
    """A connected piece of the core."""

    core_ml: float
    enhancing_ml: float
    side: str | None
    longest: Line
    perpendicular: Line
    points: np.ndarray = field(repr=False, compare=False)  # A sample of its voxels, to tell which lesion is which
    corrected: bool = False

    @property
    def product(self) -> float:
        return self.longest.mm * self.perpendicular.mm

    @property
    def measurable(self) -> bool:
        return bool(self.enhancing_ml) and round(min(self.longest.mm, self.perpendicular.mm), 1) >= MEASURABLE_MM

    def distance_to(self, point: np.ndarray) -> float:
        return float(np.linalg.norm(self.points - point, axis=1).min())


@dataclass(frozen=True)
class Measurements:
    volumes: dict[str, float | None]  # mL of whole, core, enhancing, necrosis, oedema and cavity
    regions: list[Region]
    lesions: list[Lesion] | None  # Largest first

    def corrected(self, corrections: Sequence[Correction]) -> "Measurements":
        """With the user's own diameters. Lesions keep their order, and so their numbers."""
        if not self.lesions:
            return self
        lesions = list(self.lesions)
        for lines in corrections:
            perpendicular, longest = sorted(lines, key=lambda line: line.mm)
            distances = [lesion.distance_to(longest.middle) for lesion in lesions]
            if min(distances) <= longest.mm / 2:
                index = int(np.argmin(distances))
                lesions[index] = replace(lesions[index], longest=longest, perpendicular=perpendicular, corrected=True)
        return replace(self, lesions=lesions)

    def as_json(self) -> dict[str, Any]:
        lesions = [
            {
                "longest_mm": round(lesion.longest.mm, 1),
                "perpendicular_mm": round(lesion.perpendicular.mm, 1),
                "measurable": lesion.measurable,
                "core_ml": round(lesion.core_ml, 4),
                "enhancing_ml": round(lesion.enhancing_ml, 4),
                "side": lesion.side,
            }
            for lesion in self.lesions or ()
        ]
        return {
            **{f"{name}_ml": None if ml is None else round(ml, 4) for name, ml in self.volumes.items()},
            "regions": [{"ml": round(region.ml, 4), "side": region.side} for region in self.regions],
            "lesions": None if self.lesions is None else lesions,
        }


def measure(labels: LabelMap, midline: Midline | None = None, corrections: Sequence[Correction] = ()) -> Measurements:
    """Measure a tumour's volumes, and each lesion's RANO diameters in the patient's axial planes.

    Parameters
    ----------
    labels : LabelMap
        In any voxel order, and cropped or not. An empty map is a tumour of 0 mL with no lesions.
    midline : Midline, optional
        From `anatomy.midline.midline_of`. Without it the side is unknown.
    corrections : sequence of (Line, Line)
        A user's own diameters, which replace those of the lesion that they lie in.

    Returns
    -------
    Measurements
        In millilitres and millimetres. What the segments cannot tell is None.
    """
    occupied = labels.mask(*Role)
    box = bounding_box(occupied) if occupied.any() else (slice(0, 1),) * 3
    # An unnamed value, or a whole tumour without its parts, may hide any part that is not named.
    hidden = bool(labels.unnamed_values) or any(labels.roles[value] is Role.WHOLE for value in labels.values)
    labels = labels.on(labels.grid.crop(box).canonical())

    def ml(*roles: Role) -> float | None:
        known = not hidden or all(labels.has_role(role) for role in roles)
        return np.count_nonzero(labels.mask(*roles)) * labels.grid.voxel_ml if known else None

    whole = labels.mask(*TUMOUR_ROLES)
    volumes = {
        "whole": np.count_nonzero(whole) * labels.grid.voxel_ml if labels.has_role(Role.WHOLE) else ml(*PART_ROLES),
        "core": ml(*CORE_ROLES),
        **{role.key: ml(role) for role in (Role.ENHANCING, Role.NECROSIS, Role.OEDEMA)},
        "cavity": ml(Role.CAVITY) if labels.has_role(Role.CAVITY) else None,
    }
    regions = [
        Region(mask.sum() * grid.voxel_ml, _side(_points(mask, grid), midline))
        for mask, grid in _pieces(whole, labels.grid)
    ]
    lesions = None if volumes["enhancing"] is None else _lesions(labels, midline)
    return Measurements(volumes, sorted(regions, key=lambda region: -region.ml), lesions).corrected(corrections)


def _lesions(labels: LabelMap, midline: Midline | None) -> list[Lesion]:
    all_core, all_enhancing = labels.mask(*CORE_ROLES), labels.mask(Role.ENHANCING)
    bodies = all_core
    if all_enhancing.any() and not labels.mask(Role.NECROSIS).any():
        bodies = all_core | ring_interior(all_enhancing, labels.mask(Role.CAVITY), labels.grid)
    parts = [labels.grid.image(mask) for mask in (all_core, all_enhancing)]
    lesions = []
    for body, grid in _pieces(bodies, labels.grid):
        core, enhancing = (body & (grid.sample_labels(part) > 0) for part in parts)
        lines = perpendicular_diameters(body, _without_specks(enhancing, grid) if enhancing.any() else body, grid)
        points = _points(body, grid)
        lesions.append(
            Lesion(core.sum() * grid.voxel_ml, enhancing.sum() * grid.voxel_ml, _side(points, midline), *lines, points)
        )
    return sorted(lesions, key=lambda lesion: -lesion.product)


def _without_specks(enhancing: np.ndarray, grid: Grid) -> np.ndarray:
    """Specks come and go with noise, and one at the far end of a core would stretch a diameter across all of it."""
    pieces, _ = ndimage.label(enhancing, np.ones((3, 3, 3)))
    volumes = np.bincount(pieces[enhancing]) * grid.voxel_ml
    kept = volumes >= _ENHANCING_SPECK_ML
    kept[volumes.argmax()] = True
    return np.asarray(kept[pieces])


def _pieces(mask: np.ndarray, grid: Grid) -> Iterator[tuple[np.ndarray, Grid]]:
    """Each connected piece, with two voxels of background around it."""
    components, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    for number, box in enumerate(ndimage.find_objects(components), 1):
        piece = components[box] == number
        if piece.sum() * grid.voxel_ml >= SMALLEST_LESION_ML:
            yield np.pad(piece, 2), grid.crop(tuple(slice(part.start - 2, part.stop + 2) for part in box))


def _points(mask: np.ndarray, grid: Grid) -> np.ndarray:
    voxels = np.argwhere(mask)
    return grid.points(voxels[:: 1 + len(voxels) // _POINTS_PER_LESION])


def _side(points: np.ndarray, midline: Midline | None) -> str | None:
    if midline is None:
        return None
    left = np.mean(points @ midline.normal > midline.offset)
    return "left" if left >= FRACTION_FOR_ONE_SIDE else "right" if left <= 1 - FRACTION_FOR_ONE_SIDE else "both"
