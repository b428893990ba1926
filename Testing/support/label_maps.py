"""Small label maps with known volumes, saved as other people's tools save them."""

import json

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.roles import PART_ROLES
from support.shapes import centred_grid

GRID = centred_grid(40)
WARNING = Caveat("short-scan", "FLAIR covers only 67% of the brain | the rest was judged: without it.")
MADE = Provenance(Origin.AUTOMATIC, "A model, θ 0.5", "context", 0.5, ("t1c", "flair"), ("Aligned.",), (WARNING,))
ML = {"necrosis": 0.216, "oedema": 6.272, "enhancing": 1.512}


def cube(side, corner=None):
    mask = np.zeros(GRID.shape, bool)
    mask[tuple(slice(start, start + side) for start in corner or [20 - side // 2] * 3)] = True
    return mask


WHOLE, CORE, NECROSIS = cube(20), cube(12), cube(6)


def numbered(necrosis=1, oedema=2, enhancing=3):
    return np.select([NECROSIS, CORE, WHOLE], [necrosis, enhancing, oedema]).astype(np.uint8)


def automatic(provenance=MADE):
    return LabelMap(GRID.image(numbered()), dict(enumerate(PART_ROLES, 1)), provenance)


def saved(array, path, grid=GRID):
    sitk.WriteImage(grid.image(array), path)
    return path


def seg_nrrd(path, layers, segments):
    """`segments` are (name, layer, value), or names alone for a file from before Slicer 4.11."""
    images = [GRID.image(layer.astype(np.uint8)) for layer in layers]
    image = sitk.Compose(images) if len(images) > 1 else images[0]
    for index, segment in enumerate(segments):
        fields = dict(
            zip(("Name", "Layer", "LabelValue"), [segment] if isinstance(segment, str) else segment, strict=False)
        )
        for key, text in (fields | {"ID": f"Segment_{index}", "Extent": "0 40 0 40 0 40"}).items():
            image.SetMetaData(f"Segment{index}_{key}", str(text))
    sitk.WriteImage(image, path)
    return path


def measured(glioma, *arguments):
    return json.loads(glioma("measure", *arguments, "--json").out)


def volumes(measurement):
    return {part: measurement[f"{part}_ml"] for part in ML}


def codes(measurement):
    return [warning["code"] for warning in measurement["warnings"]]
