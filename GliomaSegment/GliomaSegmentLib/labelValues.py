"""Loaded label maps: making a segmentation of one, and saying what its values mean."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import slicer
from slicer.i18n import tr as _

from GliomaLib.core.grids import Grid
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.label_files import read_labels
from GliomaLib.imaging.volumes import whole_numbers
from GliomaSlicerLib import records
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.sceneStudy import fileOf
from GliomaSlicerLib.segments import (
    SEGMENTATION,
    addSegmentation,
    giveRole,
    referenceGrid,
    segmentRoles,
    writeMask,
)
from GliomaSlicerLib.studyMembers import adopt, studyOf
from GliomaSlicerLib.volumes import imageOf

_MADE = "Glioma.AsSegmentation"
_MOST_VALUES = 16


def valuesOf(node: Node) -> list[int]:
    """Of a label map, or of a segmentation that came from one."""
    if not node.IsA(SEGMENTATION):
        return np.setdiff1d(slicer.util.arrayFromVolume(node), 0).astype(int).tolist()
    return sorted(set(_valueBySegment(node).values()))


def _valueBySegment(node: Node) -> dict[str, int]:
    """Slicer names each after its value, and may then store it under another."""
    values = {}
    for identifier in node.GetSegmentation().GetSegmentIDs():
        segment = node.GetSegmentation().GetSegment(identifier)
        numbered = re.fullmatch(r"(?:Segment|Label)[_ ](\d+)", segment.GetName() or "")
        values[identifier] = int(numbered[1]) if numbered else segment.GetLabelValue()
    return values


def needsNames(node: Node) -> bool:
    """Whether it has several values, and nothing says what any is."""
    return bool(node) and node.GetSegmentation().GetNumberOfSegments() > 1 and not segmentRoles(node)


def conventionsFor(values: list[int]) -> dict[str, dict[int, Role]]:
    """By title, those that have a meaning for every value."""
    shared = {1: Role.NECROSIS, 2: Role.OEDEMA}
    known = {
        _("1 necrosis, 2 oedema, 4 enhancing (BraTS to 2021)"): shared | {4: Role.ENHANCING},
        _("1 necrosis, 2 oedema, 3 enhancing, 4 cavity (BraTS from 2023)"): shared
        | {3: Role.ENHANCING, 4: Role.CAVITY},
        _("1 and 3 core, 2 oedema, 4 enhancing (BraTS 2015)"): shared | {3: Role.NECROSIS, 4: Role.ENHANCING},
        _("All are tumour, without parts"): dict.fromkeys(values, Role.WHOLE),
    }
    return {title: roles for title, roles in known.items() if set(values) <= set(roles)}


def nameValues(node: Node, roles: Mapping[int, Role]) -> None:
    for identifier, value in _valueBySegment(node).items():
        if value in roles:
            giveRole(node.GetSegmentation().GetSegment(identifier), roles[value])


def madeFrom(labelMap: Node) -> Node:
    return labelMap.GetNodeReference(_MADE)


def asSegmentation(labelMap: Node) -> Node:
    """Made once. It has the names and the record of the map's file, if that has any."""
    if madeFrom(labelMap):
        return madeFrom(labelMap)
    image = imageOf(labelMap, _("The label map"))
    grid, array, values = Grid.of(image), whole_numbers(image, _("The label map")), valuesOf(labelMap)
    if not 0 < len(values) <= _MOST_VALUES:
        raise GliomaError(_("The label map has {count} values. Choose a tumour's.").format(count=len(values)))
    node = addSegmentation(_("{name} segments").format(name=labelMap.GetName()), grid, (), labelMap)
    for value in values:
        identifier = node.GetSegmentation().AddEmptySegment("", f"Label {value}")
        writeMask(node, identifier, array == value, referenceGrid(node), referenceGrid(node))
    with suppress(GliomaError):  # The file does not name its values.
        masks = read_labels(file).on(grid).masks() if (file := fileOf(labelMap)) else {}
        nameValues(node, {value: role for value in values for role in masks if masks[role][array == value].all()})
    records.keepProvenance(node, records.loadedProvenance(labelMap))
    if study := studyOf(labelMap):
        adopt(node, study)
    labelMap.SetNodeReferenceID(_MADE, node.GetID())
    return node
