"""What the user chose. It is saved with the scene."""

from enum import Enum
from typing import Annotated

from slicer import (
    vtkMRMLLabelMapVolumeNode,
    vtkMRMLScalarVolumeNode,
    vtkMRMLSegmentationNode,
    vtkMRMLSequenceNode,
    vtkMRMLVectorVolumeNode,
)
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import WithinRange, parameterNodeWrapper


class Model(Enum):
    cdm = "cdm"
    ug = "ug"
    gw = "gw"
    margin = "margin"
    front = "front"

    def label(self) -> str:
        return {
            "cdm": _("CDM: learned from patients"),
            "ug": _("UG: uniform"),
            "gw": _("GW: faster in white matter"),
            "margin": _("Margin: plain distance, for comparison"),
            "front": _("Front: around ventricles and the falx"),
        }[self.value]


class TissueOrder(Enum):
    unstated = ()
    spm = ("gm", "wm", "csf")
    fsl = ("csf", "gm", "wm")

    def label(self) -> str:
        return {"unstated": _("Choose…"), "spm": _("Grey, white, CSF (SPM)"), "fsl": _("CSF, grey, white (FSL)")}[
            self.name
        ]


@parameterNodeWrapper
class GliomaGrowthParameters:
    tumour: vtkMRMLSegmentationNode | vtkMRMLLabelMapVolumeNode | None = None
    tumourPart: str = ""  # Keys from parts.py
    oedemaPart: str = ""
    t1: vtkMRMLScalarVolumeNode
    t1c: vtkMRMLScalarVolumeNode
    t2: vtkMRMLScalarVolumeNode
    flair: vtkMRMLScalarVolumeNode
    gm: vtkMRMLScalarVolumeNode
    wm: vtkMRMLScalarVolumeNode
    csf: vtkMRMLScalarVolumeNode
    allTissues: (
        vtkMRMLLabelMapVolumeNode | vtkMRMLScalarVolumeNode | vtkMRMLVectorVolumeNode | vtkMRMLSequenceNode | None
    ) = None
    tissueOrder: TissueOrder = TissueOrder.unstated
    model: Model = Model.cdm
    modelFile: str = ""
    age: Annotated[int, WithinRange(0, 120)] = 0  # 0 is unknown
    largestMl: Annotated[int, WithinRange(0, 3000)] = 0  # 0 is automatic
    skipChecks: bool = False
    filledFrom: vtkMRMLSegmentationNode | vtkMRMLLabelMapVolumeNode | None = None
    growth: vtkMRMLSegmentationNode
    laterSegmentation: vtkMRMLSegmentationNode
    pairsTable: str = ""
