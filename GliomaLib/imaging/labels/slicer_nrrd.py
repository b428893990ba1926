"""The fields by which a .seg.nrrd describes its segments to Slicer."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from GliomaLib.core.labels import LabelMap, occurring_values
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.labels.segment_names import role_of_segment
from GliomaLib.imaging.labels.segments import Segment

_RECORD_TAG = "Glioma.record"


def read_segments(header: Mapping[str, str], layers: Sequence[np.ndarray], what: str) -> list[Segment]:
    """As Slicer reads them. Voxels that no segment claims become segments without a name."""
    numbers = sorted(int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_ID", key)))
    present = [occurring_values(layer) for layer in layers]
    segments: dict[tuple[int, int], Segment] = {}
    for number in numbers:
        fields = {key.partition("_")[2]: text for key, text in header.items() if key.startswith(f"Segment{number}_")}
        # Before Slicer 4.11, each segment had a layer of its own and neither field.
        place = fields.get("Layer", str(number if len(layers) > 1 else 0)), fields.get("LabelValue", "1")
        if not all(text.strip().isdecimal() for text in place) or int(place[0]) >= len(layers):
            raise GliomaError(f"{what} describes a segment that it does not hold. Save it again from Slicer.")
        layer, value = map(int, place)
        if "LabelValue" not in fields and len(present[layer]) == 1:
            value = present[layer][0]
        if (layer, value) in segments:
            raise GliomaError(f"{what} gives two segments the same voxels. Save it again from Slicer.")
        name = fields.get("Name") or fields["ID"]
        role = role_of_segment(name, fields.get("Tags", ""))
        segments[layer, value] = Segment(layers[layer], value, name, role, value not in present[layer])
    for layer, values in enumerate(present):
        for value in values:
            segments.setdefault((layer, value), Segment(layers[layer], value))
    return list(segments.values())


def tagged_record(header: Mapping[str, str]) -> str:
    """Slicer drops the header fields that it does not know, but keeps a segment's tags."""
    tags = "|".join(text for key, text in header.items() if re.fullmatch(r"Segment\d+_Tags", key))
    match = re.search(rf"{re.escape(_RECORD_TAG)}:((?:[a-f0-9]{{2}})+)", tags)
    return bytes.fromhex(match[1]).decode(errors="replace") if match else ""


def segment_fields(labels: LabelMap, record: str) -> dict[str, str]:
    grid, to_ras = labels.grid, np.diag([-1, -1, 1])
    matrix = np.vstack([to_ras @ np.column_stack([grid.axes, grid.origin]), [0, 0, 0, 1]])
    geometry = [*matrix.ravel().tolist(), *(end for length in grid.size for end in (0, length - 1))]
    fields = {
        "Segmentation_SourceRepresentation": "Binary labelmap",
        # Without it, Slicer would confine editing to the box around the segments.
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
            "Extent": " ".join(f"0 {length - 1}" for length in grid.size),
            "Tags": f"TerminologyEntry:{role.terminology()}|{_RECORD_TAG}:{record.encode().hex()}|",
        }
        fields |= {f"Segment{index}_{key}": text for key, text in segment.items()}
    return fields
