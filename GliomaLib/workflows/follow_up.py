"""Two studies of one patient: what grew, what shrank, and by how much."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import SimpleITK as sitk

from GliomaLib.anatomy.midline import find_midline
from GliomaLib.core.contrasts import reference_contrast
from GliomaLib.core.grids import Grid
from GliomaLib.core.head import foreground
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.registration import matrix_of
from GliomaLib.core.resampling import at_spacing
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.measures.diameters import Line
from GliomaLib.measures.measurement import Correction, Measurements, measure
from GliomaLib.measures.rano import SizeChange, size_change
from GliomaLib.preparation.alignment import Aligner
from GliomaLib.preparation.intake import standardize_scan
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.workflows.segmenting import SegmentOptions, segment_with_study


@dataclass(frozen=True)
class Visit:
    """One study with its segmentation as it is now."""

    scans: Mapping[str, sitk.Image]
    labels: LabelMap
    corrections: Sequence[Correction] = ()
    brain_mask: sitk.Image | None = None
    checks: bool = True
    prepared: Study | None = None  # Saves preparing the scans again

    def study(self, progress: Progress = quiet) -> Study:
        study = self.prepared or prepare_study(self.scans, self.brain_mask, self.checks, progress, self.labels.grid)
        if self.labels.values and not (self.labels.on(study.grid).mask(*Role) & study.brain).any():
            raise GliomaError(
                "The segmentation lies outside the brain of the scans. Give the scans that it was made on."
            )
        return study


def visit_of(
    scans: Mapping[str, sitk.Image],
    labels: LabelMap | None,
    options: SegmentOptions,
    theta: float | None = None,
    brain_mask: sitk.Image | None = None,
    progress: Progress = quiet,
) -> Visit:
    """A visit with its scans prepared, and segmented unless `labels` are given."""
    if labels is None:
        field, study = segment_with_study(scans, options, brain_mask, progress)
        return Visit(scans, field.labels(theta), checks=options.checks, prepared=study)
    visit = Visit(scans, labels, (), brain_mask, options.checks)
    return replace(visit, prepared=visit.study(progress))


def measure_visit(visit: Visit, progress: Progress = quiet) -> Measurements:
    """With scans, the side is measured too."""
    progress(0, "Measuring")
    if not visit.scans:
        return measure(visit.labels, None, visit.corrections)
    scan = at_spacing(standardize_scan(visit.scans[reference_contrast(visit.scans)], "The scan", checks=False), 2.0)
    labelled = visit.labels.on(Grid.of(scan)).mask(*Role) & foreground(sitk.GetArrayFromImage(scan))
    # Small lesions may fall between 2 mm voxels.
    if labelled.sum() * 0.008 < 0.7 * visit.labels.mask(*Role).sum() * visit.labels.grid.voxel_ml - 0.5:
        raise GliomaError("The segmentation lies outside the head in the scan. Give the scan that it was made on.")
    return measure(visit.labels, find_midline(scan), visit.corrections)


@dataclass(frozen=True)
class Comparison:
    """All in the space of the earlier study, which is the reference."""

    size: SizeChange
    changes: LabelMap  # Kept, grew and shrank
    region: str  # What `changes` is about: "core" or "whole tumour"
    later: LabelMap
    backgrounds: tuple[sitk.Image, sitk.Image]


def compare_visits(earlier: Visit, later: Visit, progress: Progress = quiet) -> Comparison:
    studies = earlier.study(span(progress, 0, 0.3)), later.study(span(progress, 0.3, 0.6))
    progress(0.6, "Registering the studies")
    shared = set(studies[0].channels) & set(studies[1].channels)
    fixed, moving = (study.image(reference_contrast(shared or study.channels)) for study in studies)
    to_later = Aligner(fixed, "the earlier study").align(moving, "The later study", earlier.checks, same_visit=False)
    assert to_later is not None
    back = to_later.GetInverse()

    # The later labels are moved, not resampled: volumes stay exact, and diameters lie in the same planes.
    moved = replace(later.labels, image=_moved(later.labels.image, back))
    corrections = [(_moved_line(first, back), _moved_line(second, back)) for first, second in later.corrections]
    progress(0.85, "Measuring")
    size = size_change(measure(earlier.labels, None, earlier.corrections), measure(moved, None, corrections))

    has_core = "core" in size.volumes and size.volumes["core"].earlier + size.volumes["core"].later > 0
    roles, grid = CORE_ROLES if has_core else TUMOUR_ROLES, earlier.labels.grid
    before, after = earlier.labels.mask(*roles), moved.on(grid).mask(*roles)
    changes = LabelMap.from_masks(
        grid, {Role.KEPT: before & after, Role.GREW: after & ~before, Role.SHRANK: before & ~after}
    )
    return Comparison(size, changes, "core" if has_core else "whole tumour", moved, (fixed, _moved(moving, back)))


def _moved(image: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
    return Grid.of(image).moved(matrix_of(rigid)).image(sitk.GetArrayViewFromImage(image))


def _moved_line(line: Line, rigid: sitk.Transform) -> Line:
    return Line(rigid.TransformPoint(line.start), rigid.TransformPoint(line.end))
