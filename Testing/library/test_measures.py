import json

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from GliomaLib.anatomy.midline import Midline
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import Role
from GliomaLib.imaging.label_files import write_labels
from GliomaLib.measures.diameters import Line
from GliomaLib.measures.measurement import measure
from GliomaLib.measures.rano import PRODUCT_LIMITS, VOLUME_LIMITS, Change, size_category, size_change
from support.shapes import centred_grid, ellipsoid, ellipsoid_errors, tumour

GRID = centred_grid(100)


def enhancing(mask, grid=GRID, **others):
    return LabelMap.from_masks(
        grid, {Role.ENHANCING: mask, **{Role[name.upper()]: part for name, part in others.items()}}
    )


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(1, 1, 1), (0.5, 0.5, 1), (0.9, 0.9, 3), (0.7, 0.7, 5), (1.2, 1, 1)]),
    st.sampled_from(["LPS", "RAS", "SRP"]),
    st.booleans(),
)
def test_rotated_ellipsoids_are_within_1_percent_and_1_mm(seed, spacing, order, oblique):
    grid = centred_grid(70, spacing, Rotation.from_euler("x", 0.2).as_matrix() if oblique and spacing[2] < 3 else None)
    diameters, volume = ellipsoid_errors(grid, seed, (24, 16, 14), order)
    assert diameters <= 1
    assert volume <= (0.01 if spacing[2] < 5 else 0.02)  # Six slices of 5 mm hold no more of the shape.


def test_lines_cross_necrosis_inside_a_ring_but_not_a_cavity_or_a_core_that_does_not_enhance():
    ring, centre = ellipsoid(GRID, 15.2), ellipsoid(GRID, 11)
    tail = ellipsoid(GRID, (12, 5, 5), (25, 0, 0)) & ~ring
    assert measure(enhancing(ring, necrosis=centre | tail)).lesions[0].longest.mm == pytest.approx(30.4, abs=1.5)
    around_cavity = measure(enhancing(ring, cavity=centre)).lesions[0]
    assert around_cavity.longest.mm == pytest.approx(2 * np.sqrt(15**2 - 11**2) + 4, abs=5)
    assert around_cavity.longest.mm < 28


def test_a_hair_of_length_does_not_decide_between_a_thin_slice_and_a_wide_one():
    stem = ellipsoid(GRID, (3, 3, 12))
    for thin in (43.6, 45.4):
        shape = ellipsoid(GRID, (thin, 9, 6), (0, 0, -10)) | ellipsoid(GRID, (44.6, 20, 6), (0, 0, 10)) | stem
        (lesion,) = measure(enhancing(shape)).lesions
        assert (lesion.longest.mm, lesion.perpendicular.mm) == pytest.approx((89.2, 40), abs=1)


def test_lesions_come_largest_first_with_their_side():
    masks = ellipsoid(GRID, 4, (-30, 0, 0)) | ellipsoid(GRID, 9, (30, 0, 0)) | ellipsoid(GRID, 6)
    lesions = measure(enhancing(masks), Midline(np.array([1, 0, 0]), 0)).lesions
    assert [(lesion.side, lesion.measurable) for lesion in lesions] == [
        ("left", True),
        ("both", True),
        ("right", False),
    ]


def test_a_correction_replaces_the_diameters_of_its_own_lesion():
    labels = enhancing(ellipsoid(GRID, 12, (-25, 0, 0)) | ellipsoid(GRID, 8, (25, 0, 0)))
    lesions = measure(labels, corrections=[(Line((25, -3, 0), (25, 3, 0)), Line((20, 0, 0), (30, 0, 0)))]).lesions
    assert [(lesion.corrected, round(lesion.longest.mm), lesion.measurable) for lesion in lesions] == [
        (False, 24, True),
        (True, 10, False),
    ]


