"""One correction, from a click to the voxels that it changes."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.filters import Box, bounding_box, gaussian, over_cube
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.measures.extent import is_core_only
from GliomaLib.segmentation.corrections.cavity import cavity_around, could_be_fluid, is_in_cyst, ventricles_of
from GliomaLib.segmentation.corrections.extent import AS_THE_CLICK, LIKELY, MARKED, error_probability
from GliomaLib.segmentation.corrections.features import candidates
from GliomaLib.segmentation.corrections.marks import mark_candidates
from GliomaLib.segmentation.corrections.parts import non_enhancing_core, parts_of
from GliomaLib.segmentation.corrections.patch import Patch
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans
from GliomaLib.segmentation.relabeling import NECROSIS, OEDEMA

_LEAST_RADIUS_MM = 2.0  # A click always changes this much.
_PARTS_CONTEXT_MM = 10
_NODULE_ML = 3.0  # A Remove takes a separate piece or core of up to this size whole,
_MINOR_SHARE = 0.4  # and one of up to this share of the tumour if the click is well inside it.
_CYST_RIM_VOXELS = 5
_CRUMB = 0.25  # What a Remove cuts off goes too, if it is smaller than this share of what was removed.
_TOUCHING = np.ones((3, 3, 3), bool)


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
        return _without_enhancement(labels, scans, protected)
    _check_point(correction, labels, scans)
    point = np.array(correction.point)
    if correction.action is Action.MARK:
        return _marked(correction, labels, scans, protected)
    if correction.action is Action.CAVITY:
        grid, region = _fluid_around(point, labels, scans)
        if not region.any():
            raise correction.refused("is in a ventricle. Choose a point in the cavity, further from the ventricle.")
        region &= _free(grid, labels, protected) & ~labels.on(grid).mask(Role.CAVITY)
        return Patch.of(grid, region, {Role.CAVITY: region})
    if _role_at(point, labels) is Role.CAVITY:
        return _not_a_cavity(correction.action, point, labels, protected)
    if correction.action is Action.REMOVE and (piece := _piece_to_remove(point, labels)) is not None:
        return Patch.of(labels.grid, piece & _free(labels.grid, labels, protected), {})

    adding = correction.action is Action.ADD
    found = candidates(scans, *_coarse_result(labels, scans, probability), point, adding)
    likely = error_probability(found, correction.action) - LIKELY
    grid, region = _on_lattice(labels, scans, found.box, likely, point)
    here = labels.on(grid)
    if adding:
        region = _joined_to(point, grid, region & (sitk.GetArrayViewFromImage(here.image) == 0))
        region &= _free(grid, labels, protected) & _in_brain(grid, scans)
        patch, cyst = (
            Patch.of(grid, region, _named(region, grid, labels, scans)),
            _cyst(point, labels, scans, protected),
        )
        return patch.under(cyst) if cyst else patch
    tumour = here.mask(*TUMOUR_ROLES)
    region = _joined_to(point, grid, region & tumour)
    return Patch.of(grid, (region | _crumbs(region, tumour)) & _free(grid, labels, protected), {})


def _piece_to_remove(point: np.ndarray, labels: LabelMap) -> np.ndarray | None:
    """The separate piece, or the nodule in the oedema, that goes whole however much it looks like tumour."""
    grid, tumour = labels.grid, labels.mask(*TUMOUR_ROLES)
    piece = _joined_to(point, grid, tumour)
    if np.count_nonzero(piece) * grid.voxel_ml <= _NODULE_ML:
        return piece
    if np.count_nonzero(piece) < _MINOR_SHARE * np.count_nonzero(tumour):
        box = bounding_box(piece)
        depth = ndimage.distance_transform_edt(np.pad(piece[box], 1), grid.spacing[::-1])[1:-1, 1:-1, 1:-1]
        if _value_at(point, grid.crop(box), depth >= depth.max() / 2):
            return piece
    nodule = _joined_to(point, grid, labels.mask(*CORE_ROLES))
    is_nodule = 0 < np.count_nonzero(nodule) * grid.voxel_ml <= _NODULE_ML and labels.mask(Role.ENHANCING)[nodule].any()
    return nodule if is_nodule else None


def _marked(correction: Correction, labels: LabelMap, scans: CompactScans, protected: sitk.Image | None) -> Patch:
    assert correction.part is not None
    grid, point = labels.grid, np.array(correction.point)
    box = scans.even_box(np.vstack([grid.corners(_PARTS_CONTEXT_MM / grid.spacing.min()), point]))
    fine, values = scans.grid.crop(box), {role: value for value, role in enumerate(PART_ROLES, 1)}
    numbered = np.zeros(grid.shape, np.uint8)
    for role, value in values.items():
        numbered[labels.mask(role)] = value
    parts = fine.sample_labels(grid.image(numbered))
    click = tuple(np.rint(fine.indices(point)).astype(int).clip(0, np.subtract(fine.shape, 1)).tolist())
    parts[click] = _value_at(point, grid, numbered)  # The two grids may disagree at a border.
    found = mark_candidates(scans, box, parts, click, values[correction.part])
    probability = error_probability(found, correction.part.key)
    # The click is wrong for certain, and so is what seems nearly as wrong.
    region = grid.sample(fine.image(probability)) > min(MARKED, AS_THE_CLICK * probability[click])
    region |= _around_click(grid, point) & (numbered == parts[click])
    region = _joined_to(point, grid, region & (numbered > 0) & ~labels.mask(correction.part))
    return Patch.of(grid, region & _free(grid, labels, protected), {correction.part: region})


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


def _value_at(point: np.ndarray, grid: Grid, array: np.ndarray) -> int:
    voxel = np.rint(grid.indices(point))
    return int(array[tuple(voxel.astype(int))]) if ((voxel >= 0) & (voxel < grid.shape)).all() else 0


def _role_at(point: np.ndarray, labels: LabelMap) -> Role | None:
    return labels.roles.get(_value_at(point, labels.grid, sitk.GetArrayViewFromImage(labels.image)))


def _not_a_cavity(action: Action, point: np.ndarray, labels: LabelMap, protected: sitk.Image | None) -> Patch:
    """Add makes a false cavity the tumour's cyst, and Remove gives it back to the brain."""
    grid = labels.grid
    piece = _joined_to(point, grid, labels.mask(Role.CAVITY)) & _free(grid, labels, protected)
    return Patch.of(grid, piece, {_cyst_role(labels): piece} if action is Action.ADD else {})


