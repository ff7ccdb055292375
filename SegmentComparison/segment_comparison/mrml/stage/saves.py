"""Noticing that the scene is about to be saved, so that the user's own settings go into it."""

from collections.abc import Callable

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.outputs import nodes_of

_NODE_CLASS = "vtkMRMLTextStorageNode"
_NAME = "SegmentCompare.SaveNotice"


class SaveNotice:
    """Calls `before_saving` before any of the user's nodes goes into an .mrml, an .mrb or a scene view.

    Slicer writes the nodes in their order, and a storage node makes a relative file name absolute as it is written.
    So a storage node in the first place, which stores nothing, sends a modified event when the writing begins.
    `before_saving` must not remove nodes, since Slicer is going through them.
    """

    def __init__(self, scene: Scene, application: VtkObject | None, before_saving: Callable[[], None]) -> None:
        self._scene, self._application, self._before_saving = scene, application, before_saving
        self._node: Node | None = None
        self._observers: list[tuple[VtkObject, int]] = []

    def listen(self) -> None:
        if self._node is not None and self._node is self._scene.GetNthNode(0):
            return
        self.stop()
        self._node = node = getattr(slicer, _NODE_CLASS)()
        node.SetName(_NAME)
        node.SetFileName(_NAME)
        self._scene.InsertBeforeNode(self._scene.GetNthNode(0), node)
        self._observers = [(node, node.AddObserver(vtkCommand.ModifiedEvent, self._on_written))]
        if (application := self._application) is not None:
            self._observers.append((application, application.AddObserver(application.PauseRenderEvent, self._on_pause)))

    def stop(self) -> None:
        for observed, tag in self._observers:
            observed.RemoveObserver(tag)
        self._node, self._observers = None, []
        for node in nodes_of(self._scene, _NODE_CLASS):  # A reopened scene brings its own.
            if node.GetName() == _NAME:
                self._scene.RemoveNode(node)

    def _on_written(self, node: Node, _event: object) -> None:
        if node.GetFileName() != _NAME:
            node.SetFileName(_NAME)
            self._before_saving()

    def _on_pause(self, *_event: object) -> None:
        """To make or update a scene view, Slicer holds back its browser's events and then pauses the rendering."""
        mark = slicer.vtkSlicerSceneViewsModuleLogic.GetSceneViewNodeAttributeName()
        browsers = nodes_of(self._scene, "vtkMRMLSequenceBrowserNode")
        if any(browser.GetAttribute(mark) and browser.GetDisableModifiedEvent() for browser in browsers):
            self._before_saving()
