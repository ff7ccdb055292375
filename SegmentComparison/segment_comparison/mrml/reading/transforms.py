"""A node's way to world coordinates, copied so that it can be applied on any thread."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.warp import warped_segmentation
from segment_comparison.mrml.matrices import array_of
from segment_comparison.mrml.types import Node, VtkObject


class LinearPlacement:
    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def to_world(self, points_mm: Floats) -> Floats:
        return apply(self.matrix, points_mm)

    def placed(self, segmentation: Segmentation) -> Segmentation:
        return segmentation if np.array_equal(self.matrix, np.eye(4)) else segmentation.transformed(self.matrix)


class WarpedPlacement:
    """Slicer's own resampling is not used, because it clips oblique grids."""

    def __init__(self, parent: Node) -> None:
        live, self._transform = vtkGeneralTransform(), vtkGeneralTransform()
        parent.GetTransformToWorld(live)
        slicer.vtkMRMLTransformNode.DeepCopyTransform(self._transform, live)

    def to_world(self, points_mm: Floats) -> Floats:
        return _transformed(self._transform, points_mm)

    def from_world(self, points_mm: Floats) -> Floats:
        return _transformed(self._transform.GetInverse(), points_mm)

    def placed(self, segmentation: Segmentation) -> Segmentation:
        return warped_segmentation(segmentation, self.to_world, self.from_world)


Placement = LinearPlacement | WarpedPlacement
IN_WORLD = LinearPlacement(np.eye(4))


def placement_of(node: Node) -> Placement:
    parent = node.GetParentTransformNode()
    if parent is None:
        return IN_WORLD
    if not parent.IsTransformToWorldLinear():
        return WarpedPlacement(parent)
    to_world = vtkMatrix4x4()
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, to_world)
    matrix = array_of(to_world)
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError(f"The transform {parent.GetName()} flattens {node.GetName()}: correct or remove it.")
    return LinearPlacement(matrix)


def _transformed(transform: VtkObject, points_mm: Floats) -> Floats:
    given, moved = vtkPoints(), vtkPoints()
    given.SetData(numpy_to_vtk(np.ascontiguousarray(points_mm, float)))
    moved.SetDataTypeToDouble()
    transform.TransformPoints(given, moved)
    return np.array(vtk_to_numpy(moved.GetData()))
