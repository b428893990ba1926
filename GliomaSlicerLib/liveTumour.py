"""A segmentation that GliomaSegment made, whose level is θ."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import SimpleITK as sitk
import slicer

from GliomaLib.core.contrasts import CONTRASTS, reference_contrast
from GliomaLib.core.grids import Grid
from GliomaLib.core.provenance import Provenance
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.segmentation.field import Source, TumourField
from GliomaLib.segmentation.relabeling import relabel
from GliomaLib.segmentation.review import DoubtfulPlace, doubtful_places, territory
from GliomaSlicerLib.geometry import Node, gridOfVolume, linearParent, toWorld
from GliomaSlicerLib.liveSegments import LiveSegments
from GliomaSlicerLib.segments import addSegmentation, maskOn
from GliomaSlicerLib.volumes import LABELMAP, addVolume, setVoxels

_PARTS, _BRAIN_MASK = "Glioma.Parts", "Glioma.BrainMask"
_REMOVALS = "Glioma.Removals"


class LiveTumour(LiveSegments):
    """Removed pieces are numbered from 1 in a volume on the field's grid, and each segment has their count as a tag.

    Segment Editor's Undo restores the tag, and so takes back a removal at every θ.
    """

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
            # As voxel indices of the field, which stay right when the segmentation is moved.
            "nearMisses": [
                (Grid.of(field.probability).indices(np.array(point)).tolist(), float(confidence))
                for point, confidence in field.near_misses
            ],
            "checks": checks,
            "hasParts": field.parts is not None,
        }
        live.start(probability, roles, field.theta, **details)
        return live

    def volumesNeeded(self) -> list[Node]:
        return [self.field, *[self.node.GetNodeReference(_PARTS)] * self.state["hasParts"]]

    def masksAt(self, level: float) -> dict[Role, np.ndarray]:
        probability, *parts = (slicer.util.arrayFromVolume(volume) for volume in self.volumesNeeded())
        whole = relabel(probability, level)
        if (removed := self._removed()) is not None:
            whole &= ~removed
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

    def automaticProvenance(self) -> Provenance:
        return self.source.provenance(self.level, tuple(self.state["notes"]), self.warnings)

    def wasEdited(self) -> bool:
        return self._removed() is not None or super().wasEdited()

    def _removed(self) -> np.ndarray | None:
        volume, count = self.node.GetNodeReference(_REMOVALS), int(self._tag(_REMOVALS) or 0)
        if not (count and volume and volume.GetImageData()):
            return None
        numbers = slicer.util.arrayFromVolume(volume)
        return np.asarray((numbers > 0) & (numbers <= count))

    def remove(self, piece: np.ndarray, grid: Grid) -> None:
        """Take out a piece, given in the node's own frame, with all that a lower θ would add to it."""
        editGrid, edits = self._edits()
        field, count = gridOfVolume(self.field), int(self._tag(_REMOVALS) or 0) + 1
        tumour = maskOn(field, (self._bits(self.level, editGrid, edits) > 0, editGrid))
        taken = territory(maskOn(field, (piece, grid)), tumour, slicer.util.arrayFromVolume(self.field), field)
        volume, numbers = self.node.GetNodeReference(_REMOVALS), taken * np.uint16(count)
        if (removed := self._removed()) is not None:
            numbers[removed] = slicer.util.arrayFromVolume(volume)[removed]
        if volume is None:
            name = slicer.mrmlScene.GenerateUniqueName("Glioma removed pieces")
            volume = slicer.mrmlScene.AddNewNodeByClass(LABELMAP, name)
            self.node.SetNodeReferenceID(_REMOVALS, volume.GetID())
        setVoxels(volume, field, numbers)
        if edits is not None:
            edits[maskOn(editGrid, (piece, grid))] = 0
        with slicer.util.NodeModify(self.node):
            for segment in self._segments():
                segment.SetTag(_REMOVALS, str(count))
            self._show(self.level, editGrid, edits)

    def probabilityImage(self) -> sitk.Image:
        """In world coordinates."""
        grid = gridOfVolume(self.field).moved(toWorld(linearParent(self.node)))
        return grid.image(slicer.util.arrayFromVolume(self.field))

    def doubtfulPlaces(self) -> list[DoubtfulPlace]:
        """In world coordinates, without those that the user has corrected."""
        if not self.canSlide():
            return []
        (editGrid, edits), field = self._edits(), gridOfVolume(self.field)
        edited = None if edits is None else (edits > 0, editGrid)
        decided = maskOn(field, edited).copy()
        if (removed := self._removed()) is not None:
            decided |= removed
        inWorld = field.moved(toWorld(linearParent(self.node)))
        nearMisses = [
            (inWorld.points(np.array(index)).tolist(), confidence)
            for index, confidence in self.state.get("nearMisses", ())
            if not maskOn(field.crop(tuple(slice(round(at), round(at) + 1) for at in index)), edited).any()
        ]
        return doubtful_places(slicer.util.arrayFromVolume(self.field), inWorld, nearMisses, decided)
