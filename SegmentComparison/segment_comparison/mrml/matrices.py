"""Between VTK's matrices, which take (i, j, k), and the core's affines, which take array indices [k, j, i]."""

from collections.abc import Callable

import numpy as np
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from segment_comparison.geometry.types import Floats
from segment_comparison.mrml.types import VtkObject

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
