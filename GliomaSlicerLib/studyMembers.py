"""The scene's studies, and the volumes and results of each."""

from collections import Counter
from dataclasses import replace

import slicer
from slicer.i18n import tr as _

from GliomaLib.core.contrasts import best_scans, contrast_in_name, describe_names, reference_contrast
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaSlicerLib.geometry import DERIVED, Node, gridOfVolume
from GliomaSlicerLib.helperNodes import allHelpers
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.panes import isMadeForPanes
from GliomaSlicerLib.scanFolders import Place, holdsScans
from GliomaSlicerLib.sceneStudy import SceneStudy, describeFile, fileOf, placeKey, stamp, stampOf, studyOfScan
from GliomaSlicerLib.segments import SEGMENTATION, referenceGrid, segmentRoles
from GliomaSlicerLib.volumes import LABELMAP, dicomFileOf, loadedVolumes

GROWN_FROM = "Glioma.Grown"  # The role of a prediction's reference to its tumour
_HOST, _PLACE, _LOADED_IN = "Glioma.StudyKey", "Glioma.Place", "Glioma.LoadedInStudy"  # Of a node that is no scan
_NO_TUMOUR_ROLES = {Role.GIVEN, Role.ADDED, Role.CTV_MARGIN, Role.KEPT, Role.GREW, Role.SHRANK}


def sourceVolume(segmentation: Node) -> Node:
    """The volume that a segmentation was made or drawn on, if the scene knows."""
    return segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole())


def scanStudies() -> dict[Node, SceneStudy]:
    return {volume: study for volume in loadedVolumes() if (study := studyOfScan(volume))}


def allStudies() -> list[SceneStudy]:
    """In the order of loading. A label map that was chosen without any scan is a study of its own."""
    return list(dict.fromkeys([*scanStudies().values(), *filter(None, map(studyOf, tumourMaps()))]))


def titlesOf(studies: list[SceneStudy]) -> list[str]:
    """Each different from the others."""
    shared = Counter(study.title for study in studies)
    titles = [f"{each.above}/{each.title}" if each.above and shared[each.title] > 1 else each.title for each in studies]
    counts = [titles[: index + 1].count(title) for index, title in enumerate(titles)]
    return [f"{title} ({count})" if count > 1 else title for title, count in zip(titles, counts, strict=True)]


def studyOf(node: Node) -> SceneStudy | None:
    """Of a scan, a segmentation, a label map or a tissue map. None if nothing says."""
    if node is None:
        return None
    if node.IsA(SEGMENTATION):
        if study := studyOf(sourceVolume(node)) or studyOf(node.GetNodeReference(GROWN_FROM)):
            return study
    elif not node.IsA(LABELMAP) and (study := studyOfScan(node)):
        return study
    studies = list(scanStudies().values())[::-1]
    if not node.GetAttribute(_PLACE) and (file := fileOf(node)):
        node.SetAttribute(_PLACE, placeKey(Place.of(file)))
    hosts = [study for study in studies if study.key == node.GetAttribute(_HOST)]
    beside = [study for study in studies if study.place == node.GetAttribute(_PLACE)]
    loadedIn = [study for study in studies if study.key == node.GetAttribute(_LOADED_IN)]
    return next(iter(hosts + beside + loadedIn), None) or stampOf(node)


def lendTo(volume: Node, study: SceneStudy) -> None:
    """Make a mask or a tissue map a study's, until scans from its own folder are loaded."""
    volume.SetAttribute(_LOADED_IN, study.key)


def isOfUnloadedScans(node: Node) -> bool:
    """Whether its file lies beside scans, of which none is in the scene."""
    file = fileOf(node)
    return bool(file and holdsScans(file.parent)) and studyOf(node) is None


def adopt(node: Node, study: SceneStudy) -> None:
    """Make a loaded segmentation or label map one of a study's."""
    node.SetAttribute(_HOST, study.key)
    isLoaded = node.IsA(SEGMENTATION) and not LiveTumour.of(node)
    if isLoaded and not sourceVolume(node) and (scan := _scanUnder(node, study)):
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), scan.GetID())


def _scanUnder(node: Node, study: SceneStudy) -> Node:
    """That which the segmentation was drawn on, by its grid."""
    scans = scansByContrast(study)
    if node.GetSegmentation().GetNumberOfSegments():
        grid = referenceGrid(node)
        scans = {name: scan for name, scan in scans.items() if gridOfVolume(scan).shares_lattice(grid)} or scans
    return scans[reference_contrast(scans)] if scans else mainScan(study)


def setDate(study: SceneStudy, date: str) -> None:
    """For a study whose files have none."""
    if not study.isDicom:
        stamp(scansOf(study), replace(study, date=date))


def scansOf(study: SceneStudy | None) -> list[Node]:
    return [volume for volume, own in scanStudies().items() if own == study]


def contrastOf(volume: Node) -> str | None:
    """By its DICOM tags, or else its name."""
    if (file := dicomFileOf(volume)) and (found := describeFile(file)):
        return found[0].contrast
    return contrast_in_name(volume.GetName() or "")


def scansByContrast(study: SceneStudy | None) -> dict[str, Node]:
    """By the rule that picks a folder's scans. A contrast with several equally good ones is left to the user."""
    volumes = scansOf(study)
    described = describe_names({volume: volume.GetName() or "" for volume in volumes})
    for volume in volumes:
        if (file := dicomFileOf(volume)) and (found := describeFile(file)):
            described[volume] = found[0]
    return {contrast: equal[0] for contrast, equal in best_scans(described).items() if len(equal) == 1}


def scansToUse(study: SceneStudy | None, result: Node) -> dict[str, Node]:
    """Those that a result of Apply was made from, or else the study's."""
    live = LiveTumour.of(result)
    return (live.scans if live else {}) or scansByContrast(study)


def mainScan(study: SceneStudy | None) -> Node:
    """The one to show first."""
    scans = scansByContrast(study)
    return scans[reference_contrast(scans)] if scans else next(iter(scansOf(study)), None)


def whyNotOnePatient(volumes: list[Node]) -> str:
    if len({study.patient for study in map(studyOf, volumes) if study and study.isDicom}) > 1:
        return str(_("The chosen volumes are of two patients. Choose a study at the top, and only its volumes."))
    return ""


def tumourMaps() -> list[Node]:
    """The segmentations and the user's label maps, but for predictions and maps of change."""
    segmentations = [
        node
        for node in slicer.util.getNodesByClass(SEGMENTATION)
        if LiveTumour.of(node)
        or (node.GetSegmentation().GetNumberOfSegments() and _NO_TUMOUR_ROLES.isdisjoint(segmentRoles(node).values()))
    ]
    helpers = allHelpers()
    labelMaps = [
        node for node in slicer.util.getNodesByClass(LABELMAP) if not node.GetAttribute(DERIVED) and node not in helpers
    ]
    return [node for node in segmentations + labelMaps if not (isMadeForPanes(node) or node.GetHideFromEditors())]


def namesTumour(node: Node) -> bool:
    return bool(node.IsA(SEGMENTATION)) and not {*TUMOUR_ROLES, Role.CAVITY}.isdisjoint(segmentRoles(node).values())
