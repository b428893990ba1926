"""The chart as inline SVG, which needs no plotting library and prints sharply."""

import datetime
import math
from collections.abc import Iterator, Sequence
from html import escape

from GliomaLib.core.history import EventKind
from GliomaLib.measures.response.categories import Category
from GliomaLib.reporting.follow_up.chart import Chart, Panel, Span

_WIDTH, _LEFT, _RIGHT = 690, 48, 666  # All lengths are CSS pixels.
_TOP, _PLOT_HEIGHT, _PANEL_HEIGHT, _LEGEND_ROW = 34, 140, 182, 17
_DRUG_ROW, _LETTER_WIDTH = 17, 5.9
_INK, _GREY, _NEW, _DRUG = "#123a6b", "#8a8a8a", "#b0179a", "#6a4fc0"
_COLOURS: dict[str, str] = {
    Category.COMPLETE: "#0b4d22",
    Category.PARTIAL: "#1b7f3b",
    Category.MINOR: "#5aa9a0",
    Category.PROGRESSIVE: "#c62828",
    f"preliminary {Category.PROGRESSIVE}": "#f09a1a",
    Category.STABLE: "#3b7dd8",
    Category.DEPENDS: "#d8d8d8",
}
_THRESHOLD_TITLES = {
    Category.PROGRESSIVE: "progression threshold",
    Category.PARTIAL: "response threshold",
    Category.MINOR: "minor threshold",
}
_DASHED = 'stroke-dasharray="5 3" stroke-width="1.4"'
_EARLIEST_TREATMENT_DAYS = 120  # Before the first visit or after the last: one further off would squeeze the visits.
_MOST_TICKS = 8


def chart_svg(chart: Chart) -> str:
    """The panels over one time axis, with the drugs below them and a legend."""
    near = [
        day
        for span in chart.treatments
        for day in (span.start, span.end)
        if -_EARLIEST_TREATMENT_DAYS <= day <= chart.days[-1] + _EARLIEST_TREATMENT_DAYS
    ]
    first, last = min(*chart.days, *near, 0), max(*chart.days, *near, 1)
    axis = _Axis(first - 0.06 * (last - first), last + 0.06 * (last - first), _LEFT, _RIGHT)
    parts = [
        part
        for row, panel in enumerate(chart.panels)
        for part in _panel(chart, panel, axis, _TOP + row * _PANEL_HEIGHT)
    ]
    bottom = _TOP + (len(chart.panels) - 1) * _PANEL_HEIGHT + _PLOT_HEIGHT
    for day, label in _time_ticks(chart, axis):
        parts += [
            _line(axis(day), bottom, axis(day), bottom + 4, "#444"),
            _text(axis(day), bottom + 16, label, "middle"),
        ]
    drugs = list(dict.fromkeys(span.name for span in chart.treatments if span.kind is EventKind.DRUG))
    for row, drug in enumerate(drugs):
        parts += _drug_bars(
            [span for span in chart.treatments if span.name == drug], axis, bottom + 24 + row * _DRUG_ROW
        )
    legend, height = _legend(chart, bottom + 36 + len(drugs) * _DRUG_ROW)
    return (
        f'<svg role="img" aria-label="Tumour size over time" viewBox="0 0 {_WIDTH} {height:.0f}" width="100%"'
        f' font-size="11" font-family="system-ui, sans-serif">{"".join(parts)}{legend}</svg>'
    )


class _Axis:
    def __init__(self, low: float, high: float, start: float, end: float) -> None:
        self.low, self.high, self.start, self.end = low, high, start, end

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)


def _panel(chart: Chart, panel: Panel, x: _Axis, top: float) -> Iterator[str]:
    sizes = [size for size in (*panel.targets, *panel.total) if size] + [each.size for each in panel.thresholds]
    highest, bottom = 1.18 * max(sizes, default=1.0), top + _PLOT_HEIGHT
    y, step = _Axis(0, highest, bottom, top), _round_step(highest / 5)
    yield _text(0, top - 20, f"{panel.title} ({panel.unit})", style='font-weight="600"')
    for tick in range(int(highest / step) + 1):
        yield _line(_LEFT, y(tick * step), _RIGHT, y(tick * step), "#e4e4e4" if tick else "#444")
        yield _text(_LEFT - 5, y(tick * step) + 4, f"{tick * step:g}", "end")
    yield from _treatments(chart, x, top, bottom)
    for threshold in panel.thresholds:
        start, end = x(chart.days[threshold.visit - 1]), x(chart.days[threshold.visit])
        yield _line(start, y(threshold.size), end + 6, y(threshold.size), _COLOURS[threshold.category], _DASHED)

    for series, colour, width in ((panel.total, _GREY, 1), (panel.targets, _INK, 2)):
        earlier = None
        for visit, (day, size) in enumerate(zip(chart.days, series, strict=True)):
            earlier = earlier if chart.continues[visit] else None
            if series is panel.targets and (baseline := panel.baselines[visit]) is not None:
                earlier = x(chart.days[visit - 1]), y(baseline)
            if size is not None:
                if earlier:
                    yield _line(*earlier, x(day), y(size), colour, f'stroke-width="{width}"')
                earlier = x(day), y(size)
    for visit, day in enumerate(chart.days):
        total, target = panel.total[visit], panel.targets[visit]
        if total is None:
            yield _text(x(day), top + 12, f"{visit + 1}: ?", "middle")
            continue
        yield _dot(x(day), y(total), 3, _GREY)
        if target is not None or panel.categories[visit] in _COLOURS:
            yield _dot(x(day), y(total if target is None else target), 5, _COLOURS.get(panel.categories[visit], "#fff"))
        above = y(max(total, target or 0)) - 9
        yield _text(x(day), above, str(visit + 1), "middle", 'font-weight="600"')
        if chart.new_lesions[visit]:
            yield _text(
                x(day), above - 11, f"+{chart.new_lesions[visit]} new", "middle", f'fill="{_NEW}" font-weight="600"'
            )


