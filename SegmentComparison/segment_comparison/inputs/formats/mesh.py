"""Surface meshes: STL, PLY, OBJ, VTK and VTP. As in Slicer, they are in LPS unless they say `SPACE=RAS`."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.inputs.formats.ply import read_ply
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.formats.vtk_reading import check_cells, field_texts, run_reader
from segment_comparison.inputs.polydata import mesh_from_polydata

_READERS = {
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtk": ("vtkIOLegacy", "vtkDataSetReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
_HEAD_BYTES = 1 << 12


def read_mesh(path: Path) -> Segmentation:
    """One unnamed segment, which pairs as a binary mask does."""
    extension = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if extension == ".ply":
        data = read_ply(path)
        check_cells(data, path)
    else:
        _check_header(path, extension, head)
        module, name = _READERS[extension]
        data = run_reader(getattr(import_module(f"vtkmodules.{module}"), name)(), path)
    mesh = mesh_from_polydata(data if data.IsA("vtkPolyData") else _outer_surface(data))
    if not mesh and (data.GetNumberOfPoints() or extension == ".obj"):
        raise InputError(f"{path} has no faces (it holds only points or lines, or is truncated): give a surface mesh.")
    is_ras = b"SPACE=RAS" in head or "RAS" in field_texts(data).get("SPACE", "")
    # Not label 1, which would pair it with some organ, and not the file's name, which differs from case to case.
    return Segmentation(path.name, (Segment(mesh if is_ras else mesh.transformed(LPS_TO_RAS), "mesh"),))


def _check_header(path: Path, extension: str, head: bytes) -> None:
    """Refuse before VTK allocates for counts that the file is too short to hold."""
    size = path.stat().st_size
    if extension == ".vtk" and re.search(rb"DATASET\s+(STRUCTURED_POINTS|RECTILINEAR_GRID)", head):
        raise InputError(f"{path} is a VTK image, not a mesh: save it as NRRD or NIfTI.")
    if extension == ".vtk" and not re.match(rb"# vtk DataFile Version \d\.\d", head):
        raise damaged(path, "it does not begin with a VTK header")
    if extension == ".stl":
        is_text = head.lstrip().lower().startswith(b"solid") and b"\0" not in head
        if is_text:
            with path.open("rb") as file:
                file.seek(max(0, size - _HEAD_BYTES))
                is_whole = b"endsolid" in file.read().lower()
        else:
            is_whole = size >= 84 + 50 * int.from_bytes(head[80:84], "little")
    else:
        counts = re.findall(rb'(?:POINTS |NumberOf(?:Points|Polys)=")(\d{1,30})', head)
        most_items_per_byte = 1000 if extension == ".vtp" else 1  # only VTP is compressed
        is_whole = all(int(count) <= size * most_items_per_byte for count in counts)
    if not is_whole:
        raise damaged(path, "its content does not match its header")


def _outer_surface(data: Any) -> Any:
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    surface = vtkDataSetSurfaceFilter()
    surface.SetInputData(data)
    surface.Update()
    return surface.GetOutput()
