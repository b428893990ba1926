import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from GliomaLib.core.filters import centre_of, double, gaussian, halve, over_cube, signed_distance
from GliomaLib.core.grids import Grid
from GliomaLib.core.resampling import shrunk
from GliomaLib.preparation.intake import standardize_scan
from support.shapes import centred_grid

orders = st.sampled_from(["LPS", "RAS", "SRP", "IAL", "PIR", "ALS"])
ARRAY = np.random.default_rng(0).random((6, 8, 10), np.float32)
GRID = Grid((10, 8, 6), np.array([3.0, -2, 5]), np.diag([0.5, 1, 3]))


@given(orders, orders, st.lists(st.integers(-12, 12), min_size=3, max_size=3))
def test_copying_between_orders_equals_resampling(stored, wanted, shift):
    image = sitk.DICOMOrient(GRID.image(ARRAY), stored)
    whole = Grid.of(sitk.DICOMOrient(image, wanted))
    target = whole.crop(tuple(slice(step, step + 7) for step in shift))
    assert np.array_equal(target.sample(image), target.sample_labels(image, sitk.Transform()))
    assert whole.canonical().matches(GRID)


def test_an_isotropic_grid_covers_the_same_region_and_keeps_voxels_that_are_cubes():
    assert GRID.isotropic(1).corners() == pytest.approx(GRID.corners())
    assert centred_grid(9).isotropic(1).matches(centred_grid(9))
    assert not GRID.shares_lattice(GRID.isotropic(1))


@pytest.mark.parametrize("sigma", [0.7, 1, 2])
def test_gaussian_equals_scipys(sigma):
    array = np.pad(ARRAY, 4)
    assert gaussian(array, sigma) == pytest.approx(ndimage.gaussian_filter(array, sigma, mode="constant"), abs=1e-3)


def test_a_masks_centre_and_signed_distance_equal_scipys():
    mask = np.pad(ARRAY > 0.3, 2)
    assert centre_of(mask) == pytest.approx(ndimage.center_of_mass(mask))
    inside, outside = ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask)
    assert signed_distance(mask) == pytest.approx(np.where(mask, 0.5 - inside, outside - 0.5), abs=1e-5)


@pytest.mark.parametrize("order", ["LPS", "SRP", "IAL"])
@pytest.mark.parametrize("depth", [24, 25, 29])
def test_a_fine_scan_is_shrunk_slab_by_slab_as_if_whole(order, depth):
    grid = Grid((9, 11, depth), np.array([3.0, -2, 5]), np.diag([0.5, 0.9, 0.3]))
    image = grid.image(np.random.default_rng(0).uniform(1, 9, grid.shape).astype(np.float32))
    found, expected = standardize_scan(sitk.DICOMOrient(image, order), "T1"), shrunk(image, 1)
    assert Grid.of(found).matches(Grid.of(expected))
    assert np.array_equal(sitk.GetArrayViewFromImage(found), sitk.GetArrayViewFromImage(expected))


def test_cube_filters_equal_scipys():
    assert np.array_equal(over_cube(ARRAY, np.maximum, 5), ndimage.maximum_filter(ARRAY, 5, mode="nearest"))
    assert over_cube(ARRAY, np.add) == pytest.approx(27 * ndimage.uniform_filter(ARRAY, 3, mode="constant"), abs=1e-4)


def test_halving_and_doubling_do_not_shift_a_ramp():
    ramp = np.indices((8, 8, 8)).sum(axis=0)
    assert double(halve(ramp))[1:-1, 1:-1, 1:-1] == pytest.approx(ramp[1:-1, 1:-1, 1:-1])


@given(st.tuples(*[st.floats(-0.0099, 0.0099)] * 2), st.integers(2, 60))
def test_a_lattice_that_is_nearly_the_same_is_copied_in_its_place(errors, slices):
    """Its first and its last slice each lie up to a hundredth of a voxel off."""
    grid, (first, last) = Grid((2, 2, 70), np.zeros(3), np.eye(3)), errors
    nearly = Grid((2, 2, slices), np.array([0, 0, 5 + first]), np.diag([1, 1, 1 + (last - first) / (slices - 1)]))
    array = np.arange(4 * slices, dtype=np.uint8).reshape(nearly.shape)
    assert np.array_equal(grid.sample_labels(nearly.image(array))[5 : 5 + slices], array)
