"""The panel's tools for correcting by click: Add, Remove, Cavity, Mark and "Does not enhance"."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from slicer.i18n import tr as _

from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaSegmentLib.pointPicker import PointPicker
from GliomaSlicerLib import editing
from GliomaSlicerLib.controls import showText, sizeText
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.panel import Panel
from GliomaSlicerLib.segments import segmentVolumes


class ClickTools:
    """`onCorrected` is called after each change that Undo can take back."""

    def __init__(self, panel: Panel, onCorrected: Callable[[], None]) -> None:
        self.panel, self._onCorrected, ui, logic = panel, onCorrected, panel.ui, panel.logic
        self._part = ""  # That Mark gives
        # By name: the button, what a click does, the prompt, and what is said afterwards.
        self._tools = {
            "add": (ui.addButton, logic.addAt, _("Click in the middle of what was missed."), _("Added {size}.")),
            "remove": (ui.removeButton, logic.removeAt, _("Click in the false piece or bulge."), _("Removed {size}.")),
            "cavity": (
                ui.clickCavityButton,
                logic.cavityAt,
                _("Click in the middle of the cavity or cyst."),
                _("Marked a cavity of {size}."),
            ),
            "mark": (
                ui.markButton,
                lambda node, point: logic.markAt(node, self._part, point),
                _("Click in the middle of what has the wrong part."),
                _("Marked {size}."),
            ),
        }
        self._armed = ""
        self._picker = PointPicker(self._onPoint)
        for name in ("add", "remove", "cavity"):
            panel.onClick(self._tools[name][0], partial(self._toggle, name))
        for part, role in (("enhancing", Role.ENHANCING), ("core", Role.NECROSIS), ("oedema", Role.OEDEMA)):
            panel.addAction(f"mark{part.title()}", role.title, partial(self._armMark, part), "mark")
        panel.addAction("disarm", _("Put the tool away"), self.disarm, key="Esc")
        ui.nonEnhancingCheckBox.connect("clicked()", self._onSwitch)

    @property
    def node(self) -> Node:
        return self.panel.parameters.segmentation

    def refresh(self) -> None:
        ui, live = self.panel.ui, LiveTumour.of(self.node)
        reason = self.panel.logic.whyNotCorrect(self.node) if self.node else ""
        usable = live is not None and not reason
        if not usable:
            self.disarm()
        self._showArmed()
        for button, *_rest in self._tools.values():
            button.enabled = usable
        showText(ui.clicksOffLabel, reason)
        for control in (ui.markButton, ui.nonEnhancingCheckBox):
            control.enabled = bool(usable and live and live.state["hasParts"])
        ui.nonEnhancingCheckBox.checked = bool(live and live.isNonEnhancing())

    def _showArmed(self) -> None:
        for name, (button, *_rest) in self._tools.items():
            button.checked = name == self._armed
        self.panel.ui.disarmAction.enabled = bool(self._armed)

    def disarm(self) -> None:
        if self._armed:
            self._armed = ""
            self._picker.stop()
            self._showArmed()
            self.panel.say("")

    def _armMark(self, part: str) -> None:
        self.disarm()
        self._part = part
        self._toggle("mark")

    def placeAgain(self) -> None:
        """After other markups were added, to which Slicer may have turned the mouse."""
        if self._armed:
            self._picker.start(self._tools[self._armed][0].text)

    def _toggle(self, name: str) -> None:
        wasArmed = self._armed == name
        self.disarm()
        if wasArmed:
            return
        self._armed = name
        self._showArmed()
        button, _correct, prompt, _done = self._tools[name]
        self.panel.say(prompt + " " + _("Esc ends."))
        self.panel.bringIntoView()
        # What the first click would otherwise wait for.
        editing.prepare()
        self._picker.start(button.text)
        LiveTumour(self.node).prepareForClicks()

    def _onPoint(self, point: Sequence[float] | None) -> None:
        _button, correct, _prompt, done = self._tools[self._armed]
        if point is None:
            self.disarm()
            return
        self.placeAgain()
        self.panel.keepSurfaces(self.node)
        try:
            ml = correct(self.node, point)
        except GliomaError as error:
            self.panel.fail(error)
            return
        if ml:
            self._onCorrected()
        self.panel.say(
            done.format(size=sizeText(ml)) if ml else _("Nothing changed: it is so already, or edited by hand.")
        )

    def _onSwitch(self) -> None:
        self.panel.keepSurfaces(self.node)
        wanted, before = self.panel.ui.nonEnhancingCheckBox.checked, segmentVolumes(self.node)
        if self.panel.logic.setNonEnhancing(self.node, wanted):
            self._onCorrected()
            self.panel.say(_switchedText(wanted, before, segmentVolumes(self.node)))
        else:
            self.panel.say(_("Nothing changed: it is so already, or edited by hand."))
        self.refresh()


def _switchedText(nonEnhancing: bool, before: Mapping[Role, float], after: Mapping[Role, float]) -> str:
    if not nonEnhancing:
        return str(_("The enhancing part and the core are back as the model drew them."))
    removed = before.get(Role.ENHANCING, 0.0) - after.get(Role.ENHANCING, 0.0)
    text = _("The whole tumour is unchanged. Its non-enhancing core is now {after}, and was {before}.").format(
        after=sizeText(after.get(Role.NECROSIS, 0.0)), before=sizeText(before.get(Role.NECROSIS, 0.0))
    )
    return str(_("Removed {size} of enhancement.").format(size=sizeText(removed)) + " " + text if removed else text)
