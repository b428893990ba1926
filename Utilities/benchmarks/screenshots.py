"""Redraw the pictures in Resources/Screenshots in 3D Slicer, from a real case.

usage: Slicer --no-splash --python-script Utilities/benchmarks/screenshots.py CASE_DIR
              --additional-module-paths GliomaSegment GliomaGrowth

CASE_DIR holds t1, t1c, t2 and flair as .nii.gz, without the skull. The published pictures show BraTS2021_00495.
The screen must have room for a window of 1280 × 900 pixels, with nothing over it. report.png is not redrawn: it is
a browser's picture, 800 pixels wide, of the page that `glioma report CASE_DIR` writes.
"""

import sys
import tempfile
import time
import traceback
from pathlib import Path

import qt
import slicer
from PIL import Image

from GliomaSlicerLib.job import waitWhile

OUT = Path(__file__).resolve().parents[2] / "Resources" / "Screenshots"
WINDOW_PIXELS, PANEL_PIXELS = (1280, 900), 350
DRAWING_S = 2


def settle(panel):
    waitWhile(lambda: panel.job is not None or panel.settleTimer.active)


def open_module(name):
    slicer.util.selectModule(name)
    panel = slicer.util.getModuleWidget(name)
    settle(panel)
    return panel


def click(panel, button):
    button.click()
    settle(panel)


def save(name):
    window, until = slicer.util.mainWindow(), time.monotonic() + DRAWING_S
    window.resizeDocks([slicer.util.findChild(window, "PanelDockWidget")], [PANEL_PIXELS], qt.Qt.Horizontal)
    waitWhile(lambda: time.monotonic() < until)
    slicer.util.forceRenderAllViews()
    with tempfile.TemporaryDirectory() as folder:
        window.grab().save(f"{folder}/window.png")
        with Image.open(f"{folder}/window.png") as picture:
            picture.convert("RGB").save(OUT / f"{name}.png", optimize=True)


def main(case):
    slicer.util.mainWindow().showNormal()
    slicer.util.mainWindow().resize(*WINDOW_PIXELS)
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    slicer.util.setStatusBarVisible(False)
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    for contrast in ("t1", "t1c", "t2", "flair"):
        slicer.util.loadVolume(str(case / f"{contrast}.nii.gz"))

    panel = open_module("GliomaSegment")
    ui = panel.ui
    save("loaded")
    click(panel, ui.applyButton)
    waitWhile(lambda: panel.findings.timer.active or panel.location.job is not None)
    save("segment")
    click(panel, ui.nextPlaceButton)
    save("review")
    panel.logic.show(panel.result())
    ui.reviewSection.collapsed, ui.resultsSection.collapsed = True, False
    click(panel, ui.measureButton)
    save("measure")

    panel = open_module("GliomaGrowth")
    ui = panel.ui
    click(panel, ui.applyButton)
    ui.sizeSlider.value = 40_000
    settle(panel)
    save("growth")
    ui.resultsSection.collapsed = False
    ui.orderCheckBox.click()
    click(panel, ui.compareButton)
    save("models")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception:
        traceback.print_exc()
        slicer.util.exit(1)
    else:
        slicer.util.exit()