def _treatments(chart: Chart, x: _Axis, top: float, bottom: float) -> Iterator[str]:
    for span in chart.treatments:
        if span.end < x.low or span.start > x.high:
            continue
        start, end = max(x(span.start), _LEFT), min(x(span.end), _RIGHT)
        if span.kind is EventKind.DRUG:
            yield _line(start, top, start, bottom, _DRUG, 'stroke-dasharray="2 3"')
        elif span.kind is not EventKind.RADIOTHERAPY:
            yield _line(end, top - 2, end, bottom, "#111", 'stroke-width="1.4"')
            yield _text(end + 4, top - 5, span.name.capitalize(), "end")
        else:
            width = max(end - start, 3)
            place = f'x="{start:.1f}" y="{top}" width="{width:.1f}" height="{bottom - top}"'
            yield f'<rect {place} fill="#e0b400" opacity=".3"/>'
            yield _text(start, top - 5, "Radiotherapy" if span.start < span.end else "End of radiotherapy")


def _drug_bars(spans: Sequence[Span], x: _Axis, top: float) -> Iterator[str]:
    """One drug's courses in a row, with its name at the first."""
    edges = [[min(max(x(day), _LEFT), _RIGHT) for day in (span.start, span.end)] for span in spans]
    for start, end in edges:
        place = f'x="{start:.1f}" y="{top}" width="{max(end - start, 3):.1f}" height="14"'
        yield f'<rect {place} fill="{_DRUG}" opacity=".3"/>'
    name = spans[0].name
    yield _text(min(edges[0][0] + 4, _WIDTH - _LETTER_WIDTH * (len(name) + 1)), top + 11, name)


def _time_ticks(chart: Chart, x: _Axis) -> Sequence[tuple[float, str]]:
    """The first days of months, or the visits themselves if those are too few or unknown."""
    ticks: list[tuple[float, str]] = []
    if chart.first_date:
        needed = (x.high - x.low) / 30.4 / _MOST_TICKS
        step = next((months for months in (1, 2, 3, 6) if months >= needed), 12 * math.ceil(needed / 12))
        first, last = (chart.first_date + datetime.timedelta(day) for day in (x.low, x.high))
        for month in range(12 * first.year + first.month, 12 * last.year + last.month):
            date = datetime.date(month // 12, month % 12 + 1, 1)
            if month % step == 0:
                ticks.append(((date - chart.first_date).days, date.isoformat()[:7]))
    return ticks if len(ticks) > 1 else list(zip(chart.days, chart.titles, strict=True))


def _legend(chart: Chart, top: float) -> tuple[str, float]:
    """And the height down to its end. Each key is drawn around the origin."""
    keys = {"targets": _line(-8, 0, 8, 0, _INK, 'stroke-width="2"') + _dot(0, 0, 4, "#fff")}
    keys["all lesions"] = _line(-8, 0, 8, 0, _GREY) + _dot(0, 0, 3, _GREY)
    for panel in chart.panels:
        keys |= {words: _dot(0, 0, 5, _COLOURS[words]) for words in panel.categories if words in _COLOURS}
    for panel in chart.panels:
        for each in panel.thresholds:
            keys[_THRESHOLD_TITLES[each.category]] = _line(-8, 0, 8, 0, _COLOURS[each.category], _DASHED)
    if None in chart.panels[0].total:
        keys["not assessable"] = _text(0, 4, "?", "middle")
    parts, left = [], 0.0
    for title, key in keys.items():
        width = 34 + _LETTER_WIDTH * len(title)
        if left + width > _WIDTH:
            left, top = 0, top + _LEGEND_ROW
        parts.append(f'<g transform="translate({left + 9:.0f} {top:.0f})">{key}{_text(12, 4, title)}</g>')
        left += width
    return "".join(parts), top + _LEGEND_ROW / 2


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, style: str = "") -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}" {style}/>'


def _dot(x: float, y: float, radius: float, colour: str) -> str:
    edge = _GREY if colour == _GREY else _INK
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}" stroke="{edge}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'
