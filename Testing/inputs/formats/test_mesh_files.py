"""Mesh files in every layout that VTK writes, and the space that they lie in."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from support.compare_command import compared
from support.mesh_files import output, tetrahedra, write
from support.reading import read, refusal

XML_LAYOUTS = list(itertools.product(["Ascii", "Binary", "Appended", "Raw"], ["None", "ZLib", "LZMA"], [32, 64]))


def assert_cube(path):
    mesh = read(path, mesh_space="RAS").segments[0].shape
    corners = mesh.vertices_mm[mesh.triangles]
    assert (
        np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).sum() / 2 == 600
    )
    assert (mesh.is_closed, mesh.vertices_mm.min(), mesh.vertices_mm.max()) == (True, 4.5, 14.5)


def cube():
    return output(vtkCubeSource(center=(9.5, 9.5, 9.5), x_length=10, y_length=10, z_length=10))


@pytest.mark.parametrize(("mode", "compressor", "bits"), XML_LAYOUTS)
def test_every_xml_layout(tmp_path, mode, compressor, bits):
    for name, writer, data in (
        ("é.vtp", vtkXMLPolyDataWriter(), cube()),
        ("a.vtu", vtkXMLUnstructuredGridWriter(), tetrahedra()),
    ):
        getattr(writer, f"SetDataModeTo{mode.replace('Raw', 'Appended')}")()
        getattr(writer, f"SetCompressorTypeTo{compressor}")()
        writer.SetEncodeAppendedData(mode != "Raw")
        writer.SetHeaderType(bits)
        writer.SetByteOrder(bits == 32)
        writer.SetBlockSize(48)
        assert_cube(write(writer, data, tmp_path / name))


@pytest.mark.parametrize(("version", "file_type"), list(itertools.product([42, 51], [1, 2])))
def test_every_legacy_layout(tmp_path, version, file_type):
    with_its_surface = vtkAppendFilter()
    with_its_surface.AddInputData(tetrahedra())
    with_its_surface.AddInputData(cube())
    strips = output(vtkStripper(), output(vtkTriangleFilter(), cube()))
    strips.GetPoints().GetData().GetRange(-1)  # makes VTK write a METADATA section
    for data in (cube(), strips, tetrahedra(), output(with_its_surface)):
        writer = vtkDataSetWriter(file_type=file_type)
        writer.SetFileVersion(version)
        assert_cube(write(writer, data, tmp_path / "a.vtk"))


def test_an_stl_in_ras(tmp_path):
    mask = np.zeros((40, 40, 40), np.uint8)
    mask[5:15, 5:15, 5:15] = 1
    image = sitk.GetImageFromArray(mask)
    image.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
    sitk.WriteImage(image, tmp_path / "mask.nrrd")
    paths = tmp_path / "mask.nrrd", write(vtkSTLWriter(), cube(), tmp_path / "a.stl")
    (told,), (untold,) = compared(*paths, "--mesh-space", "ras").values(), compared(*paths).values()
    assert (float(told["dice"]), float(untold["dice"])) == (1, 0)
    assert ("--mesh-space RAS" in str(told), "--mesh-space RAS" in str(untold)) == (False, True)
    write(vtkSTLWriter(header="SPACE=RAS"), cube(), paths[1])
    (contradicted,), (alone,) = compared(*paths, "--mesh-space", "LPS").values(), compared(*paths).values()
    assert (float(contradicted["dice"]), float(alone["dice"])) == (1, 1)
    assert "says that it is in RAS" in str(contradicted)
    assert "mesh-space" not in str(alone)


def test_a_cut_obj_is_refused(tmp_path):
    path = write(vtkOBJWriter(), output(vtkSphereSource(generate_normals=False)), tmp_path / "a.obj")
    whole = path.read_bytes().replace(b"\r", b"")
    for length in range(1, len(whole) - 20, 7):
        if whole[length - 1 : length] != b"\n" or length < 0.6 * len(whole):
            path.write_bytes(whole[:length])
            assert "truncated" in refusal(path)


def test_an_obj_may_be_open_and_count_backwards(tmp_path):
    lines = "# a\r\nmtllib a/b.mtl\r\nv 0 0 0\r\nv 1 0 0 1\r\nv 0 1 \\\r\n0\r\nvn 0 0 1\r\nf -3//1 2//1 -1//1 # b\r\n"
    (tmp_path / "a.obj").write_bytes(lines.encode())
    mesh = read(tmp_path / "a.obj", mesh_space="RAS").segments[0].shape
    assert mesh.vertices_mm[mesh.triangles].tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]


def test_a_face_of_two_points_is_left_out(tmp_path):
    header = "# vtk DataFile Version 3.0\na\nASCII\nDATASET POLYDATA\nPOINTS 3 float\n0 0 0 1 0 0 0 1 0\n"
    (tmp_path / "a.vtk").write_text(header + "POLYGONS 2 7\n2 0 1\n3 0 1 2")
    assert read(tmp_path / "a.vtk").segments[0].shape.triangles.tolist() == [[0, 1, 2]]
