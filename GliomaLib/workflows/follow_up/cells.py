"""A visit's steroids, clinical status, targets and override, as a user writes them.

Each parser understands a text whole, or raises `GliomaError` with the remedy alone.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.tables import Row, plain_number, plain_title
from GliomaLib.measures.response.categories import Category
from GliomaLib.measures.response.visits import Clinical, Steroids

Meaning = TypeVar("Meaning")

# Each pattern matches a whole text, in lower case and with single spaces between its words.
_NOTHING = r"|-+|unknown|\?"
_STEROID_WORDS: dict[Steroids, str] = {
    "none": r"none|no|n|false|off|nil|stopped|no steroids?",
    "less": r"less|lower(ed)?|decreas(ed?|ing)|reduced|down|taper(ed|ing)?",
    "same": r"same|stable|unchanged|no change|constant",
    "more": r"more|higher|increas(ed?|ing)|raised|up|started",
}
_TAKEN = r"yes|y|true|on"
_CLINICAL_WORDS: dict[Clinical, str] = {
    "better": r"(clinical(ly)? )?(better|improv(ed|ing|ement))",
    "stable": r"(clinical(ly)? )?(stable|same|unchanged|no change)",
    "worse": r"(clinical(ly)? )?(wors(e|ened|ening)|declin(ed?|ing)|deteriorat(ed|ing|ion))",
}
OVERRIDES = {
    Category.COMPLETE: r"complete response|cr",
    Category.PARTIAL: r"partial response|pr",
    Category.MINOR: r"minor response|mr",
    Category.STABLE: r"stable( disease)?|sd",
    Category.PROGRESSIVE: r"progressive disease|progression|pd",
    Category.NOT_ASSESSABLE: r"not (assessable|evaluable)|ne",
    Category.BASELINE: r"(new )?baseline",
}
# Milligrams that act as 1 mg of dexamethasone does, by the usual table of glucocorticoid equivalence
_EQUIVALENT_MG = {
    1.0: r"dex(a|amethasone?)?|decadron",
    4 / 0.75: r"methylprednisolone?",
    5 / 0.75: r"prednis(ol)?one?",
    20 / 0.75: r"hydrocortisone?",
}
_TIMES_A_DAY = {
    0.5: r"every other day|qod",
    1.0: r"daily|once (daily|a day)|(a|per) day|/ ?(day|d|24 ?h)|od|qd|q24h|mane",
    2.0: r"bid|bd|twice (daily|a day)|q12h",
    3.0: r"tid|tds|(three|3) times (daily|a day)|q8h",
    4.0: r"qid|qds|(four|4) times (daily|a day)|q6h",
}
_DRUG, _OFTEN = ("|".join(patterns.values()) for patterns in (_EQUIVALENT_MG, _TIMES_A_DAY))
_DOSE = re.compile(
    rf"(?:(?P<before>{_DRUG}) )?(?:(?P<times>[1-6]) ?[x×] ?)?(?P<mg>[\d.,]+(?:e[+-]?\d+)?) ?(?:mg)?"
    rf"(?: (?P<after>{_DRUG}))?(?: (?:po|iv))? ?(?P<often>{_OFTEN})?"
)
# The words that a steroid column's title may have beside a drug and a frequency
_TITLE_WORDS = (
    r"(cortico)?steroids?|dose|dosage|total|use|change|status|in|of|as|mg|equivalents?|eq|day|d|24 ?h|per|a|or"
    r"|none|less|same|more"
)
_YES_OR_NO = r"y n|yes no|0 1|1 0"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _meaning(text: str, patterns: Mapping[Meaning, str]) -> Meaning | None:
    return next((meaning for meaning, pattern in patterns.items() if re.fullmatch(pattern, text)), None)


@dataclass(frozen=True)
class DoseUnit:
    """What a bare number stands for, by its column's title."""

    equivalent_mg: float = 1.0
    times_a_day: float = 1.0
    is_yes_or_no: bool = False

    @classmethod
    def of_title(cls, title: str) -> "DoseUnit":
        words = plain_title(title).replace("_", " ")
        drugs, often = ([each[0] for each in re.finditer(rf"\b({known})\b", words)] for known in (_DRUG, _OFTEN))
        rest = re.sub(rf"\b({_DRUG}|{_OFTEN}|{_YES_OR_NO}|{_TITLE_WORDS})\b", "", words)
        if rest.strip() or len(drugs) > 1 or len(often) > 1 or re.search(r"[%µ]", title):
            raise GliomaError("Call it steroids, and give the daily dose in mg of dexamethasone.")
        equivalent_mg, times = _meaning("".join(drugs), _EQUIVALENT_MG), _meaning("".join(often), _TIMES_A_DAY)
        return cls(equivalent_mg or 1.0, times or 1.0, bool(re.search(rf"\b({_YES_OR_NO})\b", words)))


