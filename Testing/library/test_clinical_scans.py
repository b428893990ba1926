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
from GliomaLib.workflows.segmenting import SegmentOptions, segment, segment_with_study
from support.clinic import acquired, clinical_study, movement
from support.data import REAL_HEAD, check_case, need
from support.shapes import same_voxels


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


@pytest.mark.parametrize("skull", [False, True])
def test_thick_moved_slices_are_segmented_on_the_users_grid(real_scans, real_labels, skull):
    scans, moves = clinical_study(real_scans, seed=1, skull=skull)
    field, study = segment_with_study(scans)
    labels = field.labels()
    assert labels.grid.matches(Grid.of(scans["t1c"]))
    assert ("Removed the skull." in field.notes) == skull
    assert dice(whole(labels), whole(real_labels.on(labels.grid, moves["t1c"]))) > 0.88
    assert sensitivity(study.brain, whole(real_labels.on(study.grid, moves["t1c"]))) > 0.99


def test_the_brain_of_a_real_head_is_found():
    need(REAL_HEAD.is_dir(), "needs Debian's mricron-data")
    study, true = (
        prepare_study({"t1": read_volume(REAL_HEAD / "ch2.nii.gz", "T1")}),
        read_volume(REAL_HEAD / "ch2bet.nii.gz", ""),
    )
    assert (
        dice(Grid.of(true).sample_labels(study.grid.image(study.brain)) > 0, sitk.GetArrayViewFromImage(true) > 0)
        >= 0.95
    )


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
        segment(real_scans | change(real_scans))


def test_a_lone_scan_given_as_the_wrong_contrast_is_refused(real_scans):
    with pytest.raises(GliomaError, match="given as FLAIR looks like T2"):
        segment({"flair": real_scans["t2"]})


def test_a_judgement_can_be_overridden(real_scans, real_labels):
    swapped = real_scans | {"t1": real_scans["t1c"], "t1c": real_scans["t1"]}
    assert not same_voxels(segment(swapped, SegmentOptions(checks=False)).labels(), real_labels)
