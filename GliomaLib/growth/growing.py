"""Growing a tumour by a number of voxels of its own grid, with any model."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid, voxel_count
from GliomaLib.core.head import MAX_BRAIN_ML
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.cdm.model import CdmModel
from GliomaLib.growth.domain import Domain
from GliomaLib.growth.model import Arrival, GrowthModel
from GliomaLib.growth.models import RULE_BASED, TITLES
from GliomaLib.growth.patient import INPUT_TITLES, Patient
from GliomaLib.growth.refinement import refined

GIVEN = -1


@dataclass(frozen=True)
class Growth:
    order: sitk.Image  # GIVEN in the tumour, n at the nth voxel to join, else 0. On the voxels of `grid`, cropped
    grid: Grid
    method: str
    count: int
    stalled_at: int | None  # The size from which CDM added voxels below τ
    title: str  # The model, for a report

    def labels(self, voxels: int | None = None) -> LabelMap:
        """1 for the tumour given, 2 for the first `voxels` added."""
        voxels = self.count if voxels is None else voxels
        masks = growth_masks(sitk.GetArrayViewFromImage(self.order), voxels)
        return LabelMap.from_masks(
            Grid.of(self.order), masks, growth_provenance(self.title, self.stalled_at, voxels)
        ).on(self.grid)


def growth_provenance(title: str, stalled_at: int | None, voxels: int) -> str:
    below = f"; below tau after {stalled_at:,} voxels" if stalled_at is not None and stalled_at < voxels else ""
    return f"{title}, {voxels:,} voxels, Glioma {__version__}{below}"


def growth_masks(order: np.ndarray, voxels: int) -> dict[Role, np.ndarray]:
    return {Role.GIVEN: order == GIVEN, Role.ADDED: (order > 0) & (order <= voxels)}


def missing_inputs(patient: Patient, model: GrowthModel) -> list[str]:
    return [title for name, title in INPUT_TITLES.items() if name in model.inputs - patient.inputs]


def grow(patient: Patient, model: GrowthModel, voxels: int, exact: bool = True, increase: int | None = None) -> Growth:
    """Add `voxels` voxels; unless `exact`, fewer if the model can reach no more.

    `increase` is the size that a CDM with the "volume increase" feature is told, by default `voxels`.
    """
    grid = patient.labels.grid
    if missing := missing_inputs(patient, model):
        raise GliomaError(
            f"{TITLES[model.name]} needs {' and '.join(missing)}. Add what is missing, or choose another model."
        )
    if voxels < 0:
        raise GliomaError(f"The size is {voxels} voxels. Give 0 or more.")
    room = max(min(voxel_count(patient.labels.image), int(MAX_BRAIN_ML / grid.voxel_ml)) - patient.tumour_voxels, 0)
    if exact and voxels > room and patient.tissues is None:
        raise _too_large(voxels, room, grid, model)

    domain, arrival = _arrival(
        patient, model, min(voxels, room), (voxels if increase is None else increase) * grid.voxel_ml
    )
    added = arrival.voxels[: min(voxels, room)]
    if exact and len(added) < voxels:
        raise _too_large(voxels, len(added), grid, model)
    order = np.where(domain.tumour, np.int32(GIVEN), np.int32(0))
    order.put(added, np.arange(1, len(added) + 1))
    box = bounding_box(order != 0)
    target = grid.crop(grid.box_around(domain.grid.crop(box).corners()))
    stalled = arrival.stalled_at is not None and arrival.stalled_at < voxels
    return Growth(
        target.image(target.sample_labels(domain.grid.image(order))),
        grid,
        model.name,
        len(added),
        arrival.stalled_at if stalled else None,
        _title(model),
    )


def _title(model: GrowthModel) -> str:
    return model.title if isinstance(model, CdmModel) else TITLES[model.name]


def _too_large(voxels: int, room: int, grid: Grid, model: GrowthModel) -> GliomaError:
    return GliomaError(
        f"{voxels:,} voxels ({voxels * grid.voxel_ml:,.0f} mL) is more than the brain holds:"
        f" {TITLES[model.name]} can add at most {room:,} ({room * grid.voxel_ml:,.0f} mL). Choose a smaller size."
    )


def _arrival(patient: Patient, model: GrowthModel, voxels: int, increase_ml: float) -> tuple[Domain, Arrival]:
    """Work near the tumour first, and again further out if the growth came close to the edge."""
    grid = patient.labels.grid
    cubic = np.ptp(grid.spacing) < 1e-3 * grid.spacing.min()
    mm = model.mm or (None if cubic else max(float(grid.spacing.min()), 1.0))
    radii = [
        (3000 * count * grid.voxel_ml / (4 * math.pi)) ** (1 / 3)
        for count in (patient.tumour_voxels, patient.tumour_voxels + voxels)
    ]
    slack = 3 * max(mm or 0, float(grid.spacing.max()))
    first_reach = 2.5 * (radii[1] - radii[0]) + 10 + slack
    for reach, surplus in ((first_reach, 1.15), (2 * first_reach, 1.5), (math.inf, 2), (math.inf, math.inf)):
        domain = source = Domain.around(patient, None, reach)
        if mm is None:
            arrival = found = model.arrival(domain, voxels, increase_ml)
        else:
            source = Domain.around(patient, mm, reach)
            count = min(surplus * (voxels * grid.voxel_ml / source.grid.voxel_ml + 200), source.free.size)
            found = model.arrival(source, int(count), increase_ml)
            arrival = refined(found, source, model.passable(source), domain, model.passable(domain))
        if len(arrival.voxels) >= voxels and source.distance.take(found.voxels).max(initial=0) < reach - slack:
            break
    return domain, arrival


def usable_models(patient: Patient, cdm: CdmModel) -> list[GrowthModel]:
    return [model for model in (cdm, *RULE_BASED.values()) if not missing_inputs(patient, model)]
