from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from threadpoolctl import threadpool_info, threadpool_limits

from GliomaLib.core.filters import gaussian
from GliomaLib.core.grids import Grid
from GliomaLib.core.provenance import Caveat, Origin
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.workflows.correcting import Action, Correction, click_at, corrected
from support.shapes import ellipsoid

# In RAS. The phantom's tumour is missed, and two false pieces are found instead.
TUMOUR, FALSE, OTHER, OUTSIDE = (-30, 8, 22), (30, -20, 10), (25, 25, 25), (200, 0, 0)
RING = (-30, 8, 35)
CAVITY_FOUND = Caveat("cavity-found", "As scenes of 0.2.0 have it.")


def ball(grid, radius, ras):
    return ellipsoid(grid, radius, (-ras[0], -ras[1], ras[2]))


@pytest.fixture
def field(user, phantom_folder):
    """All oedema, and cropped so that the tumour lies outside it."""
    user.volumes = user.load(phantom_folder)
    task, (true, user.scans) = user.computed(phantom_folder)
    grid = true.grid.crop(true.grid.box_around(np.array([(-45.0, -40, -5), (-10, 35, 40)])))
    probability = 0.8 * gaussian(ball(grid, 6, FALSE) | ball(grid, 6, OTHER), 1.0)
    probability = grid.image(np.where(probability > 0.02, probability, 0).astype(np.float32))
    made = replace(true, probability=probability, parts=grid.image(np.full(grid.shape, 2, np.uint8)), near_misses=())
    task.finished((made, user.scans))
    user.wait()
    return made


def values(user, field):
    from GliomaSlicerLib.segments import labelsOf

    return field.grid.sample_labels(labelsOf(user.panel.live.node, cropped=True).image)


def expected(user, field, *corrections):
    labels = corrected(field.labels(), corrections, user.scans, field.probability)
    return sitk.GetArrayFromImage(labels.image)


def test_clicks_give_the_librarys_voxels_across_theta_and_a_reopened_scene(user, host, slicer, field, tmp_path):
    user.ui.checkedCheckBox.click()
    assert user.click_in_view("add", TUMOUR).startswith("Added ")
    assert user.ui.addButton.checked and not user.ui.checkedCheckBox.checked
    assert "is outside the brain" in user.click_in_view(None, OUTSIDE) and user.ui.addButton.checked
    user.click("disarm")
    assert slicer.util.getNodesByClass("vtkMRMLMarkupsNode") == []
    assert host.logic.GetInteractionNode().GetInteractionModeAsString() == "ViewTransform"
    clicks = [click_at(Action.ADD, TUMOUR), click_at(Action.REMOVE, FALSE)]
    added = expected(user, field, clicks[0])
    assert np.array_equal(values(user, field), added) and set(np.unique(added)) == {0, 1, 2, 3}

    user.click("add")
    host.save_and_reopen(tmp_path / "scene.mrb")
    assert host.logic.GetInteractionNode().GetInteractionModeAsString() == "ViewTransform"
    assert user.click_in_view("remove", FALSE).startswith("Removed ")
    both, other = expected(user, field, *clicks), ball(field.grid, 15, OTHER)
    for theta in (0.05, 0.9, 0.5):
        user.ui.thetaSlider.value = theta
        now = values(user, field)
        assert np.array_equal(now[~other], both[~other])
        assert np.array_equal(now[other] > 0, field.labels(theta).mask(*PART_ROLES)[other])
    assert user.panel.live.provenance().origin is Origin.CORRECTED


def test_undo_takes_back_overlapping_corrections_one_by_one(user, host, field):
    logic, node = user.panel.logic, user.panel.live.node
    logic.addAt(node, TUMOUR)
    added = values(user, field)
    assert user.click_in_view("clickCavity", TUMOUR).startswith("Marked a cavity")
    user.ui.thetaSlider.value = 0.1
    user.ui.thetaSlider.value = 0.5
    both = expected(user, field, click_at(Action.ADD, TUMOUR), click_at(Action.CAVITY, TUMOUR))
    assert np.array_equal(values(user, field), both) and (both[ball(field.grid, 3, TUMOUR)] == 4).all()
    user.click("undo")
    assert np.array_equal(values(user, field), added)
    user.click("redo")
    assert np.array_equal(values(user, field), both)
    user.click("undo")
    host.editor.undo()
    user.ui.thetaSlider.value = 0.05
    assert np.array_equal(values(user, field), sitk.GetArrayFromImage(field.labels(0.05).image))
    assert user.panel.live.provenance().origin is Origin.AUTOMATIC


def test_a_found_cavity_is_automatic_stays_at_any_theta_and_gives_way_to_a_click(user, host, phantom_folder, tmp_path):
    user.volumes = user.load(phantom_folder)
    task, (true, user.scans) = user.computed(phantom_folder)
    grid = Grid.of(true.probability)
    inside = ball(grid, 6, TUMOUR)
    probability = grid.image(sitk.GetArrayFromImage(true.probability) * ~inside)
    field = replace(true, probability=probability, cavity=grid.image(inside), warnings=(CAVITY_FOUND,))
    task.finished((field, user.scans))
    user.wait()
    host.save_and_reopen(tmp_path / "scene.mrb")
    for theta in (0.05, 0.5):
        user.ui.thetaSlider.value = theta
        assert np.array_equal(values(user, field), sitk.GetArrayFromImage(field.labels(theta).image))
    made = user.panel.live.provenance()
    assert (made.origin, made.warnings) == (Origin.AUTOMATIC, (CAVITY_FOUND,)) and 4 in values(user, field)
    for action, click in ((Action.ADD, user.panel.logic.addAt), (Action.REMOVE, user.panel.logic.removeAt)):
        click(user.panel.live.node, TUMOUR)
        assert np.array_equal(values(user, field), expected(user, field, click_at(action, TUMOUR)))
        assert 4 not in values(user, field) and user.panel.live.provenance().warnings == ()
        host.editor.undo()
        assert np.array_equal(values(user, field), expected(user, field))


