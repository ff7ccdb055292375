"""A mesh file's points and cells as VTK data. They are checked first, since VTK trusts them and would crash."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkUnstructuredGrid

from segment_comparison.errors import InputError

_LINEAR_CELLS = {1: 1, 3: 2, 5: 3, 8: 4, 9: 4, 10: 4, 11: 8, 12: 8, 13: 6, 14: 5, 15: 10, 16: 12}
_POINTS_PER_CELL = {**_LINEAR_CELLS, 21: 3, 22: 6, 23: 8, 24: 10, 25: 20, 26: 15, 27: 13, 28: 9, 29: 27}
"""By VTK's number for the kind of cell."""
_LINES_OF_ANY_SIZE, _FACES_OF_ANY_SIZE = (2, 4), (6, 7)
_SOLID_CELLS = (10, 11, 12, 13, 14, 15, 16, 24, 25, 26, 27, 29)


class Cells(NamedTuple):
    sizes: NDArray[Any]
    """How many points each cell has."""
    points: NDArray[Any]
    """The numbers of those points, one cell after another."""


class MeshFile(NamedTuple):
    data: Any
    """Poly data, or an unstructured grid."""
    texts: Mapping[str, str]
    """What the file says of itself, by name."""


def polydata_of(points: NDArray[Any], **cells: Cells) -> Any:
    """Poly data with `points` of shape (n, 3) and the `Polys`, `Strips` and `Lines` given. Faults raise ValueError."""
    data = vtkPolyData()
    data.SetPoints(_points(points))
    for kind, each in cells.items():
        getattr(data, f"Set{kind}")(_cell_array(each, len(points), 3 if kind in ("Polys", "Strips") else 0))
    return data


def grid_of(points: NDArray[Any], cells: Cells, kinds: NDArray[Any], source: object) -> Any:
    """The same for cells of the given VTK `kinds`, such as tetrahedra. `source` names the file in a refusal."""
    if len(kinds) != len(cells.sizes):
        raise ValueError("its cells and their kinds differ in number")
    if (cells.sizes[np.isin(kinds, _FACES_OF_ANY_SIZE)] < 3).any():
        raise ValueError("a face has fewer than three points")
    for kind in set(np.unique(kinds).tolist()) - {*_LINES_OF_ANY_SIZE, *_FACES_OF_ANY_SIZE}:
        if kind not in _POINTS_PER_CELL:
            raise InputError(f"{source} has cells of a rare kind (VTK type {kind:g}): save its surface instead.")
        if (cells.sizes[kinds == kind] != _POINTS_PER_CELL[kind]).any():
            raise ValueError("a cell has the wrong number of points")
    data = vtkUnstructuredGrid()
    data.SetPoints(_points(points))
    data.SetCells(numpy_to_vtk(kinds.astype(np.uint8), deep=True), _cell_array(cells, len(points)))
    return data


def outer_surface(data: Any) -> Any:
    """Poly data as it is, or the surface around a volume mesh."""
    if data.IsA("vtkPolyData"):
        return data
    from vtkmodules.vtkFiltersExtraction import vtkExtractCellsByType
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    # Meshing programs add the surface as triangles, which would then be there twice.
    solids = vtkExtractCellsByType()
    solids.SetInputData(data)
    for kind in _SOLID_CELLS:
        solids.AddCellType(kind)
    solids.Update()
    surface = vtkDataSetSurfaceFilter()
    surface.SetInputData(solids.GetOutput() if solids.GetOutput().GetNumberOfCells() else data)
    surface.Update()
    return surface.GetOutput()


def _points(coordinates: NDArray[Any]) -> Any:
    with np.errstate(all="ignore"):
        values = np.ascontiguousarray(coordinates, float).reshape(-1, 3)
    if not (np.abs(values) < 1e15).all():
        raise ValueError("a point is not a number")
    points = vtkPoints()
    points.SetData(numpy_to_vtk(values, deep=True))
    return points


def _cell_array(cells: Cells, point_count: int, least_size: int = 0) -> Any:
    """Without the cells of fewer than `least_size` points, which have no area."""
    sizes, points = cells
    if not ((sizes >= 0) & (sizes <= len(points))).all() or sizes.sum() != len(points):
        raise ValueError("the sizes of its cells do not add up")
    if not ((points >= 0) & (points < point_count)).all():
        raise ValueError("a cell names a point that does not exist")
    if not (is_kept := sizes >= least_size).all():
        sizes, points = sizes[is_kept], points[is_kept.repeat(sizes.astype(np.int64))]
    offsets = np.concatenate([[0], sizes.astype(np.int64).cumsum()]).astype(np.int64)
    array = vtkCellArray()
    array.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(points.astype(np.int64), deep=True))
    return array
