"""Labelmap volumes and scalar volumes, and the voxels of any VTK image."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, checked_grid, translated
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.inputs.arrays import from_label_array
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.terminology import code_from_slicer_entry
from segment_comparison.mrml.matrices import affine_from
from segment_comparison.mrml.types import Node, VtkObject

# Slicer gives these to any labelmap, so their names ("tissue", "bone") say nothing about its content.
_GENERIC_TABLES = re.compile(r"Generic(Anatomy)?Colors|Nonsemantic|ChartColors|Rainbow|Slicer3_2010_Label_Colors")


def voxel_view(image: VtkObject) -> NDArray[Any] | None:
    """The voxels as [k, j, i] in VTK's own memory, or None if there are none."""
    scalars = None if image is None else image.GetPointData().GetScalars()
    if scalars is None or min(image.GetDimensions()) < 1:
        return None
    return np.asarray(vtk_to_numpy(scalars).reshape(image.GetDimensions()[::-1]))


def first_index(image: VtkObject) -> Ints:
    """The index, as [k, j, i], at which the image's extent starts. It may be negative."""
    return np.array(image.GetExtent()[4::-2], np.int64)


def grid_of(image: VtkObject, affine: Floats, source: str) -> Grid:
    return checked_grid(image.GetDimensions()[::-1], translated(affine, first_index(image)), source)


def volume_grid(node: Node) -> Grid:
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None or min(image.GetDimensions()) < 1:
        raise InputError(f"The volume {node.GetName()} holds no image: choose another node.")
    return grid_of(image, affine_from(node.GetIJKToRASMatrix), node.GetName())


def read_volume(node: Node, reading: ReadOptions) -> Segmentation:
    grid, image = volume_grid(node), node.GetImageData()
    if image.GetNumberOfScalarComponents() > 1:
        raise InputError(
            f"{node.GetName()} has {image.GetNumberOfScalarComponents()} values per voxel, so it is not a label "
            "image: convert it with the module Vector to Scalar Volume, or give its file's path."
        )
    voxels = voxel_view(image)
    assert voxels is not None
    segmentation = from_label_array(voxels, grid.affine, node.GetName(), reading)
    table = _naming_table(node)
    if table is None:
        return segmentation
    return replace(segmentation, segments=tuple(_named(segment, table) for segment in segmentation.segments))


def _naming_table(node: Node) -> Node | None:
    display = node.GetDisplayNode() if node.IsA("vtkMRMLLabelMapVolumeNode") else None
    table = display and display.GetColorNode()
    if not table or not table.IsA("vtkMRMLColorTableNode") or table.GetType() not in (table.User, table.File):
        return None
    return None if _GENERIC_TABLES.search(f"{table.GetID()} {table.GetName()}") else table


def _named(segment: Segment, table: Node) -> Segment:
    label = segment.label
    if label is None or not 0 <= label < table.GetNumberOfColors() or not table.GetColorDefined(label):
        return segment
    name, rgba = table.GetColorName(label), [0.0] * 4
    if not name or name.isdigit():
        return segment
    table.GetColor(label, rgba)
    code = code_from_slicer_entry(table.GetTerminologyAsString(label))
    return replace(segment, name=name, code=code, color=(rgba[0], rgba[1], rgba[2]))
