"""Segments that follow a slider, and keep what the user changed by hand."""

import json
from functools import reduce
from typing import Any, Self

import numpy as np
import slicer

from GliomaLib.core.grids import Grid
from GliomaLib.core.provenance import Caveat, Provenance
from GliomaLib.core.roles import Role
from GliomaSlicerLib import records
from GliomaSlicerLib.geometry import Node, gridOfVolume
from GliomaSlicerLib.segments import latticeFor, maskOn, segmentId, segmentMask, segmentRoles, tagOf, writeMask
from GliomaSlicerLib.volumes import LABELMAP, setVoxels

SCENE_FORMAT = 1
_FIELD, _EDITS = "Glioma.Field", "Glioma.Edits"
LEVEL = "Glioma.Level"
_EDITED = 128


class LiveSegments:
    """A view of one segmentation node. All its state is in the scene, so it survives saving and reopening.

    The node refers to a field volume, which the slider's level thresholds. Once the user has edited, it also refers to
    a volume of edits: _EDITED at each voxel that they changed, plus one bit for each segment that they left it in.
    """

    attribute = ""

    def __init__(self, node: Node) -> None:
        self.node = node

    @classmethod
    def of(cls, node: Node) -> Self | None:
        return cls(node) if node and node.GetScene() and node.GetAttribute(cls.attribute) else None

    def start(self, field: Node, roles: list[Role], level: float, **details: Any) -> None:
        self.node.SetNodeReferenceID(_FIELD, field.GetID())
        self._store({"format": SCENE_FORMAT, "roles": [role.key for role in roles], **details})
        self._show(level, gridOfVolume(field), None)
        self.tagAlgorithm()

    def masksAt(self, level: float) -> dict[Role, np.ndarray]:
        """Each segment before edits, on the field's grid."""
        raise NotImplementedError

    def automaticProvenance(self) -> Provenance:
        """That of the segments at the present level, before edits."""
        raise NotImplementedError

    def provenance(self) -> Provenance:
        """What made the segments as they are now, with its warnings, and whether they were edited or checked."""
        made = self.automaticProvenance()
        roles = {name: role for name, role in segmentRoles(self.node).items() if name in self.segmentRoles}
        drawn = any(segmentMask(self.node, name) for name in segmentRoles(self.node) if name not in roles)
        if drawn or roles != self.segmentRoles or not self.canSlide() or self.wasEdited():
            made = made.edited()
        return records.withCheck(made, self.node)

    def tagAlgorithm(self) -> None:
        records.tagAlgorithm(self.node, self.segmentRoles, self.provenance())

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        return tuple(Caveat(**stored) for stored in self.state.get("warnings", ()))  # Release 0.1.0 stored none.

    @property
    def state(self) -> dict[str, Any]:
        return dict(json.loads(self.node.GetAttribute(self.attribute)))

    def _store(self, state: dict[str, Any]) -> None:
        self.node.SetAttribute(self.attribute, json.dumps(state))

    @property
    def level(self) -> float:
        """Kept in each segment, so that Segment Editor's Undo takes it back together with the voxels."""
        return float(self._tag(LEVEL) or 0)

    def _segments(self) -> list[Any]:
        return list(filter(None, map(self.node.GetSegmentation().GetSegment, self.segmentRoles)))

    def _tag(self, name: str) -> str:
        return next((text for segment in self._segments() if (text := tagOf(segment, name))), "")

    @property
    def roles(self) -> list[Role]:
        return [Role[key.upper()] for key in self.state["roles"]]

    @property
    def segmentRoles(self) -> dict[str, Role]:
        """Those that it began with, and any that it has gained."""
        first, segmentation = self.state["roles"], self.node.GetSegmentation()
        return {
            segmentId(role): role
            for role in self.roles
            if role.key in first or segmentation.GetSegment(segmentId(role))
        }

    @property
    def field(self) -> Node:
        return self.node.GetNodeReference(_FIELD)

    def volumesNeeded(self) -> list[Node]:
        return [self.field]

    def canSlide(self) -> bool:
        """Not without the stored volumes, nor once the segments were resampled or moved against them."""
        if (
            not all(volume and volume.GetImageData() for volume in self.volumesNeeded())
            or self.state["format"] > SCENE_FORMAT
        ):
            return False
        grid = gridOfVolume(self.field)
        return all(grid.shares_lattice(stored[1]) for stored in self._stored() if stored)

    def _stored(self) -> list[tuple[np.ndarray, Grid] | None]:
        return [segmentMask(self.node, segmentId(role)) for role in self.roles]

    def setLevel(self, level: float) -> None:
        """Move the slider: θ for a tumour, and the number of voxels added for a growth prediction."""
        if self.canSlide():
            if level != self.level:
                records.setChecked(self.node, False)
            self._show(level, *self._edits())

    def replaceField(self, grid: Grid, array: np.ndarray, **details: Any) -> None:
        """Threshold another field on the same lattice from now on."""
        editGrid, edits = self._edits()
        setVoxels(self.field, grid, array)
        self._showAgain(editGrid, edits)
        self._store({**self.state, **details})

    def _showAgain(self, editGrid: Grid, edits: np.ndarray | None) -> None:
        """After what lies under the edits has changed."""
        wider = self._spanning([editGrid])
        self._show(self.level, wider, None if edits is None else wider.sample_labels(editGrid.image(edits)))

    def editedMasksAt(self, level: float) -> tuple[dict[Role, np.ndarray], Grid]:
        """The segments as the slider would show them at this level, in the node's own frame."""
        grid, edits = self._edits()
        bits = self._bits(level, grid, edits)
        return {role: (bits & (1 << bit)) > 0 for bit, role in enumerate(self.roles)}, grid

    def wasEdited(self) -> bool:
        return self.canSlide() and self._edits()[1] is not None

    def _spanning(self, grids: list[Grid]) -> Grid:
        field = gridOfVolume(self.field)
        return field.crop(field.box_around(np.vstack([grid.corners() for grid in (field, *grids)]), clip=False))

    def _beforeEdits(self, level: float, grid: Grid) -> np.ndarray:
        masks, field = self.masksAt(level), gridOfVolume(self.field)
        bits = packed([masks[role] for role in self.roles])
        return bits if grid.matches(field) else grid.sample_labels(field.image(bits))

    def _bits(self, level: float, grid: Grid, edits: np.ndarray | None) -> np.ndarray:
        """For each voxel, the segments that hold it at this level."""
        bits = self._beforeEdits(level, grid)
        return bits if edits is None else np.where(edits > 0, edits & (_EDITED - 1), bits)

    def _edits(self) -> tuple[Grid, np.ndarray | None]:
        """All edits so far, on a grid that holds them and the field. What differs from the last step is new."""
        volume, stored = self.node.GetNodeReference(_EDITS), self._stored()
        volume = volume if volume and volume.GetImageData() else None
        grid = self._spanning([found[1] for found in stored if found] + ([gridOfVolume(volume)] if volume else []))
        edits = grid.sample_labels(gridOfVolume(volume).image(slicer.util.arrayFromVolume(volume))) if volume else None
        present = sum(
            1 << bit for bit, role in enumerate(self.roles) if self.node.GetSegmentation().GetSegment(segmentId(role))
        )
        now = packed([maskOn(grid, found) for found in stored])
        changed = now != self._bits(self.level, grid, edits) & present
        pinned = self._cavity(grid)  # No level may put tumour there.
        if changed.any() or (pinned.any() and (edits is None or not edits[pinned].all())):
            undone = changed & (now == self._bits(self.level, grid, None) & present)
            edits = np.where(changed | pinned, now | _EDITED, np.uint8(0) if edits is None else edits)
            edits[undone & ~pinned] = 0
            self._storeEdits(grid, edits)
        return grid, edits if edits is not None and edits.any() else None

    def _storeEdits(self, grid: Grid, edits: np.ndarray) -> None:
        volume = self.node.GetNodeReference(_EDITS)
        if volume is None:
            volume = slicer.mrmlScene.AddNewNodeByClass(LABELMAP, slicer.mrmlScene.GenerateUniqueName("Glioma edits"))
            self.node.SetNodeReferenceID(_EDITS, volume.GetID())
        setVoxels(volume, grid, edits)

    def _cavity(self, grid: Grid) -> np.ndarray:
        names = [
            name
            for name, role in segmentRoles(self.node).items()
            if role is Role.CAVITY and name not in self.segmentRoles
        ]
        return reduce(np.logical_or, (maskOn(grid, segmentMask(self.node, name)) for name in names), maskOn(grid, None))

    def _show(self, level: float, grid: Grid, edits: np.ndarray | None) -> None:
        bits = self._bits(level, grid, edits)
        reference = latticeFor(self.node, grid)
        with slicer.util.NodeModify(self.node):
            for bit, role in enumerate(self.roles):
                # One that the user deleted stays deleted.
                if segment := self.node.GetSegmentation().GetSegment(segmentId(role)):
                    segment.SetTag(LEVEL, str(level))
                    writeMask(self.node, segmentId(role), (bits & (1 << bit)) > 0, grid, reference)


def packed(masks: list[np.ndarray]) -> np.ndarray:
    """One bit for each mask."""
    bits = masks[0].astype(np.uint8)
    for bit, mask in enumerate(masks[1:], 1):
        bits += mask.view(np.uint8) * np.uint8(1 << bit)
    return bits
