"""What a reader should know beside a category: what was not supplied, and what looks wrong."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from GliomaLib.core.history import EventKind, History
from GliomaLib.core.provenance import Caveat
from GliomaLib.measures.measurement import cavity_warnings
from GliomaLib.measures.response import steroids
from GliomaLib.measures.response.categories import RESPONSES, VOLUME, Category, percent_change
from GliomaLib.measures.response.lines import Line
from GliomaLib.measures.response.periods import BASELINE_DAYS, Period
from GliomaLib.measures.response.tracking import Track
from GliomaLib.measures.response.visits import AssessedVisit, days_between
from GliomaLib.measures.response.wording import capitalized, joined

_SUSPECT_SHRINKAGE_PERCENT = -90.0  # From the first visit to the next, which drugs seldom achieve
_DRUG_BASELINE_DAYS = 14


def on_category(
    since_baseline: Sequence[AssessedVisit], period: Period, earlier: Sequence[AssessedVisit], counts_flair: bool
) -> tuple[str, ...]:
    """For the last of the visits from the baseline on, given the `earlier` assessed ones of its period."""
    visit, found = since_baseline[-1], []
    category = visit.by_diameters.category
    if visit.on_flair and not visit.obstacle(on_flair=True) and (obstacle := visit.obstacle(on_flair=False)):
        found.append(f"Enhancement is not assessable, so only the T2/FLAIR extent is followed. {obstacle}")
    if visit.new_lesions and category in (Category.BASELINE, Category.BEFORE_BASELINE, Category.STABLE):
        found.append("A new lesion may be recurrent tumour although it does not meet RANO's rule for progression.")
    if visit.override or category not in (*RESPONSES, Category.STABLE, Category.PROGRESSIVE):
        return tuple(found)

    if category is Category.PROGRESSIVE and visit.clinical != "worse" and not period.radiotherapy_end:
        found.append("Not supplied: an earlier radiotherapy. Within 12 weeks of one, this needs a confirmatory scan.")
    missing = []
    if steroids.more_than_at_baseline([each.steroids for each in since_baseline]) is None:
        missing.append("steroids" if visit.steroids is None else "the baseline's steroids")
    if visit.clinical is None:
        missing.append("clinical status")
    if missing:
        found.append(f"Not supplied, and taken to be unchanged: {joined(missing)}.")
    if not counts_flair and (growth := _growth(since_baseline[0], visit, on_flair=True)):
        found.append(f"The T2/FLAIR extent is {growth:.0f}% above the baseline; in a glioblastoma that does not count.")
    if any(each.by_diameters.words == Category.PROGRESSIVE for each in earlier):
        found.append("An earlier visit already showed progression. If a new treatment has begun, give its date.")
    return tuple(found)


def on_baseline(visits: Sequence[AssessedVisit], period: Period, history: History, on_flair: bool) -> tuple[str, ...]:
    """For a period's first visit: how its baseline falls short of RANO's."""
    index = period.visits.start
    visit, before = visits[index], visits[index - 1] if index else None
    days = days_between(period.radiotherapy_end, visit.date)
    if before and period.looks_back:
        if period.late:
            return (f"No scan was given within 12 weeks of radiotherapy, so the baseline is {before.name}, before it.",)
        for drug in history.of(EventKind.DRUG):
            wait = days_between(before.date, drug.start) or 0
            if _DRUG_BASELINE_DAYS < wait < (days_between(before.date, visit.date) or 0):
                return (f"The baseline is {wait} days before {drug.name}; RANO asks for one within 14 days of it.",)
        return ()
    found = []
    if period.opened_by is EventKind.RADIOTHERAPY and not (period.late or period.awaits or days in BASELINE_DAYS):
        found.append(f"This baseline is {days} days after radiotherapy; RANO asks for 21 to 35.")
    if before and (growth := _growth(before, visit, on_flair)):
        what = "T2/FLAIR extent" if on_flair else "enhancing volume"
        found.append(f"The {what} is {growth:.0f}% above that of {before.name}, before the treatment.")
    return tuple(found)


def on_targets(chosen: Sequence[Track], own: Sequence[Track]) -> str:
    theirs, ours = (joined([track.code for track in tracks]) for tracks in (chosen, own))
    return f"The reader has chosen as targets: {theirs}. Glioma would take {ours}."


def with_drugs_that_open_no_line(visits: Sequence[AssessedVisit], lines: Sequence[Line]) -> list[AssessedVisit]:
    """With a remark at the first visit on a drug that is judged against a scan from well before the last one."""
    visits = list(visits)
    for line in lines:
        for position, drug in enumerate(line.treatments):
            if not (drug.drug and drug.start) or drug.drug in (each.drug for each in line.treatments[:position]):
                continue
            index = next((at for at in line.visits if (days_between(drug.start, visits[at].date) or 0) > 0), None)
            if index is not None and (baseline := visits[index].baseline) is not None and baseline < index - 1:
                remark = (
                    f"No progression came before {drug.name}, so the baseline stays. If it began a new line of"
                    " treatment, give the event new line."
                )
                visits[index] = replace(visits[index], remarks=(*visits[index].remarks, remark))
    return visits


def _growth(earlier: AssessedVisit, later: AssessedVisit, on_flair: bool) -> float | None:
    """Percent, if it passes RANO's threshold by volume."""
    growth = percent_change(earlier.ml(on_flair) or 0, later.ml(on_flair) or 0)
    return growth if growth and growth >= VOLUME.progression else None


