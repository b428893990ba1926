"""A timeline of two visits, with a map of what grew and shrank, and a table of the change."""

from dataclasses import dataclass, replace
from functools import cached_property

import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.contrasts import reference_contrast
from GliomaLib.core.history import Diagnosis, History
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Origin, Provenance
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.imaging.outputs import Output
from GliomaLib.measures.response.categories import Category, Verdict, percent_change
from GliomaLib.reporting.page import figure, section, table
from GliomaLib.reporting.segment_pictures import change_picture
from GliomaLib.reporting.tables import VOLUME_TITLES, Rows
from GliomaLib.workflows.follow_up.following import FollowUp, follow_visits
from GliomaLib.workflows.follow_up.visits import Visit
from GliomaLib.workflows.labelled_study import LabelledStudy

_SIZE_CATEGORIES = {
    Category.COMPLETE: "complete-response range",
    Category.PARTIAL: "partial-response range",
    Category.MINOR: "minor-response range",
    Category.STABLE: "stable range",
    Category.PROGRESSIVE: "progression range",
    Category.BASELINE: "none: a new baseline",
    Category.WITHHELD: "withheld until both segmentations are confirmed",
}


class Percent(float):
    """Shown as +12.5%, and saved in a table as a plain number."""

    def __str__(self) -> str:
        return f"{float(self):+.1f}%"

    def __format__(self, layout: str) -> str:
        return format(str(self), "")


@dataclass(frozen=True)
class SizePair:
    earlier: float
    later: float

    @property
    def percent(self) -> float | None:
        return percent_change(self.earlier, self.later)


@dataclass(frozen=True)
class SizeChange:
    volumes: dict[str, SizePair]  # mL, of the parts that both visits mark
    product: SizePair | None  # mm², summed over the earlier study's targets; None without any


@dataclass(frozen=True)
class Comparison(FollowUp):
    """A follow-up of two visits. All is in the space of the earlier study, which is the reference."""

    @property
    def assessable(self) -> bool:
        """Whether both studies show all of the tumour."""
        return not any(visit.why_not_assessable for visit in self.course.visits)

    @cached_property
    def later(self) -> LabelMap:
        visit = self.visits[1]
        return visit.aligned_labels(whole=True)

    @property
    def backgrounds(self) -> tuple[sitk.Image, sitk.Image]:
        """One scan of each visit, of the same contrast if they share any."""
        earlier, later = self.visits
        shared = set(earlier.contrasts) & set(later.contrasts)
        first, second = (
            each.aligned(each.study.image(reference_contrast(shared or each.study.channels)))
            for each in (earlier, later)
        )
        return first, second

    @property
    def size(self) -> SizeChange:
        first, second = self.course.visits
        volumes = {
            name: SizePair(before, after)
            for name, before in first.burden.volumes.items()
            if before is not None and (after := second.burden.volumes[name]) is not None and name != "cavity"
        }
        compared = second.product if second.baseline == 0 else None
        return SizeChange(volumes, SizePair(compared.baseline, compared.now) if compared else None)

    @property
    def _is_of_core(self) -> bool:
        visits = self.course.visits
        shows_core = "core" in self.size.volumes and not any(visit.why_no_enhancement for visit in visits)
        return shows_core and not visits[0].on_flair

    @property
    def region(self) -> str:
        """What `changes` is about."""
        return "core" if self._is_of_core else "whole tumour"

    @cached_property
    def changes(self) -> LabelMap:
        """What was kept, grew and shrank."""
        changes = change_map(
            self.visits[0].whole_labels(), self.later, CORE_ROLES if self._is_of_core else TUMOUR_ROLES
        )
        return replace(changes, provenance=changes.provenance.warned(self.warnings))

    def rows(self) -> Rows:
        """Each size at both visits with its change, and then the response. Categories wait until both are checked."""
        visits, size = self.course.visits, self.size
        later, shows_parts = visits[1], not any(visit.why_no_enhancement for visit in visits)
        judged = "whole" if later.on_flair or "enhancing" not in size.volumes else "enhancing"

        def row(title: str, change: SizePair | None, category: str = "", comparable: bool = True) -> dict[str, object]:
            percent: object = "" if change is None or change.percent is None else Percent(round(change.percent, 1) + 0)
            return {
                "Measure": title,
                "Earlier": round(change.earlier, 2) if change else "",
                "Later": round(change.later, 2) if change else "",
                "Change": percent if self.assessable and comparable else Category.NOT_ASSESSABLE.value,
                "RANO size category": category,
            }

        rows = [
            row(
                f"{VOLUME_TITLES[name]} (mL)",
                change,
                _size_category(later.by_volume) if name == judged else "",
                shows_parts or name == "whole",
            )
            for name, change in size.volumes.items()
            if name in ("whole", "enhancing") or any(visit.burden.enhances for visit in visits)
        ]
        cavities = [visit.burden.volumes["cavity"] or 0.0 for visit in visits]
        if any(cavities):
            rows.append(row(f"{VOLUME_TITLES['cavity']} (mL)", SizePair(*cavities)))
        category = _size_category(later.by_diameters)
        rows.append(row("Sum of diameter products (mm²)", size.product, category, shows_parts or later.on_flair))
        if new := [track for track in later.new_lesions if not track.on_flair]:
            rows.append(row("New enhancing lesions", SizePair(0, len(new))))
        return [*rows, row("Response", None, later.by_diameters.words)]

    def _more_sections(self) -> list[str]:
        picture = figure(change_picture(self.changes, self.backgrounds), "Both studies, and what grew and shrank")
        return [section(f"Change in the {self.region}", picture, table(self.rows()))]


def change_map(earlier: LabelMap, later: LabelMap, roles: tuple[Role, ...]) -> LabelMap:
    """What was kept, grew and shrank of these roles, between two maps in one space."""
    grid = earlier.grid.including(later.cropped().grid) if later.values else earlier.grid
    before, after = (labels.on(grid).mask(*roles) for labels in (earlier, later))
    masks = {Role.KEPT: before & after, Role.GREW: after & ~before, Role.SHRANK: before & ~after}
    return LabelMap.from_masks(
        grid, masks, Provenance(Origin.AUTOMATIC, f"Change between two visits, Glioma {__version__}")
    )


def _size_category(verdict: Verdict) -> str:
    return _SIZE_CATEGORIES.get(verdict.category, verdict.category.value)


def compare_inputs(
    earlier: Visit, later: Visit, diagnosis: Diagnosis | None = None, progress: Progress = quiet
) -> Comparison:
    followed = follow_visits([earlier, later], History(diagnosis=diagnosis), progress=progress)
    return Comparison(followed.course, followed.visits, followed.input_warnings)


def write_comparison_report(
    output: Output,
    earlier: Visit,
    later: Visit,
    diagnosis: Diagnosis | None,
    identifier: str,
    progress: Progress = quiet,
) -> None:
    output.write_text(compare_inputs(earlier, later, diagnosis, progress).html(identifier))


def compare_visits(earlier: LabelledStudy, later: LabelledStudy, progress: Progress = quiet) -> Comparison:
    """Two segmentations exactly as they are."""
    return compare_inputs(Visit.of(earlier, "earlier"), Visit.of(later, "later"), progress=progress)
