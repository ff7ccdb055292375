"""PLY meshes. VTK's reader is not used: a short file or one wrong byte can make it crash the whole process."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.inputs.formats.cells import Cells, MeshFile, polydata_of

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "int8": "i1",
    "uint8": "u1",
    "int16": "i2",
    "uint16": "u2",
    "int32": "i4",
    "uint32": "u4",
    "float": "f4",
    "double": "f8",
    "float32": "f4",
    "float64": "f8",
}
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}

Properties = dict[str, tuple[str | None, str]]
"""By name, the type of a list's length (None if it is no list) and the type of a value."""


def read_ply(path: Path) -> MeshFile:
    """The vertices and the faces. Faults raise ValueError, LookupError, OverflowError or TypeError."""
    elements = _read_elements(path.read_bytes())
    points = [np.column_stack([rows[axis] for axis in "xyz"]) for rows in elements["vertex"]]
    faces = [
        rows["vertex_index" if "vertex_index" in rows.dtype.fields else "vertex_indices"]
        for rows in elements.get("face", ())
    ]
    sizes = np.concatenate([np.empty(0), *(np.full(len(each), each.shape[1]) for each in faces)])
    numbers = np.concatenate([np.empty(0), *(each.ravel() for each in faces)])
    return MeshFile(polydata_of(np.concatenate([np.empty((0, 3)), *points]), Polys=Cells(sizes, numbers)), {})


def _read_elements(content: bytes) -> dict[str, list[Any]]:
    header, body = re.split(rb"\nend_header[ \t]*\r?\n", content, maxsplit=1)
    order, layouts = _layouts(header.decode(errors="replace"))
    if order is None:  # text, which from here on is binary with only doubles
        body = np.array(body.split(), float).tobytes()
    elements, offset = {}, 0
    for name, (count, properties) in layouts.items():
        elements[name] = list(_rows(body, offset, count, properties)) if properties else []
        offset += sum(rows.nbytes for rows in elements[name])
    return elements


def _layouts(header: str) -> tuple[str | None, dict[str, tuple[int, Properties]]]:
    """The byte order (None for text), and each element's number of rows and properties."""
    order = None
    layouts: dict[str, tuple[int, Properties]] = {}
    properties: Properties = {}

    def stored(kind: str) -> str:
        return "f8" if order is None else order + _TYPES[kind]

    for line in header.split("\n"):
        match line.split():
            case ["format", encoding, _]:
                order = None if encoding == "ascii" else _BYTE_ORDERS[encoding]
            case ["element", name, count] if count.isdigit():
                properties = {}
                layouts[name] = int(count), properties
            case ["property", "list", length, value, name]:
                properties[name] = stored(length), stored(value)
            case ["property", value, name]:
                properties[name] = None, stored(value)
            case [keyword, *_] if keyword not in ("ply", "comment", "obj_info"):
                raise ValueError(line)
    return order, layouts


def _rows(body: bytes, offset: int, count: int, properties: Properties) -> Iterator[NDArray[Any]]:
    """Structured arrays, each of neighbouring rows whose lists have the same lengths."""
    batch = 1
    while count:
        fields: list[Any] = []
        lengths = {}
        for name, (length_type, value_type) in properties.items():
            if length_type is not None:
                lengths[f"{name} length"] = int(
                    np.frombuffer(body, length_type, 1, offset + np.dtype(fields).itemsize)[0]
                )
                fields += [(f"{name} length", length_type), (name, value_type, (lengths[f"{name} length"],))]
            else:
                fields.append((name, value_type))
        dtype = np.dtype(fields)
        rows = np.frombuffer(body, dtype, max(1, min(count, batch, (len(body) - offset) // dtype.itemsize)), offset)
        for name, length in lengths.items():
            rows = rows[: np.append(rows[name] != length, True).argmax()]
        if not len(rows):
            raise ValueError("a list's length is not a whole number")
        yield rows
        count, offset, batch = count - len(rows), offset + rows.nbytes, 8 * len(rows)
