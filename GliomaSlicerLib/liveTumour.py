"""A segmentation that GliomaSegment made, whose level is θ."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import SimpleITK as sitk
import slicer

from GliomaLib.core.contrasts import CONTRASTS, reference_contrast
from GliomaLib.core.provenance import Caveat, Provenance
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.segmentation.field import Source, TumourField
from GliomaLib.segmentation.relabeling import relabel
from GliomaSlicerLib.geometry import Node, linearParent
from GliomaSlicerLib.liveSegments import LiveSegments
from GliomaSlicerLib.segments import addSegmentation
from GliomaSlicerLib.volumes import LABELMAP, addVolume

_PARTS, _BRAIN_MASK = "Glioma.Parts", "Glioma.BrainMask"


class LiveTumour(LiveSegments):
    attribute = "Glioma.Tumour"

    @classmethod
    def add(cls, field: TumourField, scans: Mapping[str, Node], brainMask: Node, checks: bool) -> "LiveTumour":
        reference = scans[reference_contrast(scans)]
        parent, roles = linearParent(reference), [Role.WHOLE]
        if field.parts is not None:
            present = np.unique(
                sitk.GetArrayViewFromImage(field.parts)[sitk.GetArrayViewFromImage(field.probability) > 0]
            )
            # With no tumour there are no parts, and an empty segment of each lets the user draw one.
            roles = [role for value, role in enumerate(PART_ROLES, 1) if value in present or len(present) == 0]
        node = addSegmentation(f"Tumour on {reference.GetName()}", field.grid, roles, reference)
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), reference.GetID())
        for contrast, volume in scans.items():
            node.SetNodeReferenceID(f"Glioma.{contrast}", volume.GetID())
        if brainMask:
            node.SetNodeReferenceID(_BRAIN_MASK, brainMask.GetID())
        if field.parts is not None:
            node.SetNodeReferenceID(_PARTS, addVolume(f"{node.GetName()} parts", field.parts, LABELMAP, parent).GetID())
        live = cls(node)
        probability = addVolume(f"{node.GetName()} probability", field.probability, parent=parent)
        details = {
            "source": asdict(field.source),
            "notes": field.notes,
            "warnings": [asdict(warning) for warning in field.warnings],
            "checks": checks,
            "hasParts": field.parts is not None,
        }
        live.start(probability, roles, field.theta, **details)
        return live

    def volumesNeeded(self) -> list[Node]:
        return [self.field, *[self.node.GetNodeReference(_PARTS)] * self.state["hasParts"]]

    def masksAt(self, level: float) -> dict[Role, np.ndarray]:
        share, *parts = (slicer.util.arrayFromVolume(volume) for volume in self.volumesNeeded())
        whole = relabel(share, level)
        return (
            {role: whole & (parts[0] == value) for value, role in enumerate(PART_ROLES, 1)}
            if parts
            else {Role.WHOLE: whole}
        )

    @property
    def source(self) -> Source:
        return Source(**self.state["source"])

    @property
    def scans(self) -> dict[str, Node]:
        return {
            contrast: volume for contrast in CONTRASTS if (volume := self.node.GetNodeReference(f"Glioma.{contrast}"))
        }

    @property
    def brainMask(self) -> Node:
        return self.node.GetNodeReference(_BRAIN_MASK)

    def provenance(self) -> Provenance:
        warnings = tuple(Caveat(**stored) for stored in self.state.get("warnings", ()))  # Format 1 has none.
        made = self.source.provenance(self.level, tuple(self.state["notes"]), warnings)
        return made.edited() if self.wasEdited() or not self.canSlide() else made
