"""One case of a batch: whether to segment it, and all that is written about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.bids.derivative import write_sidecars
from GliomaLib.imaging.cases import ScanFiles
from GliomaLib.imaging.label_files import read_tumour, write_labels
from GliomaLib.imaging.labels.segments import LABEL_SETTINGS
from GliomaLib.imaging.outputs import Output, checksum
from GliomaLib.reporting.cohort.review_picture import review_picture
from GliomaLib.workflows.cohort.cases import BatchCase
from GliomaLib.workflows.cohort.receipts import Receipt, contents_of, stamp_of
from GliomaLib.workflows.cohort.rows import Row, measured_row
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.measuring import measure_study
from GliomaLib.workflows.segmenting import SegmentOptions, segment_with_study

_JPEG_QUALITY = 80
_CHANGED = "The label map was changed after it was made, and is measured as it is."
_OPERATED_DIFFERS = Caveat(
    "operated-differs",
    "This label map was corrected or checked under another answer about surgery than the batch has now. Move it away"
    " to segment the case again.",
)


@dataclass(frozen=True)
class CaseFiles:
    """A case's scans, and its files in the folder of results."""

    case: BatchCase
    out: Output
    options: SegmentOptions
    theta: float | None

    @cached_property
    def _found(self) -> tuple[ScanFiles, str]:
        """The stamp is taken before any scan is read, so that a change during the work is noticed next time."""
        scans = self.case.open_scans()
        return scans, stamp_of(scans, self.options, self.theta)

    @property
    def scans(self) -> ScanFiles:
        return self._found[0]

    @property
    def stamp(self) -> str:
        return self._found[1]

    @property
    def labels(self) -> Output:
        return Output.of(self.out / self.case.label_file, inputs=self.scans.files)

    def receipt(self) -> Receipt | None:
        return Receipt.read(self.out.path / self.case.receipt_file)

    def bookkeeping(self) -> tuple[Output, Output]:
        """The checked destinations of the picture and the receipt. A receipt shows that both are ours."""
        ours = self.receipt() is not None
        picture, receipt = (
            Output.of(self.out / name, ours) for name in (self.case.picture_file, self.case.receipt_file)
        )
        return picture.checked(), receipt.checked()

    def stored_labels(self, receipt: Receipt) -> LabelMap:
        """The label map as it is now, if the scans are still those that it was made on."""
        if not receipt.is_of(self.scans):
            raise GliomaError(
                f"{self.labels} was made or corrected on other scans than those that this case has now."
                " Move it away to segment the new scans, or restore the old ones."
            )
        try:
            labels = read_tumour(self.labels.path)
        except GliomaError as error:
            if set(error.settings).isdisjoint(LABEL_SETTINGS):
                raise
            raise GliomaError(
                f"{error} A batch takes no names: give them to `glioma export`, and put its output in this file's"
                " place. Or move the file away, to segment the case again."
            ) from error
        if labels.provenance.origin is Origin.UNVERIFIED:  # The file cannot tell, but its receipt does.
            return replace(labels, provenance=labels.provenance.edited())
        return labels

    def record(
        self,
        labelled: LabelledStudy,
        uncertainty: float | None,
        by_person: bool,
        near_misses: Sequence[Sequence[float]] = (),
    ) -> Row:
        """Measure and draw the label map that has been written. The receipt comes last, as it says that all is done."""
        picture, receipt = self.bookkeeping()
        changed = labelled.labels.provenance.origin is not Origin.AUTOMATIC
        remarks = [_CHANGED] if changed else []
        row = measured_row(self.case, measure_study(labelled), uncertainty, [*remarks, *self.scans.notes])
        with picture.draft() as draft:
            drawn = review_picture(labelled.labels, labelled.study(), labelled.scans, near_misses)
            drawn.save(draft, quality=_JPEG_QUALITY, subsampling=0)  # Subsampled colour would wash out the outlines.
        if self.case.session:
            write_sidecars(self.labels, labelled.labels.roles, drawn=changed)
        Receipt(self.stamp, checksum(self.labels.path), row, contents_of(self.scans), by_person).write(receipt)
        return row


def resume_or_segment(files: CaseFiles) -> Row:
    """The case's row. A label map that a person corrected or checked is kept, unless overwriting is allowed."""
    labels, receipt = files.labels, files.receipt()
    if receipt and labels.path.is_file():
        unchanged = receipt.describes(labels.path) and not labels.path.is_symlink()
        by_person = receipt.by_person if unchanged else _is_a_persons(labels)
        replaced = by_person and labels.overwrite
        complete = (files.out.path / files.case.picture_file).is_file()
        if unchanged and complete and receipt.stamp == files.stamp and not replaced:
            return receipt.row
        if by_person and not replaced:
            return _measure_as_it_is(files, receipt)
        if unchanged and not labels.is_own_and_unchanged():  # The receipt knows it, where the ledger is missing.
            labels = replace(labels, overwrite=True)
    return _segment(files, labels)


def _is_a_persons(labels: Output) -> bool:
    return not labels.is_own_and_unchanged() or read_tumour(labels.path).provenance.checked


def _measure_as_it_is(files: CaseFiles, receipt: Receipt) -> Row:
    labels, scans = files.stored_labels(receipt), files.scans.read()
    if files.options.operated is not None and labels.provenance.operated is (not files.options.operated):
        labels = replace(labels, provenance=labels.provenance.warned([_OPERATED_DIFFERS]))
    labelled = LabelledStudy(scans.images, labels, (), scans.brain_mask, files.options.checks)
    # What was accepted once, in the review or by an earlier run, is not judged again.
    labelled.belongs = receipt.describes(files.labels.path)
    return files.record(labelled, receipt.row.get("uncertainty"), by_person=True)


def _segment(files: CaseFiles, labels: Output) -> Row:
    labels.checked()
    files.bookkeeping()
    scans = files.scans.read()
    field, study = segment_with_study(scans.images, files.options, scans.brain_mask)
    labelled = LabelledStudy(scans.images, field.labels(files.theta), prepared=study, belongs=True)
    write_labels(labelled.labels, labels)
    return files.record(labelled, field.uncertainty, False, [point for point, _ in field.near_misses])
