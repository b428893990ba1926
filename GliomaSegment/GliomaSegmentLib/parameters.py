"""What the user chose. It is saved with the scene."""

from enum import Enum

from slicer import vtkMRMLLabelMapVolumeNode, vtkMRMLScalarVolumeNode, vtkMRMLSegmentationNode
from slicer.i18n import tr as _
from slicer.parameterNodeWrapper import parameterNodeWrapper

from GliomaLib.segmentation.methods import DEFAULT_METHOD, METHOD_TITLES
from GliomaSegmentLib.followUp.parameters import FollowUpParameters


class Method(Enum):
    """Scenes store the name, so the order is free."""

    network = "network"
    context = "context"
    paper = "paper"

    def label(self) -> str:
        return METHOD_TITLES[self.value]


class Operated(Enum):
    unstated = None
    no = False
    yes = True

    def label(self) -> str:
        return {None: _("Not stated"), False: _("No"), True: _("Yes: find the cavity")}[self.value]


@parameterNodeWrapper
class GliomaSegmentParameters(FollowUpParameters):
    t1: vtkMRMLScalarVolumeNode
    t1c: vtkMRMLScalarVolumeNode
    t2: vtkMRMLScalarVolumeNode
    flair: vtkMRMLScalarVolumeNode
    brainMask: vtkMRMLLabelMapVolumeNode | vtkMRMLScalarVolumeNode | vtkMRMLSegmentationNode | None = None
    operated: Operated = Operated.unstated
    method: Method = Method(DEFAULT_METHOD)
    modelFile: str = ""
    skipChecks: bool = False
    segmentation: vtkMRMLSegmentationNode
