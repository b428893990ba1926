"""One verdict from a tumour's parts, which are judged in parallel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from GliomaLib.measures.response import steroids
from GliomaLib.measures.response.categories import RESPONSES, Category, Verdict
from GliomaLib.measures.response.rules import Part
from GliomaLib.measures.response.tracking import Track
from GliomaLib.measures.response.wording import extended, joined, lesions_text, new_lesions_text, sentence

_WORST_FIRST = (Category.STABLE, *RESPONSES)
_NO_TARGETS = "the baseline has no measurable lesion, so no response is possible, and nothing shows progression"
_MORE_STEROIDS = "but on more steroids, which is neither stable disease nor progression until the dose falls"


@dataclass(frozen=True)
class Parts:
    """The enhancement alone, or it and the T2/FLAIR extent. The first is the one whose size is reported."""

    each: tuple[Part, ...]

    @property
    def first(self) -> Part:
        return self.each[0]

    def restarted_at(self, visit: int) -> "Parts":
        return Parts(tuple(part.restarted_at(visit) for part in self.each))

    def with_fields(self, **changes: object) -> "Parts":
        return Parts(tuple(replace(part, **changes) for part in self.each))  # type: ignore[arg-type]

    def obstacle(self, visit: int) -> str:
        """Why progression cannot be ruled out: a part that is followed is not shown. Empty if all are."""
        needed = [part for part in self.each if part is self.first or part.targets]
        return next(filter(None, (part.obstacle(visit) for part in needed)), "")

    def new_lesions(self, visit: int) -> list[Track]:
        return enhancing_or_all([track for part in self.each for track in part.new_lesions(visit)])

    def progression(self, visit: int) -> str:
        """What in the scans is progression in either part, as a sentence; empty if nothing is."""
        findings = [clause for part in self.each for clause in part.growth(visit)]
        if new := enhancing_or_all([track for part in self.each for track in part.appeared(visit)]):
            verb = "is" if len(new) == 1 else "are"
            findings.insert(0, f"there {verb} {lesions_text(new, visit, 'new measurable')}")
        return sentence(joined(findings)) if findings else ""

    def without_progression(self, visit: int) -> Verdict:
        """A response, or stable disease unless steroids keep it from being that."""
        category, change = self._by_size(visit)
        course = [each.steroids for each in self.first.visits[self.first.baseline : visit + 1]]
        new, more_steroids = self.new_lesions(visit), steroids.more_than_at_baseline(course)
        if category is Category.STABLE:
            reason = sentence(f"{change}, {_MORE_STEROIDS}" if more_steroids else change)
            reason = extended(reason, f"watch {new_lesions_text(new, visit)}") if new else reason
            if more_steroids:
                return Verdict(Category.NOT_ASSESSABLE, reason, waits_for_steroids=True)
            return Verdict(category, reason)
        if new:
            rules = "rules" if len(new) == 1 else "rule"
            return Verdict(
                Category.STABLE, sentence(f"{change}, but {new_lesions_text(new, visit)} {rules} out a response")
            )
        if more_steroids:
            return Verdict(Category.STABLE, sentence(f"{change}, but on more steroids, which rules out a response"))
        if category is Category.COMPLETE and steroids.still_taken(course):
            return Verdict(Category.PARTIAL, sentence(f"{change}, but the patient still takes steroids"))
        return Verdict(category, sentence(change))

    def _by_size(self, visit: int) -> tuple[Category, str]:
        """The better of the parts' categories. Where only one part has gone completely, the other decides."""
        found = [each for part in self.each if (each := part.shrinkage(visit))]
        if not found:
            return Category.STABLE, _NO_TARGETS
        change = ", and ".join(clause for _, clause in found)
        if left := [category for category, _ in found if category is not Category.COMPLETE]:
            return max(left, key=_WORST_FIRST.index), change
        if any(part.visits[visit].ml(part.on_flair) for part in self.each):
            return Category.PARTIAL, f"{change}, but some T2/FLAIR abnormality is"
        return Category.COMPLETE, found[-1][1]


def enhancing_or_all(tracks: Sequence[Track]) -> list[Track]:
    """So that a lesion and its oedema do not count as two."""
    return [track for track in tracks if not track.on_flair] or list(tracks)
