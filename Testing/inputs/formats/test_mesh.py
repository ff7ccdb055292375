import contextlib

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from vtkmodules.vtkFiltersCore import vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYReader, vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from segment_comparison.errors import InputError
from segment_comparison.inputs.polydata import contours_from_polydata, mesh_from_polydata
from segment_comparison.inputs.sources import files_of
from support.mesh_files import output
from support.reading import itk_image, read, refusal, two_labels

WRITERS = {
    "binary.stl": lambda: vtkSTLWriter(file_type=2),
    "text.STL": vtkSTLWriter,
    "binary.ply": vtkPLYWriter,
    "text.ply": lambda: vtkPLYWriter(file_type=1),
    "binary.vtk": lambda: vtkPolyDataWriter(file_type=2),
    "text.vtk": vtkPolyDataWriter,
    "é a.vtp": vtkXMLPolyDataWriter,
    "a.obj": vtkOBJWriter,
}


def box():
    source = vtkCubeSource()
    source.SetBounds(1, 3, 10, 13, 20, 24)
    return output(source)


def written(folder, name, polydata):
    writer = WRITERS[name]()
    writer.SetFileName(str(folder / name))
    writer.SetInputData(polydata)
    writer.Write()
    return folder / name


def assert_box(mesh, low, high):
    assert (len(mesh.triangles), mesh.is_closed) == (12, True)
    assert (mesh.vertices_mm.min(axis=0).tolist(), mesh.vertices_mm.max(axis=0).tolist()) == (low, high)


def test_quads_and_strips_become_triangles():
    for polydata in (box(), output(vtkStripper(), output(vtkTriangleFilter(), box()))):
        assert_box(mesh_from_polydata(polydata), [1, 10, 20], [3, 13, 24])
    assert not mesh_from_polydata(None)
    assert [len(polygon) for polygon in contours_from_polydata(box()).polygons_mm] == [4] * 6


@pytest.mark.parametrize("name", WRITERS)
def test_a_mesh_that_names_no_space_is_in_lps(tmp_path, name):
    segmentation = read(written(tmp_path, name, box()))
    assert_box(segmentation.segments[0].shape, [-3, -13, 20], [-1, -10, 24])
    assert segmentation.grid is None


@pytest.mark.parametrize("extension", ["stl", "ply", "obj", "vtk", "vtp"])
@pytest.mark.parametrize("space", ["RAS", "LPS"])
def test_a_model_saved_by_slicer_comes_back_in_place(tmp_path, extension, space):
    scene = pytest.importorskip("slicer").vtkMRMLScene()
    model, storage = scene.AddNewNodeByClass("vtkMRMLModelNode"), scene.AddNewNodeByClass("vtkMRMLModelStorageNode")
    model.SetAndObservePolyData(box())
    storage.SetCoordinateSystem(getattr(storage, f"CoordinateSystem{space}"))
    storage.SetFileName(str(tmp_path / f"a.{extension}"))
    assert storage.WriteData(model)
    assert_box(read(tmp_path / f"a.{extension}").segments[0].shape, [1, 10, 20], [3, 13, 24])


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.obj"])
def test_a_cut_mesh_is_refused_quietly(tmp_path, name, capfd):
    sphere = output(vtkSphereSource(generate_normals=False))
    path = written(tmp_path, name, sphere)
    whole = path.read_bytes()
    for length in range(1, len(whole) - 60, len(whole) // 25):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path)
    assert capfd.readouterr() == ("", "")


@given(st.lists(st.integers(3, 6), min_size=1, max_size=20), st.sampled_from(["little", "big"]), st.data())
def test_a_ply_with_mixed_polygons_agrees_with_vtk_and_survives_damage(tmp_path_factory, corners, order, data):
    header = (
        f"ply\nformat binary_{order}_endian 1.0\nelement vertex 6\nproperty float x\nproperty float y\n"
        f"property float z\nelement face {len(corners)}\nproperty list uchar int vertex_indices\n"
        "property uchar flags\nend_header\n"
    )
    hexagon = np.array([(np.cos(turn), np.sin(turn), 2) for turn in range(6)], np.dtype("f4").newbyteorder(order))
    faces = (bytes([count]) + b"".join(n.to_bytes(4, order) for n in range(count)) + b"\5" for count in corners)
    content = header.encode() + hexagon.tobytes() + b"".join(faces)
    path = tmp_path_factory.getbasetemp() / "mixed.ply"
    path.write_bytes(content)
    ours, theirs = read(path).segments[0].shape, mesh_from_polydata(output(vtkPLYReader(file_name=str(path))))
    assert len(ours.triangles) == sum(corners) - 2 * len(corners)
    np.testing.assert_array_equal(ours.vertices_mm * (-1, -1, 1), theirs.vertices_mm)
    place = data.draw(st.integers(1, len(content) - 1))
    path.write_bytes(content[:place])
    assert "truncated" in refusal(path)
    path.write_bytes(content[:place] + data.draw(st.binary(min_size=1, max_size=3)) + content[place + 1 :])
    with contextlib.suppress(InputError):
        assert np.isfinite(read(path).segments[0].shape.vertices_mm).all()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("binary.ply", b"vertex_indices", b"vertex_indexes"),
        ("text.ply", b"property float y", b"proper?y float y"),
        ("text.ply", b"\n4 0 1 3 2", b"\n4 0 1 3 2000000"),
        ("text.vtk", b"POLYGONS", b"POLY\xffONS"),
        ("binary.vtk", b"Version ", b"Version-"),
    ],
)
def test_damage_that_would_crash_vtk_is_refused(tmp_path, name, good, bad):
    path = written(tmp_path, name, box())
    path.write_bytes(path.read_bytes().replace(good, bad))
    assert "damaged" in refusal(path)


def test_a_ply_may_call_its_faces_vertex_index(tmp_path):
    path = written(tmp_path, "text.ply", box())
    path.write_bytes(path.read_bytes().replace(b"vertex_indices", b"vertex_index"))
    assert_box(read(path).segments[0].shape, [-3, -13, 20], [-1, -10, 24])


def test_a_face_that_names_no_point_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n")
    assert "damaged" in refusal(tmp_path / "a.obj")


def test_a_mesh_takes_the_grid_of_a_grey_image(tmp_path):
    sitk.WriteImage(itk_image(np.random.default_rng(0).random((6, 9, 11))), tmp_path / "ct.nrrd")
    grid = read(written(tmp_path, "a.obj", box()), image=tmp_path / "ct.nrrd").grid
    np.testing.assert_allclose(grid.affine, read(itk_image(two_labels())).grid.affine)


def test_closed_surfaces_saved_by_slicer(tmp_path):
    slicer = pytest.importorskip("slicer")
    scene = slicer.vtkMRMLScene()
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(box(), "Rein é", (1, 0.5, 0), "id")
    node.GetSegmentation().SetConversionParameter(
        "Reference image geometry", "1;0;0;0;0;1;0;0;0;0;2;0;0;0;0;1;-5;9;0;19;0;29;"
    )
    path = tmp_path / "a.seg.vtm"
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    segmentation = read(path)
    (kidney,) = segmentation.segments
    assert_box(kidney.shape, [1, 10, 20], [3, 13, 24])
    assert (kidney.name, kidney.id, kidney.color) == ("Rein é", "id", (1, 0.5, 0))
    assert (segmentation.grid.shape, segmentation.grid.affine[0, 3]) == ((30, 20, 15), -5)
    files_of(path)[1].unlink()
    assert "lacks its piece" in refusal(path)
