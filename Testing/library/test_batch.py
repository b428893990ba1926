import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import SimpleITK as sitk

from GliomaLib.core.roles import Role
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import write_labels
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.tables import read_table
from GliomaLib.workflows.cohort import one_case, running
from GliomaLib.workflows.segmenting import SegmentOptions, segment_with_study
from support.clinic import SERIES_TAGS, write_series
from support.cohorts import measure_study, review_picture
from support.data import ROOT
from support.label_maps import WARNING

FORMAT_1 = ROOT / "Testing/stored/format-1"


@pytest.fixture
def cohort(phantom_folder, tmp_path):
    (tmp_path / "broken_flair.nii").write_bytes((phantom_folder / "flair.nii").read_bytes()[:9000])
    flair, t1c = phantom_folder / "flair.nii", phantom_folder / "t1c.nii"
    cases = [f"Müller;{flair};{t1c}", "bad;broken_flair.nii;", f"=cmd;{flair};", f"../up;{flair};"]
    rows = ["Case;FLAIR;T1C;Operated", *(f"{case};no" for case in cases)]
    (tmp_path / "cases.csv").write_bytes("\r\n".join(rows).encode("cp1252"))
    return tmp_path / "cases.csv"


def test_a_killed_batch_resumes_to_the_same_table_and_a_bad_case_stops_nothing(glioma, cohort, tmp_path):
    assert "bad failed: FLAIR" in glioma("batch", cohort, "--out", tmp_path / "whole", code=1).out
    rows = read_table(tmp_path / "whole/results.csv", ["case"])
    assert [(row.text("case"), row.text("status"), row.text("side")) for row in rows] == [
        ("Müller", "ok", "left"),
        ("bad", "failed", ""),
        ("=cmd", "ok", "left"),
        ("../up", "ok", "left"),
    ]
    assert [bool(row.text("enhancing_ml")) for row in rows] == [True, False, False, False]
    assert len(list((tmp_path / "whole").glob("*_seg.nii.gz"))) == 3

    out = tmp_path / "resumed"
    process = subprocess.Popen(
        [sys.executable, "-m", "GliomaLib", "batch", cohort, "--jobs", "1", "--out", out],
        cwd=ROOT,
    )
    while not list(out.glob("review/*.jpg")) and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert not (out / "results.csv").exists()
    written = (out / "Müller_seg.nii.gz").stat().st_mtime_ns
    glioma("batch", cohort, "--out", out, code=1)
    assert (out / "results.csv").read_bytes() == (tmp_path / "whole/results.csv").read_bytes()
    assert (out / "Müller_seg.nii.gz").stat().st_mtime_ns == written


@pytest.fixture(scope="module")
def small():
    """A 3 mm phantom's scans, and what segmenting them gives."""
    scans = read_scans(find_scans(FORMAT_1))
    return scans, segment_with_study(scans, SegmentOptions("context", checks=False))


@pytest.fixture
def run(glioma, small, tmp_path, monkeypatch):
    """Runs the cases a and b, and those that a test adds. The model is skipped, as this is about the bookkeeping."""
    for case in "ab":
        (tmp_path / "cases" / case).mkdir(parents=True)
        shutil.copy(FORMAT_1 / "flair.nii.gz", tmp_path / "cases" / case)
    calls = []
    monkeypatch.setattr(one_case, "segment_with_study", lambda *_: calls.append(1) or small[1])
    monkeypatch.setattr("GliomaLib.workflows.labelled_study.prepare_study", lambda *_: small[1][1])
    monkeypatch.setattr(one_case, "measure_study", measure_study)
    monkeypatch.setattr(one_case, "review_picture", review_picture)
    monkeypatch.setattr(SegmentOptions, "model", lambda _: SimpleNamespace(method="context", relabeling=small[1][0]))

    def run_batch(*options, out=tmp_path / "out", code=0):
        calls.clear()
        glioma("batch", tmp_path / "cases", "--jobs", 1, "--skip-checks", *options, "--out", out, code=code)
        rows = {row.text("case"): row.text for row in read_table(out / "results.csv", ["case"])}
        return SimpleNamespace(rows=rows, segmented=len(calls))

    return run_batch


def correct(path):
    """Erases the enhancing tumour in a tool that keeps the header, and returns the file's new bytes."""
    old = sitk.ReadImage(path)
    image = sitk.ChangeLabel(old, {3: 0})
    image.SetMetaData("ITK_FileNotes", old.GetMetaData("ITK_FileNotes"))
    sitk.WriteImage(image, path)
    return path.read_bytes()


def test_other_settings_are_not_taken_for_done(run):
    low, again, high = (run("--theta", theta) for theta in (0.2, 0.2, 0.9))
    assert (low.segmented, again.segmented, high.segmented) == (2, 0, 2)
    assert low.rows["a"]("whole_ml") == again.rows["a"]("whole_ml")
    assert float(low.rows["a"]("whole_ml")) > float(high.rows["a"]("whole_ml"))


def test_a_corrected_map_is_measured_and_never_replaced(run, phantom, tmp_path):
    run()
    corrected = correct(tmp_path / "out/a_seg.nii.gz")
    write_labels(phantom.truth, tmp_path / "out/b_seg.nii.gz")  # As the panel's export would
    rows = run("--theta", 0.9).rows
    assert (rows["a"]("origin"), float(rows["a"]("enhancing_ml"))) == ("corrected", 0)
    assert (rows["b"]("origin"), float(rows["b"]("oedema_ml"))) == (
        "external",
        phantom.truth.mask(Role.OEDEMA).sum() / 1000,
    )
    assert run("--overwrite").rows["a"]("origin") == "corrected"
    assert (tmp_path / "out/a_seg.nii.gz").read_bytes() == corrected


