"""Between which visits each operation lies."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from GliomaLib.core.history import EventKind, History
from GliomaLib.core.provenance import Caveat
from GliomaLib.measures.response.visits import AssessedVisit, Stated

_LEAST_CAVITY_ML = 0.5
_SECOND_CAVITY_FACTOR = 2.0  # A cavity settles or swells a little by itself.


@dataclass(frozen=True)
class Operation:
    """An operation between a visit and the one before."""

    date: datetime.date | None
    suspected: bool = False  # From a new cavity, or a first visit that is operated on: the user gave none.
    side_in_doubt: bool = False  # The visit is on the same day, and nobody said that it came afterwards.


def operations_before(visits: Sequence[Stated], history: History) -> list[int]:
    """How many were stated before each visit. Unless told, only a first scan on the day of one comes before it."""
    counts, undated = [], 0
    for index, visit in enumerate(visits):
        undated += visit.after_surgery
        is_after = index > 0 if visit.operated is None else visit.operated
        days = [event.day for event in history.of(EventKind.SURGERY)] if visit.date else []
        counts.append(undated + sum(day < visit.date or (day == visit.date and is_after) for day in days if visit.date))
    return counts


def operations_of(visits: Sequence[AssessedVisit], history: History) -> tuple[dict[int, Operation], list[Caveat]]:
    """By the first visit after each, with the questions that the user has left open."""
    operations = {index: Operation(None) for index, visit in enumerate(visits) if visit.after_surgery}
    questions = []
    for day in (event.day for event in history.of(EventKind.SURGERY)):
        index = next((at for at, visit in enumerate(visits) if visit.date and visit.date >= day), len(visits))
        in_doubt = False
        if index < len(visits) and visits[index].date == day:
            operated = visits[index].operated
            in_doubt = operated is None and not _has_new_cavity(visits, index)
            is_before = operated is False or (in_doubt and _looks_preoperative(visits, index))
            if in_doubt:
                message = (
                    f"Was the scan of {day} before or after that day's surgery? It shows no new cavity, and is taken to"
                    f" be {'before' if is_before else 'after'} it. Say whether that visit is operated on."
                )
                questions.append(Caveat("day-of-surgery", message))
            index, in_doubt = index + is_before, in_doubt and not is_before
        if index < len(visits):
            operations[index] = Operation(day, side_in_doubt=in_doubt)

    for index in range(1, len(visits)):
        # An earlier operation whose cavity nobody marked at first explains one that turns up later.
        latest = max((at for at in operations if at <= index), default=None)
        explained = latest is not None and not any(_cavity_ml(visit) for visit in visits[latest:index])
        explained |= visits[index].operated is False
        told = visits[index].operated and latest is None and not any(visit.operated for visit in visits[:index])
        if not explained and (told or _has_new_cavity(visits, index)) and _ratio(visits[index - 1], visits[index]) < 1:
            operations[index] = Operation(None, suspected=True)
            sign = "is after surgery, of unknown date," if told else "shows a new cavity"
            message = (
                f"Was there surgery between {visits[index - 1].name} and {visits[index].name}? The second {sign} and"
                " has less tumour. Give the operation, or say of each whether it is operated on."
            )
            questions.append(Caveat("surgery-assumed", message))
    return operations, questions


def _looks_preoperative(visits: Sequence[AssessedVisit], index: int) -> bool:
    """For a scan on the day itself: the operation goes to the side on which more of the tumour went."""
    since_last = _ratio(visits[index - 1], visits[index]) if index else 1.0
    until_next = _ratio(visits[index], visits[index + 1]) if index + 1 < len(visits) else 1.0
    return until_next < min(since_last, 1.0) or since_last > 1.0


def _cavity_ml(visit: AssessedVisit) -> float:
    return visit.burden.volumes["cavity"] or 0.0


def _has_new_cavity(visits: Sequence[AssessedVisit], index: int) -> bool:
    before = max(map(_cavity_ml, visits[:index]), default=0.0)
    return _cavity_ml(visits[index]) >= max(_LEAST_CAVITY_ML, _SECOND_CAVITY_FACTOR * before)


def _ratio(earlier: AssessedVisit, later: AssessedVisit) -> float:
    """The later volume over the earlier: of the core if both know it and it enhanced, else of the whole tumour."""
    for part in ("core", "enhancing", "whole") if earlier.burden.enhances else ("whole",):
        before, after = earlier.burden.volumes[part], later.burden.volumes[part]
        if before and after is not None:
            return after / before
    return 1.0
