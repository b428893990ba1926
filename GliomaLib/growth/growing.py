"""Growing a tumour by a number of voxels of its own grid, with any model."""

import math
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import MAX_BRAIN_ML
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.cdm.model import CdmModel
from GliomaLib.growth.domain import Domain
from GliomaLib.growth.model import Arrival, GrowthModel
from GliomaLib.growth.models import RULE_BASED, TITLES
from GliomaLib.growth.patient import INPUT_TITLES, Patient
from GliomaLib.growth.refinement import refined

GIVEN = -1
# The first guess at how far a tumour grows, from the radius that a sphere would gain. It affects only the speed.
_REACH_PER_RADIUS_GAINED, _EXTRA_REACH_MM = 2.5, 10.0


@dataclass(frozen=True)
class Growth:
    order: sitk.Image  # GIVEN in the tumour, n at the nth voxel to join, else 0. On the voxels of `grid`, cropped
    grid: Grid  # The tumour's label map's, grown along its lattice where the growth leaves it
    method: str
    count: int
    stalled_at: int | None  # The size from which CDM added voxels below τ
    title: str  # The model, for a report
    notes: tuple[str, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    frame: str = ""  # As in `Provenance`

    def labels(self, voxels: int | None = None) -> LabelMap:
        """1 for the tumour given, 2 for the first `voxels` added."""
        voxels = self.count if voxels is None else voxels
        masks = growth_masks(sitk.GetArrayViewFromImage(self.order), voxels)
        made = growth_provenance(self.title, self.stalled_at, voxels)
        made = replace(made, method=self.method, notes=self.notes, warnings=self.warnings, frame=self.frame)
        return LabelMap.from_masks(Grid.of(self.order), masks, made).on(self.grid)


def growth_provenance(title: str, stalled_at: int | None, voxels: int) -> Provenance:
    below = f"; below tau after {stalled_at:,} voxels" if stalled_at is not None and stalled_at < voxels else ""
    return Provenance(Origin.AUTOMATIC, f"{title}, {voxels:,} voxels, Glioma {__version__}{below}")


def growth_masks(order: np.ndarray, voxels: int) -> dict[Role, np.ndarray]:
    return {Role.GIVEN: order == GIVEN, Role.ADDED: (order > 0) & (order <= voxels)}


def on_one_grid(*maps: LabelMap) -> list[LabelMap]:
    """The maps on the first one's lattice, grown to hold them all: two predictions need not share a grid."""
    grid = maps[0].grid.including(*(labels.grid for labels in maps))
    return [labels.on(grid) for labels in maps]


def missing_inputs(patient: Patient, model: GrowthModel) -> list[str]:
    return [title for name, title in INPUT_TITLES.items() if name in model.inputs - patient.inputs]


def grow(patient: Patient, model: GrowthModel, voxels: int, exact: bool = True, increase: int | None = None) -> Growth:
    """Predict the next voxels that a tumour takes in, as in section 3 of Morris et al., doi:10.4304/jcp.1.7.21-31.

    The edge of the tumour's label map is no barrier, so a cropped map gives the same voxels as a full one.

    Parameters
    ----------
    patient : Patient
    model : GrowthModel
    voxels : int
        The paper's s, in voxels of the tumour's label map.
    exact : bool
        Whether to refuse a size that the model cannot reach. Otherwise fewer voxels are added.
    increase : int, optional
        The size in voxels that a CDM with the "volume increase" feature is told. By default `voxels`.
    """
    grid = patient.labels.grid
    if missing := missing_inputs(patient, model):
        raise GliomaError(
            f"{TITLES[model.name]} needs {' and '.join(missing)}. Add what is missing, or choose another model.",
            ("method",),
        )
    if voxels < 0:
        raise GliomaError(f"The size is {voxels} voxels. Give 0 or more.")
    room = max(int(MAX_BRAIN_ML / grid.voxel_ml) - patient.tumour_voxels, 0)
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
    target = grid.crop(grid.box_around(domain.grid.crop(box).corners(), clip=False))
    stalled = arrival.stalled_at is not None and arrival.stalled_at < voxels
    return Growth(
        target.image(target.sample_labels(domain.grid.image(order))),
        grid.including(target),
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
    first_reach = _REACH_PER_RADIUS_GAINED * (radii[1] - radii[0]) + _EXTRA_REACH_MM + slack
    # A model on other voxels than the label's is asked for a surplus, since some are lost in carrying them over.
    for reach, surplus in ((first_reach, 1.15), (2 * first_reach, 1.5), (math.inf, 2), (math.inf, math.inf)):
        domain = source = Domain.around(patient, None, reach)
        if mm is None:
            count = voxels
            arrival = found = model.arrival(domain, voxels, increase_ml)
        else:
            source = Domain.around(patient, mm, reach)
            count = int(min(surplus * (voxels * grid.voxel_ml / source.grid.voxel_ml + 200), source.free.size))
            found = model.arrival(source, count, increase_ml)
            arrival = refined(found, source, model.passable(source), domain, model.passable(domain))
        stopped_at_tau = found.stalled_at == len(found.voxels) < count
        if (len(arrival.voxels) >= voxels or stopped_at_tau) and source.distance.take(found.voxels).max(
            initial=0
        ) < reach - slack:
            break
    return domain, arrival


def usable_models(patient: Patient, cdm: CdmModel) -> list[GrowthModel]:
    return [model for model in (cdm, *RULE_BASED.values()) if not missing_inputs(patient, model)]
