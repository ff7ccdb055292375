"""VTK's cells, and its legacy and XML files. They are read here, since VTK crashes on some damaged ones."""

import base64
import lzma
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkUnstructuredGrid

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats.streams import damaged

_LINEAR_CELLS = {1: 1, 3: 2, 5: 3, 8: 4, 9: 4, 10: 4, 11: 8, 12: 8, 13: 6, 14: 5, 15: 10, 16: 12}
_POINTS_PER_CELL = {**_LINEAR_CELLS, 21: 3, 22: 6, 23: 8, 24: 10, 25: 20, 26: 15, 27: 13, 28: 9, 29: 27}
"""By VTK's number for the kind of cell."""
_LINES_OF_ANY_SIZE, _FACES_OF_ANY_SIZE = (2, 4), (6, 7)
_SOLID_CELLS = (10, 11, 12, 13, 14, 15, 16, 24, 25, 26, 27, 29)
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
_MAX_ARRAY_BYTES = 1 << 29
_INFLATERS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lambda: lzma.LZMADecompressor(memlimit=_MAX_ARRAY_BYTES),
}
_Element = ElementTree.Element


class Cells(NamedTuple):
    sizes: NDArray[Any]
    """How many points each cell has."""
    points: NDArray[Any]
    """The numbers of those points, one cell after another."""


class MeshFile(NamedTuple):
    data: Any
    """Poly data, or an unstructured grid."""
    texts: Mapping[str, str]
    """What the file says of itself, by name."""


def polydata_of_cells(points: NDArray[Any], **cells: Cells) -> Any:
    """Poly data with `points` of shape (n, 3) and the `Polys`, `Strips` and `Lines` given. Faults raise ValueError."""
    data = vtkPolyData()
    data.SetPoints(_points(points))
    for kind, each in cells.items():
        getattr(data, f"Set{kind}")(_cell_array(each, len(points), 3 if kind in ("Polys", "Strips") else 0))
    return data


def grid_of(points: NDArray[Any], cells: Cells, kinds: NDArray[Any], source: object) -> Any:
    """The same for cells of the given VTK `kinds`, such as tetrahedra. `source` names the file in a refusal."""
    if len(kinds) != len(cells.sizes):
        raise ValueError("its cells and their kinds differ in number")
    if (cells.sizes[np.isin(kinds, _FACES_OF_ANY_SIZE)] < 3).any():
        raise ValueError("a face has fewer than three points")
    for kind in set(np.unique(kinds).tolist()) - {*_LINES_OF_ANY_SIZE, *_FACES_OF_ANY_SIZE}:
        if kind not in _POINTS_PER_CELL:
            raise InputError(f"{source} has cells of a rare kind (VTK type {kind:g}): save its surface instead.")
        if (cells.sizes[kinds == kind] != _POINTS_PER_CELL[kind]).any():
            raise ValueError("a cell has the wrong number of points")
    data = vtkUnstructuredGrid()
    data.SetPoints(_points(points))
    data.SetCells(numpy_to_vtk(kinds.astype(np.uint8), deep=True), _cell_array(cells, len(points)))
    return data


def outer_surface(data: Any) -> Any:
    """Poly data as it is, or the surface around a volume mesh."""
    if data.IsA("vtkPolyData"):
        return data
    from vtkmodules.vtkFiltersExtraction import vtkExtractCellsByType
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    # Meshing programs add the surface as triangles, which would then be there twice.
    solids = vtkExtractCellsByType()
    solids.SetInputData(data)
    for kind in _SOLID_CELLS:
        solids.AddCellType(kind)
    solids.Update()
    surface = vtkDataSetSurfaceFilter()
    surface.SetInputData(solids.GetOutput() if solids.GetOutput().GetNumberOfCells() else data)
    surface.Update()
    return surface.GetOutput()


def _points(coordinates: NDArray[Any]) -> Any:
    with np.errstate(all="ignore"):
        values = np.ascontiguousarray(coordinates, float).reshape(-1, 3)
    if not (np.abs(values) < 1e15).all():
        raise ValueError("a point is not a number")
    points = vtkPoints()
    points.SetData(numpy_to_vtk(values, deep=True))
    return points


def _cell_array(cells: Cells, point_count: int, least_size: int = 0) -> Any:
    """Without the cells of fewer than `least_size` points, which have no area."""
    sizes, points = cells
    if not ((sizes >= 0) & (sizes <= len(points))).all() or sizes.sum() != len(points):
        raise ValueError("the sizes of its cells do not add up")
    if not ((points >= 0) & (points < point_count)).all():
        raise ValueError("a cell names a point that does not exist")
    if not (is_kept := sizes >= least_size).all():
        sizes, points = sizes[is_kept], points[is_kept.repeat(sizes.astype(np.int64))]
    offsets = np.concatenate([[0], sizes.astype(np.int64).cumsum()]).astype(np.int64)
    array = vtkCellArray()
    array.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(points.astype(np.int64), deep=True))
    return array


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
    return MeshFile(polydata_of_cells(points, **{_POLY_SECTIONS[name]: each for name, each in cells.items()}), texts)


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


def read_vtk_xml(path: Path) -> MeshFile:
    """All pieces as one mesh, with the file's field data as texts."""
    try:
        with np.errstate(all="ignore"):
            return _Document(path).mesh()
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, SyntaxError, zlib.error, lzma.LZMAError):
        raise damaged(path, "its content does not match its header") from None


