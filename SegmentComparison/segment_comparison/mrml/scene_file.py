"""Scenes outside the application, and a result as a Slicer scene file."""

import locale
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import slicer

from segment_comparison.api.compare import Result
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Mask, Mesh, Segmentation
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml import steps
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing import segmentations
from segment_comparison.mrml.writing.outputs import jump_slices, look_at, show_table
from segment_comparison.mrml.writing.views import ModelStyle
from segment_comparison.outputs.folder import check_output
from segment_comparison.storage import replacing
from segment_comparison.views.colours import SIDE_COLOURS

# vtkMRMLScene() does not know these by itself. In the application, their modules register them.
_MODULE_CLASSES = ("ColorLegendDisplayNode", "MarkupsJsonStorageNode", "MarkupsROIJsonStorageNode")


def register_node_classes(scene: Scene) -> None:
    for name in (f"vtkMRML{each}" for each in _MODULE_CLASSES):
        if not scene.IsNodeClassRegistered(name):
            scene.RegisterNodeClass(getattr(slicer, name)())


class OwnScene:
    """A scene with views, colour tables and conversion rules, which can be saved as an .mrb and reopened."""

    def __init__(self) -> None:
        self.scene = slicer.vtkMRMLScene()
        self.folder = Path(tempfile.mkdtemp(prefix="segment-comparison-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        cache, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(self.folder))
        io_manager.SetCacheManager(cache)
        self.scene.SetCacheManager(cache)
        self.scene.SetDataIOManager(io_manager)

        # The scene does not keep its logics alive.
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self.application.GetColorLogic().SetMRMLScene(self.scene)
        self.application.GetColorLogic().AddDefaultColorNodes()
        self._logics = {
            "Colors": slicer.vtkMRMLColorLogic(),
            "Layout": slicer.vtkMRMLLayoutLogic(),
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Models": slicer.vtkSlicerModelsLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        }
        for name, logic in self._logics.items():
            logic.SetMRMLApplicationLogic(self.application)
            logic.SetMRMLScene(self.scene)
            self.application.SetModuleLogic(name, logic)
        register_node_classes(self.scene)
        self._logics["Layout"].GetLayoutNode().SetViewArrangement(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)


def write_scene(result: Result, path: str | Path) -> None:
    """Write an .mrb with both inputs as segmentations, the table and the coloured model."""
    if Path(path).suffix.lower() != ".mrb":
        raise InputError(f"{Path(path).name} cannot hold a scene: give a name that ends in .mrb.")
    check_output(path, result.inputs)
    own = OwnScene()
    for side in SIDES:
        _add_input(own.scene, as_compared(result, side), side)
    shown = steps.publish_nodes(own.scene, steps.with_surface(result, ModelStyle()), None, None)
    show_table(own.scene, shown.tableNode)
    if shown.modelNode is not None:
        _add_camera(own.scene, shown.modelNode)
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


def as_compared(result: Result, side: str) -> Segmentation:
    """That input in its side's colour, where the alignment put it, with contours as the voxels that were measured."""
    segmentation: Segmentation = getattr(result, side)
    lattice = result.comparisons[0].lattice
    if (relocation := lattice.relocation(segmentation)) is not None:
        segmentation = segmentation.transformed(relocation)
    shown = []
    for each in segmentation.segments:
        is_kept = isinstance(each.shape, Mask | Mesh)
        shape = each.shape if is_kept else Mask(lattice.voxels(each.shape)[0], lattice.affine)
        shown.append(replace(each, shape=shape, color=SIDE_COLOURS[side]))
    return replace(segmentation, segments=tuple(shown))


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
    node = scene.AddNewNodeByClass(segmentations.SEGMENTATION, f"{side.capitalize()}: {segmentation.source}")
    segmentations.fill_segmentation(node, segmentation)
    segmentations.show_in_slices(node, filled=False)
    if segmentation.segments and node.AddDefaultStorageNode():
        node.GetStorageNode().SetFileName(side)
        node.GetStorageNode().SetCropToMinimumExtent(segmentations.around_lone_voxel(segmentation) is None)


def _add_camera(scene: Scene, model: Node) -> None:
    view, camera = scene.GetFirstNodeByClass("vtkMRMLViewNode"), slicer.vtkMRMLCameraNode()
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    camera.SetLayoutName(view.GetLayoutName())
    scene.AddNode(camera)
    look_at(scene, model)
    low, high = np.reshape(model.GetPolyData().GetBounds(), (3, 2)).T
    jump_slices(scene, (low + high) / 2)