def _fluid_around(point: np.ndarray, labels: LabelMap, scans: CompactScans) -> tuple[Grid, np.ndarray]:
    """Empty for a point in a ventricle."""
    grid, region = _on_lattice(labels, scans, *cavity_around(scans, point), point)
    lesion = scans.grid.sample_labels(labels.grid.image(labels.mask(*TUMOUR_ROLES, Role.CAVITY))) > 0
    if (ventricles := ventricles_of(scans, lesion)) is not None:
        region &= (grid.sample_labels(ventricles) == 0) | labels.on(grid).mask(*TUMOUR_ROLES, Role.CAVITY)
    return grid, _joined_to(point, grid, region) & _in_brain(grid, scans)


def _cyst(point: np.ndarray, labels: LabelMap, scans: CompactScans, protected: sitk.Image | None) -> Patch | None:
    """The cyst at a point, if any. The perceptron knows tumour by its brightness, and would leave the fluid out."""
    if not is_in_cyst(scans, point):
        return None
    grid, region = _fluid_around(point, labels, scans)
    rim = over_cube(region, np.maximum, _CYST_RIM_VOXELS) & ~region
    outside, tumour = (
        np.count_nonzero(rim & mask) for mask in (~_in_brain(grid, scans), labels.on(grid).mask(*TUMOUR_ROLES))
    )
    if not region.any() or outside > tumour:  # A ventricle, or a cistern
        return None
    region &= _free(grid, labels, protected) & (grid.sample_labels(labels.image) == 0)
    return Patch.of(grid, region, {_cyst_role(labels): region})


def _cyst_role(labels: LabelMap) -> Role:
    return Role.NECROSIS if _has_parts(labels) else Role.WHOLE


def _check_point(correction: Correction, labels: LabelMap, scans: CompactScans) -> None:
    point = np.array(correction.point)
    role = _role_at(point, labels)
    relabels = correction.action in (Action.REMOVE, Action.MARK) and role in TUMOUR_ROLES
    if not (relabels or _value_at(point, scans.grid, scans.brain)):
        raise correction.refused("is outside the brain. Choose a point inside it, or give a brain mask that holds it.")
    if correction.action is Action.REMOVE and role not in (*TUMOUR_ROLES, Role.CAVITY):
        raise correction.refused("is not in the tumour. Choose a point inside the piece or bulge to remove.")
    if correction.action is Action.ADD and role in TUMOUR_ROLES:
        raise correction.refused("is in the tumour already. Choose a point in the middle of what was missed.")
    if correction.action is Action.MARK:
        _check_has_parts(labels)
        if role not in PART_ROLES:
            raise correction.refused("is not in the tumour. A mark changes a part: bring in missed tumour with Add.")
        if role is correction.part:
            raise correction.refused("has that part already. Choose a point in the middle of what is wrong.")
        if correction.part is Role.OEDEMA and is_core_only(labels):
            raise correction.refused("cannot be marked as oedema without FLAIR or T2. Take it away with Remove.")
    if correction.action is Action.CAVITY and not could_be_fluid(scans, point):
        raise correction.refused("looks like healthy brain on every scan. Choose a point in the middle of the fluid.")


