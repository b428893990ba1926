from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.volumes import read_volume
from GliomaLib.measures.overlap import dice, sensitivity
from GliomaLib.preparation.alignment import Aligner
from GliomaLib.preparation.intake import standardize_scan
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.workflows.segmenting import segment, segment_with_study
from support.clinic import acquired, clinical_study, movement
from support.data import check_case


def whole(labels):
    return labels.mask(*TUMOUR_ROLES)


def test_aligned_volumes_are_left_alone(real_scans):
    study = prepare_study(real_scans)
    assert study.notes == ()
    assert np.array_equal(study.channels["flair"], study.grid.sample(real_scans["flair"]))


@pytest.mark.parametrize("thickness", [1, 5])
def test_a_known_movement_is_recovered_within_a_millimetre(real_scans, thickness):
    grid = Grid.of(real_scans["t1c"])
    moved = movement(np.random.default_rng(thickness), grid.centre())
    found = Aligner(standardize_scan(real_scans["t1c"], "T1C"), "T1C").align(
        standardize_scan(acquired(real_scans["t2"], thickness, moved), "T2"), "T2"
    )
    for point in grid.centre() + 50 * np.eye(3):
        assert np.linalg.norm(moved.TransformPoint(found.TransformPoint(point.tolist())) - point) < 1


def true_tumour(grid, transform=None):
    return grid.sample(read_volume(check_case() / "seg.nii.gz", "The labels") != 0, transform=transform) >= 0.5


@pytest.fixture(scope="module", params=[False, True], ids=["stripped", "with a skull"])
def thick_and_moved(request, real_scans):
    scans, moves = clinical_study(real_scans, seed=1, skull=request.param)
    field, study = segment_with_study(scans)
    return SimpleNamespace(skull=request.param, scans=scans, move=moves["t1c"], labels=field.labels(), study=study)


def test_thick_moved_slices_are_segmented_on_the_users_grid(thick_and_moved):
    case = thick_and_moved
    assert case.labels.grid.matches(Grid.of(case.scans["t1c"]))
    assert ("Removed the skull." in case.study.notes) == case.skull
    assert case.study.warnings == ()
    assert sensitivity(case.study.brain, true_tumour(case.study.grid, case.move)) > 0.99


def test_thick_moved_slices_lose_under_three_points_of_dice(thick_and_moved, real_labels):
    labels, move = thick_and_moved.labels, thick_and_moved.move
    clean = dice(whole(real_labels), true_tumour(real_labels.grid))
    assert dice(whole(labels), true_tumour(labels.grid, move)) > clean - 0.03


def test_a_given_brain_mask_takes_precedence(phantom):
    grid = phantom.truth.grid
    left = (grid.sample(phantom.scans["t1"]) != 0) & (grid.projected(np.array([1, 0, 0]), 0) > 0)
    study = prepare_study(phantom.scans, grid.image(left), checks=False)
    assert np.array_equal(grid.sample_labels(study.grid.image(study.brain)), left)
    with pytest.raises(GliomaError, match="brain mask is empty"):
        prepare_study(phantom.scans, grid.image(left & False))


