"""One correction, from a click to the voxels that it changes."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import bounding_box, gaussian, over_cube
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.measures.extent import is_core_only
from GliomaLib.segmentation.corrections.cavity import cavity_around, could_be_fluid, is_in_cyst, ventricles_of
from GliomaLib.segmentation.corrections.extent import LIKELY, error_probability
from GliomaLib.segmentation.corrections.features import candidates
from GliomaLib.segmentation.corrections.lattice import (
    free_voxels,
    in_brain,
    joined_to,
    on_lattice,
    role_at,
    value_at,
)
from GliomaLib.segmentation.corrections.patch import Patch
from GliomaLib.segmentation.corrections.removal import crumbs, piece_to_remove
from GliomaLib.segmentation.corrections.renaming import (
    added_parts,
    check_has_parts,
    has_parts,
    marked_patch,
    nodule_in_cavity,
    without_enhancement,
)
from GliomaLib.segmentation.corrections.scans import CompactScans

_CYST_RIM_VOXELS = 5


class Action(StrEnum):
    """Each value is the name of the setting that asks for it."""

    ADD = "add"
    REMOVE = "remove"
    CAVITY = "cavity_at"
    MARK = "mark"
    NON_ENHANCING = "non_enhancing"


@dataclass(frozen=True)
class Correction:
    """What to do, and where: LPS millimetres in the frame of the label map. NON_ENHANCING needs no point."""

    action: Action
    point: tuple[float, ...] = ()
    part: Role | None = None  # What MARK makes it

    def refused(self, reason: str) -> GliomaError:
        left, posterior, superior = self.point
        place = ", ".join(f"{round(mm, 1) + 0.0:g}" for mm in (-left, -posterior, superior))
        return GliomaError(f"The point at R, A, S = {place} mm {reason}", (self.action.value,))


def patch_for(
    correction: Correction,
    labels: LabelMap,
    scans: CompactScans,
    probability: sitk.Image | None = None,
    protected: sitk.Image | None = None,
) -> Patch:
    """The voxels that a correction changes. Each input may lie on a grid of its own, and may be cropped.

    Parameters
    ----------
    correction : Correction
    labels : LabelMap
        The result as it is now. Its roles say whether the tumour has parts.
    scans : CompactScans
        Keep it between clicks: it caches its 2 mm form.
    probability : SimpleITK.Image, optional
        The field that θ thresholds. Without it, the outline of `labels` stands in.
    protected : SimpleITK.Image, optional
        Non-zero where nothing may change, such as at hand edits.

    Returns
    -------
    Patch
        On the lattice of `labels`. It is empty if all that would change is protected, or is so already.

    Raises
    ------
    GliomaError
        For a point outside the brain, a Remove outside the tumour and its cavities, an Add in tumour, a Cavity in a
        ventricle or in what looks like healthy brain, a mark outside the tumour, and a mark or NON_ENHANCING on a
        tumour without parts.
    """
    labels = _cropped(labels)
    if correction.action is Action.NON_ENHANCING:
        return without_enhancement(labels, scans, protected)
    _check_point(correction, labels, scans)
    point = np.array(correction.point)
    if correction.action is Action.MARK:
        assert correction.part is not None
        if role_at(point, labels) is Role.CAVITY:
            return _marked_nodule(correction, labels, scans, protected)
        return marked_patch(point, correction.part, labels, scans, protected)
    if correction.action is Action.CAVITY:
        grid, region = _fluid_around(point, labels, scans)
        if not region.any():
            raise correction.refused("is in a ventricle. Choose a point in the cavity, further from the ventricle.")
        region &= free_voxels(grid, labels, protected) & ~labels.on(grid).mask(Role.CAVITY)
        return Patch.of(grid, region, {Role.CAVITY: region})
    if role_at(point, labels) is Role.CAVITY:
        return _not_a_cavity(correction.action, point, labels, protected)
    if correction.action is Action.REMOVE and (piece := piece_to_remove(point, labels)) is not None:
        return Patch.of(labels.grid, piece & free_voxels(labels.grid, labels, protected), {})

    adding = correction.action is Action.ADD
    found = candidates(scans, *_coarse_result(labels, scans, probability), point, adding)
    likely = error_probability(found, correction.action) - LIKELY
    grid, region = on_lattice(labels, scans, found.box, likely, point)
    here = labels.on(grid)
    if adding:
        region = joined_to(point, grid, region & (sitk.GetArrayViewFromImage(here.image) == 0))
        region &= free_voxels(grid, labels, protected) & in_brain(grid, scans)
        patch = Patch.of(grid, region, added_parts(region, grid, labels, scans))
        cyst = _cyst(point, labels, scans, protected)
        return patch.under(cyst) if cyst else patch
    tumour = here.mask(*TUMOUR_ROLES)
    region = joined_to(point, grid, region & tumour)
    return Patch.of(grid, (region | crumbs(region, tumour)) & free_voxels(grid, labels, protected), {})


def _coarse_result(
    labels: LabelMap, scans: CompactScans, probability: sitk.Image | None
) -> tuple[np.ndarray, np.ndarray]:
    """The tumour's share of each voxel of the scans' coarse grid, and its probability."""
    tumour = scans.coarsened(labels.grid.image(labels.mask(*TUMOUR_ROLES)))
    return tumour, gaussian(tumour, 1.0) if probability is None else scans.coarsened(probability)


def _cropped(labels: LabelMap) -> LabelMap:
    """Unlike `LabelMap.cropped`, this keeps the order of the axes."""
    occupied = sitk.GetArrayViewFromImage(labels.image) != 0
    return labels.on(labels.grid.crop(bounding_box(occupied) if occupied.any() else (slice(0, 1),) * 3))


def _not_a_cavity(action: Action, point: np.ndarray, labels: LabelMap, protected: sitk.Image | None) -> Patch:
    """Add makes a false cavity the tumour's cyst, and Remove gives it back to the brain."""
    grid = labels.grid
    piece = joined_to(point, grid, labels.mask(Role.CAVITY)) & free_voxels(grid, labels, protected)
    return Patch.of(grid, piece, {_cyst_role(labels): piece} if action is Action.ADD else {})


