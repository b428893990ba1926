"""Redraw the pictures in Resources/Screenshots, in the test host, from a real case.

usage: python Utilities/benchmarks/screenshots.py CASE_DIR
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "Testing"))
from slicer_host.application import Host
from support.data import ROOT

OUT = ROOT / "Resources" / "Screenshots"


def main(case, folder):
    host = Host(folder)
    host.load_modules(ROOT / "GliomaSegment", ROOT / "GliomaGrowth")
    from GliomaSlicerLib.views import showScan
    from slicer_host.user import User

    views, user = host.open_views(), User(host)

    def save(name):
        views.screenshot(user.panel).save(OUT / f"{name}.png", optimize=True)

    user.volumes = user.load(case)
    showScan(user.volumes["flair"])
    user.open("GliomaSegment")
    save("loaded")
    user.click("apply")
    save("segment")
    user.ui.reviewSection.collapsed, user.ui.resultsSection.collapsed = True, False
    user.click("measure")
    save("measure")

    host.logic.GetSelectionNode().SetActiveTableID(None)
    user.open("GliomaGrowth")
    user.click("apply")
    user.ui.sizeSlider.value = 40_000
    user.wait()
    save("growth")
    user.ui.resultsSection.collapsed = False
    user.ui.orderCheckBox.click()
    user.click("compare")
    save("models")


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
