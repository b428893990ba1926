"""Preparing, registering and segmenting each visit in turn. Only one visit's full scans are in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, parts, quiet, span
from GliomaLib.core.provenance import Origin, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.measures.extent import tumour_roles
from GliomaLib.preparation.label_check import check_labels_fit, check_visits_not_swapped
from GliomaLib.workflows.follow_up.inputs import VisitInput
from GliomaLib.workflows.follow_up.like_with_like import Recipe, recipe_for, segment_by, with_contrasts
from GliomaLib.workflows.follow_up.registering import Placed, moved, place
from GliomaLib.workflows.follow_up.scans import VisitScans
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.segmenting import SegmentOptions


@dataclass(frozen=True, eq=False)
class Examined:
    """What is kept of a visit.

    Attributes
    ----------
    placed : Placed
    labels : LabelMap
        Cropped, in the visit's own space.
    own_labels : LabelMap
        Likewise, without a cavity that was given apart.
    grid : Grid
        That of the labels before they were cropped.
    recipe : Recipe or None
        None for a person's labels.
    is_new : bool
        Whether the labels were made in this run, and differ from any that were given.
    """

    placed: Placed
    labels: LabelMap
    own_labels: LabelMap
    grid: Grid
    recipe: Recipe | None
    is_new: bool

    @property
    def given(self) -> VisitInput:
        return self.placed.given

    @property
    def contrasts_used(self) -> tuple[str, ...]:
        """Those that gave the whole tumour; none for labels from elsewhere."""
        return self.recipe.extent if self.recipe else self.labels.provenance.contrasts

    @property
    def was_replaced(self) -> bool:
        return self.is_new and self.given.labels is not None

    @property
    def checked(self) -> bool:
        """Nobody has seen labels that have just taken the place of others."""
        return not self.was_replaced and self.given.checked

    @property
    def provenance(self) -> Provenance:
        """That of the labels, with the warnings about the scans too."""
        return self.labels.provenance.warned([*self.placed.study.warnings, *self.placed.warnings])

    def whole_labels(self) -> LabelMap:
        return self.labels.on(self.grid)

    def aligned_labels(self) -> LabelMap:
        return self.placed.aligned_labels(self.labels)


def examine(
    visits: Sequence[VisitInput], operations: Sequence[int], store: Store, progress: Progress = quiet
) -> list[Examined]:
    """Bring the visits into the first one's space, each with labels that can be compared with the others'.

    Parameters
    ----------
    visits : sequence of VisitInput
        The earliest first.
    operations : sequence of int
        For each, the number of operations before it.
    store : Store
    """
    contrasts = [VisitScans(visit, store).expected_contrasts() for visit in visits]
    model_of = cache(SegmentOptions.model)

    def recipe_of(index: int) -> Recipe | None:
        visit = visits[index]
        if visit.labels and not visit.recipe:
            return None
        # Labels from elsewhere say nothing about the contrasts that ours should be made from.
        ours = [own for each, own in zip(visits, contrasts, strict=True) if not _has_external_labels(each)]
        # Knowing of an operation only helps to find its cavity, which a person who has checked the labels has done.
        operated = operations[index] > 0 or any(each.options.operated for each in visits[: index + 1])
        after_surgery = visit.recipe.after_surgery if visit.recipe and visit.checked else operated
        try:
            return recipe_for(contrasts[index], ours, model_of(visit.options), after_surgery)
        except GliomaError as error:
            raise error.within(visit.title) from error

    for index in range(len(visits)):  # A visit that cannot be segmented is refused before any work.
        recipe_of(index)
    done: list[Examined] = []
    for index, part in parts(range(len(visits)), progress):
        report = _titled(part, visits[index])
        scans = VisitScans(visits[index], store, span(report, 0, 0.4))
        study, contrasts[index] = scans.compact(), scans.contrasts()
        report(0.4, "Registering")
        placed = place(visits[index], study, contrasts[index], [each.placed for each in done], store)
        done.append(_labelled(placed, scans, recipe_of(index), done, operations, span(report, 0.5, 1)))

    for index, visit in enumerate(done):
        if recipe_of(index) != visit.recipe:  # A later T1C turned out to have no agent.
            report = _titled(span(progress, 1, 1), visit.given)
            scans = VisitScans(visit.given, store, report)
            done[index] = _labelled(visit.placed, scans, recipe_of(index), done[:index], operations, report)
    _check_labels_belong(done)
    return done


def _has_external_labels(visit: VisitInput) -> bool:
    return visit.labels is not None and visit.labels.provenance.origin is Origin.EXTERNAL and not visit.recipe


def _titled(progress: Progress, visit: VisitInput) -> Progress:
    return lambda fraction, step: progress(fraction, f"{visit.title}: {step}")


def _labelled(
    placed: Placed,
    scans: VisitScans,
    recipe: Recipe | None,
    before: Sequence[Examined],
    operations: Sequence[int],
    progress: Progress,
) -> Examined:
    visit, users_grid = placed.given, placed.study.users_grid
    reference = [users_grid.image(np.zeros(users_grid.shape, np.uint8))]
    is_new = recipe is not None and (visit.labels is None or recipe != visit.recipe)
    if recipe and is_new:
        study, frame = scans.prepared
        earlier = _earlier_tumour(placed, before, operations) if recipe.after_surgery else None
        field = segment_by(recipe, study, visit.options, earlier, frame, progress)
        labels = field.labels(visit.theta)
        if visit.keep:
            visit.keep(field, study, recipe)
        is_new = not (visit.labels and _are_the_same(labels, visit.labels))
    if not is_new:
        assert visit.labels is not None
        labels = visit.labels.placed_on(reference)
    own = labels.cropped()
    if not visit.cavity:
        return Examined(placed, own, own, labels.grid, recipe, is_new)
    labels = labels.with_cavity(visit.cavity, reference)
    return Examined(placed, labels.cropped(), own, labels.grid, recipe, is_new)


def _are_the_same(first: LabelMap, second: LabelMap) -> bool:
    same_meaning = all(first.roles.get(value) is second.roles.get(value) for value in first.values)
    return same_meaning and first.same_voxels(second) and second.same_voxels(first)


def _earlier_tumour(placed: Placed, before: Sequence[Examined], operations: Sequence[int]) -> sitk.Image | None:
    """The tumour of the last visit before the latest operation, and the cavity of that and of the previous visit."""
    if not before:
        return None
    preoperative = [each for each, count in zip(before, operations, strict=False) if count < operations[len(before)]]
    grid = placed.study.grid
    mask = np.zeros(grid.shape, bool)
    for visit, roles in [(before[-1], ()), *((each, tumour_roles(each.labels)) for each in preoperative[-1:])]:
        there = visit.labels.grid.image(visit.labels.mask(Role.CAVITY, *roles))
        mask |= grid.sample_labels(moved(there, visit.placed.towards(placed))) > 0
    return grid.image(mask) if mask.any() else None


def _check_labels_belong(visits: Sequence[Examined]) -> None:
    def is_known(visit: Examined) -> bool:
        return visit.is_new or visit.given.belongs or not visit.given.options.checks

    def usable(visit: Examined) -> Study:
        return with_contrasts(visit.placed.study, visit.placed.contrasts)

    for earlier, later in pairwise(visits):
        if earlier.given.options.checks and later.given.options.checks and not (is_known(earlier) and is_known(later)):
            try:
                check_visits_not_swapped(earlier.labels, usable(earlier), later.labels, usable(later))
            except GliomaError as error:
                raise error.within(f"The {earlier.given.label} and {later.given.label} studies") from error
    for visit in visits:
        if not is_known(visit):
            check_labels_fit(visit.labels, usable(visit), f"The {visit.given.label} segmentation")
