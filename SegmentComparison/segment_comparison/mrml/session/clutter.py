"""Hiding what would cover the results, for as long as the panel shows them.

Only the display changes. Slicer sends no event before it saves a scene, so the values to put back are kept with the
nodes themselves.
"""

from collections.abc import Sequence

from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.layout import nodes_of

_SWITCHES: dict[str, dict[str, type[float]]] = {
    "vtkMRMLViewNode": {"BoxVisible": int, "AxisLabelsVisible": int},
    "vtkMRMLSliceCompositeNode": {"LabelOpacity": float, "ForegroundOpacity": float},
    "vtkMRMLDisplayNode": {"Visibility": int},
}


def hide_clutter(scene: Scene, inputs: Sequence[Node] | None) -> None:
    """Hide these inputs and the 3D views' boxes, and show what was hidden before. None shows everything."""
    covering = set() if inputs is None else _covering(scene, inputs)
    for class_name, switches in _SWITCHES.items():
        for node in nodes_of(scene, class_name):
            for name, number in switches.items():
                attribute = f"SegmentCompare.Former{name}"
                former = node.GetAttribute(attribute)
                if (node, name) in covering and former is None:
                    node.SetAttribute(attribute, str(getattr(node, f"Get{name}")()))
                    getattr(node, f"Set{name}")(0)
                elif (node, name) not in covering and former is not None:
                    node.RemoveAttribute(attribute)
                    # The user may have switched it on again meanwhile.
                    getattr(node, f"Set{name}")(getattr(node, f"Get{name}")() or number(former))


def _covering(scene: Scene, inputs: Sequence[Node]) -> set[tuple[Node, str]]:
    ids = [node.GetID() for node in inputs]
    found = {(view, name) for view in nodes_of(scene, "vtkMRMLViewNode") for name in _SWITCHES["vtkMRMLViewNode"]}
    for layers in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
        shown = {"LabelOpacity": layers.GetLabelVolumeID(), "ForegroundOpacity": layers.GetForegroundVolumeID()}
        found |= {(layers, name) for name, volume_id in shown.items() if volume_id in ids}
    return found | {(node.GetDisplayNode(), "Visibility") for node in inputs if not node.IsA("vtkMRMLVolumeNode")}
