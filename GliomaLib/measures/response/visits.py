"""A visit as the rules see it: what the user says of it, what was measured, and what the rules make of that."""

import datetime
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from GliomaLib.measures.lesions import Lesion
from GliomaLib.measures.response.burden import Burden
from GliomaLib.measures.response.categories import Category, TargetSize, Verdict
from GliomaLib.measures.response.growth_rate import GrowthRate
from GliomaLib.measures.response.tracking import Track

if TYPE_CHECKING:
    from GliomaLib.measures.response.resection import Resection

Steroids = float | Literal["none", "less", "same", "more"]
"""Milligrams of dexamethasone a day, or a word that compares with the visit before."""
Clinical = Literal["better", "stable", "worse"]
_NOT_YET = Verdict(Category.NOT_ASSESSABLE, "The rules have not been applied.")


@dataclass(frozen=True, kw_only=True)
class Stated:
    """What the user says of one visit. What was not supplied is None or empty.

    Attributes
    ----------
    date : datetime.date or None
        Without dates nothing can be confirmed, and there is no growth rate.
    steroids, clinical
        "worse" is a decline that nothing but the tumour explains.
    operated : bool or None
        Whether the visit is after any surgery.
    after_surgery : bool
        There was an operation since the visit before, of unknown date.
    note : str
        Free text, which is shown and decides nothing.
    override : Category or None
        The reader's category. BASELINE also makes this visit the baseline of the next ones.
    override_reason : str
    chosen_targets : tuple of str
        At a baseline, the codes of the lesions that the reader wants as targets.
    """

    date: datetime.date | None = None
    steroids: Steroids | None = None
    clinical: Clinical | None = None
    operated: bool | None = None
    after_surgery: bool = False
    note: str = ""
    override: Category | None = None
    override_reason: str = ""
    chosen_targets: tuple[str, ...] = ()

    def stated(self) -> dict[str, Any]:
        """These fields alone, as keywords."""
        return {each.name: getattr(self, each.name) for each in fields(Stated)}


@dataclass(frozen=True)
class AssessedVisit(Stated):
    """One measured visit. `course.assess` fills in the fields from `by_diameters` on.

    Attributes
    ----------
    name : str
        As it reads inside a sentence: "the 2024-03-01 study", "the later study".
    burden : Burden
    checked : bool
        Whether a person has checked the segments.
    why_no_enhancement : str
        A sentence that names this visit, if its enhancement cannot be judged.
    why_not_assessable : str
        A sentence that names this visit, if none of its sizes can be compared.
    by_diameters, by_volume : Verdict
        The first is RANO's primary one, or the reader's in its place: the visit's response.
    computed : Verdict or None
        Glioma's own by diameters, where the reader has overridden it or chosen other targets.
    by_diagnosis : pair of Verdict, or None
        As a glioblastoma and as an IDH-mutant tumour, where no diagnosis was given and they differ.
    product, volume : TargetSize or None
        The targets in mm² and mL. None without targets, or where they cannot be assessed.
    on_flair : bool
        Whether those are across the T2/FLAIR extent, and not the enhancement.
    flair_product : TargetSize or None
        The T2/FLAIR targets of a mixed tumour, beside its enhancing ones.
    baseline : int or None
        The visit that this one is judged against, which may be itself.
    line : int
        Of treatment, from 1.
    targets, new_lesions : tuple of Track
    resection : Resection or None
        At the first visit after an operation or a biopsy.
    growth : GrowthRate or None
        From the baseline, or from the smallest size if the tumour grows again, to this visit.
    remarks : tuple of str
        What was not supplied, and what else bears on the category.
    """

    name: str
    burden: Burden
    checked: bool = False
    why_no_enhancement: str = ""
    why_not_assessable: str = ""
    by_diameters: Verdict = _NOT_YET
    by_volume: Verdict = _NOT_YET
    computed: Verdict | None = None
    by_diagnosis: tuple[Verdict, Verdict] | None = None
    product: TargetSize | None = None
    volume: TargetSize | None = None
    on_flair: bool = False
    flair_product: TargetSize | None = None
    baseline: int | None = None
    line: int = 1
    targets: tuple[Track, ...] = ()
    new_lesions: tuple[Track, ...] = ()
    resection: "Resection | None" = None
    growth: GrowthRate | None = None
    remarks: tuple[str, ...] = ()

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

    def lesions(self, on_flair: bool) -> list[Lesion] | None:
        """None where they cannot be assessed."""
        if self.obstacle(on_flair):
            return None
        return list((self.burden.extents if on_flair else self.burden.enhancing) or ())

    def ml(self, on_flair: bool) -> float | None:
        """The whole tumour, or else all its enhancement. None where that cannot be assessed."""
        return None if self.obstacle(on_flair) else self.burden.volumes["whole" if on_flair else "enhancing"]

    @property
    def has_measurable_enhancement(self) -> bool:
        return any(lesion.measurable for lesion in self.lesions(on_flair=False) or ())


def days_between(earlier: datetime.date | None, later: datetime.date | None) -> int | None:
    return (later - earlier).days if earlier and later else None