FORMS = {
    "NaN background": lambda a: np.where(a == 0, np.nan, a),
    "raised background": lambda a: a + 1000,
    "z-scored as a whole": lambda a: (a - a.mean()) / a.std(),
    "z-scored in the brain": lambda a: np.where(a == 0, 0, (a - a[a != 0].mean()) / a[a != 0].std()),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_backgrounds_and_scales_give_the_same_tumour(real_scans, real_labels, form):
    grid = real_labels.grid
    found = segment({name: grid.image(FORMS[form](grid.sample(image))) for name, image in real_scans.items()}).labels()
    assert dice(whole(found), whole(real_labels)) > 0.995


def test_an_oblique_header_moves_the_result_with_it(phantom, phantom_labels):
    turn = np.eye(4)
    turn[1:3, 1:] = [[np.cos(0.3), -np.sin(0.3), 12], [np.sin(0.3), np.cos(0.3), -40]]
    grid = phantom.truth.grid.moved(turn)
    found = segment({name: grid.image(sitk.GetArrayFromImage(image)) for name, image in phantom.scans.items()}).labels()
    assert found.grid.matches(grid)
    assert np.array_equal(sitk.GetArrayViewFromImage(found.image), sitk.GetArrayViewFromImage(phantom_labels.image))


def test_fine_voxels_get_their_result_at_their_own_size(phantom):
    fine = phantom.truth.grid.isotropic(1)
    fine = Grid((352, 416, 84), fine.origin, np.diag([0.5, 0.5, 2]))
    labels = segment({name: fine.image(fine.sample(phantom.scans[name])) for name in ("t1c", "flair")}).labels()
    assert labels.grid.matches(fine)
    assert dice(whole(labels), whole(phantom.truth.on(fine))) > 0.8


def shifted(image, mm):
    moved = sitk.Image(image)
    moved.SetOrigin(np.add(image.GetOrigin(), mm).tolist())
    return moved


def as_ct(image):
    array = sitk.GetArrayFromImage(image)
    return Grid.of(image).image(np.where(array == 0, -1000, array // 100).astype(np.int16))


def in_metres(image):
    return Grid(image.GetSize(), np.zeros(3), np.eye(3) / 1000).image(sitk.GetArrayFromImage(image))


MISTAKES = {
    "the same volume twice": (lambda s: {"t2": s["flair"]}, "T2 and FLAIR are the same volume"),
    "T2 and FLAIR swapped": (lambda s: {"t2": s["flair"], "flair": s["t2"]}, "T2 and FLAIR seem to be swapped"),
    "T1 and T1C swapped": (lambda s: {"t1": s["t1c"], "t1c": s["t1"]}, "T1 and T1C seem to be swapped"),
    "T1 and FLAIR swapped": (lambda s: {"t1": s["flair"], "flair": s["t1"]}, "T1 and FLAIR seem to be swapped"),
    "blank": (lambda s: {"t1": s["t1"] * 0 + 7}, "T1 is blank"),
    "a mask": (lambda s: {"t2": s["t2"] > 0}, "T2 has only a few grey levels"),
    "a CT": (lambda s: {"t1": as_ct(s["t1"])}, "T1 looks like a CT"),
    "colour": (lambda s: {"t1": sitk.Compose([s["t1"]] * 3)}, "T1 is a colour image"),
    "one slice": (lambda s: {"flair": s["flair"][:, :, 70:71]}, "FLAIR is a single slice"),
    "a 2D image": (lambda s: {"flair": s["flair"][:, :, 70]}, "FLAIR is a single slice"),
    "no overlap": (lambda s: {"t2": shifted(s["t2"], 400)}, "T2 and T1C do not overlap"),
    "the wrong unit": (lambda s: {name: in_metres(image) for name, image in s.items()}, "check its voxel size"),
    "another head": (
        lambda s: read_scans({"t2": find_scans(check_case("BraTS2021_00006"))["t2"]}),
        "T2 could not be aligned",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_refused_by_name(real_scans, mistake):
    change, message = MISTAKES[mistake]
    with pytest.raises(GliomaError, match=message):
        prepare_study(real_scans | change(real_scans))


@pytest.mark.parametrize("really", ["t1", "t1c", "t2"])
def test_a_lone_scan_given_as_flair_is_refused(real_scans, really):
    with pytest.raises(GliomaError, match=f"given as FLAIR looks like {really.upper()}\\."):
        prepare_study({"flair": real_scans[really]})


def test_a_judgement_can_be_overridden(real_scans):
    study = prepare_study(real_scans | {"t1": real_scans["t1c"], "t1c": real_scans["t1"]}, checks=False)
    assert np.array_equal(study.channels["t1"], study.grid.sample(real_scans["t1c"]))


def test_whole_heads_on_one_lattice_that_fit_poorly_are_a_warning():
    grid = Grid((80, 90, 80), np.zeros(3), 2 * np.eye(3))
    offsets = np.indices(grid.shape).T - [40, 45, 40]
    heads = []
    for seed, radii in enumerate([(36, 42, 36), (30, 42, 38)]):
        inside = np.linalg.norm(offsets / radii, axis=-1).T < 1
        heads.append(grid.image((inside + 0.1 * np.random.default_rng(seed).random(grid.shape)).astype(np.float32)))
    aligner = Aligner(heads[0], "T1C")
    aligner.align(heads[1], "FLAIR")
    assert [warning.code for warning in aligner.warnings] == ["alignment"]
    with pytest.raises(GliomaError, match="FLAIR could not be aligned"):
        aligner.align(shifted(heads[1], 0.7), "FLAIR")
