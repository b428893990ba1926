"""What Apply computes once, and θ thresholds at no cost."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.contrasts import reference_contrast, shows_extent
from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.filters import bounding_box, over_cube
from GliomaLib.core.grids import Grid
from GliomaLib.core.history import Diagnosis
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import NO_ENHANCEMENT, POSSIBLE_CAVITY, Caveat, Origin, Provenance
from GliomaLib.core.roles import PART_ROLES, Role, fixed_values
from GliomaLib.core.study import Study
from GliomaLib.preparation.contrast_agent import lacks_agent
from GliomaLib.segmentation.methods import METHOD_TITLES
from GliomaLib.segmentation.relabeling import ENHANCING, OEDEMA, Prediction, relabel, soft_dice

_MOST_LEFT_OFF_GRID_MM3 = 50
_LEAST_QUESTIONED_MM3 = 1000
# By method: from here, Dice is usually under 0.85. docs/validation.md has the counts.
DOUBTFUL_UNCERTAINTY = {"network": 0.1, "context": 0.1, "paper": 0.2}
DOUBTFUL = Caveat(
    "doubtful",
    "The model is unsure of this segmentation. Results like it are often wrong in large part, and may be no tumour at"
    " all. Check it on every slice before you use its sizes or its location.",
)
PARTS_DOUBTFUL = replace(
    DOUBTFUL,
    message="The model is unsure which parts of this tumour are core and which enhance. Check them on every slice"
    " before you use their sizes.",
)
EXTENT_UNKNOWN = Caveat(
    "extent-unknown",
    "Without FLAIR or T2 only the core and the enhancing tumour are given. The tumour's extent and its oedema are"
    " unknown, and a tumour that does not enhance may be missed.",
)
CAVITY_NOT_FOUND = Caveat(
    "cavity-not-found", "No resection cavity was found after the operation. If there is one, mark it with Cavity."
)


@dataclass(frozen=True)
class Source:
    """What produced a segmentation. Scenes store these fields by name."""

    method: str
    contrasts: tuple[str, ...]
    own_model: bool = False
    version: str = __version__
    frame: str = ""  # A digest of the scans' DICOM frame of reference
    operated: bool | None = None
    diagnosis: str | None = None

    def provenance(self, theta: float, notes: tuple[str, ...] = (), warnings: tuple[Caveat, ...] = ()) -> Provenance:
        model = "a model from the user's file" if self.own_model else "the shipped model"
        description = f"{METHOD_TITLES[self.method]}, {model}, θ {theta:g}, Glioma {self.version}"
        made = Provenance(
            Origin.AUTOMATIC, description, self.method, theta, tuple(self.contrasts), notes, warnings, self.frame
        )
        return replace(made, operated=self.operated, diagnosis=Diagnosis(self.diagnosis) if self.diagnosis else None)


@dataclass(frozen=True)
class TumourField:
    """The images lie on the voxels of `grid`, the user's own, cropped to where there may be tumour or cavity."""

    probability: sitk.Image
    parts: sitk.Image | None  # 1 necrosis, 2 oedema, 3 enhancing; None for the whole tumour alone
    grid: Grid
    theta: float  # The model's default
    source: Source
    notes: tuple[str, ...]
    warnings: tuple[Caveat, ...]
    near_misses: tuple[tuple[tuple[float, ...], float], ...] = ()  # LPS point and probability, likeliest first
    cavity: sitk.Image | None = None  # A mask, if any resection cavity was found. No θ puts tumour there.
    parts_doubt: tuple[float, ...] = ()  # As in `Prediction`

    @property
    def uncertainty(self) -> float:
        """From 0 to 1: one minus the soft Dice between the probabilities and the result at the model's own θ.

        Where the model knows it for the core and the enhancing tumour too, it is the mean of the three. It ranks cases
        by their likely error. Finding no tumour at all counts as 1.
        """
        probability = sitk.GetArrayViewFromImage(self.probability)
        tumour = relabel(probability, self.theta)
        return float(np.mean([1 - soft_dice(probability, tumour), *self.parts_doubt])) if tumour.any() else 1.0

    def labels(self, theta: float | None = None) -> LabelMap:
        theta = self.theta if theta is None else theta
        values = relabel(sitk.GetArrayViewFromImage(self.probability), theta).view(np.uint8)
        if self.parts is not None:
            values *= sitk.GetArrayViewFromImage(self.parts)
        roles = dict(enumerate((Role.WHOLE,) if self.parts is None else PART_ROLES, 1))
        if not shows_extent(self.source.contrasts):
            del roles[OEDEMA]
        if self.cavity is not None:
            value = fixed_values([Role.CAVITY])[Role.CAVITY]
            values[sitk.GetArrayViewFromImage(self.cavity) > 0], roles[value] = value, Role.CAVITY
        provenance = self.source.provenance(float(theta), self.notes, self.warnings)
        return LabelMap(Grid.of(self.probability).image(values), roles, provenance).on(self.grid)


