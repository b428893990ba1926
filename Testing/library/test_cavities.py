"""Simulated resections and cysts, and what becomes of the fluid that the network finds."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.filters import gaussian, largest_component
from GliomaLib.core.grids import Grid
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.measures.overlap import dice
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.field import Source, field_of
from GliomaLib.segmentation.network.cleanup import label_parts, prediction_from
from GliomaLib.segmentation.network.model import RELABELING
from GliomaLib.segmentation.network.surgery_blind import keep_fluid_in_tumour
from GliomaLib.segmentation.relabeling import ENHANCING
from GliomaLib.simulation.fluid_spaces import add_cyst
from GliomaLib.simulation.resection import regrow, resect
from GliomaLib.simulation.tissue import Tissue, fluid_levels
from GliomaLib.workflows.correcting import Action, CompactScans, Correction, corrected, patch_for, with_operated

SHAPE, MIDDLE = (64, 64, 96), (32, 32, 32)
VENTRICLE_AT = (32, 32, 66)
GRID = Grid(SHAPE[::-1], np.zeros(3), np.eye(3))
FLUID = {"t1": -3.0, "t1c": -3.0, "t2": 4.0, "flair": -3.0}


def ball(centre, radius):
    return radius >= np.linalg.norm(np.indices(SHAPE).T - centre, axis=-1).T


WHOLE, CORE, VENTRICLE, BRAIN = ball(MIDDLE, 20), ball(MIDDLE, 12), ball(VENTRICLE_AT, 9), ball((32, 32, 46), 46)


def tissue():
    scans = {name: (0.1 + level * VENTRICLE + 2 * WHOLE) * BRAIN for name, level in FLUID.items()}
    masks = BRAIN, WHOLE, CORE, CORE & ~ball(MIDDLE, 8), np.zeros(SHAPE)
    return Tissue({name: scan.astype("f") for name, scan in scans.items()}, *(m.astype("f") for m in masks), FLUID)


def test_the_fluids_levels_are_those_of_the_ventricles():
    levels = fluid_levels(tissue().scans, BRAIN & ~WHOLE)
    assert levels == pytest.approx({name: level + 0.1 for name, level in FLUID.items()})


@pytest.mark.parametrize("seed", range(8))
def test_a_resection_keeps_the_labels_nested_and_spares_what_is_not_brain(seed):
    after = tissue()
    resect(after, np.array(MIDDLE), np.random.default_rng(seed))
    cavity = after.cavity > 0.5
    assert cavity[WHOLE].sum() > 200 and cavity[VENTRICLE].mean() < 0.3 and not cavity[~BRAIN].any()
    assert (after.enhancing <= after.core).all() and (after.core <= after.whole).all()
    assert (after.whole + after.cavity).max() < 1.001
    assert after.enhancing.sum() < 0.7 * tissue().enhancing.sum()
    for name, scan in after.scans.items():
        assert not scan[~BRAIN].any() and (scan != tissue().scans[name])[cavity].all()


@pytest.mark.parametrize("seed", range(8))
def test_tumour_regrows_in_the_wall_thicker_than_a_lining_and_brighter_than_before_the_agent(seed):
    after, cavity = tissue(), ball(MIDDLE, 10)
    after.cavity[:], after.core[:], after.enhancing[:], after.whole[cavity] = cavity, 0, 0, 0
    regrow(after, seed % 2 == 0, np.random.default_rng(seed))
    wall = after.enhancing > 0.5
    assert (wall & ~ball(MIDDLE, 12)).sum() > 100 and not wall[~ball(MIDDLE, 25)].any()
    assert (after.scans["t1c"] - after.scans["t1"])[wall].mean() > 0.5
    assert (after.enhancing <= after.core).all() and (after.core <= after.whole).all()
    assert (after.cavity == cavity).all() and not after.whole[cavity].any()


def test_a_lining_is_under_2_mm_thick_and_changes_no_label():
    lined_mm3 = []
    for seed in range(8):
        bare, lined = tissue(), tissue()
        for each in (bare, lined):
            resect(each, np.array(MIDDLE), np.random.default_rng(seed), lined=each is lined)
        brighter = lined.scans["t1c"] - bare.scans["t1c"]
        lining = brighter > max(0.5 * brighter.max(), 0.1)
        assert (ndimage.distance_transform_edt(lined.cavity <= 0.5)[lining] < 2).all()
        assert (lined.enhancing == bare.enhancing).all() and (lined.whole == bare.whole).all()
        lined_mm3.append(lining.sum())
    assert max(lined_mm3) > 500 and min(lined_mm3) == 0


@pytest.mark.parametrize("bled", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_cyst_is_core_and_takes_nothing_from_the_tumour(seed, bled):
    before, after = tissue(), tissue()
    cyst = add_cyst(after, bled, np.random.default_rng(seed)) > 0.95
    assert cyst.sum() > 100 and (after.core[cyst] > 0.95).all() and (after.enhancing[cyst] < 0.1).all()
    assert (after.whole >= before.whole).all() and not after.cavity.any()
    assert (after.enhancing <= after.core).all() and (after.core <= after.whole).all()
    t1, t1c = (after.scans[name][cyst].mean() for name in ("t1", "t1c"))
    if bled:
        assert t1 > 0 and t1c < 1.2 * t1  # Bright before the contrast agent too
    else:
        assert t1 < -0.5 and t1c < -0.5


@pytest.fixture(scope="module")
def study():
    return Study(
        GRID, {name: tissue().scans[name] - np.float32(5) * CORE for name in ("t1c", "flair")}, BRAIN, GRID, ()
    )


def field_for(study, operated, confidence=1.0, centre=MIDDLE):
    """A network of 0.2.0 is sure of a shell of oedema, and as sure as `confidence` of a cavity."""
    cavity = confidence * ball(centre, 12 if centre == MIDDLE else 9)
    regions = np.array([WHOLE * (1 - cavity), np.zeros(SHAPE), np.zeros(SHAPE), cavity], np.float32)
    study = replace(study, operated=operated)
    if not operated:
        keep_fluid_in_tumour(regions)
    prediction = prediction_from(regions, study, RELABELING, has_parts=True)
    return field_of(prediction, study, 0.5, Source("network", ("t1c", "flair"), operated=operated))


def codes(labels):
    return [warning.code for warning in labels.provenance.warnings if "cavity" in warning.code]


def test_after_surgery_a_cavity_is_no_tumour_at_any_theta(study):
    field = field_for(study, True)
    for theta in (0, 0.5, 1):
        labels = field.labels(theta)
        assert labels.roles[4] is Role.CAVITY and codes(labels) == [] and labels.provenance.operated
        assert (
            labels.mask(Role.CAVITY)[ball(MIDDLE, 11)].all() and not labels.mask(Role.CAVITY)[~ball(MIDDLE, 13)].any()
        )
    assert not sitk.GetArrayFromImage(field.probability)[sitk.GetArrayFromImage(field.cavity) > 0].any()


@pytest.mark.parametrize(("operated", "asked"), [(None, ["possible-cavity"]), (False, [])])
def test_without_stated_surgery_fluid_in_a_tumour_is_core_and_fluid_elsewhere_is_nothing(study, operated, asked):
    inside, outside = (field_for(study, operated, centre=centre).labels() for centre in (MIDDLE, VENTRICLE_AT))
    assert inside.mask(Role.NECROSIS)[ball(MIDDLE, 11)].all() and inside.mask(*TUMOUR_ROLES)[ball(MIDDLE, 19)].all()
    assert not outside.mask(*Role)[VENTRICLE].any()
    for labels in (inside, outside):
        assert not labels.has_role(Role.CAVITY) and codes(labels) == asked and labels.provenance.operated is operated


def test_doubtful_fluid_is_no_cavity_and_raises_no_question(study):
    told, untold = (field_for(study, operated, 0.3).labels() for operated in (True, None))
    assert told.mask(*TUMOUR_ROLES)[CORE].all() and codes(told) == ["cavity-not-found"] and codes(untold) == []


def test_what_may_be_tumour_or_cavity_leaves_no_hole(study):
    torn = 0.48 * ball(MIDDLE, 8)
    regions = np.array([WHOLE - 1.1 * torn, np.zeros(SHAPE), np.zeros(SHAPE), torn], np.float32)
    assert (prediction_from(regions, replace(study, operated=True), RELABELING, True).probability[CORE] > 0.5).all()


def test_a_cavity_does_not_erode_the_tumour_in_its_wall(study):
    cavity = ball(MIDDLE, 12)
    wall = ball(MIDDLE, 14.2) & ~cavity
    regions = np.array([0.97 * wall] * 3 + [cavity], np.float32)
    prediction = prediction_from(regions, replace(study, operated=True), RELABELING, True)
    assert ((prediction.probability > 0.5) & (prediction.parts == ENHANCING))[wall].mean() > 0.8


@pytest.mark.parametrize(
    ("radius", "probability", "stays"), [(7, 0.95, True), (7, 0.88, True), (7, 0.82, False), (3, 0.95, False)]
)
def test_doubtful_enhancement_takes_no_sure_nodule_with_it(radius, probability, stays):
    nodule = ball(MIDDLE, radius)
    regions = np.array([WHOLE, WHOLE, np.where(nodule, probability, 0.5) * WHOLE, np.zeros(SHAPE)])
    assert (label_parts(regions, regions[0])[nodule] == ENHANCING).all() == stays


def test_a_sure_nodule_does_not_bring_a_doubtful_lining_with_it():
    lining, nodule = ball(MIDDLE, 18) & ~ball(MIDDLE, 17), ball((32, 32, 46), 5)
    regions = np.array([WHOLE, WHOLE, np.maximum(0.95 * nodule, 0.6 * lining), np.zeros(SHAPE)])
    enhances = label_parts(regions, regions[0]) == ENHANCING
    assert enhances[nodule].all() and enhances[lining].mean() < 0.2


def test_an_answer_takes_the_place_of_the_question(study):
    asked = field_for(study, None).labels()
    assert [codes(with_operated(asked, answer)) for answer in (False, True)] == [[], ["cavity-not-found"]]
    marked = corrected(asked, [Correction(Action.CAVITY, MIDDLE)], CompactScans.of(study))
    assert marked.mask(Role.CAVITY)[ball(MIDDLE, 10)].all() and codes(marked) == []
    assert [codes(with_operated(marked, answer)) for answer in (False, True)] == [["cavity-found"], []]
    with pytest.raises(GliomaError, match="is in a cavity"):
        patch_for(Correction(Action.MARK, MIDDLE, Role.ENHANCING), marked, CompactScans.of(study))
    checked = replace(asked, provenance=replace(asked.provenance, checked=True, operated=False))
    assert [with_operated(checked, answer).provenance.checked for answer in (False, True)] == [True, False]


def test_a_mark_rescues_a_nodule_that_a_cavity_has_swallowed_and_leaves_the_fluid(study):
    nodule, labels = ball((32, 32, 39), 4), field_for(study, True).labels()
    scans = CompactScans.of(replace(study, channels=study.channels | {"t1c": study.channels["t1c"] + 8 * nodule}))
    assert labels.mask(Role.CAVITY)[nodule].all()
    marked = corrected(labels, [Correction(Action.MARK, (39, 32, 32), Role.ENHANCING)], scans)
    assert dice(marked.mask(Role.ENHANCING), nodule) > 0.9
    assert marked.mask(Role.CAVITY)[ball((32, 32, 27), 5)].all()
    for point, part in (((39, 32, 32), Role.OEDEMA), ((27, 32, 32), Role.ENHANCING)):
        with pytest.raises(GliomaError, match="is in a cavity"):
            patch_for(Correction(Action.MARK, point, part), labels, scans)


def test_no_click_fills_a_real_ventricle(real_scans, real_labels):
    study = prepare_study(real_scans)
    whole, scans = real_labels.on(study.grid).mask(*TUMOUR_ROLES), CompactScans.of(study)
    deep = gaussian(study.brain, 12) > 0.97
    ventricle = largest_component(
        deep & ~whole & (gaussian(study.channels["t1"], 1.5) < 0.55 * np.median(study.channels["t1"][deep]))
    )
    assert ventricle.sum() > 1000
    point = tuple(study.grid.points(np.array(np.unravel_index(gaussian(ventricle, 2).argmax(), ventricle.shape))))
    with pytest.raises(GliomaError, match="is in a ventricle"):
        patch_for(Correction(Action.CAVITY, point), real_labels, scans)
    assert patch_for(Correction(Action.ADD, point), real_labels, scans).ml < 1


@pytest.mark.parametrize("action", [Action.ADD, Action.REMOVE])
def test_one_click_takes_back_a_false_cavity(study, action):
    before = field_for(study, True).labels()
    after, cavity = corrected(before, [Correction(action, MIDDLE)], CompactScans.of(study)), before.mask(Role.CAVITY)
    assert not after.mask(Role.CAVITY).any() and codes(after) == []
    assert np.array_equal(after.mask(Role.NECROSIS), cavity & (action is Action.ADD))
    assert np.array_equal(after.mask(*TUMOUR_ROLES)[~cavity], before.mask(*TUMOUR_ROLES)[~cavity])
