"""Our .seg.nrrd reader and writer against Slicer's own."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from GliomaLib.core.provenance import Origin
from GliomaLib.core.roles import Role
from GliomaLib.imaging.label_files import read_labels, write_labels
from support.label_maps import CORE, GRID, MADE, NECROSIS, WHOLE, automatic, numbered, seg_nrrd


def loaded(slicer, path):
    node, storage = (
        slicer.mrmlScene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}") for kind in ("Node", "StorageNode")
    )
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node, storage


def voxels(slicer, node, name):
    from vtk.util.numpy_support import vtk_to_numpy

    image = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(node.GetSegmentation().GetSegmentIdBySegmentName(name), image)
    inside = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]) > 0
    return np.argwhere(inside) + image.GetExtent()[::2][::-1]


@pytest.mark.parametrize(
    ("layers", "segments"),
    [
        ([numbered(3, 1, 2)], [("Necrosis", 0, 3), ("Edema", 0, 1), ("ET", 0, 2)]),
        ([WHOLE & ~CORE, CORE & ~NECROSIS, NECROSIS], ["Edema", "ET", "Necrosis"]),
        ([numbered(2, 0, 1), WHOLE & ~CORE], [("Edema", 1, 1), ("Necrosis", 0, 2), ("ET", 0, 1)]),
    ],
    ids=["one layer", "no layer fields", "two layers"],
)
def test_each_segment_has_the_voxels_that_slicer_gives_it(slicer, tmp_path, layers, segments):
    path = seg_nrrd(tmp_path / "a.seg.nrrd", layers, segments)
    node, ours = loaded(slicer, path)[0], read_labels(path)
    for name, role in (("Necrosis", Role.NECROSIS), ("Edema", Role.OEDEMA), ("ET", Role.ENHANCING)):
        assert np.array_equal(voxels(slicer, node, name), np.argwhere(ours.mask(role)))


def test_provenance_and_warnings_survive_slicers_own_saving(slicer, tmp_path):
    write_labels(automatic(), tmp_path / "out/a.seg.nrrd")
    node, storage = loaded(slicer, tmp_path / "out/a.seg.nrrd")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(node)
    assert read_labels(tmp_path / "saved.seg.nrrd").provenance == MADE

    node.GetSegmentation().RemoveSegment("necrosis_1")
    assert storage.WriteData(node)
    corrected = read_labels(tmp_path / "saved.seg.nrrd")
    assert corrected.provenance == replace(MADE, origin=Origin.CORRECTED)
    assert np.array_equal(sitk.GetArrayFromImage(corrected.on(GRID).image), numbered(necrosis=0))
