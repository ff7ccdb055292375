"""Segmentations as nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_SHORT, VTK_UNSIGNED_CHAR

from segment_comparison.geometry.alignment import align
from segment_comparison.geometry.grid import Floats, Grid, translated
from segment_comparison.geometry.meshes.triangles import polydata_of
from segment_comparison.geometry.segmentation import Mask, Mesh, Segment, Segmentation
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.mrml.reading import CLOSED_SURFACE, LABELMAP, REFERENCE_GEOMETRY
from segment_comparison.mrml.types import Node, Scene, VtkObject, ijk_to_ras
from segment_comparison.mrml.writing.outputs import modifying, output_node
from segment_comparison.views.colours import AGREED

SEGMENTATION = "vtkMRMLSegmentationNode"


def write_segmentation(scene: Scene, segmentation: Segmentation, node: Node | None, name: str) -> Node:
    made = _vtk_segments(segmentation)
    node = output_node(scene, node, SEGMENTATION, name)
    _replace_segments(node, made, segmentation)
    return node


def fill_segmentation(node: Node, segmentation: Segmentation) -> None:
    """For a node that is not an output, such as a copy of an input."""
    _replace_segments(node, _vtk_segments(segmentation), segmentation)


def _vtk_segments(segmentation: Segmentation) -> list[VtkObject]:
    """Meshes become closed surfaces. Anything else becomes labelmaps, on as few layers as overlaps allow."""
    shapes = [segment.shape for segment in segmentation.segments if segment.shape]
    is_mesh = bool(shapes) and all(isinstance(shape, Mesh) for shape in shapes)
    made = [_vtk_segment(segment) for segment in segmentation.segments]
    (_add_surfaces if is_mesh else _add_labelmaps)(made, segmentation)
    return made


def _replace_segments(node: Node, made: Sequence[VtkObject], segmentation: Segmentation) -> None:
    is_mesh = bool(made) and made[0].GetRepresentation(CLOSED_SURFACE) is not None
    if node.GetScene() is not None:
        node.CreateDefaultDisplayNodes()
    held = node.GetSegmentation()
    with modifying(node):
        held.RemoveAllSegments()
        held.SetSourceRepresentationName(CLOSED_SURFACE if is_mesh else LABELMAP)
        held.SetConversionParameter(
            REFERENCE_GEOMETRY, _geometry_text(segmentation.grid or around_lone_voxel(segmentation))
        )
        for number, (segment, source) in enumerate(zip(made, segmentation.segments, strict=True), 1):
            held.AddSegment(segment, source.id or f"Segment_{source.label or number}")


def around_lone_voxel(segmentation: Segmentation) -> Grid | None:
    """A grid to save it with, if it may be a single voxel: Slicer crashes on reading a labelmap of that size."""
    shapes = [segment.shape for segment in segmentation.segments if segment.shape]
    dots = [shape for shape in shapes if isinstance(shape, Mask) and shape.runs.count == 1]
    if not dots or len(dots) < len(shapes):
        return None
    return Grid((3, 3, 3), translated(dots[0].affine, dots[0].runs.bounds[0] - 1))


def show_in_slices(node: Node, *, filled: bool) -> None:
    """Keep the segments out of the 3D view, where they would hide the coloured model."""
    display = node.GetDisplayNode()
    with modifying(display):
        display.SetVisibility(True)
        display.SetAllSegmentsVisibility(True)
        display.SetVisibility3D(False)
        display.SetVisibility2DFill(filled)
        display.SetVisibility2DOutline(not filled)
        display.SetSliceIntersectionThickness(2)


def _vtk_segment(segment: Segment) -> VtkObject:
    made = slicer.vtkSegment()
    made.SetName(segment.name or f"Segment_{segment.title}")
    made.SetColor(segment.color or AGREED)
    return made


def _add_surfaces(made: Sequence[VtkObject], segmentation: Segmentation) -> None:
    for target, segment in zip(made, segmentation.segments, strict=True):
        mesh = segment.shape if isinstance(segment.shape, Mesh) else Mesh(np.empty((0, 3)), np.empty((0, 3), np.int64))
        target.AddRepresentation(CLOSED_SURFACE, polydata_of(mesh.vertices_mm, mesh.triangles))


@dataclass
class _Layer:
    occupied: Runs = field(default_factory=Runs.empty)
    members: list[tuple[VtkObject, Runs]] = field(default_factory=list)


def _add_labelmaps(made: Sequence[VtkObject], segmentation: Segmentation) -> None:
    lattice = align([segmentation])
    layers: list[_Layer] = []
    for target, segment in zip(made, segmentation.segments, strict=True):
        runs = lattice.voxels(segment.shape)[0]
        layer = next((layer for layer in layers if not layer.occupied & runs), None)
        if layer is None:
            layers.append(layer := _Layer())
        layer.occupied |= runs
        layer.members.append((target, runs))
    for layer in layers:
        image = _layer_image(layer, lattice.affine)
        for label, (target, _) in enumerate(layer.members, 1):
            target.SetLabelValue(label)
            target.AddRepresentation(LABELMAP, image)


def _layer_image(layer: _Layer, affine: Floats) -> VtkObject:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(ijk_to_ras(affine))
    if not layer.occupied:
        return image
    low, high = layer.occupied.bounds
    image.SetExtent(np.column_stack([low, high])[::-1].ravel().tolist())
    image.AllocateScalars(VTK_UNSIGNED_CHAR if len(layer.members) < 256 else VTK_SHORT, 1)
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(high - low + 1)
    voxels.fill(0)
    for label, (_, runs) in enumerate(layer.members, 1):
        if runs:
            box = tuple(map(slice, runs.bounds[0] - low, runs.bounds[1] - low + 1))
            np.copyto(voxels[box], label, where=runs.to_array(*runs.bounds))
    return image


def _geometry_text(grid: Grid | None) -> str:
    if grid is None:
        return ""
    extent = [end for length in grid.shape[::-1] for end in (0, length - 1)]
    return str(slicer.vtkSegmentationConverter.SerializeImageGeometry(ijk_to_ras(grid.affine), extent))
