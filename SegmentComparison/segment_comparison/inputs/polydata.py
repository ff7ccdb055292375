"""VTK poly data as meshes and contours. The results own their data, and the poly data is left unchanged."""

from typing import Any

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.segmentation import Contours, Mesh


def mesh_from_polydata(polydata: Any) -> Mesh:
    """The polygons and strips as triangles, without the points that only lines or nothing use."""
    if polydata is None or not (polydata.GetNumberOfPolys() or polydata.GetNumberOfStrips()):
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int64))
    if polydata.GetNumberOfStrips() or polydata.GetPolys().IsHomogeneous() != 3:
        from vtkmodules.vtkFiltersCore import vtkTriangleFilter

        triangulation = vtkTriangleFilter()
        triangulation.SetInputData(polydata)
        triangulation.Update()
        polydata = triangulation.GetOutput()
    points, triangles = _points(polydata), _cells(polydata.GetPolys())[0].reshape(-1, 3)
    used = np.zeros(len(points), bool)
    used[triangles] = True
    return Mesh(points[used], (used.cumsum() - 1)[triangles])


def contours_from_polydata(polydata: Any) -> Contours:
    """Every line or polygon of three or more points, as SlicerRT stores planar contours."""
    if polydata is None or not polydata.GetNumberOfPoints():
        return Contours(())
    points = _points(polydata)
    outlines = []
    for cells in (polydata.GetLines(), polydata.GetPolys()):
        connectivity, offsets = _cells(cells)
        outlines += np.split(points[connectivity], offsets[1:-1])
    return contours_from_outlines(outlines)


def contours_from_outlines(outlines: list[Floats], is_xor: bool = False) -> Contours:
    """Drops a last point that repeats the first, and outlines too short to enclose anything."""
    opened = (points[:-1] if len(points) and (points[0] == points[-1]).all() else points for points in outlines)
    return Contours(tuple(points for points in opened if len(points) >= 3), is_xor=is_xor)


def _points(polydata: Any) -> Floats:
    return np.array(memoryview(polydata.GetPoints().GetData()), np.float64).reshape(-1, 3)


def _cells(cells: Any) -> tuple[Ints, Ints]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    connectivity, offsets = cells.GetConnectivityArray(), cells.GetOffsetsArray()
    return vtk_to_numpy(connectivity).astype(np.int64), vtk_to_numpy(offsets).astype(np.int64)