def test_a_correction_in_another_format_is_the_cases_map(run, phantom, tmp_path):
    run()
    write_labels(phantom.truth, tmp_path / "out/b_seg.seg.nrrd")
    row = run().rows["b"]
    assert (row("origin"), row("labels")) == ("external", "b_seg.seg.nrrd")


def test_a_copy_without_the_ledger_resumes(run, tmp_path):
    before = run().rows
    out = shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".glioma", "results.csv"))
    again = run(out=out)
    assert (again.segmented, again.rows["a"]("uncertainty")) == (0, before["a"]("uncertainty"))
    assert run("--theta", 0.9, out=out).segmented == 2


def test_other_scans_under_a_corrected_cases_name_are_noticed_but_a_copy_of_its_own_is_not(run, tmp_path):
    run()
    corrected = correct(tmp_path / "out/a_seg.nii.gz")
    shutil.copy(FORMAT_1 / "flair.nii.gz", tmp_path / "cases/a")
    assert run().rows["a"]("status") == "ok"
    shutil.copy(FORMAT_1 / "t2.nii.gz", tmp_path / "cases/a/flair.nii.gz")
    assert "corrected on other scans" in run(code=1).rows["a"]("message")
    assert (tmp_path / "out/a_seg.nii.gz").read_bytes() == corrected


def test_slices_that_arrived_since_the_last_run_are_noticed(run, small, tmp_path):
    files = write_series(small[0]["flair"][:, :, 20:40], tmp_path / "cases/c/series", **SERIES_TAGS["flair"])
    for file in files[-4:]:
        file.rename(tmp_path / file.name)
    assert run().segmented == 3
    for file in files[-4:]:
        (tmp_path / file.name).rename(file)
    assert (run().segmented, run().segmented) == (1, 0)


def test_a_stray_scan_and_odd_folders_hide_no_case(run, tmp_path, monkeypatch):
    cases, iterdir = tmp_path / "cases", Path.iterdir

    def guarded(folder):  # Permissions do not bind a test that runs as root.
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied", str(folder))
        return iterdir(folder)

    shutil.copy(FORMAT_1 / "t1.nii.gz", cases)
    shutil.copytree(cases / "a", cases / "locked")
    if sys.platform == "linux":  # Other systems have no such names.
        (cases / "b").rename(cases / os.fsdecode(b"M\xfcller"))
    monkeypatch.setattr(Path, "iterdir", guarded)
    rows = run(code=1).rows
    assert {name: row("status") for name, row in rows.items()} == {
        "a": "ok",
        r"M\udcfcller" if sys.platform == "linux" else "b": "ok",
        "locked": "failed",
    }
    assert "Permission denied" in rows["locked"]("message")


@pytest.mark.parametrize("out", ["cases", "cases/results"])
def test_results_among_the_cases_do_not_become_cases(run, tmp_path, out):
    for _ in range(2):
        assert list(run(out=tmp_path / out).rows) == ["a", "b"]


def test_the_maps_of_a_folder_from_0_1_0_are_kept_and_measured(run, tmp_path):
    out = shutil.copytree(FORMAT_1 / "outputs/batch", tmp_path / "out")
    (out / "results.csv").unlink()
    maps = correct(out / "a_seg.nii.gz"), (out / "b_seg.nii.gz").read_bytes()
    found = run()
    assert (found.segmented, "other-model" in found.rows["b"]("warnings")) == (0, True)
    assert float(found.rows["a"]("enhancing_ml")) == 0 < float(found.rows["b"]("enhancing_ml"))
    assert tuple((out / f"{case}_seg.nii.gz").read_bytes() for case in "ab") == maps


def test_a_row_has_its_warnings(run, small, monkeypatch):
    field, study = small[1]
    monkeypatch.setattr(one_case, "segment_with_study", lambda *_: (replace(field, warnings=(WARNING,)), study))
    row = run().rows["a"]
    assert row("warnings") == WARNING.code
    assert WARNING.message in row("message")


def test_a_case_that_kills_its_process_stops_nothing(monkeypatch, cohort, tmp_path):
    def run_case(files, maker):
        name = files.case.name
        return os._exit(9) if name == "bad" else {"case": name, "status": "ok", "warning_messages": []}

    monkeypatch.setattr(running, "_run_case", run_case)
    assert [row["status"] for row in running.run_batch(cohort, Output(tmp_path), SegmentOptions())[0]] == [
        "ok",
        "failed",
        "ok",
        "ok",
    ]


def test_an_empty_cohort_and_a_repeated_name_say_why(glioma, tmp_path):
    assert "holds no case folders" in glioma("batch", tmp_path, "--out", tmp_path / "out", code=2).err
    (tmp_path / "t.csv").write_text("case\na\nA\n")
    assert "twice" in glioma("batch", tmp_path / "t.csv", "--out", tmp_path / "out", code=2).err
    (tmp_path / "t.csv").write_text('case\n"a\nb\nc\n')
    assert "quote" in glioma("batch", tmp_path / "t.csv", "--out", tmp_path / "out", code=2).err
