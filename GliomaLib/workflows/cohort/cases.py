"""A cohort's cases: from case folders, a table, a BIDS data set or a PACS export."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.history import Diagnosis, parse_diagnosis
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.bids import dataset as bids
from GliomaLib.imaging.bids.dataset import Columns
from GliomaLib.imaging.bids.derivative import label_file
from GliomaLib.imaging.cases import (
    ScanFiles,
    case_folders,
    has_named_scans,
    image_files,
    listing,
    open_scans,
    subfolders,
)
from GliomaLib.imaging.dicom import dicom_files, is_dicom
from GliomaLib.imaging.outputs import LEDGER
from GliomaLib.imaging.pacs import DicomStudy, sort_into_studies, studies_by_folder
from GliomaLib.imaging.tables import Row, read_table
from GliomaLib.workflows.kept_maps import files_of
from GliomaLib.workflows.old_receipts import BATCH_RECEIPTS
from GliomaLib.workflows.segmenting import SegmentOptions

PICTURES = "review"
_MOST_LISTED = 5
_DICOM_CACHE = "dicom-files.cache"
_INPUT_COLUMNS = ("case", "folder", "brain_mask", "operated", "diagnosis", *CONTRASTS)


@dataclass(frozen=True)
class BatchCase:
    """Its files' names are relative to the folder of results."""

    name: str
    open_scans: Callable[[], ScanFiles]
    columns: Columns = ()
    session: bids.Session | None = None
    study: DicomStudy | None = field(default=None, repr=False)
    operated: bool | None = None
    diagnosis: Diagnosis | None = None

    def own(self, options: SegmentOptions) -> SegmentOptions:
        """The batch's options, with what the table says of this case."""
        operated = options.operated if self.operated is None else self.operated
        return replace(options, operated=operated, diagnosis=self.diagnosis or options.diagnosis)

    @property
    def label_file(self) -> str:
        return label_file(self.session).as_posix() if self.session else _label_file(self.name)

    @property
    def picture_file(self) -> str:
        return picture_file(self.name)


def file_stem(name: str) -> str:
    """The name if it is safe in a file name on any system, or else a safe one that stays unique."""
    safe = re.sub(r"[^\w-]", "_", name)[:80]
    return safe if safe == name else f"{safe}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"


def _label_file(name: str) -> str:
    return f"{file_stem(name)}_seg.nii.gz"


def picture_file(name: str) -> str:
    return f"{PICTURES}/{file_stem(name)}.jpg"


def batch_cases(source: Path, out: Path, progress: Progress = quiet) -> list[BatchCase]:
    """The cases in a folder or a table. Those that have results in `out` keep their names."""
    if not source.is_dir():
        cases = [_table_case(row) for row in read_table(source, ["case"])]
    elif bids.is_bids(source):
        cases = _bids_cases(source, out)
    else:
        cases = _folder_cases(source, out, progress)
    stems = Counter(file_stem(case.name).lower() for case in cases)
    if repeated := [case.name for case in cases if stems[file_stem(case.name).lower()] > 1]:
        raise GliomaError(f"{source} has the case {repeated[0]} twice. Give each case a name of its own.")
    if not cases:
        raise GliomaError(f"{source} has no cases. Add a row or a folder for each.")
    return cases


def source_warnings(source: Path) -> tuple[Caveat, ...]:
    """About the user's own columns, which must not be lost without a word."""
    missing = bids.rows_without_folder(source) if source.is_dir() and bids.is_bids(source) else []
    if not missing:
        return ()
    more = f" and {len(missing) - _MOST_LISTED} more" if len(missing) > _MOST_LISTED else ""
    message = (
        f"The data set's tables list {', '.join(missing[:_MOST_LISTED])}{more}, which it has no folder for. Those rows"
        " are not in the results. Check their spelling."
    )
    return (Caveat("unmatched-rows", message),)


def _table_case(row: Row) -> BatchCase:
    if not row.text("case"):
        raise row.fault("case", "Give every row a name.")
    scans = {name: path for name in CONTRASTS if (path := row.path(name))}
    folder = row.path("folder") or (None if scans else row.path("case"))
    opener = partial(open_scans, folder, scans, brain_mask=row.path("brain_mask"))
    others = (cell for cell, column in zip(row.written, row.columns, strict=True) if column not in _INPUT_COLUMNS)
    operated, diagnosis = row.yes_or_no("operated"), row.parsed("diagnosis", parse_diagnosis)
    return BatchCase(row.text("case"), opener, tuple(others), operated=operated, diagnosis=diagnosis)


def _bids_cases(root: Path, out: Path) -> list[BatchCase]:
    if out.resolve() == root.resolve():
        usual = root / "derivatives" / "glioma"
        raise GliomaError(f"{out} is the BIDS data set itself. Write the results elsewhere, such as to {usual}.")
    participants, cases = bids.participant_columns(root), []
    for session in bids.sessions(root):
        columns: Columns = (("participant_id", session.subject),)
        if session.session:
            columns += (("session_id", session.session),)
        columns += participants.get(session.subject, ())
        columns += bids.session_columns(root, session.subject).get(session.session, ())
        cases.append(BatchCase(session.name, session.open_scans, columns, session))
    return cases


def _folder_cases(root: Path, out: Path, progress: Progress) -> list[BatchCase]:
    """A folder with one study is a case of that name. Any other DICOM study is a case under a pseudonym."""
    with listing(root):
        loose = sorted(path for path in root.iterdir() if path.name[0] != "." and path.is_file() and is_dicom(path))
    ours = {path.resolve() for path in (out, out / BATCH_RECEIPTS, out / PICTURES)} - {root.resolve()}
    folders = case_folders(root) if subfolders(root) or not loose else []
    folders = [folder for folder in folders if folder.resolve() not in ours]
    exported = _dicom_files_by_folder(folders, progress)
    with listing(root):
        files = [file.absolute() for files in (loose, *exported.values()) for file in files]
        studies = sort_into_studies(root.absolute(), files, out / LEDGER / _DICOM_CACHE, progress)

    # A folder that was a case before stays one, since its label map may have been corrected.
    earlier = {folder.name for folder in folders if files_of(out / _label_file(folder.name))}
    alone, others = studies_by_folder(studies, earlier)
    cases = []
    for folder in folders:
        if study := alone.get(folder.name):
            cases.append(BatchCase(folder.name, study.open_scans, _identifiers(study) if others else (), study=study))
        elif not others or folder not in exported or folder.name in earlier or image_files(folder):
            cases.append(BatchCase(folder.name or folder.resolve().name, partial(open_scans, folder)))
    return cases + [BatchCase(study.pseudonym, study.open_scans, _identifiers(study), study=study) for study in others]


def _dicom_files_by_folder(folders: list[Path], progress: Progress) -> dict[Path, list[Path]]:
    """For the folders that have no scans named by contrast."""
    found = {}
    for number, folder in enumerate(folders, 1):
        progress(0, f"Looking into folder {number} of {len(folders)}")
        with suppress(OSError):  # It then fails as a case of its own.
            if not has_named_scans(folder):
                found[folder] = list(dicom_files(folder))
    return found


def _identifiers(study: DicomStudy) -> Columns:
    return ("patient_id", study.patient_id), ("study_date", study.date), ("study_uid", study.uid)
