"""What the rules are told: each visit's sizes and circumstances, and the treatments between the visits."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from GliomaLib.anatomy.midline import Midline
from GliomaLib.anatomy.structures.patient import Anatomy
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.extent import SPECK_ML, enhances
from GliomaLib.measures.lesions import DrawnDiameters, Lesion, lesions_of, with_corrections
from GliomaLib.measures.location import locate
from GliomaLib.measures.measurement import volumes_of

Steroids = float | Literal["none", "less", "same", "more"]
"""Milligrams of dexamethasone a day, or a word that compares with the visit before."""
Clinical = Literal["better", "stable", "worse"]


class Treatment(StrEnum):
    SURGERY = "surgery"
    RADIOTHERAPY = "radiotherapy"


@dataclass(frozen=True)
class Event:
    treatment: Treatment
    date: datetime.date  # Of radiotherapy, the last day
    start: datetime.date | None = None  # Of radiotherapy, the first day


@dataclass(frozen=True)
class Burden:
    """One visit's tumour, measured in both of RANO's ways. What the segments cannot tell is None."""

    volumes: dict[str, float | None]  # As in `Measurements`
    enhances: bool | None
    enhancing: Sequence[Lesion] | None  # The lesions that enhance
    extents: Sequence[Lesion] | None  # The pieces of the whole T2/FLAIR extent

    def located(self, anatomy: Anatomy, labels: LabelMap) -> "Burden":
        """With each lesion's side and location. `labels` are those that were measured, in the anatomy's space."""

        def placed(lesions: Sequence[Lesion] | None, roles: tuple[Role, ...]) -> list[Lesion] | None:
            if lesions is None:
                return None
            found = locate(anatomy, labels, roles, [(lesion.points, lesion.ml) for lesion in lesions])
            return [replace(lesion, side=at.side, location=at) for lesion, at in zip(lesions, found, strict=True)]

        return replace(self, enhancing=placed(self.enhancing, CORE_ROLES), extents=placed(self.extents, TUMOUR_ROLES))


def burden_of(labels: LabelMap, corrections: Sequence[DrawnDiameters] = (), midline: Midline | None = None) -> Burden:
    """Measure a visit for the rules.

    Parameters
    ----------
    labels : LabelMap
        In the space that all visits share.
    corrections : sequence of (Line, Line)
        A user's own diameters of the lesions that `measure` lists, in that space too.
    midline : Midline, optional
        Of that space, to give each lesion its side.
    """
    volumes, labels = volumes_of(labels), labels.cropped()
    does_enhance = None if volumes["enhancing"] is None else enhances(labels)
    enhancing = extents = None
    if does_enhance is not None:
        cores = lesions_of(labels, midline, on_flair=False) if labels.mask(Role.ENHANCING).any() else []
        cores = with_corrections(cores, corrections if does_enhance else ())
        enhancing = [lesion for lesion in cores if (lesion.enhancing_ml or 0) >= SPECK_ML]
    if volumes["whole"] is not None:
        extents = with_corrections(lesions_of(labels, midline, on_flair=True), () if does_enhance else corrections)
    return Burden(volumes, does_enhance, enhancing, extents)


@dataclass(frozen=True)
class TimePoint:
    """One visit.

    Attributes
    ----------
    name : str
        As it reads inside a sentence: "the visit of 2024-03-01", "the later study".
    date : datetime.date or None
        Without dates nothing can be confirmed, and there is no growth rate.
    burden : Burden
    checked : bool
        Whether a person has checked the segments.
    steroids, clinical
        None if not supplied. "worse" is a decline that nothing but the tumour explains.
    after_surgery : bool
        There was an operation since the visit before, of unknown date.
    why_no_enhancement : str
        A sentence that names this visit, if its enhancement cannot be judged.
    why_not_assessable : str
        A sentence that names this visit, if none of its sizes can be compared.
    """

    name: str
    date: datetime.date | None
    burden: Burden
    checked: bool = False
    steroids: Steroids | None = None
    clinical: Clinical | None = None
    after_surgery: bool = False
    why_no_enhancement: str = ""
    why_not_assessable: str = ""

    @property
    def title(self) -> str:
        """For a table's heading or a picture."""
        return self.date.isoformat() if self.date else self.name.removeprefix("the ").capitalize()

    def obstacle(self, on_flair: bool) -> str:
        """Why the T2/FLAIR extent, or else the enhancement, cannot be assessed here; empty if it can."""
        if self.why_not_assessable:
            return self.why_not_assessable
        if on_flair:
            unmarked = self.burden.extents is None
            return f"The segments of {self.name} do not mark the whole tumour." if unmarked else ""
        if self.why_no_enhancement or self.burden.enhancing is not None:
            return self.why_no_enhancement
        return f"The segments of {self.name} do not mark enhancing tumour."

    def lesions(self, on_flair: bool) -> Sequence[Lesion] | None:
        """None where they cannot be assessed."""
        if self.obstacle(on_flair):
            return None
        return self.burden.extents if on_flair else self.burden.enhancing

    def ml(self, on_flair: bool) -> float | None:
        """The whole tumour, or else all its enhancement. None where that cannot be assessed."""
        return None if self.obstacle(on_flair) else self.burden.volumes["whole" if on_flair else "enhancing"]


def days_between(earlier: datetime.date | None, later: datetime.date | None) -> int | None:
    return (later - earlier).days if earlier and later else None
