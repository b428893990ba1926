"""The verdicts of one period in turn, with what each confirmatory scan makes of those before it."""

from collections.abc import Sequence
from dataclasses import replace

from GliomaLib.measures.response.categories import RESPONSES, Category, Confirmation, Verdict
from GliomaLib.measures.response.parts import Parts
from GliomaLib.measures.response.periods import PSEUDOPROGRESSION_DAYS, Period
from GliomaLib.measures.response.visits import AssessedVisit, days_between
from GliomaLib.measures.response.wording import clause, extended

CONFIRMATION_DAYS = 28


def judge_in_turn(parts: Parts, period: Period, indices: Sequence[int]) -> dict[int, tuple[Verdict, Parts]]:
    """Judge these visits after the baseline. Each verdict comes with what it was judged against.

    A visit that cannot show all that is followed is left out, unless it is progression all the same.
    """
    visits = parts.first.visits
    verdicts: dict[int, Verdict] = {}
    references: dict[int, Parts] = {}
    waiting: list[int] = []  # Preliminary progressions
    has_progressed = False

    def settle(confirmation: Confirmation, outcome: str) -> None:
        for each in waiting:
            verdicts[each] = Verdict(Category.PROGRESSIVE, extended(verdicts[each].reason, outcome), confirmation)
        waiting.clear()

    for index in indices:
        visit = visits[index]
        is_confirmatory = bool(waiting) and _weeks_apart(visits[waiting[0]], visit)
        against = references[index] = parts.restarted_at(waiting[0]) if is_confirmatory else parts
        found, stated = against.progression(index), period.stated_progression(visit, index)
        if not (found or stated):
            if not against.obstacle(index):
                verdicts[index], parts = against.without_progression(index), against
                settle(
                    Confirmation.NOT_CONFIRMED, f"{visit.name} did not confirm it, so it counts as pseudoprogression"
                )
            continue

        reason = extended(found, clause(stated)) if found and stated else found or stated
        days = days_between(period.radiotherapy_end, visit.date)
        early = days is not None and days <= PSEUDOPROGRESSION_DAYS
        if (early or waiting) and not (stated or is_confirmatory or has_progressed):
            verdicts[index] = Verdict(Category.PROGRESSIVE, reason, Confirmation.PRELIMINARY)
            waiting.append(index)
            continue
        confirmation = Confirmation.CONFIRMED if waiting else Confirmation.NOT_NEEDED
        verdicts[index] = Verdict(Category.PROGRESSIVE, reason, confirmation)
        settle(Confirmation.CONFIRMED, f"{visit.name} confirmed it")
        has_progressed = True
    settle(Confirmation.PRELIMINARY, "this soon after radiotherapy it needs a confirmatory scan 4 weeks or more later")
    return {
        index: (with_duration(each, index, verdicts, visits), references[index]) for index, each in verdicts.items()
    }


def with_duration(
    verdict: Verdict, index: int, verdicts: dict[int, Verdict], visits: Sequence[AssessedVisit]
) -> Verdict:
    """A response is confirmed by an unbroken run of responses, as good or better, that lasts 4 weeks."""
    if verdict.category not in RESPONSES:
        return verdict
    as_good = RESPONSES[RESPONSES.index(verdict.category) :]
    final = {
        at: visits[at].override or each.category
        for at, each in verdicts.items()
        if visits[at].override is not Category.NOT_ASSESSABLE
    } | {index: verdict.category}
    breaks = [at for at, category in final.items() if category not in as_good]
    run = [at for at in final if not any(min(at, index) <= other <= max(at, index) for other in breaks)]
    if _weeks_apart(visits[min(run)], visits[max(run)]):
        return replace(verdict, confirmation=Confirmation.CONFIRMED)
    if ended := [at for at in breaks if at > index]:
        outcome = f"it did not last to {visits[min(ended)].name}"
        return Verdict(verdict.category, extended(verdict.reason, outcome), Confirmation.NOT_CONFIRMED)
    outcome = "a confirmatory scan must show that it lasts 4 weeks"
    return Verdict(verdict.category, extended(verdict.reason, outcome), Confirmation.PRELIMINARY)


def _weeks_apart(earlier: AssessedVisit, later: AssessedVisit) -> bool:
    return (days_between(earlier.date, later.date) or 0) >= CONFIRMATION_DAYS
