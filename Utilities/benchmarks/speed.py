"""Time and memory, beside the baseline plain_forest.py. Run it on an idle machine.

usage: python Utilities/benchmarks/speed.py CASE_DIR PLAIN_MODEL [segment] [large] [growth] [sliders]
PLAIN_MODEL comes from: python Utilities/benchmarks/plain_forest.py train CASE_DIR... PLAIN_MODEL
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[2] / "Testing"))
from GliomaLib.core.threads import SINGLE_THREADED_BLAS

PLAIN_ENVIRONMENT = dict(os.environ)
os.environ.update(SINGLE_THREADED_BLAS)

GLIOMA = [sys.executable, "-m", "GliomaLib"]


def process(title, command, runs=3):
    """The median of whole-process wall times, and the peak resident memory."""
    seconds, peak = [], 0
    for _ in range(runs):
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=PLAIN_ENVIRONMENT)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        seconds.append(time.perf_counter() - started)
        peak = max(peak, usage.ru_maxrss)
    print(f"{title:28} {median(seconds):6.2f} s {peak / 1e6:5.2f} GB", flush=True)


def elsewhere(function, *arguments):
    """In another process, because a child's peak memory starts at its parent's."""
    child = multiprocessing.Process(target=function, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0


def write_degraded(case, folder, kind):
    import numpy as np
    import SimpleITK as sitk

    from GliomaLib.core.grids import Grid
    from GliomaLib.imaging.cases import find_scans, read_scans
    from support.clinic import clinical_study, movement, with_skull

    scans, random = read_scans(find_scans(case)), np.random.default_rng(0)
    if kind == "large":
        heads = with_skull(scans, random)
        centre, axes = Grid.of(heads["t1c"]).centre(), np.diag([0.47, 0.47, 0.7])
        grid = Grid((512, 512, 300), centre - axes @ [256, 256, 150], axes)
        scans = {
            name: grid.image(
                grid.sample(head, transform=movement(random, centre)) + random.random(grid.shape, np.float32)
            )
            for name, head in heads.items()
        }
    else:
        scans, _ = clinical_study(scans, 0, skull=kind == "skull")
    for name, image in scans.items():
        sitk.WriteImage(image, folder / f"{name}.nii")


def segment(case, plain_model, folder):
    out, plain_out = folder / "out" / "seg.nii.gz", folder / "out" / "plain.nii.gz"
    out.parent.mkdir()
    process(
        "plain_forest.py",
        [sys.executable, Path(__file__).with_name("plain_forest.py"), "run", case, plain_model, plain_out],
    )
    for method in ("network", "context", "paper"):
        process(method, [*GLIOMA, "segment", case, "--method", method, "--out", out])
    for kind in ("thick", "skull"):
        elsewhere(write_degraded, case, folder, kind)
        process(f"network, {kind}", [*GLIOMA, "segment", folder, "--out", out], runs=1)


def large(case, plain_model, folder):
    elsewhere(write_degraded, case, folder, "large")
    process("network, 512×512×300 floats", [*GLIOMA, "segment", folder, "--out", folder / "seg.nii.gz"], runs=1)


def growth(case, plain_model, folder):
    from GliomaLib.growth.growing import grow
    from GliomaLib.growth.models import METHODS, load_growth_model
    from GliomaLib.growth.patient import Patient
    from GliomaLib.imaging.cases import find_scans, read_scans
    from GliomaLib.workflows import segmenting
    from GliomaLib.workflows.growing import GrowthInputs, prepare_patient

    scans = read_scans(find_scans(case))
    labels = segmenting.segment(scans).labels()
    maps = prepare_patient(GrowthInputs(labels, scans)).tissues
    for method in METHODS:
        for voxels in (30_000, 300_000):
            started = time.perf_counter()
            grow(Patient(labels, maps), load_growth_model(method), voxels)
            print(f"{method:7} {voxels:7} voxels {time.perf_counter() - started:5.2f} s")


def sliders(case, plain_model, folder):
    """From setting a slider, or a click, until the node holds the new voxels, in the test host with no views."""
    from slicer_host.application import Host
    from support.data import ROOT

    host = Host(folder)
    host.load_modules(ROOT / "GliomaSegment", ROOT / "GliomaGrowth")
    from GliomaLib.errors import GliomaError
    from GliomaLib.segmentation.methods import METHOD_TITLES
    from GliomaSlicerLib.geometry import flipped
    from slicer_host.user import User

    def drag(title, slider):
        steps = []
        for step in range(1, 40):
            started = time.perf_counter()
            slider.value = slider.maximum * step / 40
            steps.append(1000 * (time.perf_counter() - started))
        print(f"{title:12} median {median(steps):5.1f} ms, slowest {max(steps):5.1f} ms")

    user = User(host)
    node, logic = user.segment(case), user.panel.logic
    drag("θ, network", user.ui.thetaSlider)
    user.ui.thetaSlider.value = 0.5
    user.panel.live.prepareForClicks()  # As arming a tool does
    clicks = []
    for place in logic.doubtfulPlaces(node):
        correct = logic.removeAt if place.probability > 0.5 and not place.left_out else logic.addAt
        started = time.perf_counter()
        with suppress(GliomaError):  # An earlier click has settled this place.
            correct(node, flipped(place.point))
            clicks.append(1000 * (time.perf_counter() - started))
    print(f"{len(clicks)} clicks     median {median(clicks):5.1f} ms, slowest {max(clicks):5.1f} ms")
    drag("θ, corrected", user.ui.thetaSlider)
    user.ui.thetaSlider.value = 0.45
    user.open("GliomaGrowth")
    user.click("apply")
    drag("size", user.ui.sizeSlider)
    user.open("GliomaSegment")
    user.choose("method", METHOD_TITLES["paper"])
    user.click("apply")
    drag("θ, paper", user.ui.thetaSlider)


if __name__ == "__main__":
    for name in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as temporary:
            elsewhere(globals()[name], Path(sys.argv[1]), sys.argv[2], Path(temporary))
