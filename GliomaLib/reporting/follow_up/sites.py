"""Which lesions the report pictures, in what order, and at which slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import Role
from GliomaLib.measures.lesions import sample_points
from GliomaLib.measures.response.course import Course
from GliomaLib.measures.response.tracking import Track

MOST_LESIONS = 8
_LEAST_FIELD_MM, _SURROUNDINGS_MM = 64.0, 30.0
_SLAB_MM = 3.0  # To either side of a slice


@dataclass(frozen=True)
class Site:
    """A square of one axial slice, the same at every visit."""

    track: Track | None  # None for a cavity that no lesion's slice shows
    centre: np.ndarray  # LPS millimetres
    field_mm: float
    in_question: bool  # Whether brightness before contrast could pass for enhancement here

    def shows(self, points: np.ndarray) -> bool:
        reach = (self.field_mm / 2, self.field_mm / 2, _SLAB_MM)
        return bool((np.abs(points - self.centre) <= reach).all(axis=1).any())


def in_report_order(course: Course) -> list[Track]:
    """New lesions first, the latest leading; then the targets; then the rest by size."""

    def rank(track: Track) -> tuple[int, int, float]:
        new_at = [index for index, visit in enumerate(course.visits) if track in visit.new_lesions]
        target_at = [index for index, visit in enumerate(course.visits) if track in visit.targets]
        largest = max(piece.product for pieces in track.pieces for piece in pieces or ())
        return -max(new_at, default=-1), -max(target_at, default=-1), -largest

    return sorted(course.tracks, key=rank)


def sites_of(course: Course, labels: Sequence[LabelMap]) -> list[Site]:
    """For each lesion the slice of its diameters, at the last visit where it is measurable or else seen."""
    operated = any(
        (visit.resection and visit.resection.operation) or visit.burden.volumes["cavity"] for visit in course.visits
    )
    doubted = operated or any(visit.why_no_enhancement for visit in course.visits)
    sites = []
    for track in in_report_order(course)[:MOST_LESIONS]:
        seen = [piece for index in range(len(track.pieces)) if (piece := track.largest(index))]
        key = ([piece for piece in seen if piece.measurable] or seen)[-1]
        points = np.vstack([piece.points for pieces in track.pieces for piece in pieces or ()])
        is_new = any(track in visit.new_lesions for visit in course.visits)
        sites.append(_site(track, points, key.longest.middle[2], not track.on_flair and (doubted or is_new)))

    last = labels[-1].cropped()
    cavity = sample_points(last.mask(Role.CAVITY), last.grid)
    if len(cavity) and not any(site.shows(cavity) for site in sites):
        sites.append(_site(None, cavity, float(np.sort(cavity[:, 2])[len(cavity) // 2]), True))
    return sites


def _site(track: Track | None, points: np.ndarray, height: float, in_question: bool) -> Site:
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    field = max(float((high - low).max()) + _SURROUNDINGS_MM, _LEAST_FIELD_MM)
    return Site(track, np.array([*(low + high) / 2, height]), field, in_question)
