"""The measurement table of each segmentation, which follows the diameter lines that the user drags."""

from dataclasses import replace

import slicer

from GliomaLib.reporting.tables import lesion_rows, volume_rows, with_warnings
from GliomaLib.workflows.measuring import Findings
from GliomaSlicerLib import diameterLines
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.resultTables import fillTable

_TABLE = "Glioma.Measurements"


class MeasurementTables:
    def __init__(self) -> None:
        self._automatic: dict[Node, Findings] = {}
        self._correctionCounts: dict[Node, int] = {}

    def of(self, node: Node) -> Node:
        return node.GetNodeReference(_TABLE)

    def add(self, node: Node, automatic: Findings) -> Findings:
        """Draw the lines and fill the table. Returns the findings with the user's corrections."""
        self._automatic[node] = automatic
        return self._fill(node, redraw=True)

    def update(self) -> None:
        """Follow the user's lines, for as long as the segments are those that were measured."""
        segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        current = [node for node in segmentations if diameterLines.keepIfCurrent(node)]
        for node in segmentations:
            diameterLines.labelLines(node)
        for node in list(self._automatic):
            if node not in current:
                del self._automatic[node], self._correctionCounts[node]
            elif self.of(node):
                # Where a corrected line was deleted, the automatic one comes back.
                self._fill(node, redraw=len(diameterLines.corrections(node)) < self._correctionCounts[node])

    def _fill(self, node: Node, redraw: bool) -> Findings:
        automatic, corrections = self._automatic[node], diameterLines.corrections(node)
        measurements = automatic.measurements.corrected(corrections)
        self._correctionCounts[node] = len(corrections)
        if redraw:
            diameterLines.drawLines(node, measurements)
        volumes, lesions = volume_rows(measurements), lesion_rows(measurements)
        rows = with_warnings(lesions + volumes, automatic.provenance.warnings)
        fillTable(_TABLE, f"{node.GetName()} measurements", rows, [node])
        return replace(automatic, measurements=measurements)
