"""From a patient's visits and history to a category for every visit, and an outcome for every line of treatment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from GliomaLib.core.history import Diagnosis, History
from GliomaLib.core.provenance import Caveat
from GliomaLib.measures.response import remarks
from GliomaLib.measures.response.categories import Category
from GliomaLib.measures.response.diagnoses import DIAGNOSIS_NEEDED, either_line, either_visit
from GliomaLib.measures.response.judging import PeriodJudge
from GliomaLib.measures.response.lines import Line, cut_into_lines, with_outcomes
from GliomaLib.measures.response.operations import operations_of
from GliomaLib.measures.response.periods import Period, periods_of
from GliomaLib.measures.response.reader import check_targets_are_at_baselines
from GliomaLib.measures.response.tracking import Track, track_lesions
from GliomaLib.measures.response.visits import AssessedVisit
from GliomaLib.measures.response.wording import capitalized


@dataclass(frozen=True)
class Course:
    visits: tuple[AssessedVisit, ...]
    lines: tuple[Line, ...]
    tracks: tuple[Track, ...]
    history: History
    warnings: tuple[Caveat, ...]

    @property
    def checked(self) -> bool:
        return all(visit.checked for visit in self.visits)

    @property
    def headline(self) -> str:
        """The last visit's category, and any new lesions that it does not already account for."""
        last = self.visits[-1]
        verdict, count = last.by_diameters, len(last.new_lesions)
        is_new_baseline = verdict.category is Category.BASELINE and len(self.visits) > 1
        text = "New baseline" if is_new_baseline else capitalized(str(verdict))
        if count and verdict.category is not Category.PROGRESSIVE:
            text += ", with a new lesion" if count == 1 else f", with {count} new lesions"
        return text

    @property
    def conclusion(self) -> str:
        """The headline and its reason."""
        return f"{self.headline}. {self.visits[-1].by_diameters.reason}"


def assess(visits: Sequence[AssessedVisit], history: History | None = None) -> Course:
    """Apply RANO 2.0 to a patient's course.

    Parameters
    ----------
    visits : sequence of AssessedVisit
        One or more, measured in one space, the earliest first.
    history : History, optional
        Without events, the first visit is the baseline. Without a diagnosis, both sets of rules are applied, and a
        category in which they differ is DEPENDS.

    Returns
    -------
    Course

    Raises
    ------
    GliomaError
        For chosen targets that cannot be any.
    """
    history = history or History()
    tracks = [track for kind in (True, False) for track in track_lesions([each.lesions(kind) for each in visits], kind)]
    if history.diagnosis:
        courses = [_course(visits, tracks, history, history.diagnosis is not Diagnosis.GLIOBLASTOMA)]
    else:
        courses = [_course(visits, tracks, history, idh_mutant) for idh_mutant in (False, True)]
    check_targets_are_at_baselines(visits, {visit.baseline for course in courses for visit in course.visits})
    return courses[0] if history.diagnosis else _either(*courses)


def _course(visits: Sequence[AssessedVisit], tracks: Sequence[Track], history: History, idh_mutant: bool) -> Course:
    operations, questions = operations_of(visits, history)
    static = periods_of(visits, history, operations)
    untreated = not (static[0].opened_by or visits[0].operated or visits[0].burden.volumes["cavity"])

    def plainly_no_glioblastoma(period: Period) -> bool:
        return history.diagnosis is None and _never_enhanced(visits, period, untreated)

    def counts_flair(period: Period) -> bool:
        return plainly_no_glioblastoma(period) or (idh_mutant and _has_more_than_a_core(visits))

    def judged(given: Sequence[AssessedVisit], periods: Sequence[Period]) -> list[AssessedVisit]:
        assessed = []
        for period in periods:
            has_classes = history.diagnosis in (None, Diagnosis.GLIOBLASTOMA) and not plainly_no_glioblastoma(period)
            assessed += PeriodJudge(given, tracks, history, period, counts_flair(period)).assessed(has_classes)
        return assessed

    # Ticking a box must not move a baseline, so the lines are found as if all were checked.
    checked = [replace(visit, checked=True) for visit in visits]
    periods, lines = cut_into_lines(visits, history, static, lambda so_far: judged(checked, so_far))
    assessed = judged(visits, periods)
    assessed = [replace(assessed[index], line=line.number) for line in lines for index in line.visits]
    assessed = remarks.with_drugs_that_open_no_line(assessed, lines)
    shown = tuple(track for track in tracks if not track.on_flair or any(map(counts_flair, periods)))
    warnings = (*questions, *remarks.warnings(assessed, periods))
    return Course(tuple(assessed), with_outcomes(lines, assessed), shown, history, warnings)


def _never_enhanced(visits: Sequence[AssessedVisit], period: Period, untreated: bool) -> bool:
    """Up to a period's baseline. A first scan after treatment does not tell, since the enhancement may be cut out."""
    if any(visit.has_measurable_enhancement for visit in visits[: period.visits.start + 1 - period.looks_back]):
        return False
    known = [visit for visit in visits if not visit.obstacle(on_flair=False)]
    return not known or (untreated and not known[0].burden.enhances)


def _has_more_than_a_core(visits: Sequence[AssessedVisit]) -> bool:
    """False for maps of an enhancing tumour in which nobody has marked what lies around it."""
    volumes = [visit.burden.volumes for visit in visits]
    beyond = any((each["whole"] or 0) > (each["core"] or 0) for each in volumes)
    return beyond or not any(visit.burden.enhances for visit in visits)


def _either(glioblastoma: Course, idh_mutant: Course) -> Course:
    """What holds under both diagnoses. The sizes are the glioblastoma's, unless there is none to measure."""
    has_more_lines = len(idh_mutant.lines) > len(glioblastoma.lines)
    shown = idh_mutant if has_more_lines or not _is_enhancing_at_first(glioblastoma) else glioblastoma
    visits = tuple(map(either_visit, shown.visits, glioblastoma.visits, idh_mutant.visits))
    lines = tuple(either_line(line, glioblastoma.lines, idh_mutant.lines) for line in shown.lines)
    if not any(visit.by_diagnosis for visit in visits):
        return replace(shown, visits=visits, lines=lines)
    depends = any(visit.by_diameters.category is Category.DEPENDS for visit in visits)
    warnings = (DIAGNOSIS_NEEDED, *shown.warnings) if depends else shown.warnings
    return Course(visits, lines, idh_mutant.tracks, shown.history, warnings)


def _is_enhancing_at_first(course: Course) -> bool:
    known = [visit for visit in course.visits if not visit.obstacle(on_flair=False)]
    return bool(known) and known[0].has_measurable_enhancement
