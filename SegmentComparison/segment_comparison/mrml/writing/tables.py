"""Tables and charts as nodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import VTK_INT, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from segment_comparison.mrml.record import StoredResult, store_record
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.outputs import helper_nodes, modifying, output_node
from segment_comparison.table import Column, readable
from segment_comparison.views.colours import Colour

TABLE = "vtkMRMLTableNode"

# Slicer writes table files without escapes, and would read these characters back as syntax.
_LOOKALIKES = str.maketrans({'"': "”", "\\": "∖"})
CHART = "vtkMRMLPlotChartNode"

LineStyle = Literal["line", "dashed", "dotted", "dash-dot", "points"]


def write_table(scene: Scene, record: StoredResult, node: Node | None, name: str) -> Node:
    """Show the record's rows, and keep them in full precision with the node."""
    table = vtk_table(record.columns, record.rows)
    node = output_node(scene, node, TABLE, name)
    with modifying(node):
        store_record(node, record)
        fill_table(node, record.columns, table)
    return node


def vtk_table(columns: Sequence[Column], rows: Sequence[Mapping[str, object]]) -> VtkObject:
    table = vtkTable()
    for column in columns:
        values = [row.get(column.name) for row in rows]
        array = _text_array(values) if column.is_text else _number_array(values)
        array.SetName(_storable(column.name))
        table.AddColumn(array)
    return table


def fill_table(node: Node, columns: Sequence[Column], table: VtkObject) -> None:
    with modifying(node):
        node.SetAndObserveSchema(None)
        node.SetAndObserveTable(table)
        for column in columns:
            name = _storable(column.name)
            node.SetColumnTitle(name, _storable(column.title))
            node.SetColumnUnitLabel(name, column.unit)
            node.SetColumnDescription(name, _storable(column.definition))
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)


def _storable(text: object) -> str:
    return readable(str(text)).translate(_LOOKALIKES)


def _text_array(values: list[object]) -> VtkObject:
    array, texts = vtkStringArray(), ["" if value is None else str(value) for value in values]
    storable = {text: _storable(text) for text in set(texts)}
    for text in texts:
        array.InsertNextValue(storable[text])
    return array


def _number_array(values: list[object]) -> VtkObject:
    kinds = set(map(type, values))
    gaps = {kind for kind in kinds if not issubclass(kind, Real)}
    numbers = np.array([math.nan if type(value) in gaps else value for value in values], float)
    if kinds and all(issubclass(kind, Integral) for kind in kinds) and np.abs(numbers).max() < 2**31:
        return numpy_to_vtk(numbers.astype(np.int32), deep=True, array_type=VTK_INT)
    return numpy_to_vtk(numbers, deep=True)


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
