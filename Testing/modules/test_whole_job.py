import re

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.core.roles import CORE_ROLES, PART_ROLES, Role
from GliomaLib.imaging.dicom_seg import frame_digest
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.growth_pairs import read_pairs
from support.clinic import SERIES_TAGS, write_series
from support.data import ROOT
from support.rtstruct import read_by_plastimatch
from support.shapes import ellipsoid, relabelled


def test_from_four_volumes_through_an_edit_growth_and_the_report_to_a_reopened_scene(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    node = user.segment(phantom_folder)
    user.volumes["t1c"].SetName("Surname^Given")
    user.paint(node, Role.ENHANCING, ellipsoid(phantom.truth.grid, 7, (-30, 20, 10)))
    user.ui.thetaSlider.value = 0.5
    user.click("measure")
    assert [(row["Side"], row["Measurable"]) for row in user.lesions()] == [
        ("left", "yes"),
        ("right", "yes"),
    ]

    line = slicer.util.getNode("Lesion 1 longest")
    start, end = slicer.util.arrayFromMarkupsControlPoints(line)
    line.SetNthControlPointPosition(1, start + 41.5 * (end - start) / np.linalg.norm(end - start))
    user.wait()
    assert user.lesions()[0]["Longest (mm)"] == "41.5"

    user.open("GliomaGrowth")
    user.click("apply")
    user.ui.sizeSlider.value = 25_000
    user.click("report", save_as=tmp_path / "report")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert user.desktop.opened[-1] == tmp_path / "report.html"
    assert all(text in page for text in ("<td>41.5</td>", "the 25.0 mL that rank first", "θ 0.5,", "edited by hand"))
    assert "Surname" not in page

    core = user.voxels(node, *CORE_ROLES)
    host.save_and_reopen(tmp_path / "scene.mrb")
    assert user.ui.sizeSlider.value == 25_000
    user.ui.sizeSlider.value = 999
    assert [user.voxels(user.panel.live.node, role) for role in (Role.GIVEN, Role.ADDED)] == [core, 999]
    assert "Wrote" in user.click("report", save_as=tmp_path / "again.html")
    user.open("GliomaSegment")
    assert user.ui.thetaSlider.value == 0.5
    assert user.lesions()[0]["Longest (mm)"] == "41.5"
    user.ui.thetaSlider.value = 0.55
    user.wait()
    assert list(user.table("*measurements")[0]) == ["Out of date"]
    user.click("measure")
    assert [row["Part"] for row in user.lesions()] == ["Lesion 1 (corrected)", "Lesion 2"]
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Lesion 1 longest"))
    user.wait()
    assert user.lesions()[0]["Part"] == "Lesion 1"
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 4


def test_follow_up_gives_the_category_only_for_confirmed_segments_and_scores_the_models(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    earlier = user.segment(phantom_folder, "t1c", "flair")
    for name, image in make_phantom(radius=19).scans.items():
        sitk.WriteImage(image, tmp_path / f"{name}.nii")
    first, logic = user.volumes, user.panel.logic
    user.ui.checkedCheckBox.click()
    later = user.segment(tmp_path, "t1c", "flair")

    def category():
        logic.compare(earlier, later)
        return next(row["RANO size category"] for row in user.table("Follow-up") if "products" in row["Measure"])

    assert "withheld" in category()
    user.ui.checkedCheckBox.click()
    assert category() == "progression range"
    logic.comparisonReport(earlier, later, tmp_path / "change.html")
    assert "progression range" in (tmp_path / "change.html").read_text(encoding="utf-8")

    user.paint(later, logic.cavitySegment(later), ellipsoid(phantom.truth.grid, 6, (30, -8, 22)))
    assert (logic.isChecked(earlier), user.ui.checkedCheckBox.checked) == (True, False)
    assert list(user.table("Follow-up")[0]) == ["Out of date"]

    user.open("GliomaGrowth")
    assert user.panel.parameters.tumour is later
    user.choose("study", phantom_folder.name)
    assert (user.panel.parameters.tumour, user.ui.flairSelector.currentNode()) == (earlier, first["flair"])
    user.ui.laterSegmentationSelector.setCurrentNode(later)
    user.click("score")
    assert [float(row["F-measure"]) > 0.5 for row in user.table("Models against*")] == [True] * 6
    user.ui.pairsPathEdit.currentPath = str(tmp_path / "site" / "pairs.csv")
    assert "only from checked labels" in user.click("addPair")
    logic.setChecked(later)
    assert "no patient code" in user.click("addPair")
    user.ui.patientEdit.text = "P1"
    assert "Added the pair" in user.click("addPair")
    assert read_pairs(tmp_path / "site" / "pairs.csv")[0].new_voxels.sum() > 10_000


def test_exports_have_the_fixed_values_and_obey_the_overwrite_rule(user, host, slicer, phantom_folder, tmp_path):
    import vtk

    node, expected = user.segment(phantom_folder), user.field.labels()
    user.click("exportFile", save_as=tmp_path / "ours.nii.gz")
    written = expected.grid.sample_labels(sitk.ReadImage(tmp_path / "ours.nii.gz"))
    assert all(np.array_equal(written == value, expected.mask(role)) for value, role in enumerate(PART_ROLES, 1))
    host.load_volume(tmp_path / "ours.nii.gz", "loaded", labelmap=True)
    assert "it is an input" in user.click("exportFile", save_as=tmp_path / "ours.nii.gz")

    node.AddDefaultStorageNode(str(tmp_path / "tumour.seg.nrrd"))
    node.GetStorageNode().WriteData(node)
    assert read_labels(tmp_path / "tumour.seg.nrrd").on(expected.grid).same_voxels(expected)
    # The offered name has no suffix, so the dialog has not asked about the file that Slicer wrote.
    assert "not Glioma's own" in user.click("exportFile", save_as=tmp_path)
    assert "Wrote" in user.click("exportFile", save_as=tmp_path / "tumour.seg.nrrd")

    assert "refers to a DICOM series" in user.click("dicom")
    tag, entry = vtk.reference(""), slicer.vtkSlicerTerminologyEntry()
    node.GetSegmentation().GetSegment("glioma_oedema").GetTag("TerminologyEntry", tag)
    assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(tag, entry)
    assert (entry.GetTypeObject().GetCodeValue(), entry.GetRegionObject().GetCodeMeaning()) == ("79654002", "Brain")


def test_dicom_exports_lie_on_their_series_and_say_truly_how_they_were_made(
    user, host, slicer, phantom, phantom_folder, tmp_path
):
    from GliomaSlicerLib.segments import labelsOf, tagOf

    files = write_series(phantom.scans["flair"], tmp_path / "flair", **SERIES_TAGS["flair"])
    volume = user.load(phantom_folder, "flair")["flair"]
    host.import_dicom(files, volume)
    user.open("GliomaSegment")
    user.choose("operated", "No")  # FLAIR alone cannot tell the round necrosis from a cavity.
    node = user.apply(tmp_path)
    assert user.panel.live.source.frame == frame_digest(pydicom.dcmread(files[0]).FrameOfReferenceUID)
    own = node.GetSegmentation().AddEmptySegment("mine")

    def algorithm_types():
        """In our file, and as Slicer's own exporter would find them in the tags."""
        assert "Wrote" in user.click("dicom", save_as=tmp_path)
        segments = map(node.GetSegmentation().GetSegment, ("glioma_whole", own))
        written = pydicom.dcmread(tmp_path / "tumour.dcm").SegmentSequence[0].SegmentAlgorithmType
        return written, *(tagOf(segment, "DICOM.SegmentAlgorithmType") for segment in segments)

    assert algorithm_types() == ("AUTOMATIC", "AUTOMATIC", "")
    (tmp_path / "tumour.dcm").unlink()
    user.paint(node, Role.WHOLE, ellipsoid(phantom.truth.grid, 5))
    expected = labelsOf(node)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.eye(4) + 9 * np.eye(4, k=3))
    for moved in (volume, node):
        moved.SetAndObserveTransformNodeID(transform.GetID())
    user.ui.checkedCheckBox.click()
    assert algorithm_types() == ("SEMIAUTOMATIC", "SEMIAUTOMATIC", "")
    found = read_labels(tmp_path / "tumour.dcm")
    assert found.on(expected.grid).same_voxels(expected) and found.provenance.checked

    assert "depends on the diagnosis" in user.click("rtstruct", save_as=tmp_path / "parts.dcm")
    user.choose("patientDiagnosis", "IDH-mutant glioma, grade 2")
    assert "ESTRO-EANO 2025" in user.click("rtstruct", save_as=tmp_path / "parts.dcm")
    assert "CTV" not in read_by_plastimatch(tmp_path / "parts.dcm", tmp_path / "flair", expected.grid)
    written = user.panel.logic.exportRtstruct(node, tmp_path / "rtstruct.dcm", 5)
    assert any("This CTV is a proposal" in str(warning) for warning in written.warnings)
    masks = read_by_plastimatch(tmp_path / "rtstruct.dcm", tmp_path / "flair", expected.grid)
    assert np.array_equal(masks["GTV"], expected.mask(Role.WHOLE))
    assert masks["CTV"][masks["GTV"]].all()
    assert 4.5 < ndimage.distance_transform_edt(~masks["GTV"])[masks["CTV"]].max() < 6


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


def test_the_console_example_in_the_docs_runs(user, host, slicer, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host.samples["Synthetic study"]()
    exec(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(encoding="utf-8"), re.DOTALL)[-1],
        {"slicer": slicer},
    )
    assert "Predicted growth 30.0 mL" in capsys.readouterr().out
    assert read_labels(tmp_path / "tumour.seg.nrrd").provenance.checked
