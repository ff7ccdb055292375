"""Any input node as a copy that no longer depends on the scene."""

from dataclasses import dataclass, replace

import numpy as np
import slicer

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.inputs.formats.cells import outer_surface
from segment_comparison.inputs.polydata import mesh_from_polydata
from segment_comparison.inputs.read_options import DEFAULT_READING, ReadOptions
from segment_comparison.mrml.matrices import array_of
from segment_comparison.mrml.reading.images import read_volume, volume_grid
from segment_comparison.mrml.reading.segmentations import narrowed, read_segmentation_node
from segment_comparison.mrml.reading.transforms import IN_WORLD, Placement, placement_of
from segment_comparison.mrml.types import Node

REGION_ROLES = ("region", "within")
INPUT_ROLES = ("reference", "test", "image", *REGION_ROLES)
INPUT_NODE_TYPES = (
    "vtkMRMLSegmentationNode",
    "vtkMRMLLabelMapVolumeNode",
    "vtkMRMLScalarVolumeNode",
    "vtkMRMLModelNode",
)
REGION_NODE_TYPES = ("vtkMRMLMarkupsROINode", *INPUT_NODE_TYPES)


@dataclass(frozen=True, eq=False)
class NodeCopy:
    local: Segmentation
    """In the node's own coordinates."""
    placement: Placement
    only: str | int | None
    """The ID or label of the one segment that was read, or None for all."""
    named_values: frozenset[int] = frozenset()
    """The voxel values that the label table named, which decide how a volume is read."""

    def in_world(self) -> Segmentation:
        return self.placement.placed(self.local)


def is_node(value: object) -> bool:
    return isinstance(value, slicer.vtkMRMLNode)


def copy_for(role: str, node: Node, only: str | int | None = None, reading: ReadOptions = DEFAULT_READING) -> NodeCopy:
    """Read a node for one of the `INPUT_ROLES`: all of it, or the segment that `only` names."""
    if role == "image":
        return _geometry_of(node)
    as_region = role in REGION_ROLES
    if not any(map(node.IsA, REGION_NODE_TYPES if as_region else INPUT_NODE_TYPES)):
        raise InputError(
            f"{node.GetName()} is a {node.GetClassName()}, which {'is no region' if as_region else 'has no segments'}: "
            f"choose {'a markups ROI, ' if as_region else ''}a segmentation, a labelmap, a mask volume or a model."
        )
    reading = reading.for_region() if as_region else reading
    if node.IsA("vtkMRMLMarkupsROINode"):
        return NodeCopy(_read_roi(node), IN_WORLD, None)
    if node.IsA("vtkMRMLSegmentationNode"):
        local = read_segmentation_node(node, only)
    else:
        local = narrowed(_read_model(node) if node.IsA("vtkMRMLModelNode") else read_volume(node, reading), only)
    parent = node.GetParentTransformNode()  # GetTransformNodeID() would mark the node as modified.
    local = replace(local, identity=node.GetID(), placement=parent and parent.GetID())
    is_one = only is not None and len(local.segments) == 1
    key = (local.segments[0].id or local.segments[0].label) if is_one else None
    return NodeCopy(
        local, placement_of(node), key, reading.named_values if node.IsA("vtkMRMLVolumeNode") else frozenset()
    )


def _geometry_of(node: Node) -> NodeCopy:
    """A volume's grid without its voxels."""
    if not node.IsA("vtkMRMLVolumeNode"):
        raise InputError(f"The image {node.GetName()} is a {node.GetClassName()}: choose a volume.")
    return NodeCopy(
        Segmentation(node.GetName(), (), volume_grid(node), identity=node.GetID()), placement_of(node), None
    )


def _read_model(node: Node) -> Segmentation:
    name, mesh = node.GetName(), node.GetMesh()
    if mesh is None:
        raise InputError(f"The model {name} holds no surface: choose another node.")
    return Segmentation(name, (Segment(mesh_from_polydata(outer_surface(mesh)), name),))


def _read_roi(node: Node) -> Segmentation:
    """The box as the views draw it, as one voxel."""
    if min(node.GetSize()) <= 0:
        raise InputError(f"The ROI {node.GetName()} has no volume: place it, or give it a size along each axis.")
    if node.GetInsideOut():
        raise InputError(f"The ROI {node.GetName()} is inside out, so it has no bounds: use a segment as the region.")
    box = array_of(node.GetObjectToWorldMatrix()) @ np.diag([*node.GetSize(), 1.0])
    origin = np.zeros(3, np.int64)
    return Segmentation(node.GetName(), (Segment(Mask(Runs.box(origin, origin), box)),), identity=node.GetID())
