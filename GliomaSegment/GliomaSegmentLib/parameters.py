"""What the user chose. It is saved with the scene."""

from enum import Enum

from slicer import vtkMRMLLabelMapVolumeNode, vtkMRMLScalarVolumeNode, vtkMRMLSegmentationNode
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import parameterNodeWrapper


class Method(Enum):
    context = "context"
    paper = "paper"

    def label(self) -> str:
        return _("Context forest") if self is Method.context else _("The paper's forest (whole tumour only)")


@parameterNodeWrapper
class GliomaSegmentParameters:
    t1: vtkMRMLScalarVolumeNode
    t1c: vtkMRMLScalarVolumeNode
    t2: vtkMRMLScalarVolumeNode
    flair: vtkMRMLScalarVolumeNode
    brainMask: vtkMRMLLabelMapVolumeNode | vtkMRMLScalarVolumeNode | vtkMRMLSegmentationNode | None = None
    method: Method = Method.context
    modelFile: str = ""
    skipChecks: bool = False
    segmentation: vtkMRMLSegmentationNode
    earlierSegmentation: vtkMRMLSegmentationNode
