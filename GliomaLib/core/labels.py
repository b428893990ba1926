"""A label image together with the role of each value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError

LabelNames = Mapping[Role, Iterable[int]]
"""The values that a user says stand for each role."""


@dataclass(frozen=True)
class LabelMap:
    image: sitk.Image
    roles: dict[int, Role]
    provenance: str = ""  # What produced it: inputs, model, θ and version. It never identifies the patient.

    @classmethod
    def from_masks(cls, grid: Grid, masks: Mapping[Role, np.ndarray], provenance: str = "") -> "LabelMap":
        """Number the masks from 1. Where they overlap, the later one wins."""
        array = np.zeros(grid.shape, np.uint8)
        for value, mask in enumerate(masks.values(), 1):
            array[mask] = value
        return cls(grid.image(array), dict(enumerate(masks, 1)), provenance)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.image)

    @cached_property
    def values(self) -> list[int]:
        """The non-zero values that occur."""
        array = sitk.GetArrayViewFromImage(self.image)
        return [int(value) for value in np.flatnonzero(np.bincount(array[array != 0]))]

    @property
    def unnamed_values(self) -> list[int]:
        return [value for value in self.values if value not in self.roles]

    def names(self, role: Role) -> bool:
        return role in self.roles.values()

    def mask(self, *roles: Role) -> np.ndarray:
        array = sitk.GetArrayViewFromImage(self.image)
        mask = np.zeros(array.shape, bool)
        for value in (value for value, role in self.roles.items() if role in roles):
            mask |= array == value
        return mask

    def same_voxels(self, other: "LabelMap") -> bool:
        """Whether both put the same values in the same places, however they are stored."""
        mine = sitk.GetArrayViewFromImage(self.image)
        return self.grid.shares_lattice(other.grid) and np.array_equal(mine, self.grid.sample_labels(other.image))

    def summary(self) -> str:
        """Each segment that has voxels, with its volume."""
        volumes = {role: np.count_nonzero(self.mask(role)) * self.grid.voxel_ml for role in self.roles.values()}
        return "; ".join(f"{role.title} {ml:.1f} mL" for role, ml in volumes.items() if ml)

    def with_cavity(self, cavity: sitk.Image) -> "LabelMap":
        """With the non-zero voxels of `cavity` taken out of the tumour."""
        inside = self.grid.sample(cavity != 0) >= 0.5
        if not inside.any():
            raise GliomaError("The cavity mask is empty or lies outside its study. Draw it on that study's scans.")
        value = max([*self.roles, *self.values]) + 1
        array = np.where(inside, np.uint16(value), sitk.GetArrayViewFromImage(self.image))
        return LabelMap(
            self.grid.image(array.astype(np.min_scalar_type(value))), self.roles | {value: Role.CAVITY}, self.provenance
        )

    def on(self, grid: Grid, transform: sitk.Transform | None = None) -> "LabelMap":
        return LabelMap(grid.image(grid.sample_labels(self.image, transform)), self.roles, self.provenance)


def roles_by_value(names: LabelNames) -> dict[int, Role]:
    roles: dict[int, Role] = {}
    for role, values in names.items():
        for value in values:
            if value < 1:
                raise GliomaError(f"Label {value} is the background. Name values from 1.")
            if roles.setdefault(value, role) is not role:
                raise GliomaError(
                    f"Label {value} is named twice, as {roles[value].key} and as {role.key}. Name it once."
                )
    return roles
