"""RANO 2.0's categories, and its thresholds by diameters and by volume."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from GliomaLib.measures.lesions import Lesion


class Category(StrEnum):
    COMPLETE = "complete response"
    PARTIAL = "partial response"
    MINOR = "minor response"
    STABLE = "stable disease"
    PROGRESSIVE = "progressive disease"
    BASELINE = "baseline"
    BEFORE_BASELINE = "before baseline"
    NOT_ASSESSABLE = "not assessable"
    WITHHELD = "withheld until checked"
    DEPENDS = "depends on the diagnosis"


RESPONSES = (Category.MINOR, Category.PARTIAL, Category.COMPLETE)  # From the least to the best


class Confirmation(StrEnum):
    """What the confirmatory scan said, where RANO asks for one."""

    NOT_NEEDED = ""
    PRELIMINARY = "preliminary"
    CONFIRMED = "confirmed"
    NOT_CONFIRMED = "not confirmed"


@dataclass(frozen=True)
class Verdict:
    category: Category
    reason: str  # One sentence
    confirmation: Confirmation = Confirmation.NOT_NEEDED
    waits_for_steroids: bool = False  # The scans are stable, but on a higher dose.

    @property
    def is_progression(self) -> bool:
        """Preliminary progression counts, until a confirmatory scan has spoken against it."""
        return self.category is Category.PROGRESSIVE and self.confirmation is not Confirmation.NOT_CONFIRMED

    @property
    def words(self) -> str:
        """The category as RANO words it. Progression that still needs its confirmatory scan never reads as final."""
        unconfirmed = self.confirmation in (Confirmation.PRELIMINARY, Confirmation.NOT_CONFIRMED)
        return (
            f"preliminary {self.category}"
            if unconfirmed and self.category is Category.PROGRESSIVE
            else self.category.value
        )

    def __str__(self) -> str:
        implied = self.confirmation is Confirmation.NOT_NEEDED or self.words.startswith(self.confirmation)
        return self.words if implied else f"{self.words} ({self.confirmation})"


@dataclass(frozen=True)
class Yardstick:
    """One way to size the targets, with its thresholds in percent."""

    title: str
    unit: str
    progression: float  # Above the nadir
    minor: float  # Below the baseline
    partial: float

    def size(self, pieces: Iterable[Lesion]) -> float:
        return float(sum(piece.measured_ml if self == VOLUME else piece.product for piece in pieces))

    def title_for(self, on_flair: bool) -> str:
        if on_flair:
            return f"{self.title} on T2/FLAIR"
        return f"enhancing {self.title}" if self == VOLUME else self.title

    def text(self, size: float) -> str:
        return f"{size:.{1 if self == VOLUME else 0}f} {self.unit}"


DIAMETERS = Yardstick("sum of diameter products", "mm²", progression=25.0, minor=-25.0, partial=-50.0)
VOLUME = Yardstick("volume", "mL", progression=40.0, minor=-40.0, partial=-65.0)


@dataclass(frozen=True)
class TargetSize:
    """The targets at one visit, in a yardstick's unit, and what they are judged against."""

    now: float
    baseline: float
    nadir: float  # The smallest before this visit
    nadir_visit: int

    @property
    def from_baseline(self) -> float | None:
        """Percent."""
        return percent_change(self.baseline, self.now)

    @property
    def from_nadir(self) -> float | None:
        """Percent."""
        return percent_change(self.nadir, self.now)


def percent_change(earlier: float, later: float) -> float | None:
    """None from nothing. Rounded, so that a change that is exactly a threshold meets it."""
    return round(100 * (later - earlier) / earlier, 6) if earlier else None
