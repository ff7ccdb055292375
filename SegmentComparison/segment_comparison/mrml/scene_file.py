"""A result as a Slicer scene file."""

import locale
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import slicer

from segment_comparison.api.protection import check_output
from segment_comparison.api.result import Result
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Mask, Mesh
from segment_comparison.mrml import steps
from segment_comparison.mrml.scene import OwnScene
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing import layout
from segment_comparison.mrml.writing.models import ModelStyle
from segment_comparison.mrml.writing.segmentations import (
    SEGMENTATION,
    around_lone_voxel,
    fill_segmentation,
    show_in_slices,
)
from segment_comparison.outputs.files import replacing
from segment_comparison.views.colours import SIDE_COLOURS


def write_scene(result: Result, path: str | Path) -> None:
    """Write an .mrb with both inputs as segmentations, the table and the coloured model."""
    if Path(path).suffix.lower() != ".mrb":
        raise InputError(f"{Path(path).name} cannot hold a scene: give a name that ends in .mrb.")
    check_output(path, steps.input_ids_of(result))
    own = OwnScene()
    for side, segmentation in (("reference", result.reference), ("test", result.test)):
        _add_input(own.scene, as_compared(segmentation, result), side)
    shown = steps.published(own.scene, steps.prepared(result, ModelStyle()), None, None)
    layout.show_table(own.scene, shown.tableNode)
    if shown.modelNode is not None:
        _look_at(own.scene, shown.modelNode)
    with replacing(path) as temporary:
        # Slicer names the scene inside the bundle after the file, and can only log a failure to write.
        bundle = own.folder / "scene.mrb"
        messages = slicer.vtkMRMLMessageCollection()
        with _utf8_file_names():
            if not own.scene.WriteToMRB(str(bundle), None, messages):
                raise OSError(messages.GetAllMessagesAsString().strip().partition("\n")[0])
        # A colour table begins with its temporary path, which can hold the user's name.
        with ZipFile(bundle) as source, ZipFile(temporary, "w") as target:
            for entry in source.infolist():
                target.writestr(entry, re.sub(rb"\A(# Color \w+ file) [^\r\n]*", rb"\1", source.read(entry)))


def as_compared(segmentation: Segmentation, result: Result) -> Segmentation:
    """Where the alignment put it, with contours as the voxels that were measured."""
    if not result.comparisons:
        return segmentation
    frame = result.comparisons[0].frame
    relocation = frame.relocation(segmentation)
    placed = segmentation if relocation is None else segmentation.transformed(relocation)
    segments = tuple(
        each
        if isinstance(each.shape, Mask | Mesh)
        else replace(each, shape=Mask(frame.voxels(each.shape)[0], frame.affine))
        for each in placed.segments
    )
    return replace(placed, segments=segments)


@contextmanager
def _utf8_file_names() -> Iterator[None]:
    """Slicer gives file names to C in UTF-8. On Windows, the temporary folder has the user's name in its path."""
    before = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, ".UTF-8" if sys.platform == "win32" else before)
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, before)


def _add_input(scene: Scene, segmentation: Segmentation, side: str) -> None:
    segments = tuple(replace(segment, color=SIDE_COLOURS[side]) for segment in segmentation.segments)
    node = scene.AddNewNodeByClass(SEGMENTATION, f"{side.capitalize()}: {segmentation.source}")
    fill_segmentation(node, replace(segmentation, segments=segments))
    show_in_slices(node, filled=False)
    if segments and node.AddDefaultStorageNode():
        node.GetStorageNode().SetFileName(side)
        node.GetStorageNode().SetCropToMinimumExtent(around_lone_voxel(segmentation) is None)


def _look_at(scene: Scene, model: Node) -> None:
    view, camera = scene.GetFirstNodeByClass("vtkMRMLViewNode"), slicer.vtkMRMLCameraNode()
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    camera.SetLayoutName(view.GetLayoutName())
    scene.AddNode(camera)
    layout.look_at(scene, model)
    low, high = np.reshape(model.GetPolyData().GetBounds(), (3, 2)).T
    layout.jump_slices(scene, (low + high) / 2)
