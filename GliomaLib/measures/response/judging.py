"""The visits of one period, each with its category and all that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from GliomaLib.core.history import EventKind, History
from GliomaLib.measures.response import remarks
from GliomaLib.measures.response.baselines import grown_elsewhere, new_since_last_visit, opening_verdict
from GliomaLib.measures.response.categories import DIAMETERS, VOLUME, Category, Verdict
from GliomaLib.measures.response.confirmation import judge_in_turn, with_duration
from GliomaLib.measures.response.growth_rate import growth_rate
from GliomaLib.measures.response.parts import Parts, enhancing_or_all
from GliomaLib.measures.response.periods import Period
from GliomaLib.measures.response.reader import readers_targets, readers_verdict
from GliomaLib.measures.response.resection import BIOPSY, Resection, resection_at
from GliomaLib.measures.response.rules import Part, choose_targets
from GliomaLib.measures.response.tracking import Track
from GliomaLib.measures.response.visits import AssessedVisit
from GliomaLib.measures.response.wording import joined


@dataclass(frozen=True)
class PeriodJudge:
    """`counts_flair` says whether the T2/FLAIR extent is judged beside the enhancement."""

    visits: Sequence[AssessedVisit]
    tracks: Sequence[Track]
    history: History
    period: Period
    counts_flair: bool

    def assessed(self, has_resect_classes: bool) -> list[AssessedVisit]:
        period, parts, own_parts = self.period, self._parts(as_chosen=True), self._parts(as_chosen=False)
        baseline, on_flair = parts.first.baseline, parts.first.on_flair
        targets, own_targets = (
            tuple(track for part in each.each for track in part.targets) for each in (parts, own_parts)
        )
        by_diameters, by_volume = self._verdicts(parts), self._verdicts(parts.with_fields(yardstick=VOLUME))
        by_own_targets = self._verdicts(own_parts) if set(targets) != set(own_targets) else {}
        assessable = {
            at: verdict
            for at, (verdict, _) in by_diameters.items()
            if self.visits[at].override or not parts.obstacle(at)
        }

        done: list[AssessedVisit] = []
        for index in period.visits:
            visit, opens = self.visits[index], index <= baseline or period.awaits
            (verdict, against), (verdict_by_volume, volumes) = by_diameters[index], by_volume[index]
            readers = readers_verdict(visit, verdict)
            computed = by_own_targets[index][0] if by_own_targets and not opens else verdict if readers else None
            is_sized = index >= baseline and not visit.obstacle(on_flair)
            new = enhancing_or_all(new_since_last_visit(self._counted, index)) if opens else parts.new_lesions(index)
            visit = replace(
                visit,
                by_diameters=with_duration(readers, index, assessable, self.visits) if readers else verdict,
                by_volume=verdict_by_volume,
                computed=computed,
                product=against.first.size(index) if is_sized else None,
                volume=volumes.first.size(index) if is_sized else None,
                on_flair=on_flair,
                flair_product=against.each[-1].size(index)
                if index >= baseline and self.counts_flair and not on_flair
                else None,
                baseline=baseline if index >= baseline and not period.awaits else None,
                targets=targets if index >= baseline else (),
                new_lesions=tuple(new),
                resection=self._resection(index, has_resect_classes),
                growth=growth_rate(self.visits[baseline : index + 1], on_flair) if is_sized else None,
            )
            found = remarks.on_category(
                [*self.visits[min(baseline, index) : index], visit], period, done, self.counts_flair
            )
            if index == period.visits.start:
                found += remarks.on_baseline(self.visits, period, self.history, on_flair)
            if by_own_targets and index == max(baseline, period.visits.start):
                found += (remarks.on_targets(targets, own_targets),)
            done.append(replace(visit, remarks=found))
        return done

    @property
    def _counted(self) -> list[Track]:
        return [track for track in self.tracks if self.counts_flair or not track.on_flair]

    def _shows_anything(self, index: int) -> bool:
        visit = self.visits[index]
        return not visit.obstacle(self.counts_flair) or visit.has_measurable_enhancement

    def _parts(self, as_chosen: bool) -> Parts:
        """Where no visit can be the baseline, it lies beyond the period and there are no targets."""
        candidates = range(self.period.visits.start - self.period.looks_back, self.period.visits.stop)
        baseline = next(filter(self._shows_anything, candidates), candidates.stop)
        exists = baseline in candidates
        chosen = readers_targets(self.visits, self._counted, baseline) if exists and as_chosen else []
        kinds = [False]
        if self.counts_flair:
            kinds = [False, True] if exists and self.visits[baseline].has_measurable_enhancement else [True, False]
        parts = []
        for on_flair in kinds:
            tracks = [track for track in self.tracks if track.on_flair == on_flair]
            targets = tuple(track for track in chosen if track in tracks)
            if exists and not targets:
                targets = choose_targets(tracks, baseline, on_flair)
            parts.append(Part(self.visits, tracks, on_flair, DIAMETERS, baseline, baseline, targets))
        return Parts(tuple(parts))

    def _verdicts(self, parts: Parts) -> dict[int, tuple[Verdict, Parts]]:
        """For every visit of the period, with what it was judged against."""
        period, baseline = self.period, parts.first.baseline
        later = [index for index in period.visits if index > baseline and not period.awaits]
        judged = judge_in_turn(parts, period, [index for index in later if not self._unchecked(baseline, index)])
        verdicts = {}
        for index in period.visits:
            visit = self.visits[index]
            if index in judged:
                verdicts[index] = judged[index]
                continue
            if period.awaits or index == baseline:
                verdict = opening_verdict(parts, period, self.history, index)
                if verdict.category is Category.PROGRESSIVE and (unchecked := self._unchecked(index - 1, index)):
                    verdict = _withheld(unchecked)
            elif obstacle := parts.obstacle(index):
                stated = (
                    period.stated_progression(visit, index) if index != period.visits.start or period.looks_back else ""
                )
                verdict = (
                    Verdict(Category.PROGRESSIVE, stated) if stated else Verdict(Category.NOT_ASSESSABLE, obstacle)
                )
            else:
                verdict = _withheld(self._unchecked(baseline, index))
            verdicts[index] = verdict, parts
        return verdicts

    def _unchecked(self, first: int, last: int) -> list[AssessedVisit]:
        shown = [at for at in range(first, last + 1) if self._shows_anything(at) or not self.visits[at].obstacle(False)]
        return [self.visits[at] for at in shown if not self.visits[at].checked]

    def _resection(self, index: int, has_classes: bool) -> Resection | None:
        operation = self.period.operation
        if operation and not operation.suspected and index == self.period.visits.start:
            elsewhere = grown_elsewhere(self.visits, self.tracks, index)
            return resection_at(self.visits, index, operation, has_classes, elsewhere)
        before, day = self.visits[index - 1].date if index else None, self.visits[index].date
        biopsies = [event.day for event in self.history.of(EventKind.BIOPSY)]
        return BIOPSY if any(day and each <= day and not (before and each <= before) for each in biopsies) else None


def _withheld(unchecked: Sequence[AssessedVisit]) -> Verdict:
    names = joined([visit.name for visit in unchecked]) if len(unchecked) <= 2 else f"{len(unchecked)} visits"
    return Verdict(Category.WITHHELD, f"A category waits until a person has checked the segments of {names}.")
