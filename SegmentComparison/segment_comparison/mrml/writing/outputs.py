"""Making, checking and removing output nodes with their helper nodes, and bringing them into view."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats
from segment_comparison.mrml.reading import is_node
from segment_comparison.mrml.types import Node, Scene

OUTPUT_ATTRIBUTE = "SegmentCompare.Output"
"""Every node that the logic fills has this attribute, so that selectors of inputs can leave it out."""

_HELPER_ROLE = "SegmentCompareHelper"
_FOLDER_NAME = "Segment comparison"
_MODEL_SHARE = 0.66
"""Of a 3D view's height. The rest is room for the legend."""


def check_output(scene: Scene, node: Node | None, class_name: str, input_ids: Collection[object] = ()) -> None:
    """Refuse a node that cannot be filled. Call it before the scene is touched."""
    if node is None:
        return
    if not is_node(node) or not node.IsA(class_name):
        given = f"{node.GetName()} is a {node.GetClassName()}" if is_node(node) else f"{node!r} is not a node"
        raise InputError(f"The output {given}: give a {class_name}, or None for a new one.")
    if node.GetScene() is not scene:
        raise InputError(
            f"The output {node.GetName()} is not in the scene: give a node that is, or None for a new one."
        )
    if node.GetID() in (each for each in input_ids if isinstance(each, str)):
        raise InputError(f"{node.GetName()} is one of the inputs, and would be overwritten: choose another output.")


def output_node(scene: Scene, node: Node | None, class_name: str, name: str) -> Node:
    """The given node, or a new one in the results' folder. Outputs are in world coordinates."""
    if node is None:
        node = _added(scene, class_name, name)
    node.SetAttribute(OUTPUT_ATTRIBUTE, "true")
    if node.IsA("vtkMRMLTransformableNode"):
        node.SetAndObserveTransformNodeID(None)
    return node


def helper_nodes(owner: Node, class_name: str, names: list[str]) -> list[Node]:
    """One helper of this class for each name. Those from an earlier run are used again, or removed if surplus."""
    kept = [helper for helper in _helpers(owner) if helper.IsA(class_name)]
    for surplus in kept[len(names) :]:
        remove_output(surplus)
    del kept[len(names) :]
    for name in names[len(kept) :]:
        kept.append(_added(owner.GetScene(), class_name, name, owner))
        owner.AddNodeReferenceID(_HELPER_ROLE, kept[-1].GetID())
    for helper, name in zip(kept, names, strict=True):
        helper.SetName(name)
    return kept


def remove_output(node: Node) -> None:
    """Remove a node with its helper, display and storage nodes."""
    scene = node.GetScene()
    if scene is None:
        return
    if node.IsA("vtkMRMLModelNode"):
        node.SetDisplayVisibility(False)  # A visible legend complains when its colours go.
    for helper in _helpers(node):
        remove_output(helper)
    attached = [*referenced(node, "display"), *referenced(node, "storage")]
    unlist(node)
    with keeping_segments_shown(scene):
        for each in (node, *attached):
            if each.GetScene() is not None:
                scene.RemoveNode(each)


@contextmanager
def keeping_segments_shown(scene: Scene) -> Iterator[None]:
    """For a block in which a segmentation comes or goes.

    The slice views' controls then turn to another one, and hide its first segment unless the last had the same.
    """
    before = [
        (display, segment_id, display.GetSegmentVisibility(segment_id))
        for node in nodes_of(scene, "vtkMRMLSegmentationNode")
        if (display := node.GetDisplayNode()) is not None
        for segment_id in node.GetSegmentation().GetSegmentIDs()
    ]
    yield
    for display, segment_id, is_shown in before:
        if display.GetScene() is not None:
            display.SetSegmentVisibility(segment_id, is_shown)


