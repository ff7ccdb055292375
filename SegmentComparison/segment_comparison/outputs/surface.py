"""The coloured surface as VTK data and as a .vtp file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkDataArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, apply
from segment_comparison.geometry.meshes.triangles import polydata_of
from segment_comparison.outputs.tables import Origin
from segment_comparison.storage import replacing
from segment_comparison.views.distance_surface import DistanceSurface


def array_name(surface: DistanceSurface) -> str:
    """The name of the point array that holds the distances."""
    return f"{'signed_' if surface.signed else ''}distance_{surface.unit}"


def to_polydata(surface: DistanceSurface) -> vtkPolyData:
    """A copy in the surface's coordinates, with normals, and the distances as the active point scalars."""
    polydata = polydata_of(surface.vertices_mm, surface.faces)
    polydata.GetPointData().SetNormals(_named("Normals", surface.normals.astype(np.float32)))
    polydata.GetPointData().SetScalars(_named(array_name(surface), surface.distances_mm))
    return polydata


def write_surface(
    surface: DistanceSurface,
    path: str | Path,
    origin: Origin | None = None,
    range_mm: tuple[float, float] | None = None,
) -> None:
    """Write the distances and their colours, in LPS as Slicer, ITK and DICOM expect, and say so in the file.

    Parameters
    ----------
    surface
        What is written.
    path
        A file that ends in .vtp.
    origin
        The inputs, which the file names in its field data.
    range_mm
        The distances at which the colours end. By default they are the surface's own.
    """
    if Path(path).suffix.lower() != ".vtp":
        raise InputError(f"{Path(path).name} cannot hold the coloured surface: give a name that ends in .vtp.")
    polydata = to_polydata(
        replace(surface, vertices_mm=apply(LPS_TO_RAS, surface.vertices_mm), normals=apply(LPS_TO_RAS, surface.normals))
    )
    polydata.GetPointData().AddArray(
        _named("RGB", surface.scale.rgb(surface.distances_mm, range_mm or surface.range_mm))
    )
    for name, text in {"SPACE": "LPS", **(origin.cells if origin else {})}.items():
        field = vtkStringArray()
        field.SetName(name)
        field.InsertNextValue(str(text))
        polydata.GetFieldData().AddArray(field)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(polydata)
    writer.SetCompressionLevel(1)
    # Through a string, because VTK only logs a failure to write.
    writer.WriteToOutputStringOn()
    writer.Write()
    with replacing(path) as temporary:
        temporary.write_text(writer.GetOutputString(), "ascii", newline="")


def _named(name: str, values: np.ndarray) -> vtkDataArray:
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    return array
