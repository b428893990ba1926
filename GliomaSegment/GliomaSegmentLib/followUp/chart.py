"""The timeline's chart, as Slicer's plot nodes."""

from dataclasses import dataclass

import slicer
import vtk
from slicer.i18n import tr as _

from GliomaLib.core.history import EventKind
from GliomaLib.measures.response.categories import Category
from GliomaLib.reporting.follow_up.chart import Chart
from GliomaSlicerLib.geometry import Node

_Plot = slicer.vtkMRMLPlotSeriesNode
_HEADROOM = 1.1  # Of the largest size
_MARGIN, _LEGEND_ROOM = 0.05, 0.55  # Of the time span, to its left and to its right
_FONT_POINTS = 12
_SHOWN_COLUMN = 0  # The first series marks the visit on show.
_BLACK, _GREY, _BLUE = (0.1, 0.1, 0.1), (0.55, 0.55, 0.55), (0.1, 0.4, 0.85)
_THRESHOLDS = {
    Category.PROGRESSIVE: (0.85, 0.15, 0.1),
    Category.MINOR: (0.5, 0.7, 0.1),
    Category.PARTIAL: (0.0, 0.55, 0.3),
}
_TREATMENTS = {
    EventKind.SURGERY: (0.55, 0.3, 0.75),
    EventKind.BIOPSY: (0.55, 0.3, 0.75),
    EventKind.RADIOTHERAPY: (0.9, 0.55, 0.0),
}
_DRUGS = ((0.0, 0.6, 0.6), (0.8, 0.3, 0.6), (0.5, 0.4, 0.1), (0.3, 0.3, 0.7))
_DRUG_STEP = 0.03  # Of the chart's height, between the drugs' bars


@dataclass(frozen=True)
class _Series:
    name: str
    points: list[tuple[float, float]]
    colour: tuple[float, float, float]
    line: int = _Plot.LineStyleNone
    marker: int = _Plot.MarkerStyleNone
    markerPixels: int = 9


def addChart(chart: Chart) -> Node:
    """A chart of the sum of diameter products over time, with RANO's thresholds and the treatments."""
    panel = chart.panels[0]
    sizes = [size for size in (*panel.total, *(each.size for each in panel.thresholds)) if size]
    top = max(sizes, default=100.0)
    series = [each for each in _seriesOf(chart, top) if each.points]
    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", _("Timeline chart data"))
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", _("Timeline chart"))
    rows = max(len(each.points) for each in series)
    for each in series:
        padded = each.points + each.points[-1:] * (rows - len(each.points))  # A table's columns are equally long.
        names = _("{series} (day)").format(series=each.name), f"{each.name} ({panel.unit})"
        for name, values in zip(names, zip(*padded, strict=True), strict=True):
            column = vtk.vtkDoubleArray()
            column.SetName(name)
            for value in values:
                column.InsertNextValue(value)
            table.AddColumn(column)
        plot = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", each.name)
        plot.SetAndObserveTableNodeID(table.GetID())
        plot.SetXColumnName(names[0])
        plot.SetYColumnName(names[1])
        plot.SetPlotType(_Plot.PlotTypeScatter)
        plot.SetLineStyle(each.line)
        plot.SetMarkerStyle(each.marker)
        plot.SetMarkerSize(each.markerPixels)
        plot.SetColor(each.colour)
        node.AddAndObservePlotSeriesNodeID(plot.GetID())

    days = [day for each in series for day, _size in each.points]
    span = max(max(days) - min(days), 1.0)
    node.SetTitle(panel.title)
    node.SetXAxisTitle(_("Days since {date}").format(date=chart.first_date))
    node.SetYAxisTitle(panel.unit)
    node.SetXAxisRangeAuto(False)
    node.SetXAxisRange(min(days) - _MARGIN * span, max(days) + _LEGEND_ROOM * span)
    node.SetYAxisRangeAuto(False)
    node.SetYAxisRange(0, _HEADROOM * top)
    for setSize in (node.SetTitleFontSize, node.SetAxisTitleFontSize, node.SetLegendFontSize):
        setSize(_FONT_POINTS)
    return node


def _seriesOf(chart: Chart, top: float) -> list[_Series]:
    panel = chart.panels[0]

    def known(sizes: list[float | None]) -> list[tuple[float, float]]:
        return [(day, size) for day, size in zip(chart.days, sizes, strict=True) if size is not None]

    # From the latest baseline on: a line across an operation would read as a response.
    baseline = max(day for day, continues in zip(chart.days, chart.continues, strict=True) if not continues)
    current = [point for point in known(panel.targets) if point[0] >= baseline]
    series = [
        _Series(_("On show"), [(chart.days[-1], 0), (chart.days[-1], top)], _BLUE, _Plot.LineStyleDash),
        _Series(_("All lesions"), known(panel.total), _GREY, marker=_Plot.MarkerStyleCircle, markerPixels=13),
        _Series(_("Targets"), current, _BLACK, _Plot.LineStyleSolid, _Plot.MarkerStyleCircle),
    ]
    for category, colour in _THRESHOLDS.items():
        points = [(chart.days[each.visit], each.size) for each in panel.thresholds if each.category is category]
        name = category.capitalize()
        series.append(_Series(name, points, colour, marker=_Plot.MarkerStylePlus, markerPixels=14))
    for treatment, colour in _TREATMENTS.items():
        spans = [span for span in chart.treatments if span.kind is treatment]
        outline = [point for at in spans for point in ((at.start, 0), (at.start, top), (at.end, top), (at.end, 0.0))]
        series.append(_Series(treatment.capitalize(), outline, colour, _Plot.LineStyleSolid))
    drugs = [span for span in chart.treatments if span.kind is EventKind.DRUG]
    for row, name in enumerate(dict.fromkeys(span.name for span in drugs)):
        height = (row + 1) * _DRUG_STEP * top
        bars = [(at.start, at.end) for at in drugs if at.name == name]
        outline = [point for start, end in bars for point in ((start, 0), (start, height), (end, height), (end, 0.0))]
        series.append(_Series(name, outline, _DRUGS[row % len(_DRUGS)], _Plot.LineStyleSolid))
    return series


def markDay(chart: Node, day: float) -> None:
    """Move the line that marks the visit on show."""
    plot = chart.GetNthPlotSeriesNode(0)
    if table := plot and plot.GetTableNode():
        table.GetTable().GetColumn(_SHOWN_COLUMN).Fill(day)
        table.GetTable().Modified()
        table.Modified()


def chartNodes(chart: Node) -> list[Node]:
    """The chart with its series and its table."""
    plots = list(filter(None, map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))))
    return [chart, *plots, *{plot.GetTableNode() for plot in plots} - {None}]
