"""Volume nodes as SimpleITK images in world coordinates, and back."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from GliomaLib.core.grids import Grid
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import FRAME_OF_REFERENCE
from GliomaLib.imaging.limits import check_size
from GliomaSlicerLib.geometry import (
    DERIVED,
    Node,
    gridOfVolume,
    ijkToRasOf,
    isLeftHanded,
    linearParent,
    slicesReversed,
    toWorld,
    underParent,
    unwarped,
)

SCALAR, LABELMAP = "vtkMRMLScalarVolumeNode", "vtkMRMLLabelMapVolumeNode"


def imagesOf(volume: Node, name: str) -> list[sitk.Image]:
    """One image for each component of a volume, or for each volume of a sequence."""
    if volume.IsA("vtkMRMLSequenceNode"):
        return [
            image
            for index in range(volume.GetNumberOfDataNodes())
            for image in imagesOf(volume.GetNthDataNode(index), name)
        ]
    if not volume.IsA("vtkMRMLVolumeNode") or volume.GetImageData() is None:
        raise GliomaError(_("{name} has no voxels. Choose a loaded volume.").format(name=name))
    check_size(volume.GetImageData().GetDimensions(), name)
    volume = unwarped(volume)
    own = gridOfVolume(volume)
    components = slicer.util.arrayFromVolume(volume).reshape(*own.shape, -1)
    if isLeftHanded(own):
        own, components = slicesReversed(own), components[::-1]
    grid = own.moved(toWorld(linearParent(volume)))
    return [grid.image(component) for component in np.moveaxis(components, -1, 0)]


def imageOf(volume: Node, name: str) -> sitk.Image:
    images = imagesOf(volume, name)
    if len(images) != 1:
        raise GliomaError(
            _("{name} is a colour image or holds several volumes. Give one grey-level volume.").format(name=name)
        )
    return images[0]


def scanImages(volumes: Mapping[str, Node]) -> dict[str, sitk.Image]:
    """With the DICOM frame of reference of each that has one and has not been moved out of it."""
    images = {contrast: imageOf(volume, contrast.upper()) for contrast, volume in volumes.items()}
    for contrast, volume in volumes.items():
        file = None if volume.GetParentTransformNode() else dicomFileOf(volume)
        if file and (frame := slicer.dicomDatabase.fileValue(str(file), FRAME_OF_REFERENCE.replace("|", ","))):
            images[contrast].SetMetaData(FRAME_OF_REFERENCE, frame)
    return images


def dicomFileOf(volume: Node) -> Path | None:
    """One file of the series that a volume was loaded from, if Slicer's DICOM database has it."""
    instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    if instances and slicer.dicomDatabase.isOpen and (file := slicer.dicomDatabase.fileForInstance(instances[0])):
        return Path(file)
    return None


def dicomSource(volume: Node) -> tuple[Path, np.ndarray]:
    """For a DICOM SEG or an RTSTRUCT on a volume: a file of its series, and the 4×4 matrix from the world to that."""
    file = dicomFileOf(volume) if volume else None
    if file is None:
        raise GliomaError(
            _(
                "A DICOM SEG or an RTSTRUCT refers to a DICOM series. Segment volumes loaded through the DICOM module,"
                " or export a file."
            )
        )
    if volume.GetParentTransformNode() is not linearParent(volume):
        raise GliomaError(_("The source volume is warped, and its DICOM series is not. Export a file instead."))
    return file, np.linalg.inv(toWorld(linearParent(volume)))


def addVolume(name: str, image: sitk.Image, className: str = SCALAR, parent: Node = None, derived: bool = True) -> Node:
    """`image` is in world coordinates. With a `parent` transform, the node stays in place and moves with it later."""
    volume = slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))
    if derived:
        volume.SetAttribute(DERIVED, "true")
    setVoxels(volume, underParent(Grid.of(image), parent), sitk.GetArrayViewFromImage(image))
    volume.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
    volume.CreateDefaultDisplayNodes()
    return volume


def setVoxels(volume: Node, grid: Grid, array: np.ndarray) -> None:
    volume.SetIJKToRASMatrix(ijkToRasOf(grid))
    slicer.util.updateVolumeFromArray(volume, array)


def loadedVolumes() -> list[Node]:
    """The user's own scalar volumes."""
    return [
        volume
        for volume in slicer.util.getNodesByClass(SCALAR)
        if volume.GetClassName() == SCALAR and not volume.GetAttribute(DERIVED) and not volume.GetHideFromEditors()
    ]


def backgrounds() -> list[Node]:
    """The volumes that the slice views show."""
    layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    shown = (slicer.mrmlScene.GetNodeByID(each.GetBackgroundVolumeID() or "") for each in layers)
    return list(dict.fromkeys(filter(None, shown)))
