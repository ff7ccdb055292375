import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from segment_comparison.errors import InputError
from segment_comparison.outputs.surface import write_surface
from segment_comparison.views.distance_surface import distance_surface
from support.view_cases import TURNED, bump_and_notch, comparison_of


@pytest.fixture(scope="module")
def surface():
    return distance_surface(comparison_of(*bump_and_notch(), TURNED))


def test_the_file_holds_exact_distances_and_colours_in_lps(surface, tmp_path):
    write_surface(surface, tmp_path / "Leber ü.VTP")
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(tmp_path / "Leber ü.VTP"))
    reader.Update()
    polydata = reader.GetOutput()
    distances, colours = (vtk_to_numpy(polydata.GetPointData().GetArray(n)) for n in ("signed_distance_mm", "RGB"))
    assert np.array_equal(distances, surface.distances_mm)
    assert (distances.max(), colours[distances.argmax()].tolist()) == (18, [0x9B, 0x14, 0x20])
    assert np.array_equal(vtk_to_numpy(polydata.GetPoints().GetData()), surface.vertices_mm * (-1, -1, 1))
    assert polydata.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    assert polydata.GetNumberOfPolys() == len(surface.faces)


def test_slicer_loads_it_in_the_right_place(surface, tmp_path):
    slicer = pytest.importorskip("slicer")
    write_surface(surface, tmp_path / "surface.vtp")
    scene = slicer.vtkMRMLScene()
    model, storage = (scene.AddNewNodeByClass(name) for name in ("vtkMRMLModelNode", "vtkMRMLModelStorageNode"))
    storage.SetFileName(str(tmp_path / "surface.vtp"))
    assert storage.ReadData(model)
    assert vtk_to_numpy(model.GetPolyData().GetPoints().GetData()) == pytest.approx(surface.vertices_mm, abs=1e-3)


def test_another_ending_is_refused(surface, tmp_path):
    with pytest.raises(InputError, match=r"ends in \.vtp"):
        write_surface(surface, tmp_path / "surface.stl")
    assert not list(tmp_path.iterdir())
