"""Giving tumour its part: what an Add brings in, what a mark names, and a tumour that does not enhance."""

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import Box, distances_from
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.measures.extent import is_core_only
from GliomaLib.segmentation.corrections.extent import AS_THE_CLICK, BESIDE_CLICK_MM, MARKED, error_probability
from GliomaLib.segmentation.corrections.lattice import PARTS_CONTEXT_MM, around_click, free_voxels, joined_to, value_at
from GliomaLib.segmentation.corrections.marks import mark_candidates
from GliomaLib.segmentation.corrections.parts import bright_amid_fluid, non_enhancing_core, parts_of
from GliomaLib.segmentation.corrections.patch import Patch
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA


def has_parts(labels: LabelMap) -> bool:
    return any(map(labels.has_role, PART_ROLES))


def check_has_parts(labels: LabelMap) -> None:
    if not has_parts(labels):
        raise GliomaError(
            "This result is the whole tumour alone, so it has no part to change."
            " For the parts, segment with T1C and a method that gives them.",
            ("t1c", "method"),
        )


def numbered_parts(labels: LabelMap) -> np.ndarray:
    """The values 1 to 3, whichever the map itself uses."""
    return np.select([labels.mask(role) for role in PART_ROLES], [NECROSIS, OEDEMA, ENHANCING]).astype(np.uint8)


def added_parts(added: np.ndarray, grid: Grid, labels: LabelMap, scans: CompactScans) -> dict[Role, np.ndarray]:
    if not has_parts(labels):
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


def marked_patch(
    point: np.ndarray, part: Role, labels: LabelMap, scans: CompactScans, protected: sitk.Image | None
) -> Patch:
    grid, numbered = labels.grid, numbered_parts(labels)
    box, fine, click = _around(point, grid, scans)
    parts = fine.sample_labels(grid.image(numbered))
    parts[click] = value_at(point, grid, numbered)  # The two grids may disagree at a border.
    found = mark_candidates(scans, box, parts, click, PART_ROLES.index(part) + 1)
    probability = error_probability(found, part.key)
    # The click is wrong for certain, and so is what lies beside it and seems nearly as wrong.
    beside = distances_from(click, parts.shape) <= BESIDE_CLICK_MM
    least = np.where(beside, min(MARKED, AS_THE_CLICK * probability[click]), MARKED)
    region = grid.sample(fine.image(probability - least.astype(np.float32))) > 0
    if parts[click] != ENHANCING:  # The response rests on enhancement, so a click beside it takes none.
        region &= numbered != ENHANCING
    region |= around_click(grid, point) & (numbered == parts[click])
    region = joined_to(point, grid, region & (numbered > 0) & ~labels.mask(part))
    return Patch.of(grid, region & free_voxels(grid, labels, protected), {part: region})


def nodule_in_cavity(point: np.ndarray, labels: LabelMap, scans: CompactScans) -> np.ndarray:
    """What is bright at the point, within its cavity. It may be empty."""
    grid, cavity = labels.grid, joined_to(point, labels.grid, labels.mask(Role.CAVITY))
    box, fine, click = _around(point, grid, scans)
    fluid = fine.sample_labels(grid.image(cavity)) > 0
    fluid[click] = True
    bright = grid.sample_labels(fine.image(bright_amid_fluid(scans, box, fluid, click))) > 0
    return joined_to(point, grid, cavity & bright)


def _around(point: np.ndarray, grid: Grid, scans: CompactScans) -> tuple[Box, Grid, tuple[int, ...]]:
    """The scans' box that holds `grid`, as a grid too, and the point's voxel in it."""
    box = scans.even_box(np.vstack([grid.corners(PARTS_CONTEXT_MM / grid.spacing.min()), point]))
    fine = scans.grid.crop(box)
    return box, fine, tuple(np.rint(fine.indices(point)).astype(int).clip(0, np.subtract(fine.shape, 1)).tolist())


def without_enhancement(labels: LabelMap, scans: CompactScans, protected: sitk.Image | None) -> Patch:
    check_has_parts(labels)
    grid, box = labels.grid, scans.grid.box_around(labels.grid.corners())
    fine, tumour = scans.grid.crop(box), labels.mask(*PART_ROLES)
    inside = fine.sample_labels(grid.image(tumour)) > 0
    core = tumour
    if inside.any() and not is_core_only(labels):
        core = grid.sample(fine.image(non_enhancing_core(scans, box, inside).astype(np.float32))) > 0
    changed = labels.mask(Role.ENHANCING) | (labels.mask(Role.OEDEMA) & core)
    return Patch.of(grid, changed & free_voxels(grid, labels, protected), {Role.NECROSIS: core, Role.OEDEMA: ~core})
