"""The one study that both panels and the views are about, and its chosen result. The scene keeps both."""

import json
from dataclasses import replace

import slicer

from GliomaLib.core.contrasts import is_label_name
from GliomaSlicerLib import studyMembers
from GliomaSlicerLib.geometry import DERIVED, Node
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.sceneStudy import SceneStudy, fileOf, stamp
from GliomaSlicerLib.segments import SEGMENTATION
from GliomaSlicerLib.studyMembers import allStudies, scanStudies, studyOf, tumourMaps
from GliomaSlicerLib.volumes import backgrounds, loadedVolumes

_TAG = "GliomaStudy"
_OF_A_MAP = "map "  # Starts the key of a study that is only a label map
_CHOSEN = "Glioma.Chosen"  # On a result: higher for a later choice
_OFFERED = "Glioma.OfferedAsResult"


def node() -> Node:
    """It is modified whenever another study or result is chosen."""
    if found := slicer.mrmlScene.GetSingletonNode(_TAG, "vtkMRMLScriptedModuleNode"):
        return found
    made = slicer.vtkMRMLScriptedModuleNode()
    made.SetSingletonTag(_TAG)
    made.SetName(_TAG)
    return slicer.mrmlScene.AddNode(made)


def study() -> SceneStudy | None:
    """The chosen one, or else the last that was loaded."""
    studies, key = allStudies(), node().GetParameter("study")
    return next((each for each in studies if each.key == key), studies[-1] if studies else None)


def choose(chosen: SceneStudy) -> None:
    """What has been loaded or shown before this counts as passed over."""
    with slicer.util.NodeModify(node()):
        node().SetParameter("study", chosen.key)
        _noted("known", [each.key for each in allStudies()])
        _noted("shown", [volume.GetID() for volume in backgrounds()])


def _noted(name: str, now: list[str]) -> list[str]:
    """Those that are new since the last call."""
    before = json.loads(node().GetParameter(name) or "[]")
    node().SetParameter(name, json.dumps(now))
    return [each for each in now if each not in before]


def chooseResult(result: Node) -> None:
    """A result brings its study. A loaded map that nothing ties to a scan is taken for the current study's."""
    with slicer.util.NodeModify(node()):
        choose(prefer(result))


def prefer(result: Node) -> SceneStudy:
    """Make it the result of its study, which is returned, without going there."""
    own, current = studyOf(result), study()
    if _isLoose(result) and current and studyMembers.scansOf(current):
        own = current
    if own is None:
        own = SceneStudy(_OF_A_MAP + result.GetID(), result.GetName())
    # So that it stays this patient's if the scans are deleted. Their name must go with them.
    stamp([result], replace(own, name="") if own.isDicom else own)
    studyMembers.adopt(result, own)
    rank = 1 + max(map(_rank, tumourMaps()), default=0)
    for each in tumourMaps():
        if studyOf(each) == own:
            each.SetAttribute(_OFFERED, "true")
    result.SetAttribute(_CHOSEN, str(rank))
    node().SetParameter("choices", str(rank))
    return own


def _isLoose(result: Node) -> bool:
    """Whether it has never been tied to a scan."""
    return (own := studyOf(result)) is None or own.key.startswith(_OF_A_MAP)


def _rank(result: Node) -> int:
    return int(result.GetAttribute(_CHOSEN) or 0)


def isOurs(shown: Node) -> bool:
    """Whether Glioma made it, or it was ever chosen as a result."""
    return bool(shown.GetAttribute(DERIVED) or _rank(shown))


def hasChosenResult() -> bool:
    return any(map(_rank, tumourMaps()))


def resultOf(chosen: SceneStudy | None, orLabelMap: bool = False) -> Node:
    """That which was chosen last, or else Apply's last."""
    results = [
        each
        for each in tumourMaps()[::-1]
        if (_rank(each) or LiveTumour.of(each)) and (orLabelMap or each.IsA(SEGMENTATION)) and studyOf(each) == chosen
    ]
    return max(results, key=_rank, default=None) if chosen else None


def resultsToChooseFrom() -> list[Node]:
    """The current study's, and the loaded maps that nothing ties to a scan."""
    current = study()
    return [each for each in tumourMaps() if studyOf(each) == current or _isLoose(each)]


def offerWhatIsNew() -> None:
    """A study or a segmentation that has just been loaded becomes the current one."""
    with slicer.util.NodeModify(node()):
        studies = {each.key: each for each in allStudies()}
        if new := _noted("known", list(studies)):
            choose(studies[new[-1]])
        if (current := study()) and studyMembers.scansOf(current):
            for volume in loadedVolumes():
                if studyOf(volume) is None:
                    studyMembers.lendTo(volume, current)
        for each in tumourMaps():
            if _isToOffer(each):
                chooseResult(each)


def _isToOffer(loaded: Node) -> bool:
    if loaded.GetAttribute(_OFFERED) or LiveTumour.of(loaded) or not loaded.IsA(SEGMENTATION):
        return False
    if not (studyMembers.namesTumour(loaded) or (fileOf(loaded) and is_label_name(loaded.GetName() or ""))):
        return False
    return bool(studyOf(loaded)) or (len(allStudies()) <= 1 and not studyMembers.isOfUnloadedScans(loaded))


def followViews(borrowed: list[Node]) -> None:
    """Go to the study whose scan the user has just put into a view. Those `borrowed` serve the current one."""
    shown, studies = {volume.GetID(): volume for volume in backgrounds()}, scanStudies()
    with slicer.util.NodeModify(node()):
        for volume in map(shown.get, _noted("shown", list(shown))):
            if volume in studies and volume not in borrowed and studies[volume] != study():
                choose(studies[volume])
