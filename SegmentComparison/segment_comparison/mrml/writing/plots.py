"""Charts as plot nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkTable

from segment_comparison.measures.catalogue import Column
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.outputs import helper_nodes, modifying, output_node
from segment_comparison.mrml.writing.tables import TABLE, fill_table
from segment_comparison.views.colours import Colour

CHART = "vtkMRMLPlotChartNode"

LineStyle = Literal["line", "dashed", "dotted", "dash-dot", "points"]


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    x: ArrayLike
    y: ArrayLike
    colour: Colour
    style: LineStyle = "line"
    width: float = 2.0


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: Sequence[Series]


def write_chart(scene: Scene, chart: Chart, node: Node | None, name: str) -> Node:
    """Each series gets a series node and a table node, which belong to the chart node."""
    tables = [_points_table(series) for series in chart.series]
    columns = [Column("x", chart.x_title, "", ""), Column("y", chart.y_title, "", "")]
    node = output_node(scene, node, CHART, name)
    with modifying(node):
        node.RemoveAllPlotSeriesNodeIDs()
        series_nodes = helper_nodes(node, "vtkMRMLPlotSeriesNode", [series.name for series in chart.series])
        table_nodes = helper_nodes(node, TABLE, [f"{node.GetName()} data {n + 1}" for n in range(len(tables))])
        for series, table, series_node, table_node in zip(chart.series, tables, series_nodes, table_nodes, strict=True):
            fill_table(table_node, columns, table)
            _style(series_node, series, table_node)
            node.AddAndObservePlotSeriesNodeID(series_node.GetID())
        node.SetTitle(chart.title)
        node.SetTitleFontSize(16)
        node.SetXAxisTitle(chart.x_title)
        node.SetYAxisTitle(chart.y_title)
        node.SetAxisTitleFontSize(12)
        node.SetLegendFontSize(12)
        node.SetXAxisRangeAuto(True)
        node.SetYAxisRangeAuto(True)
    return node


def _points_table(series: Series) -> VtkObject:
    table = vtkTable()
    for name, values in (("x", series.x), ("y", series.y)):
        array = numpy_to_vtk(np.array(values, float), deep=True)
        array.SetName(name)
        table.AddColumn(array)
    return table


def _style(node: Node, series: Series, table: Node) -> None:
    line_styles = {
        "line": node.LineStyleSolid,
        "dashed": node.LineStyleDash,
        "dotted": node.LineStyleDot,
        "dash-dot": node.LineStyleDashDot,
        "points": node.LineStyleNone,
    }
    with modifying(node):
        node.SetAndObserveTableNodeID(table.GetID())
        node.SetXColumnName("x")
        node.SetYColumnName("y")
        node.SetPlotType(node.PlotTypeScatter)
        node.SetLineStyle(line_styles[series.style])
        node.SetLineWidth(series.width)
        node.SetMarkerStyle(node.MarkerStyleCircle if series.style == "points" else node.MarkerStyleNone)
        node.SetColor(series.colour)
