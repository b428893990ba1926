"""Corrections as a scene keeps them: each is a box of voxels in an attribute of the segmentation node."""

import base64
import json
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from GliomaLib.core.filters import Box, bounding_box
from GliomaLib.core.grids import Grid
from GliomaSlicerLib.geometry import Node

_ATTRIBUTE = "Glioma.Correction.{number}"


@dataclass(frozen=True, eq=False)
class Step:
    """A click, a removed piece or "does not enhance". It holds at every θ."""

    start: tuple[
        int, ...
    ]  # The box's first voxel, as an index of the field: that stays right when the result is moved.
    changed: np.ndarray
    bits: np.ndarray  # For each changed voxel, one bit for each segment that it goes into
    renames: bool  # It gives tumour another part, and leaves to θ what is tumour.
    marked: bool = False  # It renames by a click, and not as "does not enhance".

    @classmethod
    def of(cls, field: Grid, grid: Grid, changed: np.ndarray, bits: np.ndarray, renames: bool = False) -> "Step":
        """`grid` is a box of the lattice of `field`, and holds both arrays."""
        box = bounding_box(changed)
        start = np.rint(field.indices(grid.crop(box).origin)).astype(int)
        return cls(tuple(start.tolist()), changed[box], bits[box], renames)

    @property
    def isNonEnhancing(self) -> bool:
        return self.renames and not self.marked

    def box(self, field: Grid, grid: Grid) -> Box:
        """Where it lies in `grid`."""
        start = np.rint(grid.indices(field.points(np.array(self.start)))).astype(int).tolist()
        return tuple(slice(first, first + length) for first, length in zip(start, self.changed.shape, strict=True))

    def applyTo(self, bits: np.ndarray) -> None:
        """In place, to the segments' bits in its box."""
        np.copyto(bits, self.bits, where=self.changed & (bits > 0) if self.renames else self.changed)


def storeStep(node: Node, step: Step) -> int:
    """Returns its number. None is ever replaced, since Redo may ask for it."""
    number = 1
    while node.GetAttribute(_ATTRIBUTE.format(number=number)):
        number += 1
    voxels = base64.b64encode(zlib.compress(np.stack([step.changed, step.bits]).tobytes(), 3)).decode()
    stored = {"start": step.start, "shape": step.changed.shape, "voxels": voxels}
    kind = {"renames": step.renames, "marked": step.marked}
    node.SetAttribute(_ATTRIBUTE.format(number=number), json.dumps({**stored, **kind}))
    return number


def storedStep(node: Node, number: int) -> Step:
    return _decoded(node.GetAttribute(_ATTRIBUTE.format(number=number)))


@lru_cache(maxsize=128)
def _decoded(text: str) -> Step:
    stored = json.loads(text)
    voxels = np.frombuffer(zlib.decompress(base64.b64decode(stored["voxels"])), np.uint8)
    changed, bits = voxels.reshape(2, *stored["shape"])
    return Step(tuple(stored["start"]), changed.view(bool), bits, stored["renames"], stored.get("marked", False))