class _Document:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self._path, self._appended, self._is_raw = path, b"", False
        if found := re.search(rb"<AppendedData([^<>]*)>\s*_", content):  # raw bytes are not XML
            self._appended, self._is_raw = content[found.end() : content.rindex(b"</AppendedData")], b"raw" in found[1]
            content = content[: found.start()] + b"</VTKFile>"
        self._root = ElementTree.fromstring(content)
        self._order = ">" if self._root.get("byte_order") == "BigEndian" else "<"
        self._count_type = self._dtype(self._root.get("header_type", "UInt32"))
        self._compressor = self._root.get("compressor")

    def mesh(self) -> MeshFile:
        kind = self._root.attrib["type"]
        if kind not in ("PolyData", "UnstructuredGrid") or self._compressor not in (None, "", *_INFLATERS):
            raise InputError(
                f"{self._path} is not a mesh with zlib, LZMA or no compression: save it as such, or as STL or PLY."
            )
        points: NDArray[Any] = np.empty((0, 3))
        parts: dict[str, list[Cells]] = {}
        cell_kinds: list[NDArray[Any]] = [np.empty(0)]
        for piece in self._root.findall(f"{kind}/Piece"):
            for tag in ("Polys", "Strips", "Lines") if kind == "PolyData" else ("Cells",):
                if count := int(piece.get(f"NumberOf{tag}", 0)):
                    ends = self._array(piece, f"{tag}/*[@Name='offsets']", count).astype(np.int64)
                    numbers = self._array(piece, f"{tag}/*[@Name='connectivity']", int(ends[-1])).astype(np.int64)
                    parts.setdefault(tag, []).append(Cells(np.diff(ends, prepend=0), numbers + len(points)))
                    cell_kinds += [self._array(piece, "Cells/*[@Name='types']", count)] if tag == "Cells" else []
            if count := int(piece.attrib["NumberOfPoints"]):
                points = np.concatenate([points, self._array(piece, "Points/DataArray", 3 * count).reshape(-1, 3)])
        cells = {tag: Cells(*map(np.concatenate, zip(*each, strict=True))) for tag, each in parts.items()}
        texts = {each.get("Name", ""): self._text(each) for each in self._root.findall(f"{kind}/FieldData/*")}
        if "Cells" in cells:
            return MeshFile(grid_of(points, cells["Cells"], np.concatenate(cell_kinds), self._path), texts)
        return MeshFile(polydata_of_cells(points, **cells), texts)

    def _text(self, element: _Element) -> str:
        """The first three values, with spaces between them."""
        if element.get("type") == "String":
            words = self._values(element).astype(np.uint8).tobytes().decode(errors="replace").split("\0")[:-1]
            return " ".join(words[:3])
        return " ".join(map(str, self._values(element)[:3].tolist())) if element.get("type") == "Float64" else ""

    def _array(self, piece: _Element, place: str, count: int) -> NDArray[Any]:
        values = self._values(piece.findall(place)[0])
        if len(values) != count:
            raise ValueError
        return values

    def _dtype(self, name: str) -> np.dtype[Any]:
        if not re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)|String", name):
            raise ValueError
        return np.dtype("u1" if name == "String" else name.lower()).newbyteorder("<" if self._order == "<" else ">")

    def _values(self, element: _Element) -> NDArray[Any]:
        dtype, text = (
            self._dtype(element.attrib["type"]),
            "".join([element.text or "", *(e.tail or "" for e in element)]),
        )
        if element.attrib["format"] == "ascii":
            return np.array(text.split(), float).astype(dtype if dtype.kind == "f" else np.int64)
        if element.attrib["format"] == "binary":
            return np.frombuffer(self._bytes(memoryview("".join(text.split()).encode()), False), dtype)
        return np.frombuffer(
            self._bytes(memoryview(self._appended)[int(element.attrib["offset"]) :], self._is_raw), dtype
        )

    def _bytes(self, stored: memoryview, is_raw: bool) -> bytes:
        """Data follows its length or, if it is compressed, the number of its blocks, their size and their lengths."""
        width = self._count_type.itemsize

        def stored_length(length: int) -> int:
            return length if is_raw else -(-length // 3) * 4

        def take(start: int, length: int) -> bytes:
            piece = stored[start : start + stored_length(length)]
            data = bytes(piece) if is_raw else base64.b64decode(piece)
            if len(data) < length:
                raise ValueError
            return data[:length]

        first = int(np.frombuffer(take(0, width), self._count_type)[0])
        if not self._compressor:
            is_joined = is_raw or stored[stored_length(width) - 1] != ord("=") or not first
            return take(0, width + first)[width:] if is_joined else take(stored_length(width), first)
        _, block_size, last_size, *lengths = np.frombuffer(take(0, (3 + first) * width), self._count_type).tolist()
        if max(0, first - 1) * block_size + (last_size or block_size) > _MAX_ARRAY_BYTES:
            raise InputError(f"{self._path} is damaged, or has an array past the limit of 512 MB: simplify the mesh.")
        compressed = memoryview(take(stored_length((3 + first) * width), sum(lengths)))
        blocks = []
        for number, length in enumerate(lengths, 1):
            inflater, size = _INFLATERS[self._compressor](), last_size if number == first and last_size else block_size
            blocks.append(inflater.decompress(compressed[:length], size + 1))
            if len(blocks[-1]) != size or not inflater.eof:
                raise ValueError
            compressed = compressed[length:]
        return b"".join(blocks)
