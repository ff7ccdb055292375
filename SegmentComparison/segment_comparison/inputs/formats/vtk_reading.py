"""Running VTK's readers, which report a bad file on the console and then return part of it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

from segment_comparison.inputs.formats.streams import damaged

_OUTPUT_WINDOW_LOCK = threading.Lock()


def run_reader(reader: Any, path: Path) -> Any:
    """The reader's output, refused if it complained or if a cell names a point that does not exist."""
    reader.SetFileName(str(path))
    with _captured_messages() as messages:
        reader.Update()
        output = reader.GetOutputDataObject(0)
    text = _text(messages.GetOutput())
    if output is None or "ERROR" in text or "Error" in text:
        raise damaged(path, "VTK cannot read it")
    if output.IsA("vtkPolyData"):
        check_cells(output, path)
    return output


def field_texts(data: Any) -> dict[str, str]:
    """The field data's arrays by name, each as its values with spaces between them."""
    fields = data.GetFieldData()
    arrays = (fields.GetAbstractArray(number) for number in range(fields.GetNumberOfArrays()))
    return {
        array.GetName(): " ".join(_text(array.GetValue(number)) for number in range(min(array.GetNumberOfValues(), 3)))
        for array in arrays
        if array.IsA("vtkStringArray") or array.IsA("vtkDoubleArray")
    }


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def check_cells(polydata: Any, path: Path) -> None:
    if not polydata.GetNumberOfCells():
        return
    for cells in (polydata.GetPolys(), polydata.GetStrips(), polydata.GetLines()):
        numbers = vtk_to_numpy(cells.GetConnectivityArray())
        if len(numbers) and not (
            cells.IsValid() and 0 <= numbers.min() <= numbers.max() < polydata.GetNumberOfPoints()
        ):
            raise damaged(path, "a cell names a point that does not exist")
    if not polydata.GetNumberOfPoints() or not np.isfinite(vtk_to_numpy(polydata.GetPoints().GetData())).all():
        raise damaged(path, "a point is not a number")


@contextmanager
def _captured_messages() -> Iterator[Any]:
    messages = vtkStringOutputWindow()
    with _OUTPUT_WINDOW_LOCK:
        window, verbosity = vtkOutputWindow.GetInstance(), vtkLogger.GetCurrentVerbosityCutoff()
        vtkOutputWindow.SetInstance(messages)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        try:
            yield messages
        finally:
            vtkLogger.SetStderrVerbosity(verbosity)
            vtkOutputWindow.SetInstance(window)
