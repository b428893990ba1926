"""Store a model of each kind and a scene in today's formats, with what they give, for later releases to open.

usage: SLICER_SOURCE=path/to/Slicer python Utilities/store_samples.py Testing/stored/NAME
"""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "Testing"))
from GliomaLib.imaging.outputs import LEDGER
from slicer_host.application import Host
from support.data import ROOT


def store_models(folder):
    from GliomaLib.growth.models import load_cdm
    from GliomaLib.imaging.label_files import write_image, write_labels
    from GliomaLib.segmentation.models import load_segmentation_model, save_segmentation_model
    from GliomaLib.simulation.phantom import make_phantom
    from support.stored import KINDS, result_of

    phantom = make_phantom(mm=3)
    for name, image in phantom.scans.items():
        write_image(image, folder / f"{name}.nii.gz")
    write_labels(phantom.truth, folder / "seg.nii.gz")
    context = load_segmentation_model("context")
    save_segmentation_model(replace(context, cascades=context.cascades[:1]), folder / "context.glioma")
    save_segmentation_model(load_segmentation_model("paper"), folder / "paper.glioma")
    load_cdm().save(folder / "cdm.glioma")
    (folder / "results").mkdir()
    for kind in KINDS:
        write_labels(result_of(folder, kind), folder / "results" / f"{kind}.nii.gz")


def store_scene(folder, host):
    import slicer

    from GliomaLib.core.roles import Role
    from GliomaLib.imaging.label_files import write_labels
    from GliomaSlicerLib.segments import labelsOf, referenceGrid
    from slicer_host.user import User
    from support.shapes import ellipsoid

    user = User(host)
    node = user.segment(folder, "t1c", "flair")
    user.paint(node, Role.ENHANCING, ellipsoid(referenceGrid(node), 8, (-30, 20, 10)))
    user.ui.thetaSlider.value = 0.6
    user.click("measure")
    line = slicer.util.getNode("Lesion 1 longest")
    start, end = slicer.util.arrayFromMarkupsControlPoints(line)
    line.SetNthControlPointPosition(1, start + 41.5 * (end - start) / line.GetLineLengthWorld())
    user.wait()
    user.open("GliomaGrowth")
    user.click("apply")
    user.ui.sizeSlider.value = 700
    user.wait()
    write_labels(labelsOf(node), folder / "results" / "scene.nii.gz")
    for storage in slicer.util.getNodesByClass("vtkMRMLStorageNode"):
        storage.SetFileName(Path(storage.GetFileName() or "").name or None)  # Or the scene would keep this folder.
    assert slicer.mrmlScene.WriteToMRB(str(folder / "scene.mrb"))


if __name__ == "__main__":
    if not os.environ.get("SLICER_SOURCE"):
        sys.exit("Set SLICER_SOURCE, so that Slicer's own code writes the scene's parameters.")
    out = Path(sys.argv[1]).resolve()
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary:
        started = Host(Path(temporary))
        started.load_modules(ROOT / "GliomaSegment", ROOT / "GliomaGrowth")
        store_models(out)
        store_scene(out, started)
    for ledger in list(out.rglob(LEDGER)):
        shutil.rmtree(ledger)
