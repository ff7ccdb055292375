"""Meshes as VTK makes and writes them."""

from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersGeneral import vtkDataSetTriangleFilter


def output(algorithm, data=None):
    if data is not None:
        algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()


def tetrahedra():
    """The cube from 4.5 to 14.5."""
    return output(vtkDataSetTriangleFilter(), vtkImageData(dimensions=(3, 3, 3), spacing=(5, 5, 5), origin=(4.5,) * 3))


def write(writer, data, path):
    writer.SetFileName(str(path))
    writer.SetInputData(data)
    assert writer.Write()
    return path