def test_a_click_changes_no_hand_edit_and_follows_a_moved_result(user, slicer, field):
    logic, node, grid = user.panel.logic, user.panel.live.node, field.grid
    painted, own = ball(grid, 2, (-30, 12, 22)), ball(grid, 2, (-30, 8, 26))
    user.paint(node, Role.OEDEMA, painted)
    user.paint(node, node.GetSegmentation().AddEmptySegment("mine", "Vessel"), own)
    before = replace(field.labels(), image=grid.image(values(user, field)))
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.eye(4) + 60 * np.eye(4, k=3))
    node.SetAndObserveTransformNodeID(transform.GetID())
    ml = logic.addAt(node, np.add(TUMOUR, (60, 0, 0)))
    node.SetAndObserveTransformNodeID(None)
    logic.setNonEnhancing(node)
    now, steps = values(user, field), [click_at(Action.ADD, TUMOUR), Correction(Action.NON_ENHANCING)]
    after = corrected(before, steps, user.scans, field.probability, grid.image(painted | own))
    assert (now[painted] == 2).all() and not now[own].any()
    assert np.array_equal(now, sitk.GetArrayViewFromImage(after.image))
    assert ml == pytest.approx(np.count_nonzero((now > 0) & ~before.mask(*PART_ROLES)) / 1000)
    assert expected(user, field, steps[0])[own].any()  # The click does reach that far.


def test_does_not_enhance_holds_at_every_theta_until_it_is_switched_off(user, phantom_folder):
    user.segment(phantom_folder)
    field, box = user.field, user.ui.nonEnhancingCheckBox
    user.ui.thetaSlider.value = 0.9
    box.click()
    labels = corrected(field.labels(0.9), [Correction(Action.NON_ENHANCING)], user.scans)
    assert np.array_equal(values(user, field), sitk.GetArrayFromImage(labels.image))
    for theta in (0.05, 0.95):
        user.ui.thetaSlider.value = theta
        now = values(user, field)
        assert np.array_equal(now > 0, field.labels(theta).mask(*PART_ROLES)) and not (now == 3).any()
    box.click()
    assert np.array_equal(values(user, field), sitk.GetArrayFromImage(field.labels(0.95).image))
    user.click("undo")
    assert box.checked and not (values(user, field) == 3).any()


def test_a_mark_gives_the_librarys_voxels_leaves_the_outline_to_theta_and_is_stored(
    user, host, phantom_folder, tmp_path
):
    user.segment(phantom_folder)
    field, mark = user.field, click_at(Action.MARK, RING, "oedema")
    assert user.click_in_view("markOedema", RING).startswith("Marked ")
    marked = expected(user, field, mark)
    assert np.array_equal(values(user, field), marked) and (marked != expected(user, field)).sum() > 100
    host.save_and_reopen(tmp_path / "scene.mrb")
    user.wait()
    assert not user.ui.nonEnhancingCheckBox.checked
    user.ui.thetaSlider.value = 0.95
    assert np.array_equal(values(user, field), marked * field.labels(0.95).mask(*PART_ROLES))


def test_a_refused_or_cancelled_click_changes_nothing_and_leaves_no_node(user, host, slicer, field):
    assert "is outside the brain" in user.click_in_view("add", OUTSIDE)
    assert "is not in the tumour" in user.click_in_view("remove", TUMOUR)
    for cancel in (host.logic.GetInteractionNode().SwitchToViewTransformMode, user.panel.exit, user.ui.addButton.click):
        user.click("add")
        assert user.ui.addButton.checked
        cancel()
        user.panel.settleTimer.start()
        user.wait()
        assert not (user.ui.addButton.checked or slicer.util.getNodesByClass("vtkMRMLMarkupsNode"))
    assert user.panel.live.provenance().origin is Origin.AUTOMATIC and not user.ui.undoButton.enabled

    user.click("add")
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("* scans"))
    user.wait()
    assert not (user.ui.addButton.enabled or slicer.util.getNodesByClass("vtkMRMLMarkupsNode"))
    assert user.ui.thetaSlider.enabled and "Click Apply" in user.ui.clicksOffLabel.text
    with pytest.raises(GliomaError, match="Click Apply"):
        user.panel.logic.addAt(user.panel.live.node, TUMOUR)


def test_numpys_blas_is_held_to_one_thread_and_then_restored():
    from GliomaSlicerLib.blas import oneBlasThread

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "openblas64_" in pool["filepath"]}

    if not threads():
        pytest.skip("this NumPy has no OpenBLAS of its own")
    with threadpool_limits(2):
        with oneBlasThread():
            assert threads() == {1}
        assert threads() == {2}
