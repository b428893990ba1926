import os
import signal
import subprocess
import sys
import time

import pytest

from GliomaLib.core.roles import Role
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.tables import read_table
from GliomaLib.workflows import batch
from GliomaLib.workflows.segmenting import SegmentOptions
from support.data import ROOT


@pytest.fixture
def cohort(phantom_folder, tmp_path):
    (tmp_path / "broken_flair.nii").write_bytes((phantom_folder / "flair.nii").read_bytes()[:9000])
    flair, t1c = phantom_folder / "flair.nii", phantom_folder / "t1c.nii"
    rows = ["Case;FLAIR;T1C", f"Müller;{flair};{t1c}", "bad;broken_flair.nii;", f"=cmd;{flair};", f"../up;{flair};"]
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
        start_new_session=True,
    )
    while not list(out.glob("done/*.json")) and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not (out / "results.csv").exists()
    written = (out / "Müller_seg.nii.gz").stat().st_mtime_ns
    glioma("batch", cohort, "--out", out, code=1)
    assert (out / "results.csv").read_bytes() == (tmp_path / "whole/results.csv").read_bytes()
    assert (out / "Müller_seg.nii.gz").stat().st_mtime_ns == written


def test_other_settings_are_not_taken_for_done(glioma, phantom_folder, tmp_path):
    volumes = []
    for theta in (0.2, 0.9):
        glioma("batch", phantom_folder, "--theta", theta, "--out", tmp_path)
        volumes.append(float(read_table(tmp_path / "results.csv", ["case"])[0].text("whole_ml")))
    assert volumes[0] > volumes[1]


def test_an_edited_map_is_measured_and_never_overwritten(glioma, phantom, phantom_folder, tmp_path):
    glioma("batch", phantom_folder, "--out", tmp_path)
    (path,) = tmp_path.glob("*_seg.nii.gz")
    write_labels(phantom.truth, path)
    glioma("batch", phantom_folder, "--theta", 0.9, "--out", tmp_path)
    assert read_labels(path).same_voxels(phantom.truth)
    assert (
        float(read_table(tmp_path / "results.csv", ["case"])[0].text("oedema_ml"))
        == phantom.truth.mask(Role.OEDEMA).sum() / 1000
    )


def test_a_case_that_kills_its_process_stops_nothing(monkeypatch, cohort, tmp_path):
    def run_case(case, *settings):
        return os._exit(9) if case.name == "bad" else {"case": case.name, "status": "ok"}

    monkeypatch.setattr(batch, "_run_case", run_case)
    assert [row["status"] for row in batch.run_batch(cohort, Output(tmp_path), SegmentOptions())] == [
        "ok",
        "failed",
        "ok",
        "ok",
    ]


def test_an_empty_cohort_and_a_repeated_name_say_why(glioma, tmp_path):
    assert "holds no case folders" in glioma("batch", tmp_path, "--out", tmp_path / "out", code=2).err
    (tmp_path / "t.csv").write_text("case\na\nA\n")
    assert "twice" in glioma("batch", tmp_path / "t.csv", "--out", tmp_path / "out", code=2).err
