"""Names for Slicer's untyped objects. VTK's matrices take (i, j, k), and the core's affines array indices [k, j, i]."""

from collections.abc import Callable
from typing import Any

import numpy as np
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from segment_comparison.geometry.grid import Floats

Node = Any
"""A `vtkMRMLNode`."""
Scene = Any
"""A `vtkMRMLScene`."""
VtkObject = Any
_REVERSED_AXES = [2, 1, 0, 3]


def array_of(matrix: VtkObject) -> Floats:
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


def affine_from(fill_ijk_to_ras: Callable[[VtkObject], object]) -> Floats:
    """The affine of an image, given the getter that fills in its matrix."""
    matrix = vtkMatrix4x4()
    fill_ijk_to_ras(matrix)
    return np.ascontiguousarray(array_of(matrix)[:, _REVERSED_AXES])


def ijk_to_ras(affine: Floats) -> VtkObject:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(affine[:, _REVERSED_AXES].ravel().tolist())
    return matrix
