"""The part of GliomaSegment's logic that keeps the chosen scans and result with the current study."""

import slicer

from GliomaLib.core.contrasts import CONTRASTS, reference_contrast
from GliomaSegmentLib.labelValues import asSegmentation
from GliomaSegmentLib.parameters import GliomaSegmentParameters, Operated
from GliomaSlicerLib import currentStudy
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.moduleLogic import ModuleLogic
from GliomaSlicerLib.sceneStudy import newStudy, stamp
from GliomaSlicerLib.segments import SEGMENTATION
from GliomaSlicerLib.studies import referenceScan
from GliomaSlicerLib.studyMembers import scansByContrast, scansToUse, studyOf

_OFFERED = "Glioma.Offered"


class InputsLogic(ModuleLogic):
    parametersClass = GliomaSegmentParameters

    def chooseResult(self, node: Node) -> None:
        """Make a segmentation its study's result in both modules. Of a label map, a segmentation is made first."""
        if node.IsA(SEGMENTATION):
            super().chooseResult(node)
            return
        made = asSegmentation(node)
        with slicer.util.NodeModify(currentStudy.node()):
            super().chooseResult(node)  # So that it leaves the views
            super().chooseResult(made)

    def _seen(self, name: str) -> Node:
        """What a parameter held when `followStudy` last ended."""
        return self.getParameterNode().parameterNode.GetNodeReference(f"Glioma.Seen.{name}")

    def _takeChoices(self) -> None:
        result, scans = self.getParameterNode().segmentation, self.scans()
        before = {contrast: scan for contrast in CONTRASTS if (scan := self._seen(contrast))}
        if result and result is not self._seen("segmentation"):
            currentStudy.chooseResult(result)
        elif scans and referenceScan(scans) is not referenceScan(before):
            self._goToStudyOf(scans, before)
        elif any(
            scan is not before.get(name) and studyOf(scan) != currentStudy.study() for name, scan in scans.items()
        ):
            self.getParameterNode().operated = Operated.unstated

    def _goToStudyOf(self, scans: dict[str, Node], before: dict[str, Node]) -> None:
        """The scan that a result would lie on says which study is meant. Other contrasts may lie elsewhere."""
        parameters, contrast, left = self.getParameterNode(), reference_contrast(scans), currentStudy.study()
        if (study := studyOf(scans[contrast])) is None:
            stamp([scans[contrast]], study := newStudy(scans[contrast].GetName()))
        currentStudy.choose(study)
        self._isNewStudy()
        if study == left or not before:
            return
        own, isReplaced = scansByContrast(study), before.get(contrast) not in (None, scans[contrast])
        for name, scan in scans.items():
            if scan is before.get(name) and studyOf(scan) != study and (isReplaced or name in own):
                setattr(parameters, name, own.get(name))
        parameters.operated, parameters.brainMask = Operated.unstated, None

    def _fillFromStudy(self) -> None:
        parameters, study = self.getParameterNode(), currentStudy.study()
        result, reference = currentStudy.resultOf(study), referenceScan(self.scans())
        if self._isNewStudy() or (reference and studyOf(reference) != study):
            live, scans = LiveTumour.of(result), scansToUse(study, result)
            for contrast in CONTRASTS:
                setattr(parameters, contrast, scans.get(contrast))
            for scan in scansByContrast(study).values():
                scan.SetAttribute(_OFFERED, "true")
            # The last patient's Yes would take this one's necrosis out of the tumour.
            parameters.operated = Operated(live.source.operated if live else None)
            parameters.brainMask = live.brainMask if live else None
        if parameters.segmentation is not result:
            parameters.segmentation = result
        for name in (*CONTRASTS, "segmentation"):
            if (node := getattr(parameters, name)) is not self._seen(name):
                parameters.parameterNode.SetNodeReferenceID(f"Glioma.Seen.{name}", node.GetID() if node else None)

    def _fillEmptyInputs(self) -> None:
        self._offer(scansByContrast(currentStudy.study()), _OFFERED)
