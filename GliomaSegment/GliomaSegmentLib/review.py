"""A segmentation's separate pieces, and correcting it."""

from slicer.i18n import tr as _

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.review import Piece, find_pieces
from GliomaLib.workflows.correcting import Correction
from GliomaSlicerLib import editing
from GliomaSlicerLib.alignedScans import hasScans
from GliomaSlicerLib.geometry import Node, linearParent, underParent
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.segments import eraseFrom, segmentRoles
from GliomaSlicerLib.studies import shownScan


def piecesOf(node: Node, labels: LabelMap) -> list[Piece]:
    """`labels` are the node's, in world coordinates."""
    live = LiveTumour.of(node)
    probability = labels.grid.sample(live.probabilityImage()) if live and live.canSlide() else None
    return find_pieces(labels.mask(*TUMOUR_ROLES), labels.grid, probability)


def removePiece(node: Node, piece: Piece) -> None:
    if node.GetParentTransformNode() is not linearParent(node):
        raise GliomaError(_("The segmentation is under a warping transform. Harden that first."))
    editing.saveForUndo(node, shownScan(node))
    grid, roles = underParent(piece.grid, linearParent(node)), segmentRoles(node)
    # Segments without a role are the user's own business, unless there are no others: then they are the tumour.
    remaining = {name for name, role in roles.items() if role in (*TUMOUR_ROLES, Role.CORE)}
    remaining = remaining if roles else set(node.GetSegmentation().GetSegmentIDs())
    if (live := LiveTumour.of(node)) and live.canSlide():
        live.remove(piece.mask, grid)
        remaining -= set(live.segmentRoles)
    for identifier in remaining:
        eraseFrom(node, identifier, piece.mask, grid)


def whyNotCorrect(node: Node) -> str:
    live = LiveTumour.of(node)
    if not (live and live.canSlide() and hasScans(node)):
        return str(_("Clicks need the volumes that Apply stores with a result. Click Apply, or edit this one by hand."))
    if node.GetParentTransformNode() is not linearParent(node):
        return str(_("Clicks do not work under a warping transform. Take the segmentation out of it."))
    return ""


def correct(node: Node, correction: Correction) -> float:
    if reason := whyNotCorrect(node):
        raise GliomaError(reason)
    return LiveTumour(node).correct(correction, lambda: editing.saveForUndo(node, shownScan(node)))
