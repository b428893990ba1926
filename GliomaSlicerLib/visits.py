"""A segmentation node together with its scans, as GliomaLib's workflows take them."""

from collections.abc import Mapping
from dataclasses import replace

import SimpleITK as sitk
from slicer.i18n import tr as _

from GliomaLib.core.contrasts import contrast_in_name, reference_contrast
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.workflows.visits import Visit
from GliomaSlicerLib.diameterLines import corrections
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.segments import labelsOf, segmentRoles
from GliomaSlicerLib.volumes import imageOf, scanImages


def scanVolumes(segmentation: Node) -> dict[str, Node]:
    """The volumes that a segmentation was made from. For one made elsewhere, its source if that names a contrast."""
    if live := LiveTumour.of(segmentation):
        return live.scans
    source = segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole())
    contrast = contrast_in_name(source.GetName()) if source else None
    return {contrast: source} if contrast else {}


def referenceScan(scans: Mapping[str, Node]) -> Node:
    return scans[reference_contrast(scans)] if scans else None


def brainMaskImage(node: Node) -> sitk.Image | None:
    """From a volume, or from all the segments of a segmentation."""
    if node is None:
        return None
    if node.IsA("vtkMRMLSegmentationNode"):
        return labelsOf(node, dict.fromkeys(node.GetSegmentation().GetSegmentIDs(), Role.GIVEN)).image
    return imageOf(node, _("The brain mask"))


def tumourLabels(segmentation: Node) -> LabelMap:
    if not set(segmentRoles(segmentation).values()) & set(TUMOUR_ROLES):
        names = ", ".join(role.title for role in TUMOUR_ROLES)
        raise GliomaError(
            _("No segment says what part of a tumour it is. Name each one of: {names}.").format(names=names)
        )
    live = LiveTumour.of(segmentation)
    return labelsOf(segmentation, provenance=live.provenance() if live else None)


def visitOf(segmentation: Node) -> Visit:
    """The segments as they are now, with hand edits and corrected diameters."""
    visit = Visit(scanImages(scanVolumes(segmentation)), tumourLabels(segmentation), corrections(segmentation))
    if live := LiveTumour.of(segmentation):
        return replace(visit, brain_mask=brainMaskImage(live.brainMask), checks=live.state["checks"], belongs=True)
    return visit
