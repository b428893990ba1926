"""Lines of treatment: where each begins, its best response, and when it ended in progression."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from GliomaLib.core.history import ADJUVANT_DRUGS, FINDINGS, TREATMENTS, Event, EventKind, History
from GliomaLib.measures.response.categories import RESPONSES, Category, Confirmation, Verdict
from GliomaLib.measures.response.periods import Period
from GliomaLib.measures.response.visits import AssessedVisit

_WORST_FIRST = (Category.NOT_ASSESSABLE, Category.PROGRESSIVE, Category.STABLE, *RESPONSES)
Judge = Callable[[Sequence[Period]], Sequence[AssessedVisit]]
"""Assesses the visits of these periods, which run from the first visit on."""


@dataclass
class Line:
    """One line of treatment. `with_outcomes` fills in the fields from `best_response` on.

    Attributes
    ----------
    number : int
        From 1. What came before the user's first event is not counted.
    visits : range
        Those that judge it. A new drug's baseline is the last visit of the line before.
    treatments, findings : list of Event
    best_response, best_confirmed_response : Category
        Up to progression. The second counts a response that has not lasted 4 weeks as stable disease.
    progression : str
        "yes", "no" or "preliminary"; or the words of the category that leaves it open.
    progression_date : datetime.date or None
    """

    number: int
    visits: range
    treatments: list[Event] = field(default_factory=list)
    findings: list[Event] = field(default_factory=list)
    best_response: Category = Category.NOT_ASSESSABLE
    best_confirmed_response: Category = Category.NOT_ASSESSABLE
    progression: str = "no"
    progression_date: datetime.date | None = None

    @property
    def treatment(self) -> str:
        return ", ".join(dict.fromkeys(event.name for event in self.treatments))


def cut_into_lines(
    visits: Sequence[AssessedVisit], history: History, periods: Sequence[Period], judge: Judge
) -> tuple[list[Period], list[Line]]:
    """A treatment that begins after progression opens a line, whose baseline is the last scan before it.

    After surgery or radiotherapy it is the scan that follows them, as `periods` has it already.
    """
    done: list[Period] = []  # Up to the visit before
    lines = [Line(1, range(0))]
    for index in range(len(visits) + 1):
        line, finding = lines[-1], None
        new_baseline = index > 0 and visits[index - 1].override is Category.BASELINE
        events = [event for event in history.events if _first_visit_after(event, visits, periods) == index]
        for event in [*events, *([None] if new_baseline and index < len(visits) else [])]:
            if event and event.kind in FINDINGS:
                lines[-1].findings.append(finding := event)
                continue
            if (lines[-1] is line or finding) and _opens_line(event, lines[-1], judge(done)):
                lines.append(Line(len(lines) + 1, range(index, index)))
                finding = None
            if event and event.kind is not EventKind.NEW_LINE:
                lines[-1].treatments.append(event)
        if index == len(visits):
            break

        period = next(period for period in periods if index in period.visits)
        if index == period.visits.start:
            done.append(replace(period, visits=range(index, index)))
        elif new_baseline or (lines[-1] is not line and not period.awaits):
            done.append(Period(range(index, index), radiotherapy_end=period.radiotherapy_end, looks_back=True))
        findings = {**done[-1].findings, **({index: finding} if finding else {})}
        done[-1] = replace(done[-1], visits=range(done[-1].visits.start, index + 1), findings=findings)
        lines[-1].visits = range(lines[-1].visits.start, index + 1)
    return done, lines


def _first_visit_after(event: Event, visits: Sequence[AssessedVisit], periods: Sequence[Period]) -> int:
    """A scan on the day of a finding shows it. One on the first day of a treatment comes before that."""
    for period in periods:
        if event.kind is EventKind.SURGERY and period.operation and period.operation.date == event.day:
            return period.visits.start
    same_day = event.kind in FINDINGS or event.start is None
    return sum(
        bool(visit.date and visit.date < event.day) or (visit.date == event.day and not same_day) for visit in visits
    )


def _opens_line(event: Event | None, line: Line, assessed: Sequence[AssessedVisit]) -> bool:
    """`event` is None for a baseline that the reader has set."""
    if event and event.kind is EventKind.NEW_LINE:
        return bool(line.visits or line.treatments or line.findings)
    if event and (event.kind not in TREATMENTS or (event.kind is EventKind.DRUG and event.start is None)):
        return False
    progressions = [verdict for _, verdict in _verdicts(line, assessed) if verdict.is_progression]
    # The planned treatment goes on while a confirmatory scan is awaited.
    if event and event.drug and event.drug in (*ADJUVANT_DRUGS, *(each.drug for each in line.treatments)):
        progressions = [each for each in progressions if each.confirmation is not Confirmation.PRELIMINARY]
    return bool(progressions or line.findings)


def _verdicts(line: Line, visits: Sequence[AssessedVisit]) -> list[tuple[int, Verdict]]:
    """A visit that the reader makes a baseline keeps its progression, unless the line has only just begun."""
    found = []
    for index in line.visits:
        visit = visits[index]
        ends_line = visit.override is Category.BASELINE and index != line.visits.start
        found.append((index, visit.computed if ends_line and visit.computed else visit.by_diameters))
    return found


def with_outcomes(lines: Sequence[Line], visits: Sequence[AssessedVisit]) -> tuple[Line, ...]:
    return tuple(_with_outcome(line, visits, was_given_up=line is not lines[-1]) for line in lines)


def _with_outcome(line: Line, visits: Sequence[AssessedVisit], was_given_up: bool) -> Line:
    verdicts: list[Verdict] = []
    progression, date = ("no" if line.visits else Category.NOT_ASSESSABLE.value), None
    if line.findings:
        progression, date = "yes", line.findings[0].day
    for index, verdict in _verdicts(line, visits):
        if verdict.category is Category.WITHHELD:
            unknown = Category.WITHHELD
            return replace(line, best_response=unknown, best_confirmed_response=unknown, progression=unknown.value)
        verdicts.append(verdict)
        if verdict.is_progression:
            if verdict.confirmation is Confirmation.PRELIMINARY and not (was_given_up or date):
                progression = "preliminary"
            else:
                days = filter(None, (date, _date_of_progression(visits, index, line)))
                progression, date = "yes", min(days, default=None)
            break

    def best(confirmed_only: bool) -> Category:
        categories = [Category.PROGRESSIVE if progression == "yes" else Category.NOT_ASSESSABLE]
        for verdict in verdicts:
            unconfirmed = verdict.confirmation in (Confirmation.PRELIMINARY, Confirmation.NOT_CONFIRMED)
            if verdict.category is Category.PROGRESSIVE:
                categories += [] if verdict.is_progression else [Category.STABLE]
            elif verdict.category in _WORST_FIRST:
                categories.append(Category.STABLE if confirmed_only and unconfirmed else verdict.category)
        return max(categories, key=_WORST_FIRST.index)

    return replace(
        line,
        best_response=best(False),
        best_confirmed_response=best(True),
        progression=progression,
        progression_date=date,
    )


def _date_of_progression(visits: Sequence[AssessedVisit], index: int, line: Line) -> datetime.date | None:
    """A decline dates from the visit at which more steroids were first needed."""
    if visits[index].clinical == "worse":
        while index - 1 in line.visits and visits[index - 1].by_diameters.waits_for_steroids:
            index -= 1
    return visits[index].date
