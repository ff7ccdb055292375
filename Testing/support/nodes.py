"""Input nodes made with Slicer's own calls, and what a scene holds."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

LABELMAP = "Binary labelmap"


def box(*slices, shape=(40, 40, 40)):
    array = np.zeros(shape, np.uint8)
    array[slices] = 1
    return array


A = box(*np.s_[5:15, 5:15, 5:15])
S = box(*np.s_[7:17, 5:15, 5:15])
N = box(*np.s_[3:17, 3:17, 3:17])
ISLAND = A | box(*np.s_[30:33, 8:12, 8:12])


def vtk_matrix(array):
    matrix = vtk.vtkMatrix4x4()
    matrix.DeepCopy(np.ravel(array).tolist())
    return matrix


def shift(x=0, y=0, z=0):
    matrix = np.eye(4)
    matrix[:3, 3] = x, y, z
    return matrix


def turn(degrees):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine, 0, 0], [sine, cosine, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def image(array, ijk_to_ras=None, start=(0, 0, 0)):
    """`array` is [k, j, i], and `start` is the extent's first (i, j, k)."""
    made = slicer.vtkOrientedImageData()
    made.SetExtent([end for first, n in zip(start, array.shape[::-1], strict=True) for end in (first, first + n - 1)])
    made.GetPointData().SetScalars(numpy_to_vtk(array.ravel(), deep=True))
    if ijk_to_ras is not None:
        made.SetImageToWorldMatrix(vtk_matrix(ijk_to_ras))
    return made


def volume(scene, array, ijk_to_ras=None, name="labels", kind="vtkMRMLLabelMapVolumeNode"):
    node, voxels = scene.AddNewNodeByClass(kind, name), vtk.vtkImageData()
    voxels.ShallowCopy(image(array))
    node.SetAndObserveImageData(voxels)
    node.SetIJKToRASMatrix(vtk_matrix(np.eye(4) if ijk_to_ras is None else ijk_to_ras))
    return node


def set_reference_geometry(node, array, ijk_to_ras=None, start=(0, 0, 0)):
    text = slicer.vtkSegmentationConverter.SerializeImageGeometry(image(array, ijk_to_ras, start))
    node.GetSegmentation().SetConversionParameter("Reference image geometry", text)


def add_layer(node, layer, names):
    """`names` maps label values to names."""
    for label, name in names.items():
        segment = slicer.vtkSegment()
        segment.SetName(name)
        segment.SetLabelValue(label)
        segment.AddRepresentation(LABELMAP, layer)
        node.GetSegmentation().AddSegment(segment, f"Segment_{node.GetSegmentation().GetNumberOfSegments() + 1}")


def segmentation(scene, array, names=None, ijk_to_ras=None, name="segments", cropped=False):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    set_reference_geometry(node, array, ijk_to_ras)
    start = np.zeros(3, int)
    if cropped:
        filled = np.argwhere(array)
        start = filled.min(axis=0)
        array = array[tuple(map(slice, start, filled.max(axis=0) + 1))]
    add_layer(node, image(array, ijk_to_ras, start[::-1].tolist()), names or {1: "Liver"})
    return node


def layer_of(node, segment_id="Segment_1"):
    """A writable view."""
    layer = node.GetBinaryLabelmapInternalRepresentation(segment_id)
    return vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(layer.GetDimensions()[::-1])


def voxel_count(node, segment_id):
    if node.GetBinaryLabelmapInternalRepresentation(segment_id).IsEmpty():
        return 0
    return int((layer_of(node, segment_id) == node.GetSegmentation().GetSegment(segment_id).GetLabelValue()).sum())


def cube(low=4.5, high=14.5):
    """By default the surface of A's voxels."""
    source = vtk.vtkCubeSource()
    source.SetBounds([low, high] * 3)
    source.Update()
    return source.GetOutput()


def model(scene, polydata, name="cube"):
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", name)
    node.SetAndObservePolyData(polydata)
    return node


def roi(scene, centre, size):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "box")
    node.SetCenter(centre)
    node.SetSize(size)
    return node


def put_under(node, matrix):
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLTransformNode", "moved")
    transform.SetMatrixTransformToParent(vtk_matrix(matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def put_under_spline(node, matrix):
    """A non-linear transform node that has the effect of `matrix`."""
    corners = np.array([[x, y, z] for x in (-60, 60) for y in (-60, 60) for z in (-60, 60)], float)
    spline, ends = vtk.vtkThinPlateSplineTransform(), (vtk.vtkPoints(), vtk.vtkPoints())
    ends[0].SetData(numpy_to_vtk(corners, deep=True))
    ends[1].SetData(numpy_to_vtk(corners @ matrix[:3, :3].T + matrix[:3, 3], deep=True))
    spline.SetBasisToR()
    spline.SetSourceLandmarks(ends[0])
    spline.SetTargetLandmarks(ends[1])
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLTransformNode", "warp")
    transform.SetAndObserveTransformToParent(spline)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def loaded(scene, path):
    node, storage = (
        scene.AddNewNodeByClass("vtkMRMLSegmentationNode", path.name),
        slicer.vtkMRMLSegmentationStorageNode(),
    )
    scene.AddNode(storage)
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def state(scene):
    """Changes whenever a node is added, removed or modified."""
    return {node.GetID(): node.GetMTime() for node in scene.GetNodes()}


def reopened(logic, folder):
    """A new logic, whose scene is the saved and reopened one."""
    path, other = str(folder / "scene.mrb"), type(logic)()
    assert logic.scene.WriteToMRB(path)
    assert other.scene.ReadFromMRB(path, True)
    return other


def column(table_node, name):
    values = table_node.GetTable().GetColumnByName(name)
    return [values.GetValue(row) for row in range(values.GetNumberOfValues())]


def distances(model_node):
    return vtk_to_numpy(
        model_node.GetPolyData().GetPointData().GetArray(model_node.GetDisplayNode().GetActiveScalarName())
    )


def legend(model_node):
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model_node)


def contours(scene, **structures):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.GetSegmentation().SetSourceRepresentationName("Planar contour")
    for name, outlines in structures.items():
        points, lines, data, segment = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData(), slicer.vtkSegment()
        for outline in outlines:
            ids = [points.InsertNextPoint(*point) for point in outline]
            lines.InsertNextCell(len(ids) + 1, [*ids, ids[0]])
        data.SetPoints(points)
        data.SetLines(lines)
        segment.SetName(name)
        segment.AddRepresentation("Planar contour", data)
        node.GetSegmentation().AddSegment(segment)
    return node
