"""Corrections by click, on a small made brain whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.filters import gaussian
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import NO_ENHANCEMENT, Origin, Provenance
from GliomaLib.core.roles import CORE_ROLES, PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.corrections import made_errors, training
from GliomaLib.segmentation.corrections.graph import VoxelGraph
from GliomaLib.segmentation.corrections.simulated_user import next_click, next_mark
from GliomaLib.workflows.correcting import Action, CompactScans, Correction, click_at, corrected, patch_for

GRID = Grid((120, 100, 70), np.array([-60.0, -50.0, -35.0]), np.eye(3))
MAIN, SECOND, HEALTHY, CYST = (-25, -10, 0), (28, -18, 0), (5, -25, 10), (20, 20, 0)
BULGE = (-25, 12, 0)
AUTOMATIC = Provenance(Origin.AUTOMATIC, "test", checked=True)


def ball(centre, mm):
    return sum(GRID.projected(axis, -at) ** 2 for axis, at in zip(np.eye(3), centre, strict=True)) <= mm**2


def lesion(centre, mm):
    return np.select([ball(centre, 0.4 * mm), ball(centre, 0.7 * mm), ball(centre, mm)], [1, 3, 2]).astype(np.uint8)


BRAIN = sum((GRID.projected(axis, 0) / mm) ** 2 for axis, mm in zip(np.eye(3), (58, 48, 33), strict=True)) <= 1
TRUTH = lesion(MAIN, 18) + lesion(SECOND, 12)
# A ventricle, and a thin channel from the cyst to it
OTHER_FLUID = ball((-3, 24, 0), 8) | np.any([ball((x, 22, 0), 2) for x in range(0, 12)], axis=0)


def made_scans(cyst=(45, 45, 220, 40), names=("t1", "t1c", "t2", "flair")):
    random, channels = np.random.default_rng(0), {}
    tissue = gaussian(random.standard_normal(GRID.shape, np.float32), 2)
    levels = {"t1": (65, 88, 88), "t1c": (68, 88, 190), "t2": (200, 160, 150), "flair": (140, 165, 155)}
    for (name, parts), fluid, own in zip(levels.items(), (45, 45, 220, 40), cyst, strict=True):
        scan = np.where(TRUTH > 0, np.array((0, *parts))[TRUTH], 100 + 10 * tissue / tissue.std())
        scan[OTHER_FLUID], scan[ball(CYST, 11)] = fluid, own
        channels[name] = (gaussian(scan, 0.7) + 3 * random.standard_normal(GRID.shape, np.float32)) * BRAIN
    return CompactScans.of(Study(GRID, {name: channels[name] for name in names}, BRAIN, GRID, ()))


@pytest.fixture(scope="module")
def scans():
    return made_scans()


def result(values):
    return LabelMap(GRID.image(values.astype(np.uint8)), dict(enumerate(PART_ROLES, 1)), AUTOMATIC)


def after(action, point, labels, scans, **more):
    probability = GRID.image(gaussian(labels.on(GRID).mask(*TUMOUR_ROLES), 1))
    return corrected(labels, [Correction(action, point)], scans, probability, **more)


def array(labels):
    return sitk.GetArrayFromImage(labels.image)


@pytest.mark.parametrize("offset", [0, 6, 10], ids=["necrosis", "enhancing", "oedema"])
def test_add_brings_in_a_missed_lesion_with_its_parts(scans, offset):
    before = lesion(MAIN, 18)
    fixed = after(Action.ADD, np.add(SECOND, (0, offset, 0)), result(before), scans)
    new = array(fixed) * (before == 0)
    assert np.array_equal(array(fixed) - new, before)
    assert dice(new > 0, ball(SECOND, 12)) > 0.85
    assert min(dice(new == value, lesion(SECOND, 12) == value) for value in (1, 2, 3)) > 0.65
    assert fixed.provenance == AUTOMATIC.edited()


def test_add_brings_in_a_lobe_and_no_other_lesion(scans):
    lobe = ball(MAIN, 18) & (GRID.projected(np.array([0, 1, 0]), 0) > -6)
    before = lesion(MAIN, 18) * ~lobe
    new = (array(after(Action.ADD, (-25, 1, 0), result(before), scans)) > 0) & (before == 0)
    assert dice(new, lobe) > 0.8 and not new[ball(SECOND, 12)].any()


def test_add_starts_a_tumour_where_none_was_found(scans):
    nothing = LabelMap(GRID.image(np.zeros(GRID.shape, np.uint8)), {1: Role.WHOLE})
    found = corrected(nothing, [Correction(Action.ADD, MAIN)], scans)
    assert found.roles == {1: Role.WHOLE} and dice(found.mask(Role.WHOLE), ball(MAIN, 18)) > 0.85


def test_add_in_healthy_brain_does_little(scans):
    assert 0 < patch_for(Correction(Action.ADD, HEALTHY), result(TRUTH), scans).ml < 2


@pytest.mark.parametrize("offset", [0, 5, 7])
def test_remove_takes_a_separate_piece_whole(scans, offset):
    labels = result(np.where(ball(HEALTHY, 7), 2, TRUTH))
    assert np.array_equal(array(after(Action.REMOVE, np.add(HEALTHY, (offset, 0, 0)), labels, scans)), TRUTH)


def test_remove_takes_a_piece_that_looks_like_the_tumour(scans):
    assert np.array_equal(array(after(Action.REMOVE, SECOND, result(TRUTH), scans)), lesion(MAIN, 18))


@pytest.mark.parametrize("offset", [0, 3])
def test_remove_takes_a_whole_nodule_out_of_the_oedema(scans, offset):
    nodule, oedema = ball((-25, -10, 10), 4), 2 * ball(MAIN, 18)
    left = array(after(Action.REMOVE, (-25, -10 + offset, 10), result(oedema + nodule), scans))
    assert np.array_equal(left, oedema * ~nodule)


HALF = GRID.projected(np.array([0, 1, 0]), 0) > MAIN[1]


@pytest.mark.parametrize(
    ("true", "given", "offset"), [(3, 1, 10), (3, 2, 10), (1, 3, 4), (1, 2, 4), (2, 1, 15), (2, 3, 15)]
)
def test_a_mark_mends_the_part_and_nothing_else(scans, true, given, offset):
    wrong = (lesion(MAIN, 18) == true) & HALF
    before = np.where(wrong, given, TRUTH)
    mark = Correction(Action.MARK, tuple(np.add(MAIN, (0, offset, 0))), PART_ROLES[true - 1])
    fixed = corrected(result(before), [mark], scans)
    changed = array(fixed) != before
    assert dice(changed, wrong) > 0.8 and (array(fixed)[changed] == true).all()
    assert np.array_equal(array(fixed) > 0, TRUTH > 0) and not changed[ball(SECOND, 12)].any()
    assert fixed.provenance == AUTOMATIC.edited()


def test_a_mark_against_the_scans_changes_only_what_lies_beside_it(scans):
    point = np.add(MAIN, (0, 10, 0))
    changed = array(corrected(result(TRUTH), [Correction(Action.MARK, tuple(point), Role.OEDEMA)], scans)) != TRUTH
    assert changed.sum() > 100 and not changed[~ball(point, 9)].any()


def test_a_mark_takes_enhancement_only_where_it_is_placed_in_enhancement(scans):
    before = np.where(lesion(MAIN, 18) == 1, 3 - HALF, TRUTH)
    in_oedema, in_enhancement = (
        array(
            corrected(result(before), [Correction(Action.MARK, tuple(np.add(MAIN, (0, y, 0))), Role.NECROSIS)], scans)
        )
        for y in (4, -4)
    )
    assert np.array_equal(in_oedema == 3, before == 3) and (in_oedema != before).sum() > 400
    assert (in_enhancement[before == 3] == 1).sum() > 400


@pytest.mark.parametrize(
    ("point", "whole", "message"),
    [
        (HEALTHY, False, "is not in the tumour"),
        (MAIN, False, "is necrosis and non-enhancing core already"),
        (MAIN, True, "whole tumour alone"),
    ],
)
def test_a_mark_that_makes_no_sense_is_refused(scans, point, whole, message):
    labels = replace(result(TRUTH > 0), roles={1: Role.WHOLE}) if whole else result(TRUTH)
    with pytest.raises(GliomaError, match=message):
        patch_for(Correction(Action.MARK, point, Role.NECROSIS), labels, scans)


def test_marked_enhancement_answers_the_warning_that_nothing_enhances(scans):
    labels = replace(result(2 * ball(MAIN, 18)), provenance=AUTOMATIC.warned([NO_ENHANCEMENT]))
    assert corrected(labels, [click_at(Action.MARK, (25, 0, 0), "Enhancing")], scans).provenance.warnings == ()


def test_remove_takes_a_bulge_and_not_the_tumour_that_it_touches(scans):
    bulge = ball(BULGE, 10) & (TRUTH == 0)
    left = array(after(Action.REMOVE, (-25, 15, 0), result(TRUTH + 2 * bulge), scans)) > 0
    assert left[bulge].mean() < 0.2 and left[TRUTH > 0].mean() > 0.98


@pytest.mark.parametrize("cyst", [(45, 45, 220, 40), (70, 70, 220, 190)], ids=["dark", "bright"])
def test_a_cavity_is_no_tumour_and_does_not_leak_into_the_ventricle(cyst):
    labels = result(np.where(ball(CYST, 13), 1, TRUTH))
    marked = after(Action.CAVITY, (24, 18, 2), labels, made_scans(cyst))
    cavity = array(marked) == 4
    assert marked.roles[4] is Role.CAVITY and dice(cavity, ball(CYST, 11)) > 0.9
    assert not cavity[ball((-3, 24, 0), 8)].any()
    assert np.array_equal(array(marked)[~cavity], array(labels)[~cavity])


@pytest.mark.parametrize("cyst", [(45, 45, 220, 40), (55, 55, 220, 190)], ids=["dark", "bright"])
def test_add_brings_in_a_missed_cyst_as_core_and_not_the_ventricle(cyst):
    labels = result(TRUTH)
    added = array(after(Action.ADD, CYST, labels, made_scans(cyst))) - array(labels)
    assert min(dice(added == 1, ball(CYST, 11)), dice(added > 0, ball(CYST, 11))) > 0.9
    assert not added[ball((-3, 24, 0), 8)].any()


def test_does_not_enhance_keeps_the_outline_and_gives_a_core(scans):
    labels = result(np.where(ball(MAIN, 18), np.where(ball((-25, 5, 0), 3), 3, 2), 0))
    switched = after(Action.NON_ENHANCING, (), labels, scans)
    assert not switched.mask(Role.ENHANCING).any()
    assert np.array_equal(array(switched) > 0, ball(MAIN, 18))
    assert switched.mask(*CORE_ROLES)[ball(MAIN, 7)].all() and dice(array(switched) == 1, ball(MAIN, 14)) > 0.75
    assert patch_for(Correction(Action.NON_ENHANCING), switched, scans).ml == 0


CLICKS = [(Action.ADD, SECOND), (Action.REMOVE, (-25, 15, 0)), (Action.CAVITY, CYST), (Action.NON_ENHANCING, ())]
FLAWED = np.maximum(lesion(MAIN, 18), 2 * (ball(BULGE, 10) & (TRUTH == 0)))


@pytest.mark.parametrize(("action", "point"), CLICKS)
def test_protected_voxels_and_the_users_own_segments_never_change(scans, action, point):
    protected, own = GRID.projected(np.array([0, 0, 1]), 0) > 3, GRID.projected(np.array([0, 0, 1]), 0) == -4
    before = np.where(own, 9, FLAWED)
    changed = array(after(action, point, result(before), scans, protected=GRID.image(protected))) != before
    assert changed.any() and not changed[protected | own].any()


@pytest.mark.parametrize(("action", "point"), CLICKS)
def test_the_storage_of_the_labels_makes_no_difference(scans, action, point):
    labels = result(FLAWED)
    expected = after(action, point, labels, scans)
    turned = Grid((70, 120, 100), GRID.points(np.array([69, 0, 0])), np.array([[0, 1, 0], [0, 0, 1], [-1.0, 0, 0]]))
    assert expected.same_voxels(after(action, point, labels.on(turned), scans))

    stored = CompactScans.from_stacked(scans.stacked(), GRID, scans.contrasts)
    patch = patch_for(Correction(action, point), labels.cropped(), stored, GRID.image(gaussian(FLAWED > 0, 1)))
    assert expected.same_voxels(patch.applied_to(labels))
    assert np.count_nonzero(array(expected) != FLAWED) == np.count_nonzero(patch.changed)

    turn = np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]]) * (0.8, 0.8, 4)
    thick = Grid((170, 150, 18), -turn @ (85, 75, 9), turn)
    found = array(after(action, point, labels.on(thick), scans)) != array(labels.on(thick))
    assert dice(found, array(expected.on(thick)) != array(labels.on(thick))) > 0.8


def test_flair_alone_is_enough():
    labels = LabelMap(GRID.image(ball(MAIN, 18)), {1: Role.WHOLE})
    found = corrected(labels, [Correction(Action.ADD, SECOND)], made_scans(names=["flair"]))
    assert found.values == [1] and dice(array(found) > 0, TRUTH > 0) > 0.95


@pytest.mark.parametrize(
    ("action", "point", "message"),
    [
        (Action.ADD, (58, 48, 33), "R, A, S = -58, -48, 33 mm is outside the brain"),
        (Action.CAVITY, (0, 1e300, 0), "outside the brain"),
        (Action.REMOVE, (500, 0, 0), "outside the brain"),
        (Action.REMOVE, HEALTHY, "not in the tumour"),
        (Action.ADD, MAIN, "in the tumour already"),
        (Action.CAVITY, HEALTHY, "looks like healthy brain"),
    ],
)
def test_a_click_that_makes_no_sense_is_refused(scans, action, point, message):
    labels = LabelMap.from_masks(GRID, {Role.WHOLE: TRUTH > 0, Role.CAVITY: ball(CYST, 11)})
    with pytest.raises(GliomaError, match=message) as raised:
        patch_for(Correction(action, point), labels, scans)
    assert raised.value.settings == (action.value,)


def test_does_not_enhance_answers_the_warning_that_nothing_enhances(scans):
    labels = replace(result(2 * ball(MAIN, 18)), provenance=AUTOMATIC.warned([NO_ENHANCEMENT]))
    assert corrected(labels, [Correction(Action.NON_ENHANCING)], scans).provenance.warnings == ()


def test_does_not_enhance_needs_parts_but_no_tumour(scans):
    with pytest.raises(GliomaError, match="whole tumour alone"):
        after(Action.NON_ENHANCING, (), replace(result(TRUTH > 0), roles={1: Role.WHOLE}), scans)
    assert after(Action.NON_ENHANCING, (), result(0 * TRUTH), scans).provenance == AUTOMATIC


@pytest.mark.parametrize("point", ["123", (1, 2), (1, 2, 3, 4), (1, 2, "x"), (1, 2, float("nan")), 5, None])
def test_a_point_is_three_numbers(point):
    with pytest.raises(GliomaError, match="three numbers"):
        click_at(Action.ADD, point)


def test_paths_and_walks_match_dense_linear_algebra():
    random = np.random.default_rng(0)
    mask = ndimage.binary_dilation(np.pad([[[True]]], 2), iterations=2)
    graph, voxels = VoxelGraph(mask), np.argwhere(mask)
    costs, edges = random.uniform(0.1, 1, len(graph.first)), np.zeros((graph.count,) * 2)
    edges[graph.first, graph.second] = edges[graph.second, graph.first] = costs
    assert np.array_equal(edges > 0, np.abs(voxels[:, None] - voxels).sum(axis=2) == 1)
    source = np.arange(graph.count) == 3
    lengths = np.where(source, 0, np.inf)
    for _ in voxels:
        lengths = np.minimum(lengths, (np.where(edges > 0, edges, np.inf) + lengths).min(axis=1))
    assert graph.shortest(3, costs) == pytest.approx(lengths)
    visits = np.linalg.solve(np.diag(edges.sum(axis=1) + 0.01) - edges, source)
    assert graph.visits(source, costs, 0.01) == pytest.approx(visits / visits.max())


def test_the_simulated_user_clicks_in_the_middle_of_the_largest_error():
    assert next_click(FLAWED > 0, TRUTH > 0, BRAIN, GRID) == Correction(Action.ADD, SECOND)
    assert next_click(TRUTH > 0, ball(MAIN, 19), BRAIN, GRID) == Correction(Action.REMOVE, SECOND)
    assert next_click(TRUTH > 0, TRUTH > 0, BRAIN, GRID) is None
    assert next_mark(np.where(ball(SECOND, 4), 2, TRUTH), TRUTH, GRID) == Correction(Action.MARK, SECOND, Role.NECROSIS)
    assert next_mark(lesion(MAIN, 18), TRUTH, GRID) is None


def test_fitting_learns_the_errors_that_it_is_shown(scans):
    probability = gaussian(FLAWED > 0, 1)
    clicks = list(training.examples(scans, probability, TRUTH > 0))
    fitted = {kind: training.fit([each for each in clicks if each.kind == kind]) for kind in ("add", "remove")}
    later = list(training.later_examples(scans, probability, TRUTH > 0, fitted))[:2]
    assert [each.kind for each in later] == ["add", "remove"]
    for each in later:
        assert dice(fitted[each.kind].probability(each.table) > 0.5, each.wrong > 0.5) > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_another_rater_redraws_part_of_one_part_and_keeps_the_outline(scans, seed):
    truth, box = TRUTH.astype(np.uint8), (slice(None),) * 3
    redrawn = list(made_errors.as_other_raters(scans, box, truth, np.random.default_rng(seed)))
    assert len(redrawn) == 3
    for other in redrawn:
        (part,) = np.unique(truth[other != truth])
        assert np.array_equal(other > 0, truth > 0) and 0.02 < (other != truth)[truth == part].mean() < 0.71


def test_marks_are_fitted_to_the_voxels_that_have_the_wrong_part(scans):
    before = np.where((TRUTH == 3) & HALF, 1, TRUTH).astype(np.uint8)
    marks = [each for each in training.mark_examples(scans, before, TRUTH) if each.kind == "enhancing"]
    assert dice(training.fit(marks).probability(marks[0].table) > 0.5, marks[0].wrong > 0.5) > 0.9