def warnings(visits: Sequence[AssessedVisit], periods: Sequence[Period]) -> list[Caveat]:
    """For assessed visits."""
    found = [
        caveat.about(capitalized(visit.name))
        for visit in visits
        for caveat in cavity_warnings(visit.burden.volumes["cavity"])
    ]
    operated = next((period.visits.start for period in periods if period.operation), len(visits))
    unmarked = [visit for visit in visits[operated:] if visit.lesions(False) and not visit.burden.volumes["cavity"]]
    if unmarked:
        where = unmarked[0].name if len(unmarked) == 1 else f"{len(unmarked)} visits"
        message = f"No cavity is marked at {where}, after surgery. Mark it, or its rim may be measured as tumour."
        found.append(Caveat("no-cavity", message))
    for period in periods:
        visit = visits[period.visits.start]
        if period.late and not period.looks_back and visit.by_diameters.category is Category.NOT_ASSESSABLE:
            message = (
                f"{capitalized(visit.name)} has no baseline. Add the scan from about 4 weeks after radiotherapy or one"
                " between surgery and radiotherapy, or give this visit's category yourself."
            )
            found.append(Caveat("no-baseline", message))
    for visit in visits[1:]:
        if visit.clinical == "worse" and visit.by_diameters.category in (Category.BASELINE, Category.BEFORE_BASELINE):
            message = (
                f"The patient is worse at {visit.name}, which has no baseline before it and so gets no category. If"
                " that was progression, give the event progression."
            )
            found += [] if visit.override else [Caveat("early-decline", message)]
    untreated = len(periods) == 1 and not periods[0].opened_by and not visits[0].burden.volumes["cavity"]
    second = visits[1].product if untreated and len(visits) > 1 and visits[1].operated is None else None
    if second and (second.from_baseline or 0) <= _SUSPECT_SHRINKAGE_PERCENT:
        message = (
            f"The targets have all but gone at {visits[1].name}, and no surgery was given. If they were resected,"
            " say so: surgery is never a response."
        )
        found.append(Caveat("possible-surgery", message))
    return found + [caveat for period in periods for caveat in _vanished_enhancement(visits, period)]


def _vanished_enhancement(visits: Sequence[AssessedVisit], period: Period) -> list[Caveat]:
    """A T1C without agent looks just like this, and the scans alone do not always give it away."""
    compared = visits[period.visits.start - period.looks_back : period.visits.stop]
    return [
        Caveat(
            "enhancement-gone",
            f"Little or no enhancement is left at {now.name}. Check that contrast agent was given before calling that a"
            " response: a scan without it looks the same.",
        )
        for before, now in pairwise(visit for visit in compared if not visit.obstacle(on_flair=False))
        if before.burden.enhances and not now.burden.enhances
    ]
