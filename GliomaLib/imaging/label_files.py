"""Label maps in files that name their segments: NIfTI and MetaImage by a description, NRRD as Slicer does."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap, LabelNames, roles_by_value
from GliomaLib.core.roles import PART_ROLES, TUMOUR_ROLES, Role, precedence, role_of_segment
from GliomaLib.core.threads import ITK_FILES
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import whole_file
from GliomaLib.imaging.volumes import read_volume, read_volumes, whole_numbers

OUTPUT_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
_MOST_LABELS = 30
_DESCRIPTION_KEYS = ("descrip", "ITK_FileNotes", "Glioma_labels")


def read_labels(path: Path, names: LabelNames | None = None, sole: Role | None = None) -> LabelMap:
    """Read a label map, with roles from the file and, for values that it does not name, from `names`.

    Naming the thing to grow overrides the file.

    With `sole`, a map that nothing names may have one value, which gets that role; more are refused.
    """
    what = f"The label map ({path})"
    layers = read_volumes(path, "The label map")
    if layers[0].HasMetaDataKey("Segment0_ID"):
        array, stored = _merge_segments(layers, what)
    else:
        layers = layers if len(layers) == 1 else [read_volume(path, "The label map")]
        array, stored = whole_numbers(layers[0], what), _described_roles(layers[0])
    provenance = _description(layers[0]).partition("|")[2]
    roles = roles_by_value(names or {})
    if stored and Role.GIVEN not in roles.values():
        present = np.unique(array[array != 0])
        roles = {value: role for value, role in roles.items() if value in present} | stored
    labels = LabelMap(Grid.of(layers[0]).image(array), roles, provenance)
    if labels.roles or sole is None:
        return labels
    if len(labels.values) > _MOST_LABELS:
        raise GliomaError(f"{what} has {len(labels.values)} different values, like a scan. Give a label map.")
    if len(labels.values) > 1:
        raise GliomaError(
            f"{what} has the values {', '.join(map(str, labels.values))} and does not say what they mean."
            " Name each with an option such as --oedema-labels 2; --help lists the others."
        )
    return LabelMap(labels.image, dict.fromkeys(labels.values or [1], sole))


def read_tumour(path: Path, names: LabelNames | None = None, partial: bool = False) -> LabelMap:
    """A segmentation in which every value is named. With `partial`, some may not be, unless that looks like a slip."""
    labels = read_labels(path, names, sole=Role.WHOLE)
    if not any(labels.names(role) for role in TUMOUR_ROLES):
        raise GliomaError(f"The label map ({path}) names no part of a tumour. Give a segmentation, not a prediction.")
    slip = all(labels.names(role) for role in PART_ROLES) and set(labels.roles) - set(labels.values)
    if slip or not partial:
        require_named(labels, path)
    return labels


def require_named(labels: LabelMap, path: Path) -> None:
    if labels.unnamed_values:
        raise GliomaError(
            f"The label map ({path}) has the value {labels.unnamed_values[0]}, which is not named."
            " Name each with an option such as --oedema-labels 2; --help lists the others."
        )


def check_replaceable(path: Path) -> None:
    """Refuse to write over an image that could not be made again, such as a case's true labels."""
    try:
        made_by = _description(read_volumes(path, "The output")[0]).partition("|")[2]
    except GliomaError:  # Nothing there, or no image
        return
    if not made_by or "edited" in made_by:
        raise GliomaError(
            f"Cannot write {path}: it exists and is not an automatic result of Glioma."
            " Choose another name, or delete it."
        )


def _metadata(image: sitk.Image, key: str) -> str:
    return str(image.GetMetaData(key)) if image.HasMetaDataKey(key) else ""


def _description(image: sitk.Image) -> str:
    """Ours reads "glioma 1=necrosis 2=oedema|provenance"."""
    return next((text for key in _DESCRIPTION_KEYS if (text := _metadata(image, key)).startswith("glioma ")), "")


def _described_roles(image: sitk.Image) -> dict[int, Role]:
    known = {role.key: role for role in Role}
    named = re.findall(r"(\d+)=(\w+)", _description(image).partition("|")[0])
    return {int(value): known[key] for value, key in named if key in known}


def _merge_segments(layers: list[sitk.Image], what: str) -> tuple[np.ndarray, dict[int, Role]]:
    """Flatten a .seg.nrrd, whose layers may overlap."""
    header, arrays = layers[0], [whole_numbers(layer, what) for layer in layers]
    prefixes = [key.removesuffix("ID") for key in header.GetMetaDataKeys() if re.fullmatch(r"Segment\d+_ID", key)]
    segments = [
        (
            int(_metadata(header, f"{prefix}Layer") or 0),
            int(_metadata(header, f"{prefix}LabelValue") or 1),
            role_of_segment(_metadata(header, f"{prefix}Name"), _metadata(header, f"{prefix}Tags")),
        )
        for prefix in prefixes
    ]
    if len(arrays) == 1:
        return arrays[0], _described_roles(header) | {value: role for _, value, role in segments if role}
    merged, roles = np.zeros(arrays[0].shape, np.uint16), {}
    for number, (layer, value, role) in sorted(enumerate(segments, 1), key=lambda item: precedence(item[1][2])):
        merged[arrays[layer] == value] = number
        if role:
            roles[number] = role
    return merged, roles


def write_labels(labels: LabelMap, path: Path) -> None:
    image = sitk.Image(labels.image)
    description = " ".join(["glioma", *(f"{value}={role.key}" for value, role in labels.roles.items())])
    if path.name.endswith((".nii", ".nii.gz")):
        brief = "edited " * ("; edited" in labels.provenance) + labels.provenance.partition(";")[0]
        fields = {"ITK_FileNotes": f"{description}|{brief}"[:79]}  # All that NIfTI has room for
    else:
        fields = {"Glioma_labels": f"{description}|{labels.provenance}"}
    if path.name.endswith(".nrrd"):
        fields |= _segment_fields(labels)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    write_image(image, path)


def _segment_fields(labels: LabelMap) -> dict[str, str]:
    grid, to_ras = labels.grid, np.diag([-1, -1, 1])
    matrix = np.vstack([to_ras @ np.column_stack([grid.axes, grid.origin]), [0, 0, 0, 1]])
    geometry = [*matrix.ravel().tolist(), *(end for length in grid.size for end in (0, length - 1))]
    fields = {
        "Segmentation_SourceRepresentation": "Binary labelmap",
        # Without it, Slicer would confine editing and growth to the box around the segments.
        "Segmentation_ConversionParameters": f"Reference image geometry|{';'.join(map(str, geometry))};|&",
    }
    present = [(value, role) for value, role in labels.roles.items() if value in labels.values]
    for index, (value, role) in enumerate(present):
        segment = {
            "ID": f"{role.key}_{value}",
            "Name": role.title,
            "Color": " ".join(f"{channel / 255:.3f}" for channel in role.colour),
            "LabelValue": str(value),
            "Layer": "0",
            "Extent": " ".join(f"0 {length - 1}" for length in labels.grid.size),
            "Tags": f"TerminologyEntry:{role.terminology()}|",
        }
        fields |= {f"Segment{index}_{key}": text for key, text in segment.items()}
    return fields


def write_image(image: sitk.Image, path: Path) -> None:
    with whole_file(path) as draft, ITK_FILES:
        try:
            sitk.WriteImage(image, str(draft), useCompression=True, compressionLevel=1)
            # ITK's writers do not all notice a full disk.
            read_volumes(draft, "The output")
        except (RuntimeError, GliomaError) as error:
            raise OSError("the file could not be written in full") from error
