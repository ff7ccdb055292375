"""Rows as a table node."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import VTK_INT, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from segment_comparison.measures.catalogue import Column
from segment_comparison.mrml.record import Record, store_record
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.outputs import modifying, output_node
from segment_comparison.outputs.text import readable

TABLE = "vtkMRMLTableNode"

# Slicer writes table files without escapes, and would read these characters back as syntax.
_LOOKALIKES = str.maketrans({'"': "”", "\\": "∖"})


def write_table(scene: Scene, record: Record, node: Node | None, name: str) -> Node:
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
