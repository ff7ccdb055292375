"""The coloured surface as a model node with a legend."""

import math
from dataclasses import dataclass
from numbers import Real

import slicer
from vtkmodules.vtkCommonDataModel import vtkDataObject, vtkPolyData
from vtkmodules.vtkRenderingCore import vtkDiscretizableColorTransferFunction

from segment_comparison.errors import InputError
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.layout import nodes_of
from segment_comparison.mrml.writing.outputs import helper_nodes, modifying, output_node
from segment_comparison.outputs.surface import array_name, to_polydata
from segment_comparison.outputs.text import readable
from segment_comparison.views.colours import OVER, UNDER, default_range
from segment_comparison.views.distance_surface import DistanceSurface, distance_surface

MODEL = "vtkMRMLModelNode"

_COLOURS = "vtkMRMLProceduralColorNode"
_FIRST_3D_VIEW_ID = "vtkMRMLViewNode1"


@dataclass(frozen=True)
class ModelStyle:
    side: str | None = None
    """The surface to colour: "reference", "test", or None for the one on which the worst disagreement shows."""
    signed: bool = True
    limit_mm: float | None = None
    """The distance at which the colours end, or None for the largest one."""

    def __post_init__(self) -> None:
        if self.side not in (None, *SIDES):
            raise InputError(f"{self.side!r} is not a choice for side: use {' or '.join(SIDES)}.")
        limit: object = self.limit_mm
        if limit is not None and not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
            raise InputError(f"The colour range is {limit!r}: give the distance at which it ends, one number above 0.")


@dataclass(frozen=True, eq=False)
class ColouredSurface:
    """All that a model node needs. It is made without MRML, on any thread."""

    surface: DistanceSurface
    polydata: VtkObject
    range_mm: tuple[float, float]


def coloured_surface(comparison: Comparison | None, style: ModelStyle) -> ColouredSurface | None:
    if comparison is None or not comparison.directed:
        return None
    surface = distance_surface(comparison, style.side, style.signed)
    range_mm = surface.range_mm if style.limit_mm is None else default_range(float(style.limit_mm), style.signed)
    return ColouredSurface(surface, to_polydata(surface), range_mm)


def write_model(scene: Scene, coloured: ColouredSurface | None, node: Node | None) -> Node | None:
    """Without a surface, a given node is emptied and none is made."""
    if coloured is None:
        return node and _emptied(node)
    node = output_node(scene, node, MODEL, "Surface distance")
    node.CreateDefaultDisplayNodes()
    display = node.GetModelDisplayNode()
    with modifying(display):
        node.SetAndObservePolyData(coloured.polydata)
        display.SetActiveScalar(array_name(coloured.surface), vtkDataObject.POINT)
        display.SetAndObserveColorNodeID(_colour_node(node, coloured).GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(*coloured.range_mm)
        display.SetScalarVisibility(True)
        display.SetThresholdEnabled(False)
        display.SetBackfaceCulling(False)
        display.SetBackfaceColorHSVOffset(0, 0, 0)
        display.SetAmbient(0.3)
        display.SetDiffuse(0.7)
        display.SetVisibility(True)
    _show_legend(node, coloured)
    return node


def _emptied(node: Node) -> Node:
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node):
        legend.SetVisibility(False)
        legend.SetTitleText("")
    if display := node.GetDisplayNode():
        display.SetScalarVisibility(False)
    node.SetAndObservePolyData(vtkPolyData())
    return node


def _colour_node(model: Node, coloured: ColouredSurface) -> Node:
    scale, ramp = coloured.surface.scale, vtkDiscretizableColorTransferFunction()
    for position, colour in zip(scale.positions(coloured.range_mm), scale.stops, strict=True):
        ramp.AddRGBPoint(position, *colour)
    (node,) = helper_nodes(model, _COLOURS, [f"{model.GetName()} colours"])
    node.SetType(node.User)
    node.SetHideFromEditors(False)  # Hidden nodes' data is left out of a saved scene.
    node.SetAndObserveColorTransferFunction(ramp)
    return node


def _legend_title(surface: DistanceSurface) -> str:
    """Short lines, in the order of the upright bar."""
    name = f"Label {surface.name}" if surface.name.isdigit() else readable(surface.name)
    signs = [f"+ {OVER}", f"- {UNDER}"] if surface.signed else []
    (other,) = set(SIDES) - {surface.side}
    return "\n".join([f"{name}: {surface.side} surface", f"Distance to {other} ({surface.unit})", *signs])


def _show_legend(model: Node, coloured: ColouredSurface) -> None:
    surface, limit_mm = coloured.surface, coloured.range_mm[1]
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    with modifying(legend):
        legend.SetTitleText(_legend_title(surface))
        legend.SetUseColorNamesForLabels(False)
        legend.SetNumberOfLabels(5)
        # Slicer sizes all the text so that the labels fill the legend's width, hence the padding.
        legend.SetLabelFormat(f"%6.{1 if limit_mm >= 2 else 2}f")
        legend.SetSize(0.1, 0.65)
        legend.SetPosition(0.98, 0.4)
        legend.GetLabelTextProperty().SetBold(True)
        # With no view named, the legend would appear in the slice views too.
        legend.RemoveAllViewNodeIDs()
        for view_id in [view.GetID() for view in nodes_of(model.GetScene(), "vtkMRMLViewNode")] or [_FIRST_3D_VIEW_ID]:
            legend.AddViewNodeID(view_id)
        legend.SetVisibility(True)