def test_what_the_segments_cannot_tell_is_null(glioma, tmp_path):
    sitk.WriteImage(GRID.image(ellipsoid(GRID, 10)), tmp_path / "one.nii")
    found = json.loads(glioma("measure", tmp_path / "one.nii", "--json").out)
    assert found["whole_ml"] == ellipsoid(GRID, 10).sum() / 1000
    assert found["core_ml"] is found["enhancing_ml"] is found["lesions"] is None

    sitk.WriteImage(GRID.image(ellipsoid(GRID, 10) * np.uint8(2) + ellipsoid(GRID, 6)), tmp_path / "two.nii")
    assert "--oedema-labels" in glioma("measure", tmp_path / "two.nii", code=2).err
    assert (
        json.loads(glioma("measure", tmp_path / "two.nii", "--enhancing-labels", 3, "--json").out)["whole_ml"] is None
    )
    found = json.loads(
        glioma(
            "measure",
            tmp_path / "two.nii",
            *["--necrosis-labels", "1", "--oedema-labels", "2", "--enhancing-labels", "3", "--json"],
        ).out
    )
    assert (found["core_ml"], found["necrosis_ml"]) == (ellipsoid(GRID, 6).sum() / 1000, 0)
    assert found["lesions"][0]["measurable"] is True


def test_the_command_measures_a_core_that_does_not_enhance_and_refuses_what_it_cannot_mean(
    glioma, phantom_folder, tmp_path
):
    write_labels(enhancing(ellipsoid(GRID, 1, 500), necrosis=ellipsoid(GRID, 9)), tmp_path / "plain.nii")
    assert json.loads(glioma("measure", tmp_path / "plain.nii", "--json").out)["lesions"][0]["measurable"] is False
    write_labels(
        enhancing(ellipsoid(GRID, 9, (-40, 40, 40)), GRID.moved(np.eye(4) + 200 * np.eye(4, k=3))), tmp_path / "far.nii"
    )
    assert (
        "outside the head" in glioma("measure", tmp_path / "far.nii", "--scan", phantom_folder / "t1.nii", code=2).err
    )
    write_labels(tumour(GRID, ellipsoid(GRID, 9)), tmp_path / "grown.nii")
    assert "not a prediction" in glioma("measure", tmp_path / "grown.nii", code=2).err
    assert "like a scan" in glioma("measure", phantom_folder / "t1.nii", code=2).err


def test_empty_and_tiny_segments_are_measured():
    assert measure(enhancing(np.zeros(GRID.shape, bool))).as_json()["lesions"] == []
    thread = np.zeros(GRID.shape, bool)
    thread[20:60, 50, 50] = True
    assert measure(enhancing(thread)).lesions[0].longest.mm < 2


@pytest.mark.parametrize(
    ("later", "limits", "category"),
    [
        (125, PRODUCT_LIMITS, "progression"),
        (124, PRODUCT_LIMITS, "stable"),
        (50, PRODUCT_LIMITS, "partial"),
        (139, VOLUME_LIMITS, "stable"),
        (140, VOLUME_LIMITS, "progression"),
        (36, VOLUME_LIMITS, "stable"),
        (35, VOLUME_LIMITS, "partial"),
    ],
)
def test_ranos_size_rules(later, limits, category):
    assert size_category(Change(100, later), limits).startswith(category)


def test_the_complete_response_range_needs_all_enhancement_gone():
    earlier = measure(enhancing(ellipsoid(GRID, 9, (-25, 0, 0))))
    elsewhere, nothing = (measure(enhancing(ellipsoid(GRID, 3, (x, 0, 0)))) for x in (25, 500))
    assert set(size_change(earlier, elsewhere).categories().values()) == {"partial-response range"}
    assert set(size_change(earlier, nothing).categories().values()) == {"complete-response range"}


def test_a_target_is_followed_below_10_mm_and_a_new_lesion_is_counted_apart():
    earlier = measure(enhancing(ellipsoid(GRID, 5.5, (-25, 0, 0))))
    change = size_change(
        earlier, measure(enhancing(ellipsoid(GRID, 4.5, (-25, 0, 0)) | ellipsoid(GRID, 9, (25, 0, 0))))
    )
    assert change.product.percent == pytest.approx(-33, abs=8)
    assert change.new_lesions == 1
    assert size_change(measure(enhancing(ellipsoid(GRID, 3))), earlier).categories()["product"].startswith("none")
