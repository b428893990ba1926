import re

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.roles import CORE_ROLES, PART_ROLES, Role
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.growth_pairs import read_pairs
from support.data import ROOT
from support.shapes import ellipsoid, relabelled


def test_from_four_volumes_through_an_edit_growth_and_the_report_to_a_reopened_scene(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    node = user.segment(phantom_folder)
    user.volumes["t1c"].SetName("Surname^Given")
    user.paint(node, Role.ENHANCING, ellipsoid(phantom.truth.grid, 7, (-30, 20, 10)))
    user.ui.thetaSlider.value = 0.5
    user.click("measure")
    assert [(row["Side"], row["Measurable"]) for row in user.table("*measurements") if "Lesion" in row["Part"]] == [
        ("left", "yes"),
        ("right", "yes"),
    ]

    line = slicer.util.getNode("Lesion 1 longest")
    start, end = slicer.util.arrayFromMarkupsControlPoints(line)
    line.SetNthControlPointPosition(1, start + 41.5 * (end - start) / np.linalg.norm(end - start))
    user.wait()
    assert user.table("*measurements")[-2]["Longest (mm)"] == "41.5"

    user.open("GliomaGrowth")
    user.click("apply")
    user.ui.sizeSlider.value = 25_000
    user.click("report", save_as=tmp_path / "report")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert user.desktop.opened[-1] == tmp_path / "report.html"
    assert all(text in page for text in ("<td>41.5</td>", "adds 25.0 mL", "theta 0.5,", "edited by hand"))
    assert "Surname" not in page

    core = user.voxels(node, *CORE_ROLES)
    host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.ui.sizeSlider.value == 25_000
    user.ui.sizeSlider.value = 999
    assert [user.voxels(user.panel.live.node, role) for role in (Role.GIVEN, Role.ADDED)] == [core, 999]
    assert "Wrote" in user.click("report", save_as=tmp_path / "again.html")
    user.open("GliomaSegment")
    assert user.ui.thetaSlider.value == 0.5
    assert user.table("*measurements")[-2]["Longest (mm)"] == "41.5"
    user.ui.thetaSlider.value = 0.55
    user.wait()
    assert list(user.table("*measurements")[0]) == ["Out of date"]
    user.click("measure")
    assert [row["Part"] for row in user.table("*measurements")[-2:]] == ["Lesion 1 (corrected)", "Lesion 2"]
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Lesion 1 longest"))
    user.wait()
    assert user.table("*measurements")[-2]["Part"] == "Lesion 1"
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 4


def test_follow_up_gives_the_category_only_for_confirmed_segments_and_scores_the_models(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    earlier = user.segment(phantom_folder, "t1c", "flair")
    for name, image in make_phantom(radius=19).scans.items():
        sitk.WriteImage(image, tmp_path / f"{name}.nii")
    for name, volume in user.load(tmp_path, "t1c", "flair").items():
        getattr(user.ui, f"{name}Selector").setCurrentNode(volume)
    user.click("apply")
    later = user.panel.live.node
    user.ui.earlierSegmentationSelector.setCurrentNode(earlier)

    def category():
        return user.table("Follow-up")[-1]["RANO size category"]

    user.ui.earlierConfirmedCheckBox.click()
    user.click("compare")
    assert "withheld" in category()
    user.ui.laterConfirmedCheckBox.click()
    user.click("compare")
    assert category() == "progression range"
    user.click("compareReport", save_as=tmp_path / "change.html")
    assert "progression range" in (tmp_path / "change.html").read_text(encoding="utf-8")

    user.click("cavity")
    assert host.calls[-1] == ("setCurrentSegmentID", "glioma_cavity")
    user.paint(later, Role.CAVITY, ellipsoid(phantom.truth.grid, 6, (30, -8, 22)))
    assert (user.ui.earlierConfirmedCheckBox.checked, user.ui.laterConfirmedCheckBox.checked) == (True, False)
    assert list(user.table("Follow-up")[0]) == ["Out of date"]

    user.open("GliomaGrowth")
    assert user.ui.tumourSelector.currentNode() is later
    user.ui.tumourSelector.setCurrentNode(earlier)
    assert user.ui.flairSelector.currentNode() is user.volumes["flair"]
    user.ui.laterSegmentationSelector.setCurrentNode(later)
    user.click("score")
    assert [float(row["F-measure"]) > 0.5 for row in user.table("Models against*")] == [True] * 5
    user.ui.pairsPathEdit.currentPath = str(tmp_path / "site" / "pairs.csv")
    assert "no patient code" in user.click("addPair")
    user.ui.patientEdit.text = "P1"
    assert "Added the pair" in user.click("addPair")
    assert read_pairs(tmp_path / "site" / "pairs.csv")[0].new_voxels.sum() > 10_000


def test_exports_carry_names_and_dicom_goes_through_slicers_exporter(
    user, host, slicer, phantom_folder, phantom_labels, tmp_path
):
    import vtk

    node = user.segment(phantom_folder)
    user.click("export", save_as=tmp_path / "ours.nii.gz")
    host.load_volume(tmp_path / "ours.nii.gz", "loaded", labelmap=True)
    assert "one of the inputs" in user.click("export", save_as=tmp_path / "ours.nii.gz")
    node.AddDefaultStorageNode(str(tmp_path / "slicers.seg.nrrd"))
    node.GetStorageNode().WriteData(node)
    for name in ("ours.nii.gz", "slicers.seg.nrrd"):
        found = read_labels(tmp_path / name).on(phantom_labels.grid)
        assert all(np.array_equal(found.mask(role), phantom_labels.mask(role)) for role in PART_ROLES)

    assert "refers to a DICOM series" in user.click("dicom")
    user.volumes["t1c"].SetAttribute("DICOM.instanceUIDs", "1.2.3")
    user.click("dicom")
    assert host.calls[-1] == ("execDialog", slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByDataNode(node))
    tag, entry = vtk.reference(""), slicer.vtkSlicerTerminologyEntry()
    node.GetSegmentation().GetSegment("glioma_oedema").GetTag("TerminologyEntry", tag)
    assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(tag, entry)
    assert (entry.GetTypeObject().GetCodeValue(), entry.GetRegionObject().GetCodeMeaning()) == ("79654002", "Brain")


def test_slicer_reads_our_seg_nrrd_with_names_and_places(slicer, phantom_labels, tmp_path):
    from GliomaSlicerLib.segments import labelsOf

    write_labels(relabelled(phantom_labels), tmp_path / "ours.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "ours.seg.nrrd"))
    assert labelsOf(node).grid.canonical().matches(phantom_labels.grid)
    node.GetSegmentation().SetConversionParameter("Reference image geometry", "")
    assert [node.GetSegmentation().GetNthSegment(index).GetName() for index in range(3)] == [
        role.title for role in PART_ROLES
    ]
    assert all(
        np.array_equal(labelsOf(node).on(phantom_labels.grid).mask(role), phantom_labels.mask(role))
        for role in PART_ROLES
    )


def test_the_console_example_in_the_docs_runs(user, host, slicer, capsys):
    host.samples["Synthetic study"]()
    exec(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/scripting.md").read_text(encoding="utf-8"), re.DOTALL)[0],
        {"slicer": slicer},
    )
    assert "Predicted growth 30.0 mL" in capsys.readouterr().out
