"""Hiding what would cover the results, for as long as the panel shows them."""

from collections.abc import Callable, Sequence
from functools import partial

from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.layout import nodes_of


class Clutter:
    """Only the display changes, and all of it is put back."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._hidden_for: Sequence[Node] | None = None
        self._undo: list[Callable[[], None]] = []

    def hide(self, inputs: Sequence[Node] | None) -> None:
        """The inputs and the 3D views' boxes. None shows everything again."""
        if inputs == self._hidden_for:
            return
        while self._undo:
            self._undo.pop()()
        self._hidden_for = inputs
        if inputs is None:
            return
        for view in nodes_of(self._scene, "vtkMRMLViewNode"):
            self._switch_off(view, "BoxVisible")
            self._switch_off(view, "AxisLabelsVisible")
        for layers in nodes_of(self._scene, "vtkMRMLSliceCompositeNode"):
            if layers.GetLabelVolumeID() in [node.GetID() for node in inputs]:
                self._switch_off(layers, "LabelOpacity")
        for node in inputs:
            if not node.IsA("vtkMRMLVolumeNode") and node.GetDisplayNode():
                self._switch_off(node.GetDisplayNode(), "Visibility")

    def _switch_off(self, node: Node, name: str) -> None:
        if before := getattr(node, f"Get{name}")():
            self._undo.append(partial(getattr(node, f"Set{name}"), before))
            getattr(node, f"Set{name}")(0)
