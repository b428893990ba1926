import pytest

from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.imaging.label_files import read_labels
from support.shapes import ellipsoid
from support.stored import FOLDERS


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_scene_keeps_its_segments_edits_diameters_and_sliders(user, slicer, folder):
    from GliomaSlicerLib.segments import labelsOf

    assert slicer.mrmlScene.ReadFromMRB(str(folder / "scene.mrb"), True)
    user.open("GliomaGrowth")
    assert (user.ui.sizeSlider.value, user.voxels(user.panel.live.node, Role.ADDED)) == (700, 700)
    assert user.ui.outOfDateLabel.text == ""
    user.ui.sizeSlider.value = 99
    assert user.voxels(user.panel.live.node, Role.ADDED) == 99

    user.open("GliomaSegment")
    node, then = user.panel.live.node, read_labels(folder / "results" / "scene.nii.gz")
    assert (user.ui.thetaSlider.value, user.ui.methodComboBox.currentText) == (0.6, "Cascade of boosted trees")
    assert "then edited by hand: Cascade of boosted trees" in user.ui.provenanceLabel.text
    assert user.panel.live.node.GetAttribute("Glioma.Measured")  # The stored signature still matches.
    user.click("measure")
    assert user.lesions()[0]["Longest (mm)"] == "41.5"
    user.ui.thetaSlider.value = 0.99
    assert user.voxels(node, *PART_ROLES) < then.mask(*PART_ROLES).sum()
    assert labelsOf(node).on(then.grid).mask(Role.ENHANCING)[ellipsoid(then.grid, 8, (-30, 20, 10))].all()
    user.ui.thetaSlider.value = 0.6
    assert all((labelsOf(node).on(then.grid).mask(role) == then.mask(role)).all() for role in PART_ROLES)
