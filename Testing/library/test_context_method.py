import itertools
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk

import GliomaLib as api
from GliomaLib.anatomy.midline import find_midline
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.measures.overlap import dice, sensitivity
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.context.cleanup import keep_confident_lesions
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows import segmenting
from support.clinic import tumour_free
from support.data import check_case
from support.shapes import centred_grid, ellipsoid, reordered, same_voxels


def segment(scans):
    return segmenting.segment(scans, segmenting.SegmentOptions("context"))


@pytest.fixture(scope="module")
def field(phantom):
    return segment(phantom.scans)


def test_the_parts_of_the_phantom_are_found_and_numbered_as_documented(phantom, field):
    labels = field.labels()
    assert labels.roles == {1: Role.NECROSIS, 2: Role.OEDEMA, 3: Role.ENHANCING}
    for roles in (TUMOUR_ROLES, CORE_ROLES, (Role.ENHANCING,)):
        assert dice(labels.mask(*roles), phantom.truth.mask(*roles)) > 0.8


def test_voxel_order_changes_nothing(phantom, field):
    assert same_voxels(
        field.labels(), segment({name: reordered(image) for name, image in phantom.scans.items()}).labels()
    )


def test_a_higher_theta_never_adds_or_renames_a_voxel(field):
    arrays = [sitk.GetArrayFromImage(field.labels(theta).image) for theta in (0, 0.2, 0.5, 0.9, 1)]
    for lower, higher in itertools.pairwise(arrays):
        assert np.array_equal(lower[higher > 0], higher[higher > 0])
        assert np.count_nonzero(higher) < np.count_nonzero(lower)


def test_every_subset_with_flair_or_t2_has_a_cascade_that_keeps_t1c():
    model = load_segmentation_model("context")
    for subset in (set(chosen) for size in range(1, 5) for chosen in itertools.combinations(CONTRASTS, size)):
        if subset & {"flair", "t2"}:
            assert subset - {"t1"} <= set(model.usable(subset)) <= subset
        else:
            with pytest.raises(GliomaError, match="needs FLAIR or T2"):
                model.usable(subset)


@pytest.mark.parametrize(
    "contrasts", [cascade.contrasts for cascade in load_segmentation_model("context").cascades[1:]], ids="+".join
)
def test_missing_contrasts_work_and_without_t1c_give_the_whole_tumour(phantom, contrasts):
    labels = segment({name: phantom.scans[name] for name in contrasts}).labels()
    assert dice(labels.mask(*TUMOUR_ROLES), phantom.truth.mask(*TUMOUR_ROLES)) > 0.75
    assert labels.has_role(Role.WHOLE) == ("t1c" not in contrasts)
    assert labels.provenance.contrasts == contrasts


def test_a_brain_without_a_tumour_gets_none(real_scans, real_labels):
    study = prepare_study(real_scans)
    healthy, _ = tumour_free(study, real_labels.on(study.grid).mask(*TUMOUR_ROLES), seed=0)
    assert segment(healthy).labels().values == []


def test_a_second_smaller_lesion_is_kept(phantom):
    second = make_phantom(centre=(-28, 30, 20), radius=5)
    small, grid = second.truth.mask(*TUMOUR_ROLES), phantom.truth.grid
    scans = {
        name: grid.image(np.where(small, grid.sample(second.scans[name]), grid.sample(image)))
        for name, image in phantom.scans.items()
    }
    assert small.sum() < 0.05 * phantom.truth.mask(*TUMOUR_ROLES).sum()
    assert sensitivity(segment(scans).labels().mask(*TUMOUR_ROLES), small) > 0.6


def test_a_tumour_that_does_not_enhance_gets_no_enhancing_part(phantom):
    grid, lesion = phantom.truth.grid, phantom.truth.mask(*TUMOUR_ROLES)
    t1c = np.where(lesion, grid.sample(phantom.scans["t1"]), grid.sample(phantom.scans["t1c"]))
    field = segment({**phantom.scans, "t1c": grid.image(t1c)})
    assert field.labels().mask(*TUMOUR_ROLES).any()
    assert not field.labels(0).mask(Role.ENHANCING).any()


def test_a_tumour_beyond_a_short_flair_is_found_from_the_other_contrasts(phantom):
    field = segment({**phantom.scans, "flair": phantom.scans["flair"][:, :, :85]})
    assert dice(field.labels().mask(*TUMOUR_ROLES), phantom.truth.mask(*TUMOUR_ROLES)) > 0.75
    assert [(each.code, each.message[:17]) for each in field.warnings] == [("short-scan", "FLAIR covers only")]


def test_blobs_are_judged_alone():
    grid = centred_grid(80)
    large, small, doubtful = (ellipsoid(grid, radius, (x, 0, 0)) for radius, x in ((14, -22), (5, 5), (9, 27)))
    share = keep_confident_lesions(np.float32(0.95) * (large | small) + np.float32(0.6) * doubtful)
    assert np.array_equal(share > 0, large | small)
    assert not keep_confident_lesions(np.float32(0.6) * doubtful).any()


def test_a_wide_doubtful_blob_with_a_sure_centre_is_never_called_no_tumour():
    grid = centred_grid(100)
    wide, centre, clear = (
        ellipsoid(grid, 20, (-20, 0, 0)),
        ellipsoid(grid, 8, (-20, 0, 0)),
        ellipsoid(grid, 9, (30, 0, 0)),
    )
    share = np.float32(0.6) * wide + np.float32(0.3) * centre
    assert np.array_equal(keep_confident_lesions(share) > 0, wide)
    assert np.array_equal(keep_confident_lesions(share + np.float32(0.9) * clear) > 0, clear)


def test_the_midline_follows_a_turned_head(phantom):
    turn = np.eye(4)
    turn[:2] = [[np.cos(0.25), -np.sin(0.25), 0, 7], [np.sin(0.25), np.cos(0.25), 0, 0]]
    grid = phantom.truth.grid
    turned = grid.image(grid.sample(grid.moved(turn).image(grid.sample(phantom.scans["t1"]))))
    midline = find_midline(turned)
    assert midline.normal @ turn[:3, 0] > np.cos(np.radians(1.5))
    assert midline.offset == pytest.approx(7 * np.cos(0.25), abs=1)


@pytest.fixture(scope="module")
def mean_scores(tmp_path_factory):
    @cache
    def of(method):
        cases, out = check_case().parent, tmp_path_factory.mktemp(method)
        return api.evaluate_segmentation(cases, out, method, table=cases.parent / "cases.csv")[0]

    return of


@pytest.mark.parametrize(
    ("method", "region", "floor"),
    [
        ("paper", "whole", 0.84),
        ("context", "whole", 0.92),
        ("context", "core", 0.85),
        pytest.param(
            *("context", "enhancing", 0.78),
            marks=pytest.mark.xfail(strict=True, raises=AssertionError, reason="the cascade falls short of the goal"),
        ),
    ],
)
def test_accuracy_on_the_check_cases_with_no_false_alarm(mean_scores, method, region, floor):
    assert mean_scores(method)["n"] == 6
    assert mean_scores(method)[f"dice_{region}"] >= floor


def test_the_cascades_enhancing_dice_gets_no_worse_while_it_misses_the_goal(mean_scores):
    assert mean_scores("context")["dice_enhancing"] >= 0.72
