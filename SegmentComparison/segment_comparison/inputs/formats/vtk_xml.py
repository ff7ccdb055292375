"""VTK's XML meshes, `.vtp` and `.vtu`. VTK's reader is not used: it allocates whatever a damaged file asks for."""

import base64
import lzma
import re
import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats.cells import Cells, MeshFile, grid_of, polydata_of
from segment_comparison.inputs.formats.streams import damaged

_MAX_ARRAY_BYTES = 1 << 29
_INFLATERS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lambda: lzma.LZMADecompressor(memlimit=_MAX_ARRAY_BYTES),
}
_Element = ElementTree.Element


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
        return MeshFile(polydata_of(points, **cells), texts)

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
