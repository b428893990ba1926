"""Following a table of visits into an output folder, where each segmentation can be corrected."""

import datetime
import json
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from GliomaLib import __version__
from GliomaLib.core.labels import LabelMap, LabelNames
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import ScanFiles, open_scans
from GliomaLib.imaging.dates import HOW_TO_WRITE
from GliomaLib.imaging.dicom import Exam, Series
from GliomaLib.imaging.label_files import IMAGE_OUTPUT_SUFFIXES, read_tumour, write_labels
from GliomaLib.imaging.outputs import LEDGER, Output, checksum, whole_file
from GliomaLib.imaging.tables import Row, table_text
from GliomaLib.measures.response.history import Event, Treatment
from GliomaLib.reporting.tables import Rows
from GliomaLib.segmentation.field import TumourField
from GliomaLib.segmentation.relabeling import check_theta
from GliomaLib.workflows.follow_up.following import FollowUp, follow_visits
from GliomaLib.workflows.follow_up.inputs import VisitInput, lattice_key
from GliomaLib.workflows.follow_up.like_with_like import Recipe
from GliomaLib.workflows.follow_up.store import Store, digest
from GliomaLib.workflows.follow_up.table import VisitRow, read_visits, steroid_course
from GliomaLib.workflows.segmenting import SegmentOptions

REPORT, TIMELINE = "report.html", "timeline.csv"
_SEG = "_seg.nii.gz"


@dataclass(frozen=True)
class Settings:
    """What holds for all visits."""

    options: SegmentOptions = field(default_factory=SegmentOptions)
    theta: float | None = None
    names: LabelNames = field(default_factory=dict)  # For the label maps that the user gives
    confirmed: bool = False

    def __post_init__(self) -> None:
        check_theta(self.theta or 0)

    def visit(self, label: str, files: ScanFiles, seg: Path | None) -> VisitInput:
        return VisitInput(
            label,
            files.contrasts,
            files.read,
            exam=exam_of(files),
            labels=read_tumour(seg, self.names) if seg else None,
            options=self.options,
            theta=self.theta,
            confirmed=self.confirmed,
        )


def exam_of(files: ScanFiles | None) -> Exam:
    sources = files.sources.values() if files else ()
    return next((Exam.of(source.header) for source in sources if isinstance(source, Series)), Exam())


def follow_table(
    table: Path, out: Output | None, settings: Settings, identifier: str = "", progress: Progress = quiet
) -> tuple[FollowUp, Rows]:
    """Follow the visits of a table. With `out`, write the results there, and go on from what is there already.

    Returns
    -------
    FollowUp
    list of dict
        The rows of timeline.csv.
    """
    read = read_visits(table)
    found = _in_order([_found(row) for row in read.visits])
    given = [path for each in found for path in (*each.files.files, each.row.seg) if path]
    folder = _Folder(Output.of(out, inputs=[table, *given]), settings, found) if out else None
    visits: list[VisitInput] = []
    for each, steroids in zip(found, steroid_course([each.row for each in found]), strict=True):
        try:
            visit = settings.visit(each.date.isoformat(), each.files, each.row.seg)
        except GliomaError as error:
            raise error.within(f"{table}, line {each.row.row.line}") from error
        visit = replace(visit, date=each.date, steroids=steroids, clinical=each.row.clinical)
        visit = _as_stated(visit, each.row.row, visits, read.events)
        visits.append(folder.resumed(visit, each.files) if folder else visit)

    store = Store(folder.kept if folder else None)
    followed = follow_visits(visits, read.events, store, read.warnings, span(progress, 0, 0.93))
    rows = followed.rows()
    if folder:
        for row, visit in zip(rows, visits, strict=True):
            row["seg"] = folder.files.get(visit.label)
        progress(0.93, "Writing the report")
        (folder.out / REPORT).write_text(followed.html(identifier))
        (folder.out / TIMELINE).write_text(table_text(rows))
        folder.tidy(store.used)
    return followed, rows


def _as_stated(visit: VisitInput, row: Row, before: Sequence[VisitInput], events: Sequence[Event]) -> VisitInput:
    """With the row's answer in the column `operated`. A first yes after a no is an operation between the two."""
    operated = row.yes_or_no("operated")
    if operated is None:
        return visit
    assert visit.date is not None
    surgeries = [event.date for event in events if event.treatment is Treatment.SURGERY]
    if not operated and (any(day < visit.date for day in surgeries) or any(each.options.operated for each in before)):
        raise row.fault("operated", "There was surgery before this visit. Write yes, or leave it empty.")
    undated = operated and not any(day <= visit.date for day in surgeries)
    after_surgery = undated and bool(before) and before[-1].options.operated is False
    after_surgery &= not any(each.options.operated for each in before)
    return replace(visit, options=replace(visit.options, operated=operated), after_surgery=after_surgery)


@dataclass(frozen=True)
class _Found:
    row: VisitRow
    files: ScanFiles
    date: datetime.date


def _found(row: VisitRow) -> _Found:
    try:
        files = open_scans(row.folder)
    except GliomaError as error:
        raise error.within(f"{row.row.table}, line {row.row.line}") from error
    if (date := row.date or exam_of(files).day) is None:
        raise row.row.fault("date", f"The scans have no DICOM date, so give it here. {HOW_TO_WRITE}")
    return _Found(row, files, date)


