"""Noticing that nodes have been edited, moved or deleted."""

import time
from collections.abc import Callable, Iterable

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from segment_comparison.mrml.reading.nodes import is_node
from segment_comparison.mrml.types import Node, VtkObject

QUIET_S = 0.4
"""A brush stroke or a dragged slider sends many events. Nodes are read again only after this long without one."""

_EVENTS = {
    "vtkObject": (vtkCommand.ModifiedEvent,),
    "vtkMRMLTransformableNode": (slicer.vtkMRMLTransformableNode.TransformModifiedEvent,),
    "vtkMRMLVolumeNode": (slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,),
    "vtkMRMLModelNode": (slicer.vtkMRMLModelNode.MeshModifiedEvent,),
    "vtkMRMLMarkupsNode": (slicer.vtkMRMLMarkupsNode.PointModifiedEvent,),
    "vtkMRMLSegmentationNode": (
        slicer.vtkSegmentation.SourceRepresentationModified,
        slicer.vtkSegmentation.SegmentAdded,
        slicer.vtkSegmentation.SegmentRemoved,
        slicer.vtkSegmentation.SegmentModified,
    ),
}


class Watch:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        # By id(), since VTK's poly data compares by content and cannot be a key.
        self._observers: dict[int, tuple[VtkObject, list[int]]] = {}
        self._touched_s: float | None = None

    @property
    def is_touched(self) -> bool:
        return self._touched_s is not None

    @property
    def deleted(self) -> list[Node]:
        return [each for each, _ in self._observers.values() if is_node(each) and each.GetScene() is None]

    def follow(self, nodes: Iterable[Node]) -> None:
        """These nodes, and no others."""
        wanted = {id(each): each for node in nodes for each in (node, *_segment_data(node))}
        for key in self._observers.keys() - wanted.keys():
            each, tags = self._observers.pop(key)
            for tag in tags:
                each.RemoveObserver(tag)
        for key in wanted.keys() - self._observers.keys():
            each = wanted[key]
            events = [event for name, own in _EVENTS.items() if each.IsA(name) for event in own]
            self._observers[key] = each, [each.AddObserver(event, self.touch) for event in events]

    def touch(self, *_event: object) -> None:
        self._touched_s = time.monotonic()
        self._wake()

    def has_settled(self) -> bool:
        """True once, when the events have stopped."""
        if self._touched_s is None or time.monotonic() - self._touched_s < QUIET_S:
            return False
        self._touched_s = None
        return True


def _segment_data(node: Node) -> list[VtkObject]:
    """A segmentation node does not always pass on that a script has changed its voxels."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return []
    held = node.GetSegmentation()
    source = held.GetSourceRepresentationName()
    return [data for each in held.GetSegmentIDs() if (data := held.GetSegment(each).GetRepresentation(source))]
