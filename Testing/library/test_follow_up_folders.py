"""Nothing lost and nothing mixed in the folders of `follow` and `compare`, for one patient and for a trial."""

import csv
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import GliomaLib as api
from GliomaLib.imaging.outputs import sole_use
from support.small_visits import small_visit, write_visit


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """FLAIR alone, which is quick. The tumour is small in a and c, and large in b and d."""
    folder = tmp_path_factory.mktemp("scans")
    for shift, (name, radius) in enumerate(zip("abcd", (9, 12, 9, 12), strict=True)):
        write_visit(folder / name, {"flair": small_visit(radius)[0]["flair"]}, shift=(shift, 0, 0))
    return folder


@pytest.fixture(scope="module")
def first_run(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "out"
    (scans / "first.csv").write_text("patient,date,folder\nP1,2024-01-01,a\nP1,2024-04-01,b")
    api.follow(scans / "first.csv", out)
    return out


@pytest.fixture
def follow(glioma, scans, first_run, tmp_path):
    """Goes on in a copy of a folder that has the visits a and b."""
    out = shutil.copytree(first_run, tmp_path / "out")

    def run(*lines, options=(), code=0, header="patient,date,folder"):
        (scans / "visits.csv").write_text("\n".join([header, *lines]))
        said = glioma("follow", scans / "visits.csv", "--confirmed", *options, "--out", out, code=code)
        return said.out + said.err

    return run


def column(table, name):
    with table.open(encoding="utf-8-sig", newline="") as stream:
        return [row[name] for row in csv.DictReader(stream)]


def correct(path):
    """Erases a voxel, in a tool that keeps the header's description."""
    image = sitk.ReadImage(path)
    image[tuple(np.argwhere(sitk.GetArrayViewFromImage(image))[0, ::-1].tolist())] = 0
    sitk.WriteImage(image, path)
    return path.read_bytes()


def test_a_correction_follows_its_scans_to_another_date_without_the_kept_work(follow, tmp_path):
    out = tmp_path / "out"
    corrected = correct(out / "2024-04-01_seg.nii.gz")
    shutil.rmtree(out / ".glioma/follow")
    follow("P1,2024-01-01,a", "P1,2024-04-02,b")
    assert column(out / "timeline.csv", "origin") == ["automatic", "corrected"]
    assert (out / column(out / "timeline.csv", "seg")[1]).read_bytes() == corrected


def test_a_correction_that_nothing_can_place_is_refused_and_not_passed_over(follow, tmp_path):
    out = tmp_path / "out"
    correct(out / "2024-04-01_seg.nii.gz")
    shutil.rmtree(out / ".glioma")
    said = follow("P1,2024-01-01,a", "P1,2024-04-02,b", options=["--overwrite"], code=2)
    assert "2024-04-01_seg.nii.gz may be a correction" in said and not (out / "2024-04-02_seg.nii.gz").exists()


def test_a_diagnosis_is_stated_once_and_costs_no_check(follow, tmp_path):
    for options in (["--diagnosis", "grade-2"], []):
        follow("P1,2024-01-01,a", "P1,2024-04-01,b", options=options)
        assert column(tmp_path / "out/patients.csv", "diagnosis") == ["grade-2"]
        assert column(tmp_path / "out/timeline.csv", "response") == ["baseline", "progressive disease"]


def test_another_release_keeps_its_maps_until_overwriting_is_allowed(follow, tmp_path, monkeypatch):
    file, rows = tmp_path / "out/2024-01-01_seg.nii.gz", ("P1,2024-01-01,a", "P1,2024-04-01,b")
    written = file.read_bytes()
    monkeypatch.setattr("GliomaLib.workflows.kept_maps.__version__", "99")
    assert "segmentation is kept, though another release" in follow(*rows)
    assert file.read_bytes() == written
    assert "has been replaced" in follow(*rows, options=["--overwrite"])
    assert column(tmp_path / "out/timeline.csv", "checked") == ["no", "no"]


def test_one_folder_on_two_dates_is_refused_and_so_is_a_copy(follow, scans):
    shutil.copytree(scans / "a", scans / "copy")
    for second in ("a", "copy"):
        assert "the very same scans" in follow("P1,2024-01-01,a", f"P1,2024-04-01,{second}", code=2)


def test_a_second_run_on_a_folder_is_refused_while_the_first_works(glioma, follow, scans, tmp_path):
    with sole_use(out := tmp_path / "out"):
        assert "Another run is writing" in follow("P1,2024-01-01,a", code=2)
        for command in (("compare", scans / "a", scans / "b"), ("batch", scans)):
            assert "Another run is writing" in glioma(*command, "--overwrite", "--out", out, code=2).err


def test_compare_takes_a_corrected_map_as_follow_does(glioma, scans, tmp_path):
    again = "compare", scans / "a", scans / "b", "--overwrite", "--out", tmp_path
    glioma(*again)
    corrected = correct(tmp_path / "later_seg.nii.gz")
    glioma(*again)
    assert (tmp_path / "later_seg.nii.gz").read_bytes() == corrected
    assert "then edited by hand" in (tmp_path / "report.html").read_text("utf-8")
    assert "other scans" in glioma("compare", scans / "a", scans / "d", "--out", tmp_path, code=2).err


def test_a_trial_grows_from_its_first_patient_and_one_that_fails_stops_nothing(follow, tmp_path):
    out = tmp_path / "out"
    correct(out / "2024-04-01_seg.nii.gz")
    said = follow(
        *("P1,2024-01-01,a", "P1,2024-04-01,b", "P1,2024-04-03,,lomustine start", "P1,2024-07-01,c"),
        *("../gone,2024-01-01,nowhere", "=P3,2024-02-01,d"),
        header="patient,date,folder,event",
        code=1,
    )
    assert "../gone failed" in said
    assert column(out / "patients.csv", "patient") == ["P1", "P1", "../gone", "'=P3"]
    assert column(out / "patients.csv", "progression_date") == ["2024-04-01", "", "", ""]
    assert column(out / "patients.csv", "best_response")[:2] == ["progressive disease", "minor response"]
    assert column(out / "timeline.csv", "origin") == ["automatic", "corrected", "automatic", "automatic"]
    assert all((out / seg).is_file() for seg in column(out / "timeline.csv", "seg"))
    assert "lomustine" in (out / "P1/report.html").read_text("utf-8") and not (out / "report.html").exists()


def test_a_correction_follows_its_scans_to_another_patient_code(follow, tmp_path):
    follow("P1,2024-01-01,a", "P2,2024-04-01,b")
    corrected = correct(tmp_path / "out/P2/2024-04-01_seg.nii.gz")
    for code in ("P02", "P1"):
        follow("P1,2024-01-01,a", f"{code},2024-04-01,b")
        assert column(tmp_path / "out/timeline.csv", "origin") == ["automatic", "corrected"]
    assert (tmp_path / "out/P2/2024-04-01_seg.nii.gz").read_bytes() == corrected
