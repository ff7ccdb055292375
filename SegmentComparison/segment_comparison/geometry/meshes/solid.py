"""The inside of a closed mesh. Nothing here trusts the order in which a file lists a triangle's corners."""

from typing import Any

import numpy as np

from segment_comparison.geometry.meshes.triangles import area_vectors, corners_of, dot, lengths
from segment_comparison.geometry.shapes import Mesh
from segment_comparison.geometry.types import Bools, Floats, Ints
from segment_comparison.geometry.voxels.components import connected


def polydata_of(points_mm: Floats, triangles: Ints | None = None) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    points, polydata = vtkPoints(), vtkPolyData()
    points.SetData(numpy_to_vtk(np.ascontiguousarray(points_mm, float), deep=True))
    polydata.SetPoints(points)
    if triangles is not None:
        cells = vtkCellArray()
        cells.SetData(3, numpy_to_vtkIdTypeArray(np.ascontiguousarray(triangles, np.int64).ravel(), deep=True))
        polydata.SetPolys(cells)
    return polydata


def encloses(mesh: Mesh, points_mm: Floats) -> Bools:
    """Whether rays from each point cross the surface an odd number of times."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersModeling import vtkSelectEnclosedPoints

    selection = vtkSelectEnclosedPoints()
    selection.SetInputData(polydata_of(points_mm))
    selection.SetSurfaceData(polydata_of(mesh.vertices_mm, mesh.triangles))
    selection.SetTolerance(1e-9)
    selection.Update()
    return np.asarray(vtk_to_numpy(selection.GetOutput().GetPointData().GetArray("SelectedPoints")) > 0)


def volume_and_centroid(mesh: Mesh) -> tuple[float, Floats]:
    """Exact, in mm³ and RAS mm: the sum over the tetrahedra that the triangles form with one point."""
    apex = mesh.vertices_mm[mesh.triangles[0, 0]]
    corners = corners_of(mesh) - apex
    volumes = dot(corners[:, 0], area_vectors(corners)) / 3 * _outwardness(mesh)
    volume = float(volumes.sum())
    return abs(volume), apex + (volumes @ corners.sum(axis=1) / (4 * volume) if volume else corners.mean(axis=(0, 1)))


def _outwardness(mesh: Mesh) -> Floats:
    """1 or -1 per triangle, such that all normals point to the same side of the surface."""
    patches = _patches(mesh)
    if not patches.any():
        return np.ones(len(patches))
    corners = corners_of(mesh)
    normals = area_vectors(corners)
    areas = lengths(normals)
    by_size = np.argsort(-areas, kind="stable")
    largest = by_size[np.unique(patches[by_size], return_index=True)[1]]
    just_off = corners[largest].mean(axis=1) + 1e-3 * normals[largest] / np.sqrt(areas[largest, None] + 1e-30)
    return np.asarray(np.where(encloses(mesh, just_off), -1.0, 1.0)[patches])


def _patches(mesh: Mesh) -> Ints:
    """Numbers the groups of triangles that are wound alike: neighbours run along their shared edge in opposite ways."""
    edges, first, _ = mesh.edges
    order = edges.argsort()
    _, starts, counts = np.unique(edges[order], return_index=True, return_counts=True)
    one, other = order[starts[counts == 2]], order[starts[counts == 2] + 1]
    agree = first[one] != first[other]
    return connected(len(mesh.triangles), one[agree] // 3, other[agree] // 3)
