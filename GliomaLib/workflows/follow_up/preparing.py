"""Preparing, registering and segmenting each visit in turn. Only one visit's full scans are in memory at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, parts, quiet, span
from GliomaLib.core.provenance import Caveat, Origin
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.measures.extent import tumour_roles
from GliomaLib.preparation.label_check import check_labels_fit, check_visits_not_swapped
from GliomaLib.workflows.follow_up.like_with_like import Basis, basis_for, segment_by, with_contrasts
from GliomaLib.workflows.follow_up.prepared import PreparedVisit, moved
from GliomaLib.workflows.follow_up.registering import register
from GliomaLib.workflows.follow_up.scans import ScanReader
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.follow_up.visits import Visit
from GliomaLib.workflows.segmenting import SegmentOptions


def prepare_visits(
    visits: Sequence[Visit], operations: Sequence[int], store: Store, progress: Progress = quiet
) -> list[PreparedVisit]:
    """Bring the visits into the first one's space, each with labels that can be compared with the others'.

    Parameters
    ----------
    visits : sequence of VisitInput
        The earliest first.
    operations : sequence of int
        For each, the number of operations before it.
    store : Store
    """
    contrasts = [ScanReader(visit, store).expected_contrasts() for visit in visits]
    model_of = cache(SegmentOptions.model)

    def basis_of(index: int) -> Basis | None:
        visit = visits[index]
        if visit.labels and not visit.basis:
            return None
        # Labels from elsewhere say nothing about the contrasts that ours should be made from.
        ours = [own for each, own in zip(visits, contrasts, strict=True) if not _has_external_labels(each)]
        # Knowing of an operation only helps to find its cavity, which a person who has checked the labels has done.
        operated = operations[index] > 0 or any(each.operated for each in visits[: index + 1])
        after_surgery = visit.basis.after_surgery if visit.basis and visit.checked else operated
        try:
            return basis_for(contrasts[index], ours, model_of(visit.options), after_surgery)
        except GliomaError as error:
            raise error.within(visit.title) from error

    for index in range(len(visits)):  # A visit that cannot be segmented is refused before any work.
        basis_of(index)
    done: list[PreparedVisit] = []
    for index, part in parts(range(len(visits)), progress):
        report = _titled(part, visits[index])
        scans = ScanReader(visits[index], store, span(report, 0, 0.4))
        study, contrasts[index] = scans.compact(), scans.contrasts
        report(0.4, "Registering")
        placing = register(visits[index], study, done, store)
        done.append(_labelled(scans, study, placing, basis_of(index), done, operations, span(report, 0.5, 1)))

    for index, visit in enumerate(done):
        if basis_of(index) != visit.basis:  # A later T1C turned out to have no agent.
            report = _titled(span(progress, 1, 1), visit.given)
            scans, placing = ScanReader(visit.given, store, report), (visit.to_first, visit.alignment_warnings)
            done[index] = _labelled(scans, visit.study, placing, basis_of(index), done[:index], operations, report)
    _check_labels_belong(done)
    return done


def _has_external_labels(visit: Visit) -> bool:
    return visit.labels is not None and visit.labels.provenance.origin is Origin.EXTERNAL and not visit.basis


def _titled(progress: Progress, visit: Visit) -> Progress:
    return lambda fraction, step: progress(fraction, f"{visit.title}: {step}")


def _labelled(
    scans: ScanReader,
    compact: Study,
    placing: tuple[np.ndarray, tuple[Caveat, ...]],
    basis: Basis | None,
    before: Sequence[PreparedVisit],
    operations: Sequence[int],
    progress: Progress,
) -> PreparedVisit:
    visit, users_grid = scans.visit, compact.users_grid
    reference = [users_grid.image(np.zeros(users_grid.shape, np.uint8))]
    is_new = basis is not None and (visit.labels is None or basis != visit.basis)
    if basis and is_new:
        study, frame = scans.prepared
        earlier = _earlier_tumour(compact.grid, placing[0], before, operations) if basis.after_surgery else None
        field = segment_by(basis, study, replace(visit.options, operated=visit.operated), earlier, frame, progress)
        labels = field.labels(visit.theta)
        if visit.keep:
            visit.keep(field, study, basis)
        is_new = not (visit.labels and _are_the_same(labels, visit.labels))
    if not is_new:
        assert visit.labels is not None
        labels = visit.labels.placed_on(reference)
    if visit.cavity:
        labels = labels.with_cavity(visit.cavity, reference)
    return PreparedVisit(visit, compact, scans.contrasts, *placing, labels.cropped(), labels.grid, basis, is_new)


def _are_the_same(first: LabelMap, second: LabelMap) -> bool:
    same_meaning = all(first.roles.get(value) is second.roles.get(value) for value in first.values)
    return same_meaning and first.same_voxels(second) and second.same_voxels(first)


def _earlier_tumour(
    grid: Grid, to_first: np.ndarray, before: Sequence[PreparedVisit], operations: Sequence[int]
) -> sitk.Image | None:
    """The tumour of the last visit before the latest operation, and the cavity of that and of the previous visit."""
    if not before:
        return None
    preoperative = [each for each, count in zip(before, operations, strict=False) if count < operations[len(before)]]
    mask = np.zeros(grid.shape, bool)
    for visit, roles in [(before[-1], ()), *((each, tumour_roles(each.labels)) for each in preoperative[-1:])]:
        there = visit.labels.grid.image(visit.labels.mask(Role.CAVITY, *roles))
        mask |= grid.sample_labels(moved(there, visit.towards(to_first))) > 0
    return grid.image(mask) if mask.any() else None


def _check_labels_belong(visits: Sequence[PreparedVisit]) -> None:
    def is_known(visit: PreparedVisit) -> bool:
        return visit.is_new or visit.given.belongs or not visit.given.options.checks

    def usable(visit: PreparedVisit) -> Study:
        return with_contrasts(visit.study, visit.contrasts)

    for earlier, later in pairwise(visits):
        if earlier.given.options.checks and later.given.options.checks and not (is_known(earlier) and is_known(later)):
            try:
                check_visits_not_swapped(earlier.labels, usable(earlier), later.labels, usable(later))
            except GliomaError as error:
                raise error.within(f"The {earlier.given.label} and {later.given.label} studies") from error
    for visit in visits:
        if not is_known(visit):
            check_labels_fit(visit.labels, usable(visit), f"The {visit.given.label} segmentation")