def field_of(prediction: Prediction, study: Study, theta: float, source: Source) -> TumourField:
    grid = _results_grid(prediction, study, theta)
    probability, parts, cavity = _on_users_grid(prediction, study.grid, grid)
    notes, warnings = study.notes + prediction.notes, study.warnings
    if _none_enhances(prediction) and lacks_agent(study):
        warnings += (NO_ENHANCEMENT,)
    if study.operated and cavity is None:
        warnings += (CAVITY_NOT_FOUND,)
    elif study.operated is None and prediction.fluid_mm3 >= _LEAST_QUESTIONED_MM3:
        warnings += (POSSIBLE_CAVITY,)
    if not shows_extent(prediction.contrasts):
        warnings += (EXTENT_UNKNOWN,)
    if grid is not study.users_grid:
        reference = reference_contrast(study.channels).upper()
        notes += (f"The tumour reaches beyond {reference}, so the result's grid was extended to hold it.",)
    if parts is None and source.method != "paper":
        notes += ("Only the whole tumour is given: its parts need T1C and a model that was trained on them.",)
    misses = tuple((tuple(study.grid.points(voxel).tolist()), peak) for voxel, peak in prediction.near_misses)
    field = TumourField(
        probability, parts, grid, theta, source, notes, warnings, misses, cavity, prediction.parts_doubt
    )
    return replace(field, warnings=_doubt(field) + warnings)


def _doubt(field: TumourField) -> tuple[Caveat, ...]:
    limit = DOUBTFUL_UNCERTAINTY[field.source.method]
    if not limit <= field.uncertainty < 1:  # It is 1 without a tumour to doubt.
        return ()
    return (DOUBTFUL if replace(field, parts_doubt=()).uncertainty >= limit else PARTS_DOUBTFUL,)


def without_settled_doubt(provenance: Provenance) -> Provenance:
    """A person's check answers the model's doubt."""
    return provenance.without(DOUBTFUL) if provenance.checked else provenance


def _none_enhances(prediction: Prediction) -> bool:
    parts = prediction.parts
    return parts is not None and "t1c" in prediction.contrasts and bool(parts.any()) and ENHANCING not in parts


def _results_grid(prediction: Prediction, study: Study, theta: float) -> Grid:
    """The user's grid, extended along its own lattice if another scan shows tumour beyond it."""
    users, possible = study.users_grid, prediction.probability > 0
    if not possible.any():
        return users
    box = bounding_box(possible)
    around = study.grid.crop(box)
    beyond = relabel(prediction.probability[box], theta) & ~FieldOfView.of(users).mask(around)
    return users.including(around) if np.count_nonzero(beyond) > _MOST_LEFT_OFF_GRID_MM3 else users


def _on_users_grid(
    prediction: Prediction, working: Grid, users: Grid
) -> tuple[sitk.Image, sitk.Image | None, sitk.Image | None]:
    """The probability, the parts and the cavity."""
    possible = prediction.probability > 0
    if prediction.cavity is not None:
        possible |= prediction.cavity
    box = bounding_box(possible, 1) if possible.any() else (slice(0, 2),) * 3
    source = working.crop(box)
    target = users.crop(users.box_around(source.corners()))
    probability, parts, cavity = target.sample(source.image(prediction.probability[box])), None, None
    if prediction.cavity is not None:
        inside = target.sample(source.image(prediction.cavity[box].astype(np.float32))) >= 0.5
        probability, cavity = probability * ~inside, target.image(inside)
    if prediction.parts is not None:
        # Interpolation carries the probability up to a voxel further than nearest neighbour carries the parts.
        found = prediction.parts[box]
        parts = target.image(
            target.sample_labels(source.image(np.where(found > 0, found, over_cube(found, np.maximum))))
        )
    return target.image(probability), parts, cavity
