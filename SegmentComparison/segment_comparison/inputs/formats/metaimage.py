"""MetaImage (`.mha`, `.mhd`). SimpleITK reads the header; the voxels are streamed, which notices a short file."""

import io
import zlib
from functools import partial
from pathlib import Path
from typing import IO, Any

from segment_comparison.inputs.arrays import itk_grid
from segment_comparison.inputs.formats.itk import itk_blocks, itk_dtype, itk_header
from segment_comparison.inputs.formats.streams import (
    damaged,
    detached_files,
    named_data_path,
    uncompressed,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image

_IMAGE_IO = "MetaImageIO"
_MAX_HEADER_BYTES = 1 << 20
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def open_image(path: Path) -> Image:
    fields, data_start = _read_fields(path)
    header = itk_header(path, _IMAGE_IO)
    grid = itk_grid(header, header.GetNumberOfComponents(), path)

    def is_set(name: str, default: str = "False") -> bool:
        return fields.get(name, default).startswith(("T", "t", "1"))

    data_path = _data_path(path, fields)
    if data_path is None or fields.get("HeaderSize", "0") != "0" or not is_set("BinaryData", "True"):
        return Image(path, grid, partial(itk_blocks, path, _IMAGE_IO, grid.shape))
    is_big_endian = is_set("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False"))
    dtype = itk_dtype(header).newbyteorder(">" if is_big_endian else "<")
    decode = _inflated if is_set("CompressedData") else uncompressed
    start = data_start if data_path == path else 0
    return Image(path, grid, partial(voxel_blocks, data_path, grid.shape, dtype, decode, start=start))


def data_files(path: Path) -> list[Path]:
    return detached_files(path, _data_path(path, _read_fields(path)[0]))


def _read_fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's lines, of which ElementDataFile is the last, and where they end."""
    fields = {}
    with path.open("rb") as file:
        while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_HEADER_BYTES)):
            name, _, value = line.decode(errors="replace").partition("=")
            fields[name.strip()] = value.strip()
            if fields.get("ElementDataFile") and {"NDims", "DimSize", "ElementType"} <= fields.keys():
                return fields, file.tell()
    raise damaged(path, "its MetaImage header is incomplete")


def _data_path(path: Path, fields: dict[str, str]) -> Path | None:
    name = fields["ElementDataFile"]
    return named_data_path(path, "" if name.upper() == "LOCAL" else name)


def _inflated(file: IO[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Inflater(file))


class _Inflater(io.RawIOBase):
    """A zlib stream as a file, which the standard library offers only for gzip."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._state = file, zlib.decompressobj(_ZLIB_OR_GZIP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._state.eof:
            compressed = self._state.unconsumed_tail or self._file.read(1 << 16)
            if data := self._state.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not compressed:
                raise EOFError
        return 0
