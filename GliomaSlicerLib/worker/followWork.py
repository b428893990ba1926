"""What Follow and Compare run in the child process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.history import Diagnosis, History
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.study import Study
from GliomaLib.imaging.outputs import Output
from GliomaLib.measures.response.course import Course, assess
from GliomaLib.reporting.follow_up.sites import sites_of
from GliomaLib.segmentation.field import TumourField
from GliomaLib.workflows.correcting import CompactScans
from GliomaLib.workflows.follow_up.comparing import Comparison, compare_inputs
from GliomaLib.workflows.follow_up.following import FollowUp, follow_visits
from GliomaLib.workflows.follow_up.like_with_like import Basis
from GliomaLib.workflows.follow_up.prepared import PreparedVisit
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.follow_up.visits import Visit

_TYPICAL_BRIGHTNESS = 50  # Of the brain in every frame, so that one window suits all visits
_SHOWN = {"T1C": ("t1c",), "FLAIR": ("flair", "t2")}


@dataclass(frozen=True)
class Remade:
    """A visit that was segmented again. Without a `result`, that changed no voxel."""

    basis: Basis
    result: tuple[TumourField, CompactScans] | None


@dataclass(frozen=True)
class Frame:
    """One visit, in the space of the first."""

    scans: dict[str, sitk.Image]  # "T1C" and "FLAIR". One that the visit lacks is blank.
    labels: LabelMap


@dataclass(frozen=True)
class Followed:
    """All that the scene gets.

    Attributes
    ----------
    courses : list of Course
        With no visit checked, with the first one, with the first two, and so on: ticking a box then needs no job.
    focus : ndarray of shape (3,) or None
        The lesion that the report shows first, in LPS millimetres.
    remade : dict
        By the visit's label.
    store : Store
        With only the entries that are new.
    """

    courses: list[Course]
    warnings: tuple[Caveat, ...]
    frames: list[Frame]
    focus: np.ndarray | None
    remade: dict[str, Remade]
    store: Store


class _Keeper:
    def __init__(self) -> None:
        self._made: dict[str, Remade] = {}

    def watching(self, visits: Sequence[Visit]) -> list[Visit]:
        return [replace(visit, keep=partial(self._keep, visit.label)) for visit in visits]

    def _keep(self, label: str, field: TumourField, study: Study, basis: Basis) -> None:
        self._made[label] = Remade(basis, (field, CompactScans.of(study)))

    def remade(self, followed: FollowUp) -> dict[str, Remade]:
        changed = {visit.given.label for visit in followed.visits if visit.is_new}
        return {label: made if label in changed else replace(made, result=None) for label, made in self._made.items()}


def follow(visits: Sequence[Visit], history: History, kept: dict[str, bytes], progress: Progress = quiet) -> Followed:
    keeper, entries = _Keeper(), dict(kept)
    store = Store(entries)
    followed = follow_visits(keeper.watching(visits), history, store, progress=progress)
    course = followed.course
    courses = [
        assess([replace(visit, checked=index < count) for index, visit in enumerate(course.visits)], course.history)
        for count in range(len(visits) + 1)
    ]
    frames = [Frame(_shownScans(visit), visit.aligned_labels()) for visit in followed.visits]
    sites = sites_of(course, [frame.labels for frame in frames])
    new = Store({key: packed for key, packed in entries.items() if packed is not kept.get(key)}, store.used)
    return Followed(
        courses, followed.warnings, frames, sites[0].centre if sites else None, keeper.remade(followed), new
    )


def _shownScans(visit: PreparedVisit) -> dict[str, sitk.Image]:
    shown = {}
    for title, contrasts in _SHOWN.items():
        scan = next((visit.study.channels[name] for name in contrasts if name in visit.study.channels), None)
        if scan is None:
            scan = np.zeros(visit.study.grid.shape, np.uint8)
        else:
            scan = (scan * np.float32(_TYPICAL_BRIGHTNESS / np.median(scan[scan > 0]))).clip(0, 255).astype(np.uint8)
        shown[title] = visit.aligned(visit.study.grid.image(scan))
    return shown


def writeReport(
    output: Output,
    visits: Sequence[Visit],
    history: History,
    kept: dict[str, bytes],
    identifier: str,
    progress: Progress = quiet,
) -> None:
    output.write_text(follow_visits(visits, history, Store(kept), progress=progress).html(identifier))


def compare(
    earlier: Visit, later: Visit, diagnosis: Diagnosis | None, progress: Progress = quiet
) -> tuple[Comparison, dict[str, Remade]]:
    keeper = _Keeper()
    first, second = keeper.watching([earlier, later])
    comparison = compare_inputs(first, second, diagnosis, progress)
    return comparison.without_scans(), keeper.remade(comparison)
