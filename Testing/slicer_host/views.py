"""Slicer's real slice and 3D rendering, off screen."""

import os
import re
from types import SimpleNamespace

import numpy as np
import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import vtk_to_numpy

SIDE = 380
_SLICES = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")


class _View:
    def __init__(self, host, node, factory, managers):
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(SIDE, SIDE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        factory.SetMRMLApplicationLogic(host.logic)
        for name in managers:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.group = factory.InstantiateDisplayableManagers(self.renderer)
        self.group.SetMRMLDisplayableNode(node)

    def picture(self):
        self.window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.ReadFrontBufferOff()
        grab.Update()
        return Image.fromarray(
            vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(SIDE, SIDE, -1)[::-1, :, :3].copy()
        )


class _SliceView(_View):
    def __init__(self, host, name):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(host.logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddSliceNode(name)
        self.node.SetDefaultOrientation(_SLICES.get(name, "Axial"))
        self.node.SetOrientation(_SLICES.get(name, "Axial"))
        self.logic.ResizeSliceNode(SIDE, SIDE)
        managers = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager")
        super().__init__(host, self.node, slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), managers)
        self.mapper, self.actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self.mapper.SetColorWindow(255)
        self.mapper.SetColorLevel(127.5)
        self.actor.SetMapper(self.mapper)
        self.actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self.actor)

    def picture(self):
        self.actor.SetVisibility(self.logic.GetImageDataConnection() is not None)
        self.mapper.SetInputConnection(self.logic.GetImageDataConnection())
        return super().picture()


class Views:
    """Also the layout manager."""

    threeDViewCount = 1

    def __init__(self, host):
        self._host, self.layout = host, slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self.slices = {name: _SliceView(host, name) for name in _SLICES}
        self._node = slicer.vtkMRMLLayoutNode()
        self._node.SetSingletonTag("vtkMRMLLayoutNode")
        self._node = slicer.mrmlScene.AddNode(self._node)
        self._logics = vtk.vtkCollection()
        for view in self.slices.values():
            self._logics.AddItem(view.logic)
        host.logic.SetSliceLogics(self._logics)
        self._viewLogic = slicer.vtkMRMLViewLogic()
        self._viewLogic.SetMRMLScene(slicer.mrmlScene)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        self.threeD = _View(
            host, self._viewLogic.AddViewNode("1"), factory, ["vtkMRMLSegmentationsDisplayableManager3D"]
        )
        self.threeD.renderer.SetBackground(0.55, 0.57, 0.75)

    def setLayout(self, layout):
        self.layout = layout
        for name in re.findall(r'singletontag="(Glioma\d)"', self._node.GetLayoutDescription(layout)):
            if name not in self.slices:
                self.slices[name] = _SliceView(self._host, name)
                self._logics.AddItem(self.slices[name].logic)

    def sliceWidget(self, name):
        return SimpleNamespace(
            sliceLogic=lambda: self.slices[name].logic,
            sliceController=lambda: SimpleNamespace(viewLabel=SimpleNamespace, sliceOffsetSlider=SimpleNamespace),
        )

    def mrmlSliceLogics(self):
        return self._logics

    def threeDWidget(self, index):
        return SimpleNamespace(threeDView=lambda: SimpleNamespace(renderWindow=lambda: self.threeD.window))

    def resetThreeDViews(self):
        """As in Slicer, it centres the view but does not zoom."""
        camera = self.threeD.renderer.GetActiveCamera()
        camera.SetViewUp(0, 0, 1)
        bounds = self.threeD.renderer.ComputeVisiblePropBounds()
        centre = np.reshape(bounds, (3, 2)).mean(axis=1)
        camera.SetFocalPoint(centre)
        camera.SetPosition(centre + np.array([0, 1000, 0]))
        self.threeD.renderer.ResetCameraClippingRange()

    def pixels(self, name):
        return np.asarray((self.slices.get(name) or self.threeD).picture()).astype(int)
