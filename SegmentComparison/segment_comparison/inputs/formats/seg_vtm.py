"""Slicer's `.seg.vtm`: one VTP file per segment, with closed surfaces or planar contours in RAS."""

from pathlib import Path
from xml.etree import ElementTree

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.thickness import with_thickness
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.formats.slicer_metadata import described_segment, reference_grid, source_representation
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.polydata import contours_from_polydata, mesh_from_polydata
from segment_comparison.inputs.values import check_segment_count


def read_vtm(path: Path) -> Segmentation:
    from segment_comparison.inputs.formats.vtk_xml import read_vtk_xml

    pieces = data_files(path)
    check_segment_count(len(pieces), str(path))
    segments, grid = [], None
    for piece in pieces:
        if not piece.is_file():
            raise InputError(f"{path} lacks its piece {piece}: copy the folder that Slicer saved beside it.")
        polydata, keys = read_vtk_xml(piece)
        if not (representation := source_representation(keys)) or not polydata.IsA("vtkPolyData"):
            raise InputError(f"{path} is not a Slicer segmentation: give its meshes one by one.")
        shape = contours_from_polydata(polydata) if representation == "Planar contour" else mesh_from_polydata(polydata)
        segments.append(described_segment(shape, {"Segment_ID": piece.stem, **keys}, "Segment_"))
        grid = grid or reference_grid(keys, path)
    return Segmentation(path.name, with_thickness(segments), grid)


def data_files(path: Path) -> list[Path]:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise damaged(path, error) from None
    return [path.parent / name for entry in root.iter("DataSet") if (name := entry.get("file"))]