def _on_lattice(
    labels: LabelMap, scans: CompactScans, box: Box, field: np.ndarray, point: np.ndarray
) -> tuple[Grid, np.ndarray]:
    """Where a coarse field is positive, and the click itself, in a box of the label map's lattice."""
    coarse, likely = scans.coarse_grid.crop(box), field > 0
    corners = [point - 2 * _LEAST_RADIUS_MM, point + 2 * _LEAST_RADIUS_MM]
    if likely.any():
        corners += list(coarse.crop(bounding_box(likely)).corners(_PARTS_CONTEXT_MM / COARSE_MM))
    grid = labels.grid.crop(labels.grid.box_around(np.array(corners), clip=False))
    return grid, (grid.sample(coarse.image(field.astype(np.float32))) > 0) | _around_click(grid, point)


def _around_click(grid: Grid, point: np.ndarray) -> np.ndarray:
    click = np.rint(grid.indices(point))
    steps = zip(grid.shape, click, grid.spacing[::-1], strict=True)
    z, y, x = np.ix_(*[((np.arange(n) - at) * mm).astype(np.float32) ** 2 for n, at, mm in steps])
    return np.asarray(z + y + x <= _LEAST_RADIUS_MM**2)


def _free(grid: Grid, labels: LabelMap, protected: sitk.Image | None) -> np.ndarray:
    """Neither protected nor in a segment of the user's own."""
    free = ~np.isin(grid.sample_labels(labels.image), labels.unnamed_values)
    return free if protected is None else free & (grid.sample_labels(protected) == 0)


def _in_brain(grid: Grid, scans: CompactScans) -> np.ndarray:
    box = scans.grid.box_around(grid.corners())
    return grid.sample_labels(scans.grid.crop(box).image(scans.brain[box])) > 0


def _joined_to(point: np.ndarray, grid: Grid, region: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(region, _TOUCHING)
    return np.asarray(region & (pieces == _value_at(point, grid, pieces)))


def _crumbs(removed: np.ndarray, tumour: np.ndarray) -> np.ndarray:
    """The small remains that hung on `removed` alone. Those that reach the box's faces may hang on more."""
    pieces, count = ndimage.label(tumour & ~removed, _TOUCHING)
    small = np.bincount(pieces.ravel(), minlength=count + 1) < _CRUMB * np.count_nonzero(removed)
    for axis in range(3):
        small[pieces.take([0, -1], axis)] = False
    touched = np.zeros(count + 1, bool)
    touched[pieces[over_cube(removed, np.maximum)]] = True
    return np.asarray((small & touched)[pieces] & tumour)


def _has_parts(labels: LabelMap) -> bool:
    return any(map(labels.has_role, PART_ROLES))


def _named(added: np.ndarray, grid: Grid, labels: LabelMap, scans: CompactScans) -> dict[Role, np.ndarray]:
    if not _has_parts(labels):
        return {Role.WHOLE: added}
    box = scans.grid.box_around(grid.corners())
    fine = scans.grid.crop(box)
    tumour = fine.sample_labels(grid.image(added | labels.on(grid).mask(*TUMOUR_ROLES))) > 0
    doubted = bool(labels.mask(*PART_ROLES).any()) and not labels.mask(Role.ENHANCING).any()
    parts = grid.sample_labels(fine.image(parts_of(scans, box, tumour, doubted)))
    parts[parts == 0] = OEDEMA
    if is_core_only(labels):
        parts[parts == OEDEMA] = NECROSIS
    return {role: parts == value for value, role in enumerate(PART_ROLES, 1)}


def _check_has_parts(labels: LabelMap) -> None:
    if not _has_parts(labels):
        raise GliomaError(
            "This result is the whole tumour alone, so it has no part to change."
            " For the parts, segment with T1C and a method that gives them.",
            ("t1c", "method"),
        )


def _without_enhancement(labels: LabelMap, scans: CompactScans, protected: sitk.Image | None) -> Patch:
    _check_has_parts(labels)
    grid, box = labels.grid, scans.grid.box_around(labels.grid.corners())
    fine, tumour = scans.grid.crop(box), labels.mask(*PART_ROLES)
    inside = fine.sample_labels(grid.image(tumour)) > 0
    core = tumour
    if inside.any() and not is_core_only(labels):
        core = grid.sample(fine.image(non_enhancing_core(scans, box, inside).astype(np.float32))) > 0
    changed = labels.mask(Role.ENHANCING) | (labels.mask(Role.OEDEMA) & core)
    return Patch.of(grid, changed & _free(grid, labels, protected), {Role.NECROSIS: core, Role.OEDEMA: ~core})
