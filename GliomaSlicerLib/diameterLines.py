"""RANO diameters as line markups. A pair that the user has moved is a correction, and is kept."""

import json

import numpy as np
import slicer

from GliomaLib.measures.diameters import Line
from GliomaLib.measures.measurement import Correction, Measurements
from GliomaSlicerLib.geometry import Node, flipped

_ROLES = ("Glioma.Longest", "Glioma.Perpendicular")
_AUTOMATIC = "Glioma.AutomaticEnds"
_LESIONS_DRAWN = 5


def linePairs(segmentation: Node) -> list[tuple[Node, Node]]:
    longest = [
        segmentation.GetNthNodeReference(_ROLES[0], index)
        for index in range(segmentation.GetNumberOfNodeReferences(_ROLES[0]))
    ]
    return [(line, line.GetNodeReference(_ROLES[1])) for line in longest if line]


def _isCorrected(pair: tuple[Node, Node]) -> bool:
    if not all(line and line.GetNumberOfControlPoints() == 2 for line in pair):
        return False
    return any(
        not np.allclose(
            slicer.util.arrayFromMarkupsControlPoints(line), json.loads(line.GetAttribute(_AUTOMATIC)), atol=0.01
        )
        for line in pair
    )


def corrections(segmentation: Node) -> list[Correction]:
    def ends(line: Node) -> Line:
        return Line(*(flipped(line.GetNthControlPointPositionWorld(index)) for index in (0, 1)))

    return [(ends(pair[0]), ends(pair[1])) for pair in linePairs(segmentation) if _isCorrected(pair)]


def removeAutomaticLines(segmentation: Node) -> None:
    for pair in linePairs(segmentation):
        if not _isCorrected(pair):
            for line in filter(None, pair):
                slicer.mrmlScene.RemoveNode(line)


def drawLines(segmentation: Node, measurements: Measurements) -> None:
    """For the largest enhancing lesions that the user has not corrected."""
    removeAutomaticLines(segmentation)
    for number, lesion in enumerate((measurements.lesions or [])[:_LESIONS_DRAWN], 1):
        if not lesion.corrected and (number == 1 or lesion.longest.mm >= 5):
            longest = _addLine(f"Lesion {number} longest", lesion.longest, segmentation)
            longest.SetNodeReferenceID(
                _ROLES[1], _addLine(f"Lesion {number} across", lesion.perpendicular, segmentation).GetID()
            )
            segmentation.AddNodeReferenceID(_ROLES[0], longest.GetID())


def _addLine(name: str, line: Line, segmentation: Node) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode", name)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(1.0, 1.0, 0.0)
    display.SetGlyphScale(1.5)
    display.SetPropertiesLabelVisibility(False)  # The two labels would cover the lesion, and the table has the lengths.
    node.SetAndObserveTransformNodeID(segmentation.GetTransformNodeID())
    for end in (line.start, line.end):
        node.AddControlPointWorld(flipped(end))
    node.SetAttribute(_AUTOMATIC, json.dumps(slicer.util.arrayFromMarkupsControlPoints(node).tolist()))
    return node
