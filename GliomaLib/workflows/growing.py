"""From a label map and whatever else the user has to a growth prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from GliomaLib.anatomy.tissue_estimation import estimate_tissues
from GliomaLib.anatomy.tissue_maps import TissueMaps
from GliomaLib.core.filters import gaussian
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, parts, quiet, span
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.growth.cdm.model import CdmModel
from GliomaLib.growth.growing import Growth, grow, on_one_grid, usable_models
from GliomaLib.growth.models import TITLES, load_cdm, load_growth_model
from GliomaLib.growth.patient import Patient
from GliomaLib.measures.overlap import dice, precision
from GliomaLib.reporting.growth_pictures import models_picture
from GliomaLib.reporting.pictures import png_bytes
from GliomaLib.reporting.tables import Rows
from GliomaLib.workflows.visits import Visit


@dataclass(frozen=True)
class GrowthInputs:
    labels: LabelMap
    scans: Mapping[str, sitk.Image] = field(default_factory=dict)
    tissue_volumes: Sequence[sitk.Image] = ()  # Three or more probability maps, or one label map
    tissue_order: Sequence[str] = ("gm", "wm", "csf")
    age: float | None = None
    brain_mask: sitk.Image | None = None
    checks: bool = True
    prepared: Study | None = None  # As in `Visit`
    belongs: bool = False

    @classmethod
    def of(cls, visit: Visit) -> "GrowthInputs":
        return cls(
            visit.labels,
            visit.scans,
            brain_mask=visit.brain_mask,
            checks=visit.checks,
            prepared=visit.prepared,
            belongs=visit.belongs,
        )

    def visit(self) -> Visit:
        return Visit(self.scans, self.labels, (), self.brain_mask, self.checks, self.prepared, self.belongs)


def prepare_patient(inputs: GrowthInputs, progress: Progress = quiet) -> Patient:
    """Without tissue maps, they are estimated from the scans."""
    Patient(inputs.labels, age=inputs.age)  # Refuses an empty tumour before the slow part.
    tissues = None
    if inputs.tissue_volumes:
        tissues = TissueMaps.from_volumes(inputs.tissue_volumes, inputs.tissue_order, inputs.checks)
    study = inputs.visit().checked_study(span(progress, 0, 0.5), "The tumour's label map")
    if study is not None and tissues is None:
        progress(0.5, "Estimating tissue maps")
        lesion = inputs.labels.on(study.grid).mask(*Role)
        tissues = estimate_tissues(study, lesion | ((gaussian(lesion, 1.0) > 0.2) & study.brain))
    return Patient(inputs.labels, tissues, study, inputs.age)


@dataclass(frozen=True)
class GrowthResult:
    growth: Growth
    depends_on_size: bool
    patient: Patient | None = None


def predict_growth(
    inputs: GrowthInputs,
    voxels: int,
    method: str = "cdm",
    model_file: Path | None = None,
    exact: bool = True,
    increase: int | None = None,
    progress: Progress = quiet,
    stop_at_tau: bool = False,
    keep_patient: bool = False,
) -> GrowthResult:
    """Grow the tumour by `voxels`. Call `growth.labels()` on the result for a label map.

    With `stop_at_tau`, CDM stops where it stalls, as in the paper. `keep_patient` keeps the prepared scans and tissue
    maps in the result, for pictures.
    """
    model = load_growth_model(method, model_file)
    if stop_at_tau and isinstance(model, CdmModel):
        model, exact = replace(model, stop_at_stall=True), False
    patient = prepare_patient(inputs, span(progress, 0, 0.8))
    progress(0.8, "Growing")
    growth = annotated(grow(patient, model, voxels, exact, increase), inputs, patient)
    depends_on_size = isinstance(model, CdmModel) and model.depends_on_size
    return GrowthResult(growth, depends_on_size, patient if keep_patient else None)


def annotated(growth: Growth, inputs: GrowthInputs, patient: Patient) -> Growth:
    """With what it was grown from, and the warnings about that."""
    notes = ["Growing the whole tumour, not a core."] if inputs.labels.mask(Role.WHOLE).any() else []
    warnings = list(patient.study.warnings if patient.study else ())
    if patient.tissues is None:
        unbounded = "No tissue maps or scans were given, so neither the skull nor CSF stops this growth."
        warnings.append(Caveat("no-anatomy", unbounded))
    elif not inputs.tissue_volumes:
        notes.append("Tissue maps were estimated from the scans.")
    tumour = inputs.labels.provenance.warned(warnings)
    return replace(growth, notes=tuple(notes), warnings=tumour.warnings, frame=tumour.frame)


def compare_models(
    inputs: GrowthInputs, voxels: int, model_file: Path | None = None, progress: Progress = quiet
) -> tuple[Rows, bytes]:
    """Every model that can run, at equal volume: the rows of a table, and a PNG picture."""
    return compare_on_patient(
        prepare_patient(inputs, span(progress, 0, 0.5)), voxels, model_file, span(progress, 0.5, 1)
    )


def compare_on_patient(
    patient: Patient, voxels: int, model_file: Path | None = None, progress: Progress = quiet
) -> tuple[Rows, bytes]:
    results = {}
    for model, report in parts(usable_models(patient, load_cdm(model_file)), progress):
        report(0, f"Growing with {TITLES[model.name]}")
        results[model.name] = grow(patient, model, voxels, exact=False).labels()
    given, *grown = on_one_grid(patient.labels, *results.values())
    results = dict(zip(results, grown, strict=True))
    margin, oedema = results["margin"].mask(Role.ADDED), given.mask(Role.OEDEMA)
    rows: Rows = []
    for name, labels in results.items():
        added = labels.mask(Role.ADDED)
        rows.append(
            {
                "Model": TITLES[name],
                "Added (mL)": round(np.count_nonzero(added) * labels.grid.voxel_ml, 1),
                "In oedema (%)": round(100 * precision(added, oedema)) if oedema.any() else "",
                "Dice with the margin": round(dice(added, margin), 2),
            }
        )
    return rows, png_bytes(models_picture(patient, results))
