"""Surgery and radiotherapy cut a patient's visits into periods, each with one baseline."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from GliomaLib.core.history import Event, EventKind, History
from GliomaLib.measures.response.categories import Category
from GliomaLib.measures.response.operations import Operation
from GliomaLib.measures.response.visits import AssessedVisit, days_between

PSEUDOPROGRESSION_DAYS = 84  # After the last day of radiotherapy. A first scan after that is no baseline either.
BASELINE_DAYS = range(21, 36)  # After the last day of radiotherapy
_ADJUVANT_DAYS = 182  # Radiotherapy that ends this soon after surgery belongs to the same course of treatment.
_DECLINE = "The patient has declined clinically, which is progression whatever the scans show."
_FINDINGS = {
    EventKind.PROGRESSION: "The reader has stated progression on {day}.",
    EventKind.LEPTOMENINGEAL: "Leptomeningeal spread was found on {day}, which is progression.",
}


@dataclass(frozen=True)
class Period:
    """Visits that share a baseline.

    Attributes
    ----------
    visits : range
    operation : Operation or None
        Just before its first visit.
    radiotherapy_end : datetime.date or None
        Of the last course before it.
    opened_by : EventKind or None
        The last treatment before its first visit.
    awaits : EventKind or None
        The treatment after which the baseline comes, if this period has none.
    looks_back : bool
        The baseline is the visit before the period, as for a new drug, and not its own first one.
    late : bool
        Its first visit is too long after radiotherapy to be the baseline for that.
    findings : mapping of int to Event
        Progression that the user has stated, by the visit that it falls to.
    """

    visits: range
    operation: Operation | None = None
    radiotherapy_end: datetime.date | None = None
    opened_by: EventKind | None = None
    awaits: EventKind | None = None
    looks_back: bool = False
    late: bool = False
    findings: Mapping[int, Event] = field(default_factory=dict)

    def stated_progression(self, visit: AssessedVisit, index: int) -> str:
        """A sentence, if something that the user has said makes the visit progression whatever its scans show."""
        if finding := self.findings.get(index):
            return _FINDINGS[finding.kind].format(day=finding.day)
        return _DECLINE if visit.clinical == "worse" else ""


def periods_of(visits: Sequence[AssessedVisit], history: History, operations: Mapping[int, Operation]) -> list[Period]:
    """In order. `lines.cut_into_lines` cuts them further."""
    states = [_radiotherapy_at(visits, index, history, operations) for index in range(len(visits))]
    starts = [at for at in range(len(visits)) if at == 0 or at in operations or states[at] != states[at - 1]]
    periods = []
    for start, stop in zip(starts, [*starts[1:], len(visits)], strict=True):
        (end, waiting), operation = states[start], operations.get(start)
        opened_by = EventKind.SURGERY if operation else None
        irradiated = end and (start == 0 or end != states[start - 1][0])
        if end and irradiated and not (operation and operation.date and operation.date > end):
            opened_by = EventKind.RADIOTHERAPY
        awaits = EventKind.RADIOTHERAPY if waiting else None
        if not waiting and stop == 1 < len(visits) and not opened_by:  # A lone first scan is the baseline of nothing.
            awaits = EventKind.SURGERY if stop in operations and not any(states[stop]) else EventKind.RADIOTHERAPY
        after_radiotherapy = opened_by is EventKind.RADIOTHERAPY and not awaits
        late = after_radiotherapy and (days_between(end, visits[start].date) or 0) > PSEUDOPROGRESSION_DAYS
        may_look_back = after_radiotherapy and start > 0 and not operation
        looks_back = may_look_back and (late or visits[start - 1].override is Category.BASELINE)
        periods.append(Period(range(start, stop), operation, end, opened_by, awaits, looks_back, late))
    return periods


def _radiotherapy_at(
    visits: Sequence[AssessedVisit], index: int, history: History, operations: Mapping[int, Operation]
) -> tuple[datetime.date | None, bool]:
    """The end of the last course before a visit, and whether the visit comes before the baseline of another."""
    day = visits[index].date
    if day is None:
        return None, False
    operated = [each.date or visits[at].date for at, each in operations.items() if at <= index]
    operated += [event.day for event in history.of(EventKind.BIOPSY) if event.day <= day]
    next_day = visits[index + 1].date if index + 1 < len(visits) and index + 1 not in operations else None
    ended, waiting = None, False
    for course in history.of(EventKind.RADIOTHERAPY):
        end = course.end or course.day
        if day < end:
            is_adjuvant = any(date and (end - date).days <= _ADJUVANT_DAYS for date in operated)
            waiting |= is_adjuvant or bool(course.start and course.start < day)
        elif (day - end).days < BASELINE_DAYS.start and days_between(end, next_day) in BASELINE_DAYS:
            waiting = True
        else:
            ended = end
    return ended, waiting
