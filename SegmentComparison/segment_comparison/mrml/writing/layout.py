"""Bringing results into view, through the layout's nodes alone."""

from collections.abc import Sequence

import numpy as np
import slicer

from segment_comparison.geometry.types import Floats
from segment_comparison.mrml.types import Node, Scene

_CAMERA_DISTANCE_IN_DIAGONALS = 1.9


def show_table(scene: Scene, table: Node) -> None:
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        layout.SetViewArrangement(slicer.vtkSlicerTablesLogic.GetLayoutWithTable(layout.GetViewArrangement()))
    if selection := scene.GetFirstNodeByClass("vtkMRMLSelectionNode"):
        selection.SetActiveTableID(table.GetID())
    for view in nodes_of(scene, "vtkMRMLTableViewNode"):
        if view.GetDoPropagateTableSelection():
            view.SetTableNodeID(table.GetID())


def show_chart(scene: Scene, chart: Node) -> None:
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        layout.SetViewArrangement(slicer.vtkSlicerPlotsLogic.GetLayoutWithPlot(layout.GetViewArrangement()))
    if selection := scene.GetFirstNodeByClass("vtkMRMLSelectionNode"):
        selection.SetActivePlotChartID(chart.GetID())
    for view in nodes_of(scene, "vtkMRMLPlotViewNode"):
        if view.GetDoPropagatePlotChartSelection():
            view.SetPlotChartNodeID(chart.GetID())


def jump_slices(scene: Scene, point_mm: Sequence[float] | Floats) -> None:
    slices = slicer.vtkMRMLSliceNode
    slices.JumpAllSlices(scene, *map(float, point_mm), slices.CenteredJumpSlice)


def look_at(scene: Scene, model: Node) -> None:
    """Centre the 3D views on the model and fit it, keeping their directions."""
    surface = model.GetPolyData()
    if surface is None or not surface.GetNumberOfPoints():
        return
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        direction = np.array(camera.GetCamera().GetDirectionOfProjection())
        camera.SetFocalPoint(surface.GetCenter())
        camera.SetPosition(surface.GetCenter() - _CAMERA_DISTANCE_IN_DIAGONALS * surface.GetLength() * direction)
        camera.SetParallelScale(surface.GetLength() / 2)
        camera.ResetClippingRange()


def nodes_of(scene: Scene, class_name: str) -> list[Node]:
    # GetNodesByClass hands Python a collection that is never freed.
    return [scene.GetNthNodeByClass(number, class_name) for number in range(scene.GetNumberOfNodesByClass(class_name))]
