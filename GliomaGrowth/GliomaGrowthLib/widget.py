"""The GliomaGrowth panel."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

from GliomaGrowthLib import parts
from GliomaGrowthLib.evidenceSection import EvidenceSection
from GliomaGrowthLib.liveGrowth import LiveGrowth
from GliomaGrowthLib.logic import GliomaGrowthLogic
from GliomaLib.core.roles import Role
from GliomaSlicerLib import views
from GliomaSlicerLib.controls import colourKey, showText, showWarnings, silently
from GliomaSlicerLib.geometry import Node, gridOfVolume
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.segments import colourOf, segmentVolumes

_PLAY_STEPS, _PLAY_MS = 40, 100


class GliomaGrowthWidget(Panel):
    def __init__(self, parent: Any = None, logic: GliomaGrowthLogic | None = None) -> None:
        self._choices: dict[str, str] = {}
        self._listed: Node = None
        self._playTarget = 0.0
        Panel.__init__(self, parent, logic or GliomaGrowthLogic())

    def connectControls(self) -> None:
        self.evidence = EvidenceSection(self)
        self.playTimer = qt.QTimer()
        self.playTimer.interval = _PLAY_MS
        self.playTimer.connect("timeout()", self.onFrame)
        self.onClick(self.ui.playButton, self.onPlay)
        self.ui.sizeSlider.connect("valueChanged(double)", self.onSize)
        self.ui.orderCheckBox.connect("toggled(bool)", self.onShowOrder)
        self.ui.tumourPartComboBox.connect("activated(int)", lambda index: self.onPart("tumourPart", index))
        self.ui.oedemaPartComboBox.connect("activated(int)", lambda index: self.onPart("oedemaPart", index))

    def controlNames(self) -> Mapping[str, str]:
        return {
            **super().controlNames(),
            "method": _("Model"),
            "tissue_order": _("Tissue maps → In the order"),
            "age": _("Advanced → Age"),
            "patient": _("Later scan → Patient code"),
            "confirmed": _("the two boxes under Later scan"),
        }

    @property
    def live(self) -> LiveGrowth | None:
        return LiveGrowth.of(self.parameters.growth) if self.parameters else None

    def whyNotApply(self) -> str:
        return str(self.logic.whyNotApply())

    def apply(self) -> None:
        self.stopPlaying()
        self.run(self.logic.growTask(), lambda live: self.say(" ".join(live.state["notes"])))

    def exit(self) -> None:
        self.stopPlaying()

    def result(self) -> Node:
        return self.parameters.growth

    def showInViews(self, result: Node) -> None:
        if live := LiveGrowth.of(result):
            views.showScan(live.scan, result)
            result.GetDisplayNode().SetVisibility2DFill(True)
            views.lookAt(live)
            self.refreshControls()

    def forgetPatient(self) -> None:
        super().forgetPatient()
        self.ui.patientEdit.text = ""

    def onPart(self, parameter: str, index: int) -> None:
        setattr(self.parameters, parameter, ["", *self._choices][index])

    def onSize(self, voxels: float) -> None:
        if self.live:
            self.slide(self.live, round(voxels))

    def onPlay(self) -> None:
        """From nothing added up to the slider's size."""
        if self.playTimer.active:
            self.stopPlaying()
        else:
            self._playTarget = self.ui.sizeSlider.value or self.ui.sizeSlider.maximum
            self.ui.sizeSlider.value = 0
            self.ui.playButton.text = _("Pause")
            self.playTimer.start()

    def onFrame(self) -> None:
        slider = self.ui.sizeSlider
        if self.live and slider.enabled:
            slider.value = min(slider.value + max(self._playTarget / _PLAY_STEPS, 1), self._playTarget)
            self.restoreSurfaces()
        if not (self.live and slider.enabled) or slider.value >= min(self._playTarget, slider.maximum):
            self.stopPlaying()

    def stopPlaying(self) -> None:
        self.playTimer.stop()
        self.ui.playButton.text = _("Play")

    def onShowOrder(self, shown: bool) -> None:
        if live := self.live:
            live.node.GetDisplayNode().SetVisibility2DFill(not shown)
            if shown:
                views.overlay(live.field, 1, max(live.state["count"], 2), "Rainbow")
            else:
                views.removeOverlay(live.field)

    def settled(self) -> None:
        self.logic.preselect()
        self.logic.updateRecords()
        self._listParts()
        live = self.live
        if (
            live
            and live.state["computedFor"] not in (None, live.level)
            and live.canSlide()
            and not self.job
            and self._sliderMoved
        ):
            self._sliderMoved = False
            self.run(self.logic.regrowTask(live))

    def _listParts(self) -> None:
        if self._listed is not self.parameters.tumour:
            self.forgetPatient()
        self._listed, self._choices = self.parameters.tumour, parts.choices(self.parameters.tumour)
        for box, nothing in ((self.ui.tumourPartComboBox, _("Choose…")), (self.ui.oedemaPartComboBox, _("None"))):
            titles = [nothing, *self._choices.values()]
            if titles != [box.itemText(index) for index in range(box.count)]:
                box.clear()
                box.addItems(titles)

    def refreshControls(self) -> None:
        parameters, live = self.parameters, self.live
        self.logic.fillFromTumour()
        if self._listed is not parameters.tumour:
            self._listParts()
        keys = ["", *self._choices]
        for box, key in (
            (self.ui.tumourPartComboBox, parameters.tumourPart),
            (self.ui.oedemaPartComboBox, parameters.oedemaPart),
        ):
            box.currentIndex = keys.index(key) if key in keys else 0
        showText(self.ui.outOfDateLabel, self.logic.whyOutOfDate(live) if live else "")
        self.showSlider(self.ui.sizeSlider, live, live.state["count"] if live else 1)
        self.ui.playButton.enabled = self.ui.orderCheckBox.enabled = self.ui.sizeSlider.enabled
        with silently(self.ui.orderCheckBox) as box:
            box.checked = bool(live) and views.isOverlaid(live and live.field)
        showWarnings(self.ui.warningLabel, live.warnings if live else ())
        self.evidence.refresh()
        self.showResult()

    def showResult(self) -> None:
        key, stall = "", ""
        if (live := self.live) and live.field:
            volumes = segmentVolumes(live.node, live.segmentRoles)
            given, added = volumes.get(Role.GIVEN, 0), volumes.get(Role.ADDED, 0)
            percent = 100 * added / (given or 1)
            key = colourKey(
                [
                    (colourOf(live.node, Role.GIVEN), f"{Role.GIVEN.title}: {given:.1f} mL"),
                    (colourOf(live.node, Role.ADDED), f"{Role.ADDED.title}: {added:.1f} mL (+{percent:.0f}%)"),
                ]
            )
            stalledAt = live.state["stalledAt"]
            if stalledAt is not None and stalledAt < live.level:
                stall = "<br>" + _(
                    "After {voxels:,} voxels ({ml:.1f} mL) CDM went below τ: from there on it adds its best guesses."
                ).format(voxels=stalledAt, ml=stalledAt * gridOfVolume(live.field).voxel_ml)
        showText(self.ui.resultLabel, key + stall)
