"""What an operation left, and its RANO resect class (Karschnia et al. 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass

from GliomaLib.measures.extent import SPECK_ML
from GliomaLib.measures.lesions import Lesion
from GliomaLib.measures.response.operations import Operation
from GliomaLib.measures.response.visits import AssessedVisit, days_between

_MAXIMAL_ENHANCING_ML, _SUBTOTAL_ENHANCING_ML = 1.0, 5.0
_SUPRAMAXIMAL_NON_ENHANCING_ML = 5.0
_EARLY_SCAN_DAYS = 3  # Later, healing tissue enhances too.
_TITLES = {
    "1": "supramaximal resection",
    "2A": "maximal resection, complete",
    "2B": "maximal resection, near total",
    "3A": "submaximal resection, subtotal",
    "3B": "submaximal resection, partial",
    "4": "biopsy",
}


@dataclass(frozen=True)
class Resection:
    """Volumes in mL. What the first scan after the operation cannot tell is None."""

    operation: Operation | None  # None for a biopsy
    enhancing_ml: float | None  # Without new lesions away from the cavity
    non_enhancing_ml: float | None  # All else that is marked: the segments cannot tell tumour from oedema there.
    cavity_ml: float | None
    subclass: str  # "1", "2A", "2B", "3A", "3B" or "4"; or empty
    remark: str = ""  # Why there is no class, or what it leaves out

    @property
    def rano_class(self) -> int | None:
        return int(self.subclass[0]) if self.subclass else None

    def __str__(self) -> str:
        parts = {"enhancing": self.enhancing_ml, "non-enhancing (T2/FLAIR)": self.non_enhancing_ml}
        left = " and ".join(f"{ml:.1f} mL {name}" for name, ml in parts.items() if ml is not None)
        grade = f"RANO resect class {self.subclass}: {_TITLES[self.subclass]}." if self.subclass else ""
        return " ".join(
            filter(None, (f"The first scan after surgery shows {left}." if left else "", grade, self.remark))
        )


BIOPSY = Resection(None, None, None, None, "4")


def resect_class(enhancing_ml: float, non_enhancing_ml: float | None) -> str:
    """Empty if no enhancement is left and the rest is unknown, which may be class 1 or 2A."""
    if round(enhancing_ml, 6) > _MAXIMAL_ENHANCING_ML:
        return "3B" if round(enhancing_ml, 6) > _SUBTOTAL_ENHANCING_ML else "3A"
    if enhancing_ml >= SPECK_ML:
        return "2B"
    if non_enhancing_ml is None:
        return ""
    return "1" if round(non_enhancing_ml, 6) <= _SUPRAMAXIMAL_NON_ENHANCING_ML else "2A"


def resection_at(
    visits: Sequence[AssessedVisit], index: int, operation: Operation, has_classes: bool, elsewhere: Sequence[Lesion]
) -> Resection:
    """From the first visit after an operation. The new lesions `elsewhere` are no residue of it.

    `has_classes` says whether the tumour may be a glioblastoma, for which alone they are defined.
    """
    visit = visits[index]
    enhancing, whole = visit.ml(on_flair=False), visit.ml(on_flair=True)
    other = None if whole is None else whole - (enhancing or 0.0)
    if enhancing is not None:
        enhancing = max(enhancing - sum(lesion.enhancing_ml or 0.0 for lesion in elsewhere), 0.0)
    subclass, why_none = "", _why_not_early(visits, index, operation)
    if enhancing is None:
        why_none = "a scan that shows the enhancement"
    elif not has_classes:
        why_none = "a glioblastoma"
    elif not (why_none or (subclass := resect_class(enhancing, other))):
        why_none = "the T2/FLAIR extent, to tell class 1 from 2A"
    remarks = ["New lesions away from the cavity are not counted."] if elsewhere else []
    remarks += [f"There is no RANO resect class: it takes {why_none}."] if why_none else []
    return Resection(operation, enhancing, other, visit.burden.volumes["cavity"], subclass, " ".join(remarks))


def _why_not_early(visits: Sequence[AssessedVisit], index: int, operation: Operation) -> str:
    """What is lacking, unless the visit is known to be within 72 hours of the operation."""
    needed = "a scan within 72 hours of surgery"
    if operation.side_in_doubt:
        return "a scan that is known to be after surgery"
    days = days_between(operation.date, visits[index].date)
    if days is not None:
        return f"{needed}, and this one is {days} days after it" if days > _EARLY_SCAN_DAYS else ""
    at_most = days_between(visits[index - 1].date, visits[index].date) if index else None
    return "" if at_most is not None and at_most <= _EARLY_SCAN_DAYS else f"{needed}, whose date was not given"