def parse_steroids(text: str, unit: DoseUnit | None = None) -> Steroids | None:
    """A daily dose as milligrams of dexamethasone, or a word that compares it with the visit before."""
    text, unit = _plain(text), unit or DoseUnit()
    if re.fullmatch(_NOTHING, text):
        return None
    if word := _meaning(text, _STEROID_WORDS):
        return word
    dose = _DOSE.fullmatch(re.sub(r"(?<=\b[a-z])\.", "", text))  # b.i.d.
    mg = plain_number(dose["mg"]) if dose else None
    if dose and mg is not None and not (dose["before"] and dose["after"]):
        often = _meaning(dose["often"] or "", _TIMES_A_DAY)
        if not dose["times"] or often in (None, 1):  # "2 x 4 mg BID" may be 8 or 16.
            times = float(dose["times"] or often or unit.times_a_day)
            return mg * times / (_meaning(dose["before"] or dose["after"] or "", _EQUIVALENT_MG) or unit.equivalent_mg)
    raise GliomaError(
        "Write the daily dose in mg of dexamethasone, such as 4 or 2 mg BID; or none, less, same or more."
    )


def steroid_course(rows: Sequence[Row]) -> list[Steroids | None]:
    """For a patient's visits in date order. A plain "yes" is more than none, and otherwise the same as before."""
    title = rows[0].title("steroids")
    try:
        unit = DoseUnit.of_title(title)
    except GliomaError as error:
        raise error.within(f"{rows[0].table}: the title '{title}' is not understood") from error
    course: list[Steroids | None] = []
    for row in rows:
        text = _plain(row.given("steroids"))
        if re.fullmatch(_TAKEN, text) or (unit.is_yes_or_no and text == "1"):
            before = next((each for each in reversed(course) if each is not None), "none")
            course.append("more" if before in ("none", 0) else "same")
        else:
            course.append(row.parsed("steroids", lambda cell: parse_steroids(cell, unit)))
    return course


def parse_clinical(text: str) -> Clinical | None:
    if (clinical := _meaning(_plain(text), _CLINICAL_WORDS)) or re.fullmatch(_NOTHING, _plain(text)):
        return clinical
    raise GliomaError("Write better, stable or worse, or leave it empty.")


def parse_override(text: str) -> Category | None:
    if (category := _meaning(_plain(text), OVERRIDES)) or re.fullmatch(r"-*", _plain(text)):
        return category
    raise GliomaError(f"Write one of {', '.join(OVERRIDES)}; or leave it empty.")


def parse_targets(text: str) -> tuple[str, ...]:
    """The lesions' codes, as the report has them."""
    text = _plain(text).upper()
    if not re.fullmatch(r"(F?[1-9]\d?([ ,;+]+F?[1-9]\d?)*)?", text):
        raise GliomaError("Write the lesions' numbers as the report has them, such as 1 3, or F1 for one on T2/FLAIR.")
    return tuple(re.findall(r"F?\d+", text))


def check_override_has_reason(override: Category | None, reason: str) -> None:
    if override not in (None, Category.BASELINE) and not reason:
        raise GliomaError("An override needs its reason, which the report shows beside it.")
    if reason and override is None:
        raise GliomaError("There is a reason for an override, but no category to give. Give one, or remove the reason.")
