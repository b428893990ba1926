"""Corrections through the API and the command."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import GliomaLib as api
from GliomaLib.cli import options
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.field import DOUBTFUL
from support.data import check_case

# The phantom's tumour is centred at L, P, S = 30, -8, 22.
CENTRE, RIM, BESIDE = (-30, 8, 22), (-30, 8, 40), (-30, -24, 22)


@pytest.fixture(scope="module")
def result(phantom_folder):
    return api.segment(phantom_folder)


@pytest.fixture
def segment(glioma, result, phantom_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "segmented", lambda *_: result)
    return lambda *more, code=0: glioma("segment", phantom_folder, "--out", tmp_path / "seg.nii.gz", *more, code=code)


def test_the_command_gives_the_voxels_of_the_api(segment, result, tmp_path):
    printed = segment("--remove=-30,8,40", "--cavity-at=-30, 8, 22", "--add=-30,-24,22", "--non-enhancing").out
    steps = [result.labels()]
    steps.append(steps[-1].remove(RIM))
    steps.append(steps[-1].cavity_at(CENTRE))
    steps.append(steps[-1].add(np.array(BESIDE)))
    steps.append(steps[-1].non_enhancing())
    assert len({sitk.Hash(step.image) for step in steps}) == 5
    written = api.read_labels(tmp_path / "seg.nii.gz")
    assert written.labelled.labels.same_voxels(steps[-1].labelled.labels)
    assert written.labelled.labels.grid.matches(result.field.grid)
    assert (
        written.labelled.labels.values == [1, 2, 4]
        and written.image[written.image.TransformPhysicalPointToIndex((30, -8, 22))] == 4
    )
    assert written.provenance.origin == "corrected" and steps[0].provenance.origin == "automatic"
    assert "Resection cavity" in printed
    removed = np.count_nonzero(sitk.GetArrayFromImage(steps[0].image != steps[1].image)) * result.field.grid.voxel_ml
    assert f"Correction 1 changed {removed:.2f} mL." in printed


def test_the_order_counts_and_a_refused_click_writes_nothing(segment, tmp_path):
    error = segment("--cavity-at=-30,8,22", "--remove=-30,8,22", "--remove=-30,8,22", code=2).err
    assert "-30, 8, 22 mm is not in the tumour" in error and "See --remove" in error
    assert not (tmp_path / "seg.nii.gz").exists()
    segment("--remove=-30,8,22", "--cavity-at=-30,8,22")


def test_a_point_may_start_with_a_minus_sign(segment):
    assert segment("--remove", "-30,8,40").out == segment("--remove=-30,8,40", "--overwrite").out


@pytest.mark.parametrize("text", ["1,2", "1,2,x", "nan,1,2", ""])
def test_a_bad_point_is_refused_with_the_options(segment, capsys, text):
    with pytest.raises(SystemExit):
        segment(f"--add={text}")
    assert "three numbers" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["-30,8,22", "rim:-30,8,22", "core:1,2"])
def test_a_mark_needs_a_part_and_a_point(segment, capsys, text):
    with pytest.raises(SystemExit):
        segment(f"--mark={text}")
    assert "enhancing, core or oedema, a colon and three numbers" in capsys.readouterr().err


def test_correct_applies_clicks_to_a_saved_map_and_records_who_checked_it(glioma, result, phantom_folder, tmp_path):
    saved, out = tmp_path / "seg.nii.gz", tmp_path / "checked.seg.nrrd"
    result.save(saved)
    command = "correct", saved, "--case", phantom_folder
    clicks = "--mark=oedema:-30,8,22", "--remove=-30,8,40"
    printed = glioma(*command, *clicks, "--not-operated", "--checked-by", "Müller <MD>", "--out", out).out
    written, expected = api.read_labels(out, phantom_folder), api.read_labels(saved, phantom_folder)
    assert written.labelled.labels.same_voxels(expected.mark("oedema", CENTRE).remove(RIM).labelled.labels)
    made = written.provenance
    assert (made.origin, made.checked, made.checked_by, made.operated) == ("corrected", True, "Müller <MD>", False)
    assert "checked by Müller <MD>" in printed and "Müller &lt;MD&gt; has checked" in api.report(written).html
    assert written.add(BESIDE).provenance.checked_by == ""

    glioma(*command, "--checked-by", "AB", "--out", tmp_path / "accepted.nii.gz")
    accepted = api.read_labels(tmp_path / "accepted.nii.gz")
    assert (accepted.provenance.origin, accepted.provenance.checked) == ("automatic", True)
    assert accepted.labelled.labels.same_voxels(expected.labelled.labels)


def test_a_check_settles_the_models_doubt(result):
    labels = result.labels()
    doubted = labels.like(replace(labels.labelled.labels, provenance=labels.provenance.warned([DOUBTFUL])))
    assert DOUBTFUL in doubted.warnings and DOUBTFUL not in doubted.checked_by("AB").warnings


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--case {case}", "nothing to do"),
        ("--add=1,2,3", "No scans were given"),
        ("--case {case} --checked-by=", "checker's name"),
        ("--case {case} --add=900,0,0", "outside the brain"),
    ],
)
def test_correct_refuses_and_writes_nothing(glioma, phantom_folder, tmp_path, more, message):
    options = [word.format(case=phantom_folder) for word in more.split()]
    assert (
        message in glioma("correct", phantom_folder / "seg.nii.gz", *options, "--out", tmp_path / "c.nii", code=2).err
    )
    assert not (tmp_path / "c.nii").exists()


def test_a_stray_add_in_a_real_brain_stays_small():
    labels = api.segment(check_case("BraTS2021_00495")).labels()
    before, after = (each.labelled.labels.mask(*TUMOUR_ROLES).sum() for each in (labels, labels.add((-132, 82, 35))))
    assert 0 < after - before < 2000


def test_a_cropped_file_grows_to_hold_a_correction(result, phantom_folder, phantom):
    half = phantom.truth.cropped().image
    half = half[: half.GetSize()[0] // 2]
    labels = api.read_labels(half, phantom_folder, necrosis=1, oedema=2, enhancing=3).add((-42, 8, 22))
    truth = phantom.truth.on(labels.labelled.labels.grid)
    assert dice(sitk.GetArrayFromImage(labels.image) > 0, truth.mask(*TUMOUR_ROLES)) > 0.85
    with pytest.raises(api.GliomaError, match="with their scans"):
        api.read_labels(half, necrosis=1, oedema=2, enhancing=3).remove(CENTRE)


def test_a_real_tumour_that_does_not_enhance_gets_a_core():
    case = check_case("BraTS2021_01484")
    labels = api.segment(case).labels().non_enhancing().labelled.labels
    truth = read_truth(case / "seg.nii.gz", {Role.NECROSIS: [1], Role.OEDEMA: [2], Role.ENHANCING: [4]})
    assert not labels.mask(Role.ENHANCING).any()
    assert dice(labels.mask(*CORE_ROLES), truth.on(labels.grid).mask(*CORE_ROLES)) >= 0.5
