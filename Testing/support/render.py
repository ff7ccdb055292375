"""Draw a comparison's model with Slicer's displayable managers: render.py PICTURE.png [REFERENCE TEST]

It is a program of its own because a missing OpenGL back end crashes the process.
"""

import ctypes.util
import os
import sys

NO_OPENGL = 77


def main(picture, *inputs):
    if not ctypes.util.find_library("EGL_mesa"):
        sys.exit(NO_OPENGL)
    os.environ["VTK_DEFAULT_OPENGL_WINDOW"] = "vtkEGLRenderWindow"
    import slicer
    import vtk

    from segment_comparison.mrml import SegmentCompareLogic
    from segment_comparison.samples import cube_and_sphere

    logic, application = SegmentCompareLogic(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(logic.scene)
    renderer, window, interactor = vtk.vtkRenderer(), vtk.vtkRenderWindow(), vtk.vtkRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetSize(900, 600)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
    factory.SetMRMLApplicationLogic(application)
    for name in ("Camera", "View", "Model", "ColorLegend"):
        factory.RegisterDisplayableManager(f"vtkMRML{name}DisplayableManager")
    managers, view = slicer.vtkMRMLDisplayableManagerGroup(), logic.scene.GetFirstNodeByClass("vtkMRMLViewNode")
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    view.SetMappedInLayout(True)
    managers.Initialize(factory, renderer)
    managers.SetMRMLDisplayableNode(view)

    result = logic.compare(*(inputs or [each.segmentation("sample") for each in cube_and_sphere()]))
    logic.lookAt(result.modelNode)
    renderer.ResetCameraClippingRange()
    window.Render()
    grab, writer = vtk.vtkWindowToImageFilter(), vtk.vtkPNGWriter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    writer.SetInputConnection(grab.GetOutputPort())
    writer.SetFileName(picture)
    writer.Write()
    managers.SetMRMLDisplayableNode(None)
    window.Finalize()


if __name__ == "__main__":
    main(*sys.argv[1:])
