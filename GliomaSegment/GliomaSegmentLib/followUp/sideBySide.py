"""Two visits of a timeline side by side, with what grew and shrank between them."""

import numpy as np
from slicer.i18n import tr as _

from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.workflows.follow_up.comparing import change_map
from GliomaSegmentLib.followUp.sceneTimeline import SceneTimeline
from GliomaSlicerLib import panes
from GliomaSlicerLib.controls import colourKey, sizeText
from GliomaSlicerLib.segments import addLabels

PURPOSE = "visits"


def show(timeline: SceneTimeline) -> str:
    """The visit on show with the one before it, or the first with the second. Returns the key, as rich text."""
    panes.end()
    current, contrast = timeline.shownVisit, timeline.shownScan()
    indices = (current - 1, current) if current else (0, 1)
    dates = [timeline.responses()[index]["date"] for index in indices]
    scans = [timeline.addScan(contrast, index) for index in indices]
    earlier, later = map(timeline.labels, indices)
    isOfCore = timeline.state["scans"][0] == "T1C" and earlier.mask(*CORE_ROLES).any()
    changes = change_map(earlier, later, CORE_ROLES if isOfCore else TUMOUR_ROLES)
    titles = [f"▶ {date}" if index == current else date for index, date in zip(indices, dates, strict=True)]
    shown = [
        panes.Pane(title, scan, addLabels(title, labels, scan))
        for title, scan, labels in zip(
            (*titles, _("Change")), (*scans, scans[1]), (earlier, later, changes), strict=True
        )
    ]
    panes.show(PURPOSE, shown, [*(pane.overlay for pane in shown), *scans])
    heading = _("The core from {0} to {1}") if isOfCore else _("The whole tumour from {0} to {1}")
    sizes = {
        role: np.count_nonzero(changes.mask(role)) * changes.grid.voxel_ml
        for role in (Role.GREW, Role.SHRANK, Role.KEPT)
    }
    lines = [([part / 255 for part in role.colour], f"{role.title}: {sizeText(ml)}") for role, ml in sizes.items()]
    return colourKey([(None, heading.format(*dates)), *lines])
