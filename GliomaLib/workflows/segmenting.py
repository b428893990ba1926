"""From loaded scans to a tumour field."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.history import Diagnosis
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom_seg import frame_of
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.field import Source, TumourField, field_of
from GliomaLib.segmentation.models import SegmentationModel, load_segmentation_model


@dataclass(frozen=True)
class SegmentOptions:
    method: str | None = None  # One of METHOD_TITLES; by default the model file's, or else DEFAULT_METHOD
    model_file: Path | None = None
    checks: bool = True
    operated: bool | None = None  # Only after a stated operation is anything a cavity.
    diagnosis: Diagnosis | None = None  # It changes no voxel, and is kept with the result.

    def model(self) -> SegmentationModel:
        return load_segmentation_model(self.method, self.model_file)


def segment(
    scans: Mapping[str, sitk.Image],
    options: SegmentOptions = SegmentOptions(),
    brain_mask: sitk.Image | None = None,
    progress: Progress = quiet,
) -> TumourField:
    """Segment scans keyed "t1", "t1c", "t2" and "flair". Call `labels()` on the result for a label map."""
    return segment_with_study(scans, options, brain_mask, progress)[0]


def prepared_images(
    scans: Mapping[str, sitk.Image], brain_mask: sitk.Image | None, checks: bool, progress: Progress = quiet
) -> tuple[dict[str, sitk.Image], sitk.Image]:
    """The aligned contrasts and the brain mask, as a model sees them."""
    study = prepare_study(scans, brain_mask, checks, progress)
    return {name: study.image(name) for name in study.channels}, study.grid.image(study.brain)


def check_scans_given(contrasts: Collection[str], *settings: str) -> None:
    if not contrasts:
        raise GliomaError("No scans were given. Give a case folder, or each scan.", (*settings, *CONTRASTS))


def segment_with_study(
    scans: Mapping[str, sitk.Image],
    options: SegmentOptions = SegmentOptions(),
    brain_mask: sitk.Image | None = None,
    progress: Progress = quiet,
) -> tuple[TumourField, Study]:
    """`segment`, together with the aligned and stripped scans that the model saw."""
    check_scans_given(scans)
    model = options.model()
    model.usable(scans)
    study = prepare_study(scans, brain_mask, options.checks, span(progress, 0, 0.4))
    return _segmented(study, model, options, frame_of(scans), span(progress, 0.4, 1)), study


def segment_study(
    study: Study,
    options: SegmentOptions = SegmentOptions(),
    earlier_tumour: sitk.Image | None = None,
    frame: str = "",
    progress: Progress = quiet,
) -> TumourField:
    """Segment scans that are prepared already.

    Parameters
    ----------
    study : Study
    options : SegmentOptions
    earlier_tumour : SimpleITK.Image, optional
        For a study after an operation: non-zero where an earlier visit had tumour or a cavity, in this study's space.
    frame : str
        `frame_of` the scans.
    """
    if earlier_tumour is not None:
        study = replace(study, earlier_tumour=study.grid.sample_labels(earlier_tumour) > 0)
    return _segmented(study, options.model(), options, frame, progress)


def _segmented(
    study: Study, model: SegmentationModel, options: SegmentOptions, frame: str, progress: Progress
) -> TumourField:
    study = replace(study, operated=options.operated)
    prediction = model.predict(study, span(progress, 0, 0.95))
    source = Source(
        model.method,
        prediction.contrasts,
        options.model_file is not None,
        frame=frame,
        operated=options.operated,
        diagnosis=options.diagnosis,
    )
    field = field_of(prediction, study, model.relabeling.theta, source)
    progress(1, "Done")
    return field
