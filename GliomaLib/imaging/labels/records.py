"""What Glioma stores with a label map: its names, its provenance, and enough to tell whether they still apply.

Many tools copy a header onto other voxels. A digest shows that voxels changed. Sample points then tell a correction,
in which values keep their meaning, from another map or another numbering, to which the names do not belong.
"""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.roles import Role, fixed_values

_POINTS_PER_VALUE = 24
_LEAST_POINTS_KEPT = 0.25  # Fraction; a correction may erase a lot.
_ROLES = {role.key: role for role in Role}
_WARNINGS_LOST = Caveat(
    "warnings-lost", "This result had warnings, which the program that saved it last did not keep. See the original."
)


@dataclass(frozen=True)
class Record:
    roles: dict[int, Role]
    provenance: Provenance
    digest: str = ""  # Format 1 has none.
    points: dict[int, list[list[float]]] | None = None  # LPS mm, by value. A description has no room for them.

    @classmethod
    def of(cls, labels: LabelMap) -> "Record":
        cropped = labels.cropped()
        array, points = sitk.GetArrayViewFromImage(cropped.image), {}
        for value in cropped.values:
            voxels = np.flatnonzero(array == value)
            chosen = np.random.default_rng(0).choice(voxels, _POINTS_PER_VALUE)
            points[value] = cropped.grid.points(np.transpose(np.unravel_index(chosen, array.shape))).round(2).tolist()
        return cls(labels.roles, labels.provenance, _digest(cropped), points)

    def as_text(self) -> str:
        roles = {value: role.key for value, role in self.roles.items()}
        stored = {"roles": roles, "provenance": self.provenance.as_json(), "digest": self.digest, "points": self.points}
        return json.dumps(stored, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Record | None":
        """None if there is none, or another program has mangled it."""
        try:
            stored = json.loads(text)
            roles = {int(value): _ROLES[key] for value, key in stored["roles"].items()}
            points = {
                int(value): np.array(each, float).reshape(-1, 3).tolist() for value, each in stored["points"].items()
            }
            return cls(roles, Provenance.from_json(stored["provenance"]), str(stored["digest"]), points)
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    def as_description(self) -> str:
        """For NIfTI's 80-byte `descrip`, which more tools keep than an extension."""
        names = " ".join(f"{value}={role.key}" for value, role in self.roles.items())
        return f"glioma {names}|#{self.digest} {self.provenance.origin}{'!' if self.provenance.warnings else ''}"

    @classmethod
    def from_description(cls, text: str) -> "Record | None":
        if not text.startswith("glioma "):
            return None
        names, _, made = text.partition("|")
        roles = {int(value): _ROLES[key] for value, key in re.findall(r"(\d+)=(\w+)", names) if key in _ROLES}
        if sealed := re.fullmatch(r"#(\w+) ?(\w*)(!?)", made):
            origin = next((origin for origin in Origin if origin == sealed[2]), Origin.UNVERIFIED)
            return cls(roles, Provenance(origin, warnings=(_WARNINGS_LOST,) if sealed[3] else ()), sealed[1])
        # Format 1 has its provenance in words.
        origin = Origin.CORRECTED if "edited" in made else Origin.UNVERIFIED if made else Origin.EXTERNAL
        return cls(roles, Provenance(origin, made.removeprefix("edited ").removesuffix("; edited by hand")))

    def names_apply(self, image: sitk.Image, values: Collection[int]) -> bool:
        """Whether the values of `image`, an unsigned integer image, still mean what the record says."""
        if not self.digest:
            # No tumour is necrosis alone: that is a map that was binarised.
            binarised = list(values) == [1] and self.roles.get(1) is Role.NECROSIS
            return set(values) <= set(self.roles) and not binarised
        if not values or _digest(LabelMap(image, self.roles).cropped()) == self.digest:
            return True
        if self.digest == _EMPTY_DIGEST:  # A lesion was painted into an empty result.
            return set(values) <= set(self.roles)
        found = self._found_at_points(image)
        kept = [np.mean(there == value) for value, there in found.items()]
        only_erased = all(np.isin(there, (0, value)).all() for value, there in found.items())
        if only_erased and len(values) > 1 and all(value in found.get(value, ()) for value in values):
            return True
        # Repainting a whole part as oedema is a usual correction, and no data set's numbering.
        telling = {value for value, role in self.roles.items() if not (role is Role.OEDEMA and value in found)}
        renumbered = [np.mean(np.isin(there, list(telling - {value}))) for value, there in found.items()]
        return bool(kept and np.mean(kept) >= _LEAST_POINTS_KEPT and np.greater_equal(kept, renumbered).all())

    def roles_in(self, image: sitk.Image, values: Collection[int]) -> dict[int, Role]:
        """Where the names apply. A 4 that was added since is a cavity, unless it has taken the place of a part."""
        if self.digest == _EMPTY_DIGEST and list(values) == [1] and self.roles.get(1) is Role.NECROSIS:
            return {1: Role.WHOLE}  # Painted with an editor's first label. No tumour is necrosis alone.
        cavity, found = fixed_values([Role.CAVITY])[Role.CAVITY], self._found_at_points(image)
        parts_remain = found and all(np.mean(there == value) > 0.5 for value, there in found.items())
        if cavity in values and parts_remain and Role.ENHANCING in self.roles.values():
            return {cavity: Role.CAVITY} | self.roles
        return self.roles

    def provenance_of(self, labels: LabelMap) -> Provenance:
        """For the map as it was read, with fixed values: edited, unless it is the very one that was recorded."""
        if not self.digest:
            return self.provenance
        in_place = all((there == value).all() for value, there in self._found_at_points(labels.image).items())
        same_names = all(labels.roles.get(value) is self.roles.get(value) for value in labels.values)
        if in_place and same_names and _digest(labels.cropped()) == self.digest:
            return self.provenance
        return self.provenance.edited()

    def without_voxels(self) -> "Record":
        """For a format that is resampled on writing and that no tool edits in place."""
        return replace(self, digest="", points={})

    def _found_at_points(self, image: sitk.Image) -> dict[int, np.ndarray]:
        array, grid = sitk.GetArrayViewFromImage(image), Grid.of(image)
        found = {}
        for value, points in (self.points or {}).items():
            indices = np.rint(grid.indices(np.array(points))).astype(int)
            inside = ((indices >= 0) & (indices < array.shape)).all(axis=1)
            found[value] = np.where(inside, array[tuple((indices * inside[:, None]).T)], 0)
        return found


def _digest(cropped: LabelMap) -> str:
    return _digest_of_voxels(sitk.GetArrayViewFromImage(cropped.image))


def _digest_of_voxels(array: np.ndarray) -> str:
    return hashlib.sha256(repr(array.shape).encode() + array.astype(np.uint16).tobytes()).hexdigest()[:10]


_EMPTY_DIGEST = _digest_of_voxels(np.zeros((1, 1, 1)))  # Cropping leaves an empty map one voxel.
