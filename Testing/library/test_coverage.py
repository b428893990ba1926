import numpy as np
import pytest

from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.grids import Grid
from GliomaLib.preparation.coverage import find_cuts
from GliomaLib.preparation.pipeline import prepare_study


@pytest.fixture(scope="module")
def whole(real_scans):
    return prepare_study(real_scans)


@pytest.fixture(scope="module")
def points(whole):
    return whole.grid.points(np.argwhere(whole.brain)[::997])


def codes(study):
    return [warning.code for warning in study.warnings]


def test_a_field_of_view_is_its_grids_voxels():
    random = np.random.default_rng(0)
    grid = Grid((5, 7, 3), random.normal(size=3), np.linalg.qr(random.normal(size=(3, 3)))[0] * [1, 2, 5])
    indices = random.uniform(-2, 8, (2000, 3))
    expected = ((indices > -0.5) & (indices < np.array(grid.shape) - 0.5)).all(axis=1)
    assert np.array_equal(FieldOfView.of(grid).contains(grid.points(indices)), expected)


def test_a_whole_brain_has_no_warning_however_small(whole, points):
    assert whole.warnings == () and whole.imaged(points).all()
    small = Grid(whole.grid.size, whole.grid.origin, 0.8 * whole.grid.axes)
    assert prepare_study({"flair": small.image(whole.channels["flair"])}).warnings == ()


@pytest.mark.parametrize("normal", [(0, 0, 1), (0, 0, -1), (1, 0, 0), (0, -1, 0), (0.1, 0.4, 1), (0, 1, -1)])
@pytest.mark.parametrize("kept", [0.5, 0.85])
def test_a_cut_at_any_angle_is_found_and_sized(whole, points, normal, kept):
    normal = np.array(normal) / np.linalg.norm(normal)
    offset = np.quantile(points @ normal, kept)
    view, fraction = find_cuts(whole.brain & (whole.grid.projected(normal, -offset) < 0), whole.grid)
    assert fraction == pytest.approx(kept, abs=0.12) and fraction < 0.95
    clear = np.abs(points @ normal - offset) > 1.5
    assert np.array_equal(view.contains(points)[clear], (points @ normal < offset)[clear])


def cut_off(image, top, zero_filled):
    short = image[:, :, :top]
    return Grid.of(image).image(Grid.of(image).sample(short)) if zero_filled else short


def slice_of(points, image):
    return Grid.of(image).indices(points)[:, 0]


@pytest.mark.parametrize("zero_filled", [False, True])
def test_half_a_brain_is_a_warning_and_the_rest_is_not_imaged(real_scans, points, zero_filled):
    study = prepare_study({name: cut_off(image, 75, zero_filled) for name, image in real_scans.items()})
    assert codes(study) == ["partial-brain"]
    assert np.array_equal(study.imaged(points), slice_of(points, real_scans["t1"]) < 74.5)


@pytest.mark.parametrize(("short", "zero_filled"), [(["t1c"], False), (["t1c"], True), (["t1", "t1c", "t2"], False)])
def test_short_scans_do_not_confine_the_study(real_scans, whole, points, short, zero_filled):
    study = prepare_study(real_scans | {name: cut_off(real_scans[name], 75, zero_filled) for name in short})
    assert codes(study) == ["short-scan"] * len(short)
    assert np.array_equal(study.brain, whole.brain) and np.array_equal(study.channels["flair"], whole.channels["flair"])
    assert study.imaged(points).all()
    assert np.array_equal(study.imaged(points, "t1c"), slice_of(points, real_scans["t1"]) < 74.5)
