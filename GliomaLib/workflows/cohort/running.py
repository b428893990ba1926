"""Segmenting and measuring a cohort, in parallel, so that it can be interrupted and resumed."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import DRAFT_PREFIX, Output, sole_use
from GliomaLib.workflows.cohort.cases import batch_cases, file_stem, source_warnings
from GliomaLib.workflows.cohort.one_case import CaseFiles, resume_or_segment
from GliomaLib.workflows.cohort.results import Results, check_outputs, describe_derivative, users_columns
from GliomaLib.workflows.cohort.rows import Row, failed_row
from GliomaLib.workflows.kept_maps import MODEL_REPLACED, OTHER_MODEL, Maker, maps_in, stem_of
from GliomaLib.workflows.segmenting import SegmentOptions


def run_batch(
    source: Path,
    out: Output,
    options: SegmentOptions,
    theta: float | None = None,
    jobs: int = 2,
    progress: Progress = quiet,
) -> tuple[list[Row], list[Caveat]]:
    """Write each case's label map, one table and a review page. Return the table's rows and the run's warnings.

    A case with unchanged inputs and settings is not run again.
    """
    check_outputs(out, source)
    maker = Maker.of(options, theta)
    options = replace(options, method=maker.method)
    if options.model_file:  # A review finds it from another working folder.
        options = replace(options, model_file=options.model_file.absolute())
    cases = batch_cases(source, out.path, progress)
    with sole_use(out.path):
        for draft in list(out.path.rglob(f"{DRAFT_PREFIX}*")):  # Left by a run that was killed
            shutil.rmtree(draft, ignore_errors=True)
        rows, replaced = {}, 0
        for row in _run_all([CaseFiles(case, out, case.own(options), theta) for case in cases], maker, jobs):
            replaced += row.pop(MODEL_REPLACED.code, False)
            rows[row["case"]] = row
            progress(len(rows) / len(cases), f"{len(rows)} of {len(cases)} cases")
        results = Results(source, options, theta, [rows[case.name] for case in cases], users_columns(cases))
        if cases[0].session:
            describe_derivative(out, results.rows)
        results.write(out)
    kept = sum(OTHER_MODEL.code in row.get("warnings", "").split() for row in results.rows)
    counts = {OTHER_MODEL: kept, MODEL_REPLACED: replaced}
    warnings = [warning.about(f"{count} of {len(cases)} cases") for warning, count in counts.items() if count]
    return results.table(), [*source_warnings(source), *warnings, *_unused_maps(out.path, results.rows)]


def _unused_maps(folder: Path, rows: list[Row]) -> list[Caveat]:
    """A correction must not drop out of the results unsaid, as when its case has been renamed."""
    used = {stem_of(Path(row["labels"])) for row in rows if row.get("labels")}
    used |= {f"{file_stem(row['case'])}_seg" for row in rows if not row.get("labels")}
    unused = [
        each.name for each in maps_in(folder) if stem_of(each) not in used and not Output(each).is_own_and_unchanged()
    ]
    if not unused:
        return []
    message = f"{len(unused)} label maps in the folder, such as {unused[0]}, are of no case and were not used."
    return [Caveat("unused-maps", f"{message} To use one, put it in the place of its case's map.")]


def _run_all(cases: list[CaseFiles], maker: Maker, jobs: int, isolated: bool = False) -> Iterator[Row]:
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left, itk_warnings = {files.case.name: files for files in cases}, sitk.ProcessObject.GetGlobalWarningDisplay()
    try:
        with parallel_config("loky", inner_max_num_threads=1):
            # With one job, joblib would work in this process.
            pool = Parallel(2 if isolated else jobs, return_as="generator_unordered", max_nbytes=None, batch_size=1)
        for row in pool(delayed(_run_case)(files, maker, itk_warnings) for files in cases):
            del left[row["case"]]
            yield row
    except TerminatedWorkerError:  # One case took its process down. Alone, each shows whether it was the one.
        for files in left.values():
            if isolated:
                yield failed_row(
                    files.case, "The process died on this case, probably for lack of memory. Run it alone."
                )
            else:
                yield from _run_all([files], maker, jobs, isolated=True)


def _run_case(files: CaseFiles, maker: Maker, itk_warnings: bool) -> Row:
    sitk.ProcessObject.SetGlobalWarningDisplay(itk_warnings)  # A worker follows the process that started it.
    try:
        return resume_or_segment(replace(files), maker)  # A copy, so that the cases keep no DICOM headers alive.
    except GliomaError as error:
        return failed_row(files.case, str(error))
    except Exception as error:  # Even our own fault in one case must not cost the cohort.
        return failed_row(files.case, f"Unexpected {type(error).__name__}: {error}")
