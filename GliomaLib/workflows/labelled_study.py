"""A label map together with its scans, which is what every job after segmenting starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import SimpleITK as sitk

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Provenance
from GliomaLib.core.study import Study
from GliomaLib.imaging.dicom import Exam
from GliomaLib.preparation.label_check import check_labels_fit
from GliomaLib.preparation.pipeline import prepare_study

if TYPE_CHECKING:
    from GliomaLib.measures.measurement import DrawnDiameters


@dataclass
class LabelledStudy:
    """One study, which may have no scans, with its segmentation as it is now."""

    scans: Mapping[str, sitk.Image]
    labels: LabelMap
    corrections: "Sequence[DrawnDiameters]" = ()
    brain_mask: sitk.Image | None = None
    checks: bool = True
    prepared: Study | None = None
    belongs: bool = False  # The labels are known to be of these scans: Glioma made them there, or has checked.
    exam: Exam = field(default_factory=Exam)  # What DICOM says of the scans' date and patient

    def __post_init__(self) -> None:
        self.labels = self.labels.placed_on(self.scans.values())

    def study(self, progress: Progress = quiet) -> Study:
        """The scans, prepared once."""
        if self.prepared is None:
            self.prepared = prepare_study(self.scans, self.brain_mask, self.checks, progress, self.labels.grid)
        return self.prepared

    def checked_study(self, progress: Progress = quiet, what: str = "The segmentation") -> Study | None:
        """The prepared scans, if there are any, once the labels are found to belong to them."""
        if not self.scans:
            return None
        study = self.study(progress)
        if self.checks and not self.belongs:
            check_labels_fit(self.labels, study, what)
            self.belongs = True
        return study

    def provenance(self) -> Provenance:
        """That of the labels, with the warnings about the scans too."""
        return self.labels.provenance.warned(self.study().warnings if self.scans else ())
