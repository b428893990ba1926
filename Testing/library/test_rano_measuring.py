"""What RANO measures and what it does not, on label maps with known answers."""

import numpy as np
import pytest
import SimpleITK as sitk

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.diameters import Line
from GliomaLib.measures.extent import NON_ENHANCING_TITLE, tumour_roles
from GliomaLib.measures.measurement import measure
from GliomaLib.reporting.tables import lesion_rows, volume_rows
from support.data import check_case
from support.shapes import centred_grid, ellipsoid
from support.stories import ball, label_map


def sizes(lesion):
    return lesion.longest.mm, lesion.perpendicular.mm


@pytest.mark.parametrize(
    ("spacing", "thickness"), [((1, 1, 1), 2), ((1, 1, 1), 7), ((0.9, 0.9, 5), 4), ((0.6, 0.6, 2), 5)]
)
def test_a_rim_round_a_cavity_is_not_measurable_even_through_its_roof(spacing, thickness):
    grid = centred_grid(56, spacing)
    masks = {Role.ENHANCING: ellipsoid(grid, 18 + thickness), Role.CAVITY: ellipsoid(grid, 18)}
    found = measure(LabelMap.from_masks(grid, masks))
    assert [row["Measurable"] for row in lesion_rows(found)] == ["no: a rim beside the cavity"]
    assert found.lesions[0].longest.mm == pytest.approx(thickness, abs=2)
    assert found.lesions[0].enhancing_ml == found.volumes["enhancing"]


@pytest.mark.parametrize(("diameter", "measurable"), [(7, False), (11, True), (16, True)])
def test_a_nodule_in_a_rim_is_measured_without_the_rim(diameter, measurable):
    nodule = ball(diameter, x=15 + diameter / 2)
    (lesion,) = measure(label_map(enhancing=ball(35) | nodule, cavity=ball(30))).lesions
    assert lesion.measurable == measurable
    assert sizes(lesion) == pytest.approx((diameter, diameter), abs=2.5)
    assert lesion.measured_ml == pytest.approx(nodule.sum() / 1000, rel=0.35)


def test_two_nodules_in_one_rim_are_two_lesions_that_share_its_volume():
    found = measure(label_map(enhancing=ball(35) | ball(18, x=24) | ball(12, y=-21), cavity=ball(30)))
    assert [lesion.longest.mm for lesion in found.lesions] == pytest.approx([18, 12], abs=2.5)
    assert sum(lesion.ml for lesion in found.lesions) == pytest.approx(found.volumes["enhancing"])


def test_a_lesion_that_merely_touches_a_cavity_keeps_its_diameters():
    small = ball(8, x=19)
    (lesion,) = measure(label_map(enhancing=small, cavity=ball(30))).lesions
    assert lesion.beside_cavity and lesion.why_not_measurable == "a diameter under 10 mm"
    assert sizes(lesion) == pytest.approx((8, 8), abs=1)


def test_the_users_own_lines_mark_a_nodule_in_a_rim():
    lines = Line((19, -6, 0), (19, 6, 0)), Line((14, 0, 0), (24, 0, 0))
    assert measure(label_map(enhancing=ball(38), cavity=ball(30)), corrections=[lines]).lesions[0].measurable


@pytest.mark.parametrize(("slices", "why"), [(1, "on one slice"), (2, "")])
@pytest.mark.parametrize("role", [Role.ENHANCING, Role.WHOLE])
def test_a_lesion_must_be_on_two_slices(role, slices, why):
    grid = centred_grid(30, (1, 1, 5))
    disc = ellipsoid(grid, (10, 10, 99))
    disc[slices:] = False
    assert measure(LabelMap.from_masks(grid, {role: disc})).lesions[0].why_not_measurable == why


@pytest.mark.parametrize(("thickness", "why"), [(5, ""), (7, "a diameter under 14 mm, twice the slices' thickness")])
def test_on_thick_slices_a_lesion_must_be_twice_their_thickness(thickness, why):
    grid = centred_grid(40, (1, 1, thickness))
    (lesion,) = measure(LabelMap.from_masks(grid, {Role.ENHANCING: ellipsoid(grid, (6, 6, 15))})).lesions
    assert lesion.why_not_measurable == why


def test_a_thin_spur_on_a_flair_lesion_hardly_moves_its_product():
    """Were the longest line to move into the spur, its perpendicular would fall from 60 mm to 8."""
    grid = centred_grid(130)
    cross = ellipsoid(grid, (35, 10, 10)) | ellipsoid(grid, (10, 30, 10))
    products = []
    for length in (60, 76):
        spur = ellipsoid(grid, (length / 2, 3, 3), (0, 0, 14)) | ellipsoid(grid, (4, 4, 8), (0, 0, 10))
        products.append(measure(LabelMap.from_masks(grid, {Role.WHOLE: cross | spur})).lesions[0].product)
    assert products == pytest.approx([70 * 60] * 2, rel=0.05)


def test_a_speck_is_counted_but_is_neither_a_lesion_nor_a_region():
    masks = ball(14) | ball(5, x=30)
    found = measure(label_map(enhancing=masks))
    assert (len(found.lesions), len(found.regions), found.volumes["enhancing"]) == (1, 1, masks.sum() / 1000)


@pytest.mark.parametrize(
    ("focus", "extent", "roles"),
    [(5, 20, TUMOUR_ROLES), (8, 50, TUMOUR_ROLES), (8, 20, CORE_ROLES), (11, 80, CORE_ROLES)],
)
def test_a_tumour_enhances_unless_its_enhancement_is_specks_or_both_small_and_a_trifle_of_it(focus, extent, roles):
    assert tumour_roles(label_map(enhancing=ball(focus), oedema=ball(extent))) == roles


def test_a_tumour_that_does_not_enhance_is_measured_by_its_extent_which_is_not_called_oedema():
    found = measure(label_map(enhancing=ball(3), necrosis=ball(12), oedema=ball(30)))
    assert sizes(found.lesions[0]) == pytest.approx((30, 30), abs=1)
    assert [row["Measurable"] for row in lesion_rows(found)] == ["yes, on T2/FLAIR"]
    parts = [row["Part"] for row in volume_rows(found)]
    assert parts == ["Whole tumour", NON_ENHANCING_TITLE, "Enhancing tumour"]
    assert found.as_json()["oedema_ml"] == (ball(30) & ~ball(12)).sum() / 1000


def test_a_real_tumour_without_enhancement_measures_as_its_outline_alone_does():
    image = sitk.ReadImage(check_case("BraTS2021_01484") / "seg.nii.gz", sitk.sitkUInt8)
    parts = measure(LabelMap(image, {1: Role.NECROSIS, 2: Role.OEDEMA, 4: Role.ENHANCING}))
    outline = measure(LabelMap(image != 0, {1: Role.WHOLE}))
    assert (parts.enhances, outline.enhances) == (False, None)
    assert sizes(parts.lesions[0]) == sizes(outline.lesions[0])
    widest = max(np.ptp(np.argwhere(plane), axis=0).max() for plane in sitk.GetArrayFromImage(image) if plane.any())
    assert parts.lesions[0].longest.mm == pytest.approx(widest, rel=0.15)


@pytest.mark.parametrize(("diameter", "codes"), [(60, []), (82.3, ["implausible-cavity"])])
def test_a_cavity_of_292_ml_is_questioned(diameter, codes):
    assert [warning.code for warning in measure(label_map(cavity=ball(diameter))).warnings] == codes
