import shutil

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.roles import PART_ROLES, TUMOUR_ROLES, Role
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.methods import DEFAULT_METHOD, METHOD_TITLES
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.segmenting import SegmentOptions, segment
from support.data import check_case
from support.shapes import ellipsoid, reordered, same_voxels
from support.stored import FOLDERS


def labels_of(node):
    from GliomaSlicerLib.segments import labelsOf

    return labelsOf(node)


def same_parts(node, labels):
    found = labels_of(node).on(labels.grid)
    return all(np.array_equal(found.mask(role), labels.mask(role)) for role in TUMOUR_ROLES)


def test_apply_is_disabled_with_a_reason_until_volumes_are_preselected(user, phantom_folder):
    user.open("GliomaSegment")
    assert (user.ui.applyButton.enabled, user.ui.reasonLabel.text) == (False, "Load a study, and choose its volumes.")
    volumes = user.load(phantom_folder)
    user.wait()
    assert {name: getattr(user.ui, f"{name}Selector").currentNode() for name in volumes} == volumes
    assert user.ui.applyButton.enabled

    user.ui.t1Selector.setCurrentNode(None)
    user.panel.enter()
    assert user.ui.t1Selector.currentNode() is None
    user.ui.t1Selector.setCurrentNode(volumes["t2"])
    assert "same volume" in user.ui.reasonLabel.text


def test_the_chosen_model_says_which_contrasts_it_needs(user, phantom_folder, tmp_path):
    user.load(phantom_folder, "t1c", "flair")
    box = user.open("GliomaSegment").ui.methodComboBox
    assert [box.itemText(index) for index in range(box.count)] == list(METHOD_TITLES.values())
    assert (box.currentText, user.ui.applyButton.enabled) == (METHOD_TITLES[DEFAULT_METHOD], True)
    user.choose("method", METHOD_TITLES["paper"])
    assert "Add T1, T2" in user.ui.reasonLabel.text

    user.choose("method", METHOD_TITLES["context"])
    own = tmp_path / "own.glioma"
    shutil.copy(FOLDERS[0] / "paper.glioma", own)
    user.ui.modelPathEdit.currentPath = str(own)
    assert "is for the paper method" in user.ui.reasonLabel.text
    own.write_bytes(b"junk")
    user.panel.enter()
    assert ("is damaged" in user.ui.reasonLabel.text, user.ui.applyButton.enabled) == (True, False)


def test_the_answer_about_surgery_reaches_the_result_and_never_another_patient(user, host, phantom_folder, tmp_path):
    user.load(phantom_folder, "t1c", "flair")
    box = user.open("GliomaSegment").ui.operatedComboBox
    assert box.currentText == "Not stated"
    user.choose("operated", "Yes: find the cavity")
    user.click("apply")
    assert "after surgery" in user.ui.provenanceLabel.text
    host.save_and_reopen(tmp_path / "scene.mrb")
    user.wait()
    assert box.currentText.startswith("Yes") and user.panel.live.provenance().operated
    user.ui.flairSelector.setCurrentNode(None)
    assert box.currentText.startswith("Yes")
    user.ui.flairSelector.setCurrentNode(user.load(phantom_folder, "flair")["flair"])
    assert box.currentText == "Not stated"


def test_t1c_alone_gives_the_core_and_says_that_the_extent_is_unknown(user, phantom_folder):
    user.segment(phantom_folder, "t1c")
    assert "Core: " in user.ui.resultLabel.text and "Whole" not in user.ui.resultLabel.text
    assert "extent and its oedema are unknown" in user.ui.warningLabel.text
    volumes = user.panel.logic.measure(user.panel.live.node).measurements.volumes
    assert volumes["core"] > 1 and volumes["whole"] is None and volumes["oedema"] is None


def test_apply_on_a_real_case_gives_the_commands_voxels_and_theta_redraws_them(user, views, real_labels):
    user.load(check_case())
    user.open("GliomaSegment")
    user.click("apply")
    node = user.panel.live.node
    assert same_parts(node, real_labels)
    assert f"Oedema: {real_labels.mask(Role.OEDEMA).sum() / 1000:.1f} mL" in user.ui.resultLabel.text
    assert user.ui.statusLabel.text == "Used T1, T1C, T2, FLAIR."
    assert node.GetSegmentation().GetNumberOfSegments() == 3

    def green(view):
        pixels = views.pixels(view)
        return np.count_nonzero(pixels[..., 1] > pixels[..., [0, 2]].max(axis=-1) + 10)

    before = green("Red"), green("3D")
    user.ui.thetaSlider.value = 0.95
    assert user.panel.job is None
    assert 0 < green("Red") < 0.9 * before[0]
    user.wait()
    assert 0 < green("3D") < before[1]


