"""Segmenting and measuring a cohort, in parallel, so that it can be interrupted and resumed."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from GliomaLib import __version__
from GliomaLib.anatomy.midline import find_midline
from GliomaLib.core.contrasts import CONTRASTS, listed, reference_contrast
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.errors import GliomaError
from GliomaLib.evaluation.summaries import Rows
from GliomaLib.imaging.cases import case_folders, find_scans, read_scans
from GliomaLib.imaging.label_files import read_tumour, write_labels
from GliomaLib.imaging.outputs import DRAFT_PREFIX, check_output, write_text
from GliomaLib.imaging.tables import read_table, table_text
from GliomaLib.imaging.volumes import read_volume
from GliomaLib.measures.measurement import Measurements, measure
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.follow_up import Visit, measure_visit
from GliomaLib.workflows.segmenting import SegmentOptions, segment_with_study

RESULTS = "results.csv"
_COLUMNS = (
    *("case", "status", "message", "whole_ml", "core_ml", "enhancing_ml", "necrosis_ml", "oedema_ml"),
    *("side", "measurable_lesions", "longest_mm", "perpendicular_mm", "contrasts", "method", "theta", "labels"),
)


@dataclass(frozen=True)
class BatchCase:
    name: str
    folder: Path | None
    scans: dict[str, Path] = field(default_factory=dict)
    brain_mask: Path | None = None

    @property
    def file_stem(self) -> str:
        """The name if it is safe in a file name on any system, or else a safe one that stays unique."""
        safe = re.sub(r"[^\w-]", "_", self.name)[:80]
        return safe if safe == self.name else f"{safe}-{hashlib.sha256(self.name.encode()).hexdigest()[:8]}"


def batch_cases(source: Path, out: Path) -> list[BatchCase]:
    """From a folder of case folders, or from a table."""
    if source.is_dir():
        cases = [BatchCase(folder.name, folder) for folder in case_folders(source) if folder.resolve() != out.resolve()]
    else:
        cases = []
        for row in read_table(source, ["case"]):
            if not row.text("case"):
                raise row.fault("case", "Give every row a name.")
            scans = {name: path for name in CONTRASTS if (path := row.path(name))}
            cases.append(
                BatchCase(
                    row.text("case"),
                    row.path("folder") or (None if scans else row.path("case")),
                    scans,
                    row.path("brain_mask"),
                )
            )
    names = [case.file_stem.lower() for case in cases]
    if repeated := [case.name for case, name in zip(cases, names, strict=True) if names.count(name) > 1]:
        raise GliomaError(f"{source} has the case {repeated[0]} twice. Give each case a name of its own.")
    if not cases:
        raise GliomaError(f"{source} has no cases. Add a row or a folder for each.")
    return cases


def run_batch(
    source: Path,
    out: Path,
    options: SegmentOptions,
    theta: float | None = None,
    jobs: int = 2,
    progress: Progress = quiet,
) -> Rows:
    """Write each case's label map and one table. A case with unchanged inputs and settings is not run again."""
    check_output(out / RESULTS, [source])
    load_segmentation_model(options.method, options.model_file)
    cases = batch_cases(source, out)
    for draft in out.rglob(f"{DRAFT_PREFIX}*"):  # Left by a run that was killed
        shutil.rmtree(draft, ignore_errors=True)
    rows = {}
    for row in _run_all(cases, out, options, theta, jobs):
        rows[row["case"]] = row
        progress(len(rows) / len(cases), f"{len(rows)} of {len(cases)} cases")
    table = [{column: rows[case.name].get(column) for column in _COLUMNS} for case in cases]
    write_text(out / RESULTS, table_text(table))
    return table


def _run_all(
    cases: list[BatchCase], out: Path, options: SegmentOptions, theta: float | None, jobs: int
) -> Iterator[dict[str, Any]]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left = {case.name: case for case in cases}
    try:
        pool = Parallel(max(jobs, 2) if len(cases) == 1 else jobs, return_as="generator_unordered", max_nbytes=None)
        for row in pool(delayed(_run_case)(case, out, options, theta) for case in cases):
            del left[row["case"]]
            yield row
    except TerminatedWorkerError:  # One case took its process down. Alone, each shows whether it was the one.
        for case in left.values():
            if len(cases) == 1:
                yield _failure(case, "The process died on this case, probably for lack of memory. Run it alone.")
            else:
                yield from _run_all([case], out, options, theta, jobs)


def _failure(case: BatchCase, message: str) -> dict[str, Any]:
    return {"case": case.name, "status": "failed", "message": message}


def _run_case(case: BatchCase, out: Path, options: SegmentOptions, theta: float | None) -> dict[str, Any]:
    record, labels = out / "done" / f"{case.file_stem}.json", out / f"{case.file_stem}_seg.nii.gz"
    try:
        paths = find_scans(case.folder, case.scans)
        stamp = _stamp(
            [*paths.values(), case.brain_mask, options.model_file], repr((options, theta, list(paths), __version__))
        )
        if labels.is_file() and record.is_file():
            done = json.loads(record.read_bytes())
            if done["labels"] != _digest(labels):
                edited = measure_visit(Visit(read_scans(paths), read_tumour(labels)))
                return _row(
                    case, edited, labels, "The label map was changed after it was made, and is measured as it is."
                )
            if done["stamp"] == stamp:
                return dict(done["row"])
            record.unlink()  # Or a run killed from here on would leave a map that looks edited.
        check_output(labels, [*paths.values(), case.brain_mask])
        row = _segment_case(case, paths, labels, options, theta)
        write_text(record, json.dumps({"stamp": stamp, "labels": _digest(labels), "row": row}))
        return row
    except GliomaError as error:
        return _failure(case, str(error))
    except Exception as error:  # Even our own fault in one case must not cost the cohort.
        return _failure(case, f"Unexpected {type(error).__name__}: {error}")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _stamp(paths: list[Path | None], settings: str) -> str:
    files = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path and path.exists()
    ]
    return hashlib.sha256(repr((files, settings)).encode()).hexdigest()


def _segment_case(
    case: BatchCase, paths: dict[str, Path], out: Path, options: SegmentOptions, theta: float | None
) -> dict[str, Any]:
    mask = read_volume(case.brain_mask, "The brain mask") if case.brain_mask else None
    field, study = segment_with_study(read_scans(paths), options, mask)
    labels = field.labels(theta)
    write_labels(labels, out)
    measurements = measure(labels, find_midline(study.image(reference_contrast(study.channels))))
    return _row(case, measurements, out, " ".join(field.notes)) | {
        "contrasts": listed(field.source.contrasts),
        "method": field.source.method,
        "theta": field.theta if theta is None else theta,
    }


def _row(case: BatchCase, measurements: Measurements, labels: Path, message: str) -> dict[str, Any]:
    measured = measurements.as_json()
    lesions = measured["lesions"]
    return {
        **measured,
        **{name: lesions[0][name] for name in ("longest_mm", "perpendicular_mm") if lesions},
        "case": case.name,
        "status": "ok" if measured["whole_ml"] else "no tumour found",
        "message": message,
        "side": measured["regions"][0]["side"] if measured["regions"] else None,
        "measurable_lesions": None if lesions is None else sum(lesion["measurable"] for lesion in lesions),
        "labels": labels.name,
    }
