"""Correcting a result by clicks."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import SimpleITK as sitk

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import NO_ENHANCEMENT, POSSIBLE_CAVITY, Caveat, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.corrections.correction import Action, Correction, patch_for
from GliomaLib.segmentation.corrections.patch import Patch
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.field import CAVITY_NOT_FOUND, without_settled_doubt

__all__ = [
    "Action",
    "CompactScans",
    "Correction",
    "Patch",
    "answered",
    "click_at",
    "corrected",
    "patch_for",
    "with_operated",
    "with_room",
]

_MARKED = {"enhancing": Role.ENHANCING, "core": Role.NECROSIS, "necrosis": Role.NECROSIS}
_MARKED |= dict.fromkeys(("oedema", "edema"), Role.OEDEMA)
_CAVITY_FOUND = Caveat(  # Results of 0.2.0, which marked cavities unasked, have this code too.
    "cavity-found",
    "The study is not after surgery, yet a cavity is marked and left out of the tumour. If it is the tumour's cyst or"
    " necrosis, segment again as not operated on, which also counts its wall.",
)
_CAVITY_NOT_MARKED = Caveat(
    CAVITY_NOT_FOUND.code,
    "The study is after surgery, and no cavity is marked. Mark it with Cavity, or segment again as operated on.",
)


def click_at(action: Action, ras: Iterable[float | str], part: str = "") -> Correction:
    """A correction at a point in RAS millimetres, as Slicer's Data Probe shows it. NON_ENHANCING has none.

    MARK takes the name of a `part`.
    """
    role = _MARKED.get(str(part).strip().lower())
    if action is Action.MARK and role is None:
        raise GliomaError(f"There is no part {part!r} to mark. Choose enhancing, core or oedema.", (action.value,))
    if action is Action.NON_ENHANCING:
        return Correction(action)
    try:
        point = [] if isinstance(ras, str) else [float(mm) for mm in ras]
    except (TypeError, ValueError):
        point = []
    if len(point) != 3 or not all(map(math.isfinite, point)):
        raise GliomaError(f"{ras!r} is not a point. Give three numbers: R, A and S in millimetres.", (action.value,))
    return Correction(action, (-point[0], -point[1], point[2]), role)


def with_room(labels: LabelMap, study: Study) -> LabelMap:
    """A cropped label map, grown so that a correction anywhere in the brain fits."""
    whole = study.users_grid if labels.grid.shares_lattice(study.users_grid) else study.grid
    return labels.on(labels.grid.including(whole))


def corrected(
    labels: LabelMap,
    corrections: Iterable[Correction],
    scans: CompactScans,
    probability: sitk.Image | None = None,
    protected: sitk.Image | None = None,
) -> LabelMap:
    """A label map after each correction in turn. The arguments are those of `patch_for`."""
    for correction in corrections:
        labels = patch_for(correction, labels, scans, probability, protected).applied_to(labels)
        if correction.action is Action.NON_ENHANCING:
            labels = replace(labels, provenance=labels.provenance.without(NO_ENHANCEMENT))
        present = [role for role in (Role.CAVITY, Role.ENHANCING) if labels.mask(role).any()]
        labels = replace(labels, provenance=answered(labels.provenance, present))
    return labels


def answered(provenance: Provenance, present: Collection[Role]) -> Provenance:
    """Without the warnings that a result with voxels of these roles no longer bears out."""
    provenance = without_settled_doubt(provenance)
    if Role.ENHANCING in present:
        provenance = provenance.without(NO_ENHANCEMENT)
    if Role.CAVITY in present:
        return provenance.without(CAVITY_NOT_FOUND).without(POSSIBLE_CAVITY)
    return provenance.without(_CAVITY_FOUND)


def with_operated(labels: LabelMap, operated: bool) -> LabelMap:
    """The same voxels, with the user's answer in place of the question about surgery."""
    made = labels.provenance
    still_checked = made.checked and made.operated in (None, operated)
    made = replace(made, operated=operated, checked=still_checked)
    made = made.without(POSSIBLE_CAVITY).without(CAVITY_NOT_FOUND).without(_CAVITY_FOUND)
    if operated != labels.mask(Role.CAVITY).any():
        made = made.warned([_CAVITY_NOT_MARKED if operated else _CAVITY_FOUND])
    return replace(labels, provenance=made)
