"""The visits that are compared with no baseline: the baseline itself, and those before it."""

from collections.abc import Sequence

from GliomaLib.core.history import EventKind, History
from GliomaLib.measures.lesions import Lesion
from GliomaLib.measures.response.categories import Category, Verdict
from GliomaLib.measures.response.parts import Parts, enhancing_or_all
from GliomaLib.measures.response.periods import PSEUDOPROGRESSION_DAYS, Period
from GliomaLib.measures.response.rules import choose_targets
from GliomaLib.measures.response.tracking import Track, pieces_at
from GliomaLib.measures.response.visits import AssessedVisit, days_between
from GliomaLib.measures.response.wording import extended, lesions_text, new_lesions_text

_TIME_TO_GROW_DAYS = 21  # Sooner after the last scan, a "new" lesion is a remnant that the brain has shifted.
_AWAITED = {
    EventKind.SURGERY: "The baseline is the first scan after surgery.",
    EventKind.RADIOTHERAPY: "The baseline is the scan about 4 weeks after radiotherapy.",
}
_OPENED = {
    EventKind.SURGERY: "Surgery is never a response, so the first scan after it is a new baseline.",
    EventKind.RADIOTHERAPY: "The scan after radiotherapy is the baseline.",
    None: "The first visit is the baseline.",
}


def new_since_last_visit(tracks: Sequence[Track], index: int) -> list[Track]:
    """The lesions that are seen for the first time, if an earlier visit could have shown them. A rim is none."""
    return [
        track
        for track in tracks
        if track.first_seen == index
        and any(pieces is not None for pieces in track.pieces[:index])
        and track.is_more_than_a_rim(index)
    ]


def grown_elsewhere(visits: Sequence[AssessedVisit], tracks: Sequence[Track], index: int) -> list[Lesion]:
    """The new lesions that treatment does not explain. It leaves T2/FLAIR change, and enhancement at the cavity."""
    days = days_between(visits[index - 1].date, visits[index].date)
    if days is not None and days < _TIME_TO_GROW_DAYS:
        return []
    new = [track for track in new_since_last_visit(tracks, index) if not track.on_flair]
    return [piece for piece in pieces_at(new, index) if not piece.beside_cavity]


def opening_verdict(parts: Parts, period: Period, history: History, index: int) -> Verdict:
    """Never a response. It is progression only for what no treatment explains."""
    visits, tracks = parts.first.visits, [track for part in parts.each for track in part.tracks]
    if index and index in period.findings:
        return Verdict(Category.PROGRESSIVE, period.stated_progression(visits[index], index))
    if not period.awaits and (found := _progression_despite_treatment(parts, tracks, period, index)):
        return Verdict(Category.PROGRESSIVE, found)
    verdict = _without_progression(parts, period, history, index)
    if new := enhancing_or_all(new_since_last_visit(tracks, index)):
        return Verdict(verdict.category, extended(verdict.reason, f"this visit shows {new_lesions_text(new, index)}"))
    return verdict


def _progression_despite_treatment(parts: Parts, tracks: Sequence[Track], period: Period, index: int) -> str:
    visits = parts.first.visits
    days = days_between(period.radiotherapy_end, visits[index].date)
    if index == 0 or (days is not None and days <= PSEUDOPROGRESSION_DAYS):
        return ""
    elsewhere = grown_elsewhere(visits, tracks, index)
    if distant := [each for each in tracks if any(piece.measurable and piece in elsewhere for piece in each.at(index))]:
        verb = "is" if len(distant) == 1 else "are"
        return f"There {verb} {lesions_text(distant, index, 'new measurable')} away from the treated tumour."
    if not period.late:
        return ""
    if stated := period.stated_progression(visits[index], index):
        return stated
    # Surgery can only have made the enhancing tumour smaller. It can add to what is bright on FLAIR.
    enhancement = Parts(tuple(part for part in parts.each if not part.on_flair))
    targets = choose_targets(enhancement.first.tracks, index - 1, on_flair=False)
    growth = enhancement.with_fields(baseline=index - 1, since=index - 1, targets=targets).first.growth(index)
    return f"Against the scan before surgery, {growth[0].replace('the baseline', 'its size then')}." if growth else ""


def _without_progression(parts: Parts, period: Period, history: History, index: int) -> Verdict:
    visits = parts.first.visits
    visit, for_later_ones = visits[index], "it is the baseline for later ones"
    if period.awaits:
        return Verdict(Category.BEFORE_BASELINE, _AWAITED[period.awaits])
    if index != period.visits.start or period.looks_back:
        obstacle = visits[index - 1].obstacle(parts.first.on_flair) or visits[index - 1].obstacle(on_flair=True)
        return Verdict(Category.NOT_ASSESSABLE, extended(obstacle, f"{visit.name} is the baseline for later ones"))
    if period.operation and period.operation.suspected:
        reason = "There is less tumour, which is no response if there was surgery since the last visit."
        return Verdict(Category.NOT_ASSESSABLE, extended(reason, for_later_ones))
    if not period.late:
        return Verdict(Category.BASELINE, _OPENED[period.opened_by])
    next_day = visits[index + 1].date if index + 1 < len(visits) else None
    for drug in history.of(EventKind.DRUG):
        if drug.start and visit.date and visit.date <= drug.start and not (next_day and next_day <= drug.start):
            return Verdict(Category.BASELINE, f"The last scan before {drug.name} is its baseline.")
    weeks = (days_between(period.radiotherapy_end, visit.date) or 0) // 7
    reason = f"The first scan is {weeks} weeks after radiotherapy, too late for a baseline, and may show recurrence."
    return Verdict(Category.NOT_ASSESSABLE, extended(reason, "later visits are compared with it"))
