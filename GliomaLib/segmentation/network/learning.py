"""From labelled cases to a network model. PyTorch is imported only once training starts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.core.threads import in_threads
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.corrections.parts import non_enhancing_core
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.labelled_cases import LabelledCase
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.segmentation.network.architecture import WIDTHS
from GliomaLib.segmentation.network.model import RELABELING, NetworkModel, check_scans_suffice

if TYPE_CHECKING:
    from GliomaLib.segmentation.network.training.examples import Example

FINE_TUNING_STEPS, SCRATCH_STEPS = 500, 10_000
_FINE_TUNING_RATE = 0.15
_ENHANCING_SPREADS, _ENHANCING_SHARE = 1.5, 0.05  # A tumour enhances if so much of it is this bright in T1C.


@dataclass(frozen=True)
class NetworkSettings:
    steps: int | None = None
    from_scratch: bool = False
    start: Path | None = None  # The model to fine-tune; by default the shipped one
    checkpoint: Path | None = None
    rate: float | None = None  # Relative to that of training from scratch
    patch_mm: int = 80
    patches: int = 4  # To a step


def train_network_model(
    cases: Sequence[LabelledCase],
    settings: NetworkSettings,
    contrasts: tuple[str, ...] | None = None,
    seed: int = 0,
    progress: Progress = quiet,
    plaques: Sequence[LabelledCase] = (),
) -> NetworkModel:
    """Cases may differ in their contrasts, and some may label only the whole tumour.

    `plaques` are studies with FLAIR and T1, whose labels mark lesions that are no tumour.
    """
    if not find_spec("torch"):
        raise GliomaError(
            'Training the network needs PyTorch. In Glioma\'s folder, run: pip install ".[train]".'
            " Or choose the cascade (context), which trains without it and is less accurate.",
            ("method",),
        )
    if settings.from_scratch and settings.start:
        raise GliomaError("Training starts either from scratch or from a model. Choose one.", ("start", "from_scratch"))
    from GliomaLib.segmentation.network.training.curriculum import Curriculum
    from GliomaLib.segmentation.network.training.fitting import Schedule, fit

    start = None if settings.from_scratch else load_segmentation_model("network", settings.start)
    assert start is None or isinstance(start, NetworkModel)
    everything = in_threads(
        lambda case: _example(case, contrasts or CONTRASTS),
        [*cases, *plaques],
        span(progress, 0, 0.03),
        "Reading cases",
    )
    examples = everything[: len(cases)]
    schedule = Schedule(
        steps=settings.steps or (FINE_TUNING_STEPS if start else SCRATCH_STEPS),
        seed=seed,
        rate=settings.rate or (_FINE_TUNING_RATE if start else 1.0),
        patches=settings.patches,
        patch_mm=settings.patch_mm,
        widths=start.widths if start else WIDTHS,
    )
    inputs = [
        *(array for example in everything for array in example.arrays()),
        *(start.arrays.values() if start else ()),
    ]
    run = hashlib.sha256(
        b"".join(hashlib.sha256(np.ascontiguousarray(array).data).digest() for array in inputs)
    ).hexdigest()
    curriculum, first = Curriculum(examples, everything[len(cases) :]), start.arrays if start else None
    arrays = fit(curriculum, schedule, first, settings.checkpoint, run, span(progress, 0.03, 1))

    seen = {name for example in examples for name in example.given} | set(start.contrasts if start else ())
    earlier = start.training if start else {}
    training = {
        "cases": list(dict.fromkeys([*earlier.get("cases", ()), *(case.name for case in (*cases, *plaques))])),
        "rounds": [*earlier.get("rounds", ()), {"steps": schedule.steps, "rate": schedule.rate, "seed": seed}],
    }
    has_parts = any(example.has_parts and "t1c" in example.given for example in examples) or bool(
        start and start.has_parts
    )
    known = tuple(name for name in CONTRASTS if name in seen)
    relabeling, t1c_suffices = (start.relabeling, start.t1c_suffices) if start else (RELABELING, has_parts)
    model = NetworkModel.of(schedule.widths, arrays, known, has_parts, t1c_suffices, relabeling, training)
    return replace(model, surgery_blind=bool(start and start.surgery_blind))


def _example(case: LabelledCase, contrasts: tuple[str, ...]) -> "Example":
    from GliomaLib.segmentation.network.training.examples import Example

    study, labels = case.load(only=contrasts)
    has_parts = not labels.has_role(Role.WHOLE)
    try:
        check_scans_suffice(study.channels, t1c_suffices=has_parts)
    except GliomaError as error:
        raise error.within(f"Case {case.name}") from error
    # Interpolated, so that the labels of thick slices get smooth outlines.
    whole, core, enhancing, cavity = [
        study.grid.sample(labels.grid.image(labels.mask(*roles))) >= 0.5
        for roles in (TUMOUR_ROLES, CORE_ROLES, (Role.ENHANCING,), (Role.CAVITY,))
    ]
    if not has_parts:
        core = _estimated_core(study, whole & study.brain)
    regions = np.add.reduce([whole, core, enhancing], dtype=np.uint8)
    return Example.of(study.channels, study.brain, regions, cavity, has_parts, bool(study.operated))


def _estimated_core(study: Study, tumour: np.ndarray) -> np.ndarray:
    """For a tumour that is seen not to enhance, and else empty. Few cases have such a core labelled."""
    core = np.zeros_like(tumour)
    if "t1c" in study.channels and tumour.any():
        scans, box = CompactScans.of(study), bounding_box(tumour)
        if np.mean(scans.fine("t1c", box)[tumour[box]] > _ENHANCING_SPREADS) < _ENHANCING_SHARE:
            core[box] = tumour[box] & (non_enhancing_core(scans, box, tumour[box]) > 0)
    return core
