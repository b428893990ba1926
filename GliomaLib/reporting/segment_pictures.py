"""Pictures of segmentations, their errors and their change."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from PIL import Image

from GliomaLib.core.filters import bounding_box
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, Role, precedence
from GliomaLib.core.study import Study
from GliomaLib.measures.measurement import Lesion
from GliomaLib.reporting.pictures import VIEWS, Layer, Viewer, busiest_point, captioned, tiled


def layers_of(labels: LabelMap, fill: float = 0.0) -> list[Layer]:
    roles = sorted(
        dict.fromkeys(labels.roles[value] for value in labels.values if value in labels.roles), key=precedence
    )
    return [Layer(labels.grid.image(labels.mask(role)), role.colour, role.title, fill) for role in roles]


def key_slices(labels: LabelMap, study: Study | None, lesions: Sequence[Lesion] = ()) -> Image.Image:
    """Three views through the largest lesion, on the contrast that shows enhancement and the one that shows oedema."""
    core = labels.mask(*CORE_ROLES)
    through = (
        lesions[0].longest.middle if lesions else busiest_point(core if core.any() else labels.mask(*Role), labels.grid)
    )
    viewers = {"": Viewer(None, labels.image)}
    if study is not None:
        through = through if labels.values else study.grid.centre()
        choices = [
            next((name for name in names if name in study.channels), None) for names in (("t1c", "t1"), ("flair", "t2"))
        ]
        viewers = {name.upper(): Viewer(study.image(name)) for name in choices if name}
    # Necrosis last, or the enhancing ring's inner edge would hide its outline.
    layers = sorted(layers_of(labels), key=lambda layer: layer.title == Role.NECROSIS.title)
    lines = [line for lesion in lesions[:1] for line in (lesion.longest, lesion.perpendicular)]
    pictures = [
        viewer.slice(view, through, layers, title, lines if view == "axial" and row == 0 else ())
        for row, (title, viewer) in enumerate(viewers.items())
        for view in VIEWS
    ]
    return captioned(tiled(pictures, len(VIEWS)), "Yellow: diameters" if lines else "", layers)


def change_picture(changes: LabelMap, backgrounds: tuple[sitk.Image, sitk.Image]) -> Image.Image:
    through = busiest_point(changes.mask(Role.GREW, Role.SHRANK), changes.grid)
    earlier, later = (Viewer(background) for background in backgrounds)
    before, after = (
        Layer(changes.grid.image(changes.mask(Role.KEPT, role)), Role.WHOLE.colour, "Outline")
        for role in (Role.SHRANK, Role.GREW)
    )
    layers = layers_of(changes, fill=0.5)
    columns = (("Earlier (reference)", earlier, [before]), ("Later", later, [after]), ("Change", later, layers))
    pictures = [viewer.slice(view, through, shown, title) for view in VIEWS[:2] for title, viewer, shown in columns]
    return captioned(tiled(pictures, len(columns)), legend=layers)


def error_mosaic(predicted: np.ndarray, true: np.ndarray) -> Image.Image:
    """The paper's figure 6: sixteen consecutive slices, true positives black, false positives red, misses blue."""
    box = bounding_box(predicted | true, 4)
    first = max(min(int((true if true.any() else predicted).sum(axis=(1, 2)).argmax()) - 8, len(true) - 16), 0)
    colours = np.array([(255, 255, 255), (220, 30, 30), (30, 70, 220), (0, 0, 0)], np.uint8)
    slices = colours[(predicted + 2 * true)[first : first + 16, box[1], box[2]]].repeat(2, axis=1).repeat(2, axis=2)
    return tiled([Image.fromarray(pixels) for pixels in slices], 4)