def keep_out_of_saves(node: Node, *, is_offered: bool = False) -> None:
    """Leave a node, with its helper and display nodes, out of saved scenes, scene views and the Data module.

    If it `is_offered`, other modules still list it, so that Segment Editor can work on it.
    """
    for each in (*_helpers(node), *referenced(node, "display")):
        keep_out_of_saves(each)
    node.SetSaveWithScene(False)
    node.SetHideFromEditors(not is_offered or node.IsA("vtkMRMLDisplayNode"))
    if node.IsA("vtkMRMLDisplayNode"):  # Scene views take every display node that is not one of their own.
        views = slicer.vtkSlicerSceneViewsModuleLogic
        node.SetAttribute(views.GetSceneViewNodeAttributeName(), views.GetSceneViewNodeAttributeValue())
    elif node.GetScene() is not None and not is_offered:
        unlist(node)


@contextmanager
def modifying(node: Node) -> Iterator[None]:
    """Observers hear of the block's changes once, at its end."""
    was_modifying = node.StartModify()
    try:
        yield
    finally:
        node.EndModify(was_modifying)


def relist(node: Node) -> None:
    """The reverse of `unlist`."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    if not hierarchy.GetItemByDataNode(node):
        hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)


def unlist(node: Node) -> None:
    """Take `node` out of the Data module."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        folder, children = hierarchy.GetItemParent(item), list[int]()
        hierarchy.GetItemChildren(item, children)
        for child in children:  # Slicer would delete a segment whose item is removed.
            hierarchy.RemoveItemAttribute(child, slicer.vtkMRMLSegmentationNode.GetSegmentIDAttributeName())
        hierarchy.RemoveItem(item, False, False)
        if hierarchy.HasItemAttribute(folder, OUTPUT_ATTRIBUTE) and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)


def _helpers(owner: Node) -> list[Node]:
    return referenced(owner, _HELPER_ROLE)


def referenced(node: Node, role: str) -> list[Node]:
    nodes = [node.GetNthNodeReference(role, number) for number in range(node.GetNumberOfNodeReferences(role))]
    return [each for each in nodes if each is not None]


def _added(scene: Scene, class_name: str, name: str, owner: Node | None = None) -> Node:
    node = scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name))
    node.SetAttribute(OUTPUT_ATTRIBUTE, "true")
    if not node.GetHideFromEditors():
        hierarchy = scene.GetSubjectHierarchyNode()
        parent = (owner and hierarchy.GetItemByDataNode(owner)) or _folder(hierarchy)
        hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node) or hierarchy.CreateItem(parent, node), parent)
        hierarchy.SetItemExpanded(parent, owner is None)
    return node


def _folder(hierarchy: Node) -> int:
    root = hierarchy.GetSceneItemID()
    children: list[int] = []
    hierarchy.GetItemChildren(root, children)
    folder = next((item for item in children if hierarchy.HasItemAttribute(item, OUTPUT_ATTRIBUTE)), None)
    if folder is None:
        folder = hierarchy.CreateFolderItem(root, _FOLDER_NAME)
        hierarchy.SetItemAttribute(folder, OUTPUT_ATTRIBUTE, "true")
    return int(folder)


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
    """Centre the 3D views on the model, keeping their directions. However it is turned, it stays off the legend."""
    surface = model.GetPolyData()
    if surface is None or not surface.GetNumberOfPoints():
        return
    radius_mm = np.linalg.norm(vtk_to_numpy(surface.GetPoints().GetData()) - surface.GetCenter(), axis=1).max()
    half_height_mm = float(radius_mm) / _MODEL_SHARE
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        distance_mm = half_height_mm / np.sin(np.radians(camera.GetViewAngle() / 2))
        direction = np.array(camera.GetCamera().GetDirectionOfProjection())
        camera.SetFocalPoint(surface.GetCenter())
        camera.SetPosition(surface.GetCenter() - distance_mm * direction)
        camera.SetParallelScale(half_height_mm)
        camera.ResetClippingRange()


def nodes_of(scene: Scene, class_name: str) -> list[Node]:
    # GetNodesByClass hands Python a collection that is never freed.
    return [scene.GetNthNodeByClass(number, class_name) for number in range(scene.GetNumberOfNodesByClass(class_name))]
