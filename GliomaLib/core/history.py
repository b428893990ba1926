"""What only the user knows about a patient: the diagnosis, and the treatments with their dates."""

import datetime
import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from GliomaLib.errors import GliomaError


class Diagnosis(StrEnum):
    GLIOBLASTOMA = "glioblastoma"
    GRADE_3 = "grade-3"
    GRADE_2 = "grade-2"

    @property
    def words(self) -> str:
        return self.value if self is Diagnosis.GLIOBLASTOMA else f"IDH-mutant glioma, {self.replace('-', ' ')}"


# Each matches a whole text, in lower case and with single spaces between its words.
_WILD_TYPE = r"idh ?(wild ?type|wt)|((cns )?who )?grade (4|iv)|multiforme"
_MUTANT = r"idh[12]? ?mut(ant|ated)?|(diffuse )?(astrocytoma|oligodendroglioma|glioma)|cns|who"
_DIAGNOSES = {
    Diagnosis.GLIOBLASTOMA: rf"(({_WILD_TYPE}) )*(glioblastoma|gbm)( ({_WILD_TYPE}))*",
    Diagnosis.GRADE_3: rf"(({_MUTANT}) )*grade ?(3|iii)( ({_MUTANT}))*",
    Diagnosis.GRADE_2: rf"(({_MUTANT}) )*grade ?(2|ii)( ({_MUTANT}))*",
}


def parse_diagnosis(text: str) -> Diagnosis:
    """Raises `GliomaError` with the remedy alone."""
    words = " ".join(re.sub(r"[-_,()]", " ", unicodedata.normalize("NFKC", text).lower()).split())
    for diagnosis, pattern in _DIAGNOSES.items():
        if re.fullmatch(pattern, words):
            return diagnosis
    raise GliomaError("Write glioblastoma, or for an IDH-mutant glioma grade-3 or grade-2.", ("diagnosis",))


class EventKind(StrEnum):
    """In the order that they take on one day."""

    PROGRESSION = "progression"  # As the user states it, from pathology or from a scan that we do not have
    LEPTOMENINGEAL = "leptomeningeal spread"
    NEW_LINE = "new line"
    BIOPSY = "biopsy"
    SURGERY = "surgery"
    RADIOTHERAPY = "radiotherapy"
    DRUG = "drug"


FINDINGS = (EventKind.PROGRESSION, EventKind.LEPTOMENINGEAL)
ADJUVANT_DRUGS = ("temozolomide", "PCV", "chemotherapy", "tumour treating fields")  # Usual after radiotherapy
TREATMENTS = (EventKind.SURGERY, EventKind.RADIOTHERAPY, EventKind.DRUG)


@dataclass(frozen=True)
class Event:
    """One of the two dates may be unknown. What takes one day has it as both."""

    kind: EventKind
    start: datetime.date | None
    end: datetime.date | None
    drug: str = ""

    @classmethod
    def on(cls, day: datetime.date, kind: EventKind) -> "Event":
        return cls(kind, day, day)

    @property
    def day(self) -> datetime.date:
        """The earliest that is known."""
        day = self.start or self.end
        assert day is not None
        return day

    @property
    def name(self) -> str:
        return self.drug or self.kind.value

    def __str__(self) -> str:
        if self.start == self.end:
            return f"{self.name} on {self.start}"
        return f"{self.name}{f' from {self.start}' if self.start else ''}{f' until {self.end}' if self.end else ''}"


@dataclass(frozen=True)
class History:
    """The events may be given in any order, and are kept in that of their dates."""

    events: tuple[Event, ...] = ()
    diagnosis: Diagnosis | None = None

    def __post_init__(self) -> None:
        in_order = sorted(self.events, key=lambda event: (event.day, list(EventKind).index(event.kind), event.drug))
        object.__setattr__(self, "events", tuple(in_order))

    def of(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]
