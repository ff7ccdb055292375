"""VTK's older mesh format, `.vtk`. VTK's reader is not used: a damaged file can make it crash the whole process."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats.cells import Cells, MeshFile, grid_of, polydata_of

_HEADER = re.compile(rb"# vtk DataFile Version (\d)\.\d.*\n.*\n\s*(ASCII|BINARY)\s+DATASET\s+(\w+)", re.IGNORECASE)
_FIRST_SECTION = re.compile(rb"^POINTS\s", re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(rb"\s*(\S[^\n]*)\n")
_METADATA = re.compile(rb"\s*METADATA\b.*?\n\s*?\n", re.IGNORECASE | re.DOTALL)
_SPACE_FIELD = re.compile(rb"\nSPACE 1 1 string\s+\W?(RAS|LPS)")
_POLY_SECTIONS = {"POLYGONS": "Polys", "TRIANGLE_STRIPS": "Strips", "LINES": "Lines", "VERTICES": "Verts"}
_TYPES = {
    "float": "f4",
    "double": "f8",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "vtkidtype": "i4",
    **{f"vtktype{name}{bits}": f"{name[0]}{bits // 8}" for name in ("int", "uint", "float") for bits in (32, 64)},
}


def read_vtk_legacy(path: Path) -> MeshFile:
    """The points and the cells. Faults raise ValueError or LookupError."""
    content = path.read_bytes()
    header = _HEADER.match(content)
    if header and header[3].upper() not in (b"POLYDATA", b"UNSTRUCTURED_GRID"):
        raise InputError(f"{path} is a VTK image, not a mesh: save it as NRRD or NIfTI.")
    if not header or not (start := _FIRST_SECTION.search(content, header.end())):
        raise ValueError
    sections = _Sections(content, start.start(), header[2].upper() == b"BINARY")
    _, count, kind = sections.next_line()
    points = sections.numbers(3 * int(count), kind).reshape(-1, 3)
    cells, kinds = {}, np.empty(0)
    while (words := sections.next_line()) and (name := words[0].upper()) not in ("POINT_DATA", "CELL_DATA", "FIELD"):
        if name == "CELL_TYPES":
            kinds = sections.numbers(int(words[1]), "int")
        else:
            read = sections.cells_by_offsets if int(header[1]) >= 5 else sections.counted_cells
            cells[name] = read(int(words[1]), int(words[2]))
    texts = {"SPACE": space[1].decode()} if (space := _SPACE_FIELD.search(content, 0, start.end())) else {}
    if "CELLS" in cells:
        return MeshFile(grid_of(points, cells["CELLS"], kinds, path), texts)
    return MeshFile(polydata_of(points, **{_POLY_SECTIONS[name]: each for name, each in cells.items()}), texts)


class _Sections:
    def __init__(self, content: bytes, position: int, is_binary: bool) -> None:
        self._content, self._position, self._is_binary = content, position, is_binary

    def next_line(self) -> list[str]:
        """Its words, or none at the end of the file."""
        if metadata := _METADATA.match(self._content, self._position):
            self._position = metadata.end()
        if line := _LINE.match(self._content, self._position):
            self._position = line.end()
            return line[1].decode().split()
        if self._content[self._position :].strip():
            raise ValueError
        return []

    def numbers(self, count: int, kind: str) -> NDArray[Any]:
        dtype = np.dtype(">" + _TYPES[kind.lower()])
        if not 0 <= count <= len(self._content):
            raise ValueError
        if self._is_binary:
            values = np.frombuffer(self._content, dtype, count, self._position)
            self._position += values.nbytes
            return values
        words = self._content[self._position :].split(maxsplit=count)
        self._position = len(self._content) - len(b"".join(words[count:]))
        return np.array(words[:count], float).reshape(count).astype(dtype if dtype.kind == "f" else np.int64)

    def cells_by_offsets(self, offset_count: int, point_count: int) -> Cells:
        offsets = self.numbers(offset_count, self.next_line()[1]).astype(np.int64)
        return Cells(np.diff(offsets), self.numbers(point_count, self.next_line()[1]))

    def counted_cells(self, cell_count: int, size: int) -> Cells:
        """Before version 5, each cell's points follow their count."""
        numbers = self.numbers(size, "int").astype(np.int64)
        step = int(numbers[0]) + 1 if size else 1
        if step > 0 and size == cell_count * step and (numbers[::step] == step - 1).all():
            starts = np.arange(0, size, step)
        else:
            found, values = [0], numbers.tolist()
            while found[-1] < size:
                found.append(found[-1] + max(0, values[found[-1]]) + 1)
            starts = np.array(found[:-1], np.int64)
        if len(starts) != cell_count:
            raise ValueError
        return Cells(numbers[starts], np.delete(numbers, starts))