def test_the_papers_method_needs_no_package_that_slicer_lacks(user, phantom, phantom_folder):
    user.load(phantom_folder)
    user.open("GliomaSegment")
    user.choose("method", METHOD_TITLES["paper"])
    user.click("apply")
    user.ui.thetaSlider.value = 0.6
    assert same_parts(user.panel.live.node, segment(phantom.scans, SegmentOptions("paper")).labels(0.6))


def test_parent_transforms_are_honoured(user, slicer, phantom, phantom_labels, tmp_path):
    matrix = np.array([[0, -1, 0, 20], [1, 0, 0, -5], [0, 0, 1, 8], [0, 0, 0, 1.0]])
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    for name, image in phantom.scans.items():
        sitk.WriteImage(reordered(image), tmp_path / f"{name}.nrrd")
    volumes = user.load(tmp_path)
    for volume in (volumes["t1c"], volumes["t2"]):
        volume.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(np.linalg.inv(matrix)))
        volume.SetAndObserveTransformNodeID(transform.GetID())
    user.open("GliomaSegment")
    assert "Aligned" not in user.click("apply")
    assert user.panel.live.node.GetParentTransformNode() is transform
    assert same_parts(user.panel.live.node, phantom_labels)


def test_a_warping_transform_is_honoured(user, slicer, phantom, phantom_folder):
    import vtk

    landmarks, moved = vtk.vtkPoints(), vtk.vtkPoints()
    for corner in phantom.truth.grid.corners():
        landmarks.InsertNextPoint(corner)
        moved.InsertNextPoint(corner + np.array([0, 0, 9]))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetSourceLandmarks(moved)
    spline.SetTargetLandmarks(landmarks)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformFromParent(spline)
    user.load(phantom_folder, "flair")["flair"].SetAndObserveTransformNodeID(transform.GetID())
    found = labels_of(user.open("GliomaSegment").logic.segment().node).on(phantom.truth.grid)
    assert dice(found.mask(Role.WHOLE), np.roll(phantom.truth.mask(*PART_ROLES), 9, axis=0)) > 0.8