def _in_order(found: Sequence[_Found]) -> list[_Found]:
    ordered = sorted(found, key=lambda each: each.date)
    for first, second in pairwise(ordered):
        if first.date == second.date:
            remedy = f"Line {first.row.row.line} has a visit on the same day. Correct a date, or leave one out."
            raise second.row.row.fault("date", remedy)
    return ordered


class _KeptFiles(MutableMapping[str, bytes]):
    """A `Store`'s entries, as files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __getitem__(self, key: str) -> bytes:
        try:
            return (self.folder / f"{key}.bin").read_bytes()
        except OSError as error:
            raise KeyError(key) from error

    def __setitem__(self, key: str, packed: bytes) -> None:
        with whole_file(self.folder / f"{key}.bin") as draft:
            draft.write_bytes(packed)

    def __delitem__(self, key: str) -> None:
        (self.folder / f"{key}.bin").unlink(missing_ok=True)

    def __iter__(self) -> Iterator[str]:
        return iter([file.stem for file in self.folder.glob("*.bin")])

    def __len__(self) -> int:
        return len(list(iter(self)))


class _Folder:
    """The output folder. A receipt for each segmentation says from which scans and how it was made."""

    def __init__(self, out: Output, settings: Settings, visits: Sequence[_Found]) -> None:
        self.out, self.kept = out, _KeptFiles(out.path / LEDGER / "follow")
        self.files: dict[str, str] = {}  # The segmentation that each visit has here, by its label
        self._names = settings.names
        self._labels = {visit.date.isoformat() for visit in visits}
        for name in (REPORT, TIMELINE):
            (out / name).checked()
        model_file = settings.options.model_file
        method = settings.options.model().method
        self._settings = __version__, method, model_file and checksum(model_file), settings.theta
        self._receipts: dict[str, dict] = {}
        with suppress(OSError, ValueError, TypeError):
            self._receipts = dict(json.loads((self.kept.folder / "receipts.json").read_bytes()))

    def _digest(self, visit: VisitInput) -> str:
        return digest(*self._settings, *([] if visit.options.operated is None else [visit.options.operated]))

    def resumed(self, visit: VisitInput, files: ScanFiles) -> VisitInput:
        """With the segmentation that is here already: a person's for good, and our own for as long as it is valid."""
        scans = digest(files.contrasts, sorted(map(checksum, files.files)))
        if visit.labels:
            return replace(visit, key=digest(scans, lattice_key(visit.labels.grid)))
        visit = replace(visit, key=scans)
        renamed = [label for label in self._receipts.keys() - self._labels if self._receipts[label]["scans"] == scans]
        for label in (visit.label, *sorted(renamed)):  # A date may have been corrected since.
            if corrected := self._corrected(label):
                if label in self._receipts and self._receipts[label]["scans"] != scans:
                    raise GliomaError(
                        f"{corrected[0]} was corrected on other scans than {visit.name} has now. Name it as seg in the"
                        " row of the visit that it is for, under another file name, or move it away."
                    )
                self.files[visit.label] = corrected[0].name
                return replace(visit, labels=corrected[1])

        self.files[visit.label] = visit.label + _SEG
        own = (self.out / self.files[visit.label]).checked()
        visit = replace(visit, keep=partial(self._keep, visit))
        if not own.path.is_file():
            return visit
        receipt = self._receipts.get(visit.label, {})
        if (receipt.get("scans"), receipt.get("settings")) == (scans, self._digest(visit)):
            return replace(
                visit, labels=read_tumour(own.path).cropped(), recipe=Recipe.from_json(receipt["recipe"]), belongs=True
            )
        return replace(visit, confirmed=False)  # What a person may have checked is about to be replaced.

    def _corrected(self, label: str) -> tuple[Path, LabelMap] | None:
        """The visit's file if a person has changed it, or a copy that was saved in another format."""
        found = []
        for path in sorted(self.out.path.glob(f"{label}_seg.*")):
            if path.name.lower().endswith(IMAGE_OUTPUT_SUFFIXES) and not Output(path).is_own_and_unchanged():
                found.append((path, self._read_corrected(path).cropped()))
        if len(found) > 1:
            raise GliomaError(f"{found[0][0]} and {found[1][0]} are both changed segmentations. Move one of them away.")
        return found[0] if found else None

    def _read_corrected(self, path: Path) -> LabelMap:
        """The user's names are for their own maps. Here they serve only if an editor has lost ours."""
        try:
            return read_tumour(path)
        except GliomaError:
            return read_tumour(path, self._names)

    def _keep(self, visit: VisitInput, tumour: TumourField, study: Study, recipe: Recipe) -> None:
        # Without leave to overwrite, since the user may be correcting the file at this moment.
        write_labels(tumour.labels(visit.theta), replace(self.out / (visit.label + _SEG), overwrite=False))
        self._receipts[visit.label] = {"scans": visit.key, "settings": self._digest(visit), "recipe": astuple(recipe)}
        with whole_file(self.kept.folder / "receipts.json") as draft:
            draft.write_text(json.dumps(self._receipts), encoding="ascii")

    def tidy(self, used: set[str]) -> None:
        """Take away what is left of visits that the table no longer has, unless it is a person's work."""
        for key in set(self.kept) - used:
            del self.kept[key]
        for label in self._receipts.keys() - self._labels:
            with suppress(GliomaError):  # The table may name it as a visit's seg.
                (self.out / (label + _SEG)).checked().remove_if_own()