def _marked_nodule(
    correction: Correction, labels: LabelMap, scans: CompactScans, protected: sitk.Image | None
) -> Patch:
    grid, nodule = labels.grid, nodule_in_cavity(np.array(correction.point), labels, scans)
    if correction.part is not Role.ENHANCING or not nodule.any():
        raise correction.refused(
            "is in a cavity, where a mark can only name a nodule that enhances. Add makes all of the cavity core."
        )
    return Patch.of(grid, nodule & free_voxels(grid, labels, protected), {Role.ENHANCING: nodule})


def _fluid_around(point: np.ndarray, labels: LabelMap, scans: CompactScans) -> tuple[Grid, np.ndarray]:
    """Empty for a point in a ventricle."""
    grid, region = on_lattice(labels, scans, *cavity_around(scans, point), point)
    lesion = scans.grid.sample_labels(labels.grid.image(labels.mask(*TUMOUR_ROLES, Role.CAVITY))) > 0
    if (ventricles := ventricles_of(scans, lesion)) is not None:
        region &= (grid.sample_labels(ventricles) == 0) | labels.on(grid).mask(*TUMOUR_ROLES, Role.CAVITY)
    return grid, joined_to(point, grid, region) & in_brain(grid, scans)


def _cyst(point: np.ndarray, labels: LabelMap, scans: CompactScans, protected: sitk.Image | None) -> Patch | None:
    """The cyst at a point, if any. The perceptron knows tumour by its brightness, and would leave the fluid out."""
    if not is_in_cyst(scans, point):
        return None
    grid, region = _fluid_around(point, labels, scans)
    rim = over_cube(region, np.maximum, _CYST_RIM_VOXELS) & ~region
    outside, tumour = (
        np.count_nonzero(rim & mask) for mask in (~in_brain(grid, scans), labels.on(grid).mask(*TUMOUR_ROLES))
    )
    if not region.any() or outside > tumour:  # A ventricle, or a cistern
        return None
    region &= free_voxels(grid, labels, protected) & (grid.sample_labels(labels.image) == 0)
    return Patch.of(grid, region, {_cyst_role(labels): region})


def _cyst_role(labels: LabelMap) -> Role:
    return Role.NECROSIS if has_parts(labels) else Role.WHOLE


def _check_point(correction: Correction, labels: LabelMap, scans: CompactScans) -> None:
    point = np.array(correction.point)
    role = role_at(point, labels)
    relabels = correction.action in (Action.REMOVE, Action.MARK) and role in TUMOUR_ROLES
    if not (relabels or value_at(point, scans.grid, scans.brain)):
        raise correction.refused("is outside the brain. Choose a point inside it, or give a brain mask that holds it.")
    if correction.action is Action.REMOVE and role not in (*TUMOUR_ROLES, Role.CAVITY):
        raise correction.refused("is not in the tumour. Choose a point inside the piece or bulge to remove.")
    if correction.action is Action.ADD and role in TUMOUR_ROLES:
        raise correction.refused("is in the tumour already. Choose a point in the middle of what was missed.")
    if correction.action is Action.MARK:
        check_has_parts(labels)
        if role not in (*PART_ROLES, Role.CAVITY):
            raise correction.refused("is not in the tumour. A mark changes a part: bring in missed tumour with Add.")
        if role and role is correction.part:
            raise correction.refused(f"is {role.title.lower()} already. Choose a point in the middle of what is wrong.")
        if correction.part is Role.OEDEMA and is_core_only(labels):
            raise correction.refused("cannot be marked as oedema without FLAIR or T2. Take it away with Remove.")
    if correction.action is Action.CAVITY and not could_be_fluid(scans, point):
        raise correction.refused("looks like healthy brain on every scan. Choose a point in the middle of the fluid.")