def test_edits_and_other_segments_survive_the_slider_and_a_reopened_scene(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    node, grid, field = user.segment(phantom_folder), phantom.truth.grid, user.field
    far, hole, mine = (
        ellipsoid(grid, 4, (-40, 40, -20)),
        ellipsoid(grid, 5, (30, -8, 22)),
        ellipsoid(grid, 6, (-30, -30, 0)),
    )
    renamed = ellipsoid(grid, 3, (30, -8, 41)) & field.labels().mask(Role.OEDEMA)
    own = node.GetSegmentation().AddEmptySegment("mine")
    user.paint(node, own, mine)
    user.paint(node, Role.OEDEMA, far)
    user.paint(node, Role.NECROSIS, hole, erase=True)
    user.paint(node, Role.ENHANCING, renamed)

    def holds_at(theta):
        user.ui.thetaSlider.value = theta
        found, plain = labels_of(user.panel.live.node).on(grid), field.labels(theta)
        assert np.array_equal(found.mask(Role.OEDEMA), plain.mask(Role.OEDEMA) & ~renamed | far)
        assert np.array_equal(found.mask(Role.NECROSIS), plain.mask(Role.NECROSIS) & ~hole)
        assert np.array_equal(found.mask(Role.ENHANCING), plain.mask(Role.ENHANCING) | renamed)
        assert np.array_equal(
            slicer.util.arrayFromSegmentBinaryLabelmap(user.panel.live.node, own, user.panel.parameters.t1c), mine
        )

    assert renamed.any()
    for theta in (1.0, 0.1, 0.7):
        holds_at(theta)
    host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.ui.thetaSlider.value == 0.7
    holds_at(0.3)
    assert user.panel.live.provenance().origin == "corrected"


def test_deleted_segments_stay_deleted_and_a_moved_segmentation_is_left_alone(user, slicer, phantom_folder):
    node = user.segment(phantom_folder, "t1c", "flair")
    node.GetSegmentation().RemoveSegment("glioma_necrosis")
    user.ui.thetaSlider.value = 0.8
    assert node.GetSegmentation().GetNumberOfSegments() == 2
    assert (user.panel.live.wasEdited(), user.panel.live.provenance().origin) == (False, "corrected")
    slicer.mrmlScene.RemoveNode(user.panel.live.field)
    user.wait()
    assert not user.ui.thetaSlider.enabled
    assert "slider is off" in user.ui.sliderOffLabel.text


def test_undo_after_the_slider_takes_back_the_stroke_and_nothing_becomes_an_edit(user, slicer, phantom, phantom_folder):
    node = user.segment(phantom_folder, "t1c", "flair")
    before, shown = labels_of(node), user.ui.resultLabel.text
    user.host.editor.saveStateForUndo()
    user.paint(node, Role.ENHANCING, ellipsoid(phantom.truth.grid, 8, (-30, 0, 0)))
    user.ui.thetaSlider.value = 0.9
    user.click("measure")
    user.ui.checkedCheckBox.click()
    user.host.editor.undo()
    user.wait()
    assert (user.ui.thetaSlider.value, user.ui.resultLabel.text) == (user.field.theta, shown)
    assert (list(user.table("*measurements")[0]), user.ui.checkedCheckBox.checked) == (["Out of date"], False)
    user.ui.thetaSlider.value = 0.2
    user.ui.thetaSlider.value = user.field.theta
    assert same_voxels(labels_of(node), before)
    assert not user.panel.live.wasEdited()


def test_no_theta_puts_tumour_into_a_cavity(user, phantom, phantom_folder):
    from GliomaSlicerLib.segments import segmentVolumes

    node = user.segment(phantom_folder, "flair")
    user.ui.thetaSlider.value = 0.95
    cavity = node.GetSegmentation().AddEmptySegment("mine", "Cavity")
    user.paint(node, cavity, ellipsoid(phantom.truth.grid, 15, (30, -8, 40)))
    user.ui.thetaSlider.value = 0.1
    assert round(1000 * segmentVolumes(node)[Role.WHOLE]) == user.voxels(node, Role.WHOLE)


def test_nothing_of_one_patient_stays_on_the_next(user, slicer, views, phantom_folder):
    first = user.segment(phantom_folder, "t1c", "flair")
    user.click("measure")
    user.ui.identifierEdit.text = "A"
    user.open("GliomaGrowth")
    user.click("apply")
    user.ui.orderCheckBox.click()
    user.click("sequence")
    user.ui.patientEdit.text = "A"

    user.open("GliomaSegment")
    second = user.segment(phantom_folder, "flair")
    assert user.host.editor.segmentationNode() is second

    def visible():
        nodes = [
            node
            for kind in ("Segmentation", "MarkupsLine")
            for node in slicer.util.getNodesByClass(f"vtkMRML{kind}Node")
        ]
        return [node for node in nodes if node.GetDisplayNode().GetVisibility()]

    assert (visible(), user.ui.identifierEdit.text) == ([second], "")
    assert not any(node.GetForegroundVolumeID() for node in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"))
    user.open("GliomaGrowth")
    assert (user.panel.parameters.tumour, user.ui.patientEdit.text, user.panel.live) == (second, "", None)
    user.open("GliomaSegment")
    user.choose("study", user.ui.studyComboBox.itemText(0))
    assert visible()[0] is first and second not in visible()


def test_a_second_apply_keeps_the_first_result(user, phantom_folder):
    first = user.segment(phantom_folder, "flair")
    user.ui.thetaSlider.value = 0.8
    user.apply(phantom_folder)
    assert "only the whole tumour" in user.ui.statusLabel.text.lower()
    assert (user.panel.live.node is not first, user.ui.thetaSlider.value) == (True, user.field.theta)
    user.choose_result(first)
    assert user.ui.thetaSlider.value == 0.8


def test_no_tumour_is_said(user, tmp_path):
    for name, image in make_phantom(radius=0).scans.items():
        sitk.WriteImage(image, tmp_path / f"{name}.nii")
    user.segment(tmp_path)
    assert (user.ui.resultLabel.text, user.pieces()) == ("<b>No tumour found.</b>", [])


def test_the_mask_the_aligned_contrasts_and_the_probability_can_be_shown(user, slicer, views, phantom_folder):
    user.segment(phantom_folder, "t1c", "flair").GetDisplayNode().SetVisibility(False)
    plain = views.pixels("Red")
    user.ui.probabilityCheckBox.click()
    coloured = views.pixels("Red")
    red, _, blue = coloured[np.ptp(coloured, axis=-1) > 60].T
    assert np.median(red - blue) > 100  # Most of it is sure, and so hot.
    user.ui.probabilityCheckBox.click()
    assert np.array_equal(views.pixels("Red"), plain)
    user.click("preparation")
    user.ui.brainMaskSelector.setCurrentNode(slicer.util.getNode("Brain mask"))
    assert slicer.util.getNode("Aligned FLAIR")
    assert "given brain mask" in user.click("apply")


def test_a_mistake_is_said_with_the_control_that_overrules_it_and_leaves_the_segments(user, phantom_folder):
    node = user.segment(phantom_folder)
    before = labels_of(node)
    user.ui.t2Selector.setCurrentNode(user.volumes["flair"])
    user.ui.flairSelector.setCurrentNode(user.volumes["t2"])
    assert "seem to be swapped" in user.click("apply")
    assert user.ui.statusLabel.text.endswith("See: Advanced → Skip input checks.")
    assert user.panel.live.node is node
    assert same_voxels(labels_of(node), before)
