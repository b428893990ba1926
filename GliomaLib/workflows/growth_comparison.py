"""Every growth model that can run, side by side at one size."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, parts, quiet, span
from GliomaLib.core.roles import Role
from GliomaLib.growth.growing import grow, on_one_grid, usable_models
from GliomaLib.growth.models import DESCRIPTIONS, TITLES, load_cdm
from GliomaLib.growth.patient import Patient
from GliomaLib.growth.result import ADDED_ROLES
from GliomaLib.measures.overlap import dice, precision
from GliomaLib.reporting.growth_comparison import models_picture
from GliomaLib.reporting.pictures import png_bytes
from GliomaLib.reporting.tables import Rows
from GliomaLib.workflows.growing import GrowthInputs, prepare_patient


class ModelComparison(NamedTuple):
    rows: Rows
    png: bytes
    labels: dict[str, LabelMap]  # By the model's title


def compare_models(
    inputs: GrowthInputs,
    voxels: int,
    model_file: Path | None = None,
    as_published: bool = False,
    progress: Progress = quiet,
) -> ModelComparison:
    """Every model that can run, at equal volume."""
    patient = prepare_patient(inputs, span(progress, 0, 0.5))
    return compare_on_patient(patient, voxels, model_file, as_published, span(progress, 0.5, 1))


def compare_on_patient(
    patient: Patient,
    voxels: int,
    model_file: Path | None = None,
    as_published: bool = False,
    progress: Progress = quiet,
) -> ModelComparison:
    cdm, growths = load_cdm(model_file), {}
    for model, report in parts(usable_models(patient, cdm.as_published() if as_published else cdm), progress):
        report(0, f"Growing with {TITLES[model.name]}")
        growths[model.name] = grow(patient, model, voxels, exact=False)
    given, *grown = on_one_grid(patient.labels, *(growth.labels() for growth in growths.values()))
    results = dict(zip(growths, grown, strict=True))
    margin, oedema = results["margin"].mask(Role.ADDED), given.mask(Role.OEDEMA)
    rows: Rows = []
    for name, labels in results.items():
        added = labels.mask(*ADDED_ROLES)
        rows.append(
            {
                "Model": TITLES[name],
                "Added (mL)": round(np.count_nonzero(added) * labels.grid.voxel_ml, 1),
                "Reach (mm)": round(growths[name].reach.mm(voxels)),
                "In oedema (%)": round(100 * precision(added, oedema)) if oedema.any() else "",
                "Dice with the margin": round(dice(added, margin), 2),
            }
        )
    titled = {f"{TITLES[name]}: {DESCRIPTIONS[name]}": labels for name, labels in results.items()}
    picture = png_bytes(models_picture(patient, titled))
    return ModelComparison(rows, picture, {TITLES[name]: labels.cropped() for name, labels in results.items()})
