"""What the chart of size over time shows, as plain data that a page or a panel can draw."""

import datetime
from dataclasses import dataclass

from GliomaLib.core.history import EventKind
from GliomaLib.measures.response.categories import DIAMETERS, VOLUME, Category, Yardstick
from GliomaLib.measures.response.course import Course
from GliomaLib.measures.response.visits import AssessedVisit


@dataclass(frozen=True)
class Threshold:
    """The size at which a visit would have got this category. It is drawn from the visit before."""

    category: Category
    visit: int
    size: float


@dataclass(frozen=True)
class Panel:
    """Each list has a value for every visit, and None where there is none."""

    title: str
    unit: str
    targets: list[float | None]
    total: list[float | None]  # All lesions, targets or not
    categories: list[str]  # In RANO's words
    thresholds: list[Threshold]
    baselines: list[float | None]  # Where a visit has new targets, their size at the visit before


@dataclass(frozen=True)
class Span:
    """A treatment, on the chart's axis. Surgery takes no time. A drug without an end runs to the next line."""

    kind: EventKind
    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Chart:
    """Times are days since `first_date`. If some visit has no date, that is None and they count the visits from 0."""

    first_date: datetime.date | None
    days: list[float]
    titles: list[str]
    continues: list[bool]  # Whether a visit is judged against an earlier one, so that a line may join them
    new_lesions: list[int]  # How many are first seen at each visit
    treatments: list[Span]
    panels: list[Panel]  # By diameters, by volume, and for a mixed tumour its T2/FLAIR targets


def chart_of(course: Course) -> Chart:
    visits = course.visits
    dates = [visit.date for visit in visits if visit.date]
    first_date = dates[0] if len(dates) == len(visits) else None
    days = [float((date - first_date).days) for date in dates] if first_date else [float(n) for n in range(len(visits))]

    treatments = _spans(course, first_date, days[-1]) if first_date else []
    for index, visit in enumerate(visits):
        operation = visit.resection and visit.resection.operation
        if index and operation and not (first_date and operation.date):
            between = (days[index - 1] + days[index]) / 2
            treatments.append(Span(EventKind.SURGERY, EventKind.SURGERY.value, between, between))
    panels = [_panel(course, DIAMETERS), _panel(course, VOLUME)]
    if any(visit.flair_product for visit in visits):
        panels.append(_panel(course, DIAMETERS, second_part=True))
    return Chart(
        first_date,
        days,
        [visit.title for visit in visits],
        [_is_judged(visit, index) for index, visit in enumerate(visits)],
        [sum(track.first_seen == index for track in visit.new_lesions) for index, visit in enumerate(visits)],
        treatments,
        panels,
    )


def _is_judged(visit: AssessedVisit, index: int) -> bool:
    return visit.baseline is not None and visit.baseline < index


def _spans(course: Course, first_date: datetime.date, last_day: float) -> list[Span]:
    spans = []
    for number, line in enumerate(course.lines, 1):
        following = [event.day for later in course.lines[number:] for event in later.treatments]
        for event in line.treatments:
            start = (event.day - first_date).days
            until = event.end or min(following, default=None)
            spans.append(
                Span(event.kind, event.name, start, (until - first_date).days if until else max(last_day, start))
            )
    return spans


def _panel(course: Course, yardstick: Yardstick, second_part: bool = False) -> Panel:
    targets: list[float | None] = []
    total: list[float | None] = []
    baselines: list[float | None] = []
    categories, thresholds = [], []
    for index, visit in enumerate(course.visits):
        size, verdict = (visit.volume, visit.by_volume) if yardstick == VOLUME else (visit.product, visit.by_diameters)
        size, on_flair = (visit.flair_product, True) if second_part else (size, visit.on_flair)
        lesions = visit.lesions(on_flair)
        targets.append(size.now if size else None)
        if yardstick == VOLUME:
            total.append(visit.ml(on_flair))
        else:
            total.append(None if lesions is None else yardstick.size(lesions))
        categories.append(verdict.words)
        looks_back = visit.baseline == index - 1 != course.visits[index - 1].baseline
        baselines.append(size.baseline if size and looks_back else None)
        if size and _is_judged(visit, index):
            limits = [
                (Category.PROGRESSIVE, size.nadir, yardstick.progression),
                (Category.PARTIAL, size.baseline, yardstick.partial),
            ]
            if on_flair:
                limits.append((Category.MINOR, size.baseline, yardstick.minor))
            thresholds += [
                Threshold(category, index, of * (1 + percent / 100)) for category, of, percent in limits if of
            ]
    kinds = dict.fromkeys("T2/FLAIR" if second_part or visit.on_flair else "enhancing" for visit in course.visits)
    title = f"{yardstick.title.capitalize()}, {', then '.join(kinds)}"
    return Panel(title, yardstick.unit, targets, total, categories, thresholds, baselines)
