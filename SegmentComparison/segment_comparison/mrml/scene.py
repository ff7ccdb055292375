"""A scene outside the application."""

import shutil
import tempfile
import weakref
from pathlib import Path

import slicer

from segment_comparison.mrml.types import Scene

# vtkMRMLScene() does not know these by itself. In the application, their modules register them.
_MODULE_CLASSES = (
    "vtkMRMLColorLegendDisplayNode",
    "vtkMRMLMarkupsJsonStorageNode",
    "vtkMRMLMarkupsROIJsonStorageNode",
)


def register_node_classes(scene: Scene) -> None:
    for name in _MODULE_CLASSES:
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
