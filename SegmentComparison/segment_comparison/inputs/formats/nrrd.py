"""NRRD: the header, and the voxels of every layer."""

import bz2
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.formats.streams import (
    TEXT_DTYPE,
    Decoder,
    damaged,
    from_hex,
    from_text,
    gunzipped,
    named_data_files,
    opened,
    uncompressed,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image, grid_from_header, mm_per_unit, several_volumes

_TYPE_NAMES = {
    "i1": "signed char,int8,int8_t",
    "u1": "uchar,unsigned char,uint8,uint8_t",
    "i2": "short,short int,signed short,signed short int,int16,int16_t",
    "u2": "ushort,unsigned short,unsigned short int,uint16,uint16_t",
    "i4": "int,signed int,int32,int32_t",
    "u4": "uint,unsigned int,uint32,uint32_t",
    "i8": "longlong,long long,long long int,signed long long,signed long long int,int64,int64_t",
    "u8": "ulonglong,unsigned long long,unsigned long long int,uint64,uint64_t",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split(",")}
_DECODERS: dict[str, Decoder] = {
    "raw": uncompressed,
    **dict.fromkeys(("gz", "gzip"), gunzipped),
    **dict.fromkeys(("bz2", "bzip2"), bz2.BZ2File),
    **dict.fromkeys(("txt", "text", "ascii"), from_text),
    "hex": from_hex,
}
_SPATIAL_KINDS = ("domain", "space", "none", "???")
_MAX_HEADER_BYTES = 1 << 24


@dataclass(frozen=True, eq=False)
class Nrrd:
    path: Path
    fields: dict[str, str]
    """By name in lower case, without spaces."""
    keys: dict[str, str]
    """The free `key:=value` lines."""
    data_start: int
    dtype: np.dtype[Any]
    grid: Grid
    layers: int
    interleaved: bool
    """Whether the layers are the fastest axis, rather than the slowest."""
    has_voxel_size: bool

    def image(self) -> Image:
        if self.layers > 1:
            raise several_volumes(self.path, self.layers)
        placed = "spacedirections" in self.fields
        notes = () if placed else (f"{self.path.name} has no orientation in its header (no space directions).",)
        return Image(
            self.path, self.grid, self.blocks, notes=notes, has_voxel_size=self.has_voxel_size, is_located=placed
        )

    def blocks(self) -> Iterator[NDArray[Any]]:
        """The numbers in the order in which they are stored."""
        planes, rows, columns = self.grid.shape
        shape = (planes, rows, columns * self.layers) if self.interleaved else (planes * self.layers, rows, columns)
        decode, paths = _DECODERS[self.fields["encoding"].lower()], _data_paths(self.path, self.fields, self.data_start)
        start, skip = self.data_start if paths == [self.path] else 0, int(self.fields.get("byteskip", 0))
        with opened(paths[0], uncompressed, start) as file:
            for _ in range(int(self.fields.get("lineskip", 0))):
                if not file.readline(_MAX_HEADER_BYTES) or file.tell() > _MAX_HEADER_BYTES:
                    raise EOFError
            start = file.tell()
        if decode in (from_text, from_hex) and skip > 0:  # only compressed bytes are counted after decoding
            start, skip = start + skip, 0
        dtype = TEXT_DTYPE if decode is from_text else self.dtype
        return voxel_blocks(paths, shape, dtype, decode, start=start, skip=skip)


def open_image(path: Path) -> Image:
    return open_nrrd(path).image()


def open_nrrd(path: Path) -> Nrrd:
    fields, keys, data_start = _read_header(path)
    units = re.findall(r'"([^"]+)"', fields.get("spaceunits", fields.get("units", "")))[:3]
    units_mm = [mm_per_unit(unit, path) for unit in [*units, *(units[-1:] or [""]) * 3][:3]]
    try:
        sizes = [int(size) for size in fields["sizes"].split()]
        if len(sizes) != int(fields["dimension"]) or min(sizes) < 1:
            raise ValueError("its sizes do not fit its dimension")
        if fields["encoding"].lower() not in _DECODERS:
            raise KeyError("encoding")
        if int(fields.get("byteskip", 0)) < -1 or int(fields.get("lineskip", 0)) < 0:
            raise ValueError("it skips backwards")
        dtype = np.dtype(_TYPES[fields["type"].lower()])
        dtype = dtype.newbyteorder(">" if fields.get("endian", "").lower() == "big" else "<")
        layer_axis = _layer_axis(fields, len(sizes))
        spatial = [axis for axis in range(len(sizes)) if axis != layer_axis]
        with np.errstate(all="ignore"):  # what overflows is refused as singular
            ijk_to_ras = _placement(fields, keys, spatial[:3])
            ijk_to_ras[:3] *= np.array([[each or 1.0] for each in units_mm])
        is_sized = "spacedirections" in fields or not any(
            np.isnan(_spacings(fields)[axis]) for axis in spatial[:3] if sizes[axis] > 1
        )
    except KeyError as error:
        raise damaged(path, f"its NRRD header lacks or misuses {error}") from None
    except (ValueError, IndexError) as error:
        raise damaged(path, f"its NRRD header is inconsistent: {error}") from None
    layers = 1 if layer_axis is None else sizes[layer_axis]
    if layers > 1 and layer_axis not in (0, len(sizes) - 1):
        raise several_volumes(path, layers)
    grid = grid_from_header([sizes[axis] for axis in spatial], ijk_to_ras, path)
    return Nrrd(path, fields, keys, data_start, dtype, grid, layers, layer_axis == 0, is_sized and all(units_mm))


def data_files(path: Path) -> list[Path]:
    fields, _, header_end = _read_header(path)
    return _data_paths(path, fields, header_end)


def _data_paths(path: Path, fields: dict[str, str], header_end: int) -> list[Path]:
    return named_data_files(path, fields.get("datafile", ""), header_end, 0)


def _read_header(path: Path) -> tuple[dict[str, str], dict[str, str], int]:
    fields, keys = {}, {}
    with path.open("rb") as file:
        if not file.readline(16).startswith(b"NRRD000"):
            raise damaged(path, "it does not begin with a NRRD header")
        while line := file.readline(_MAX_HEADER_BYTES).rstrip(b"\r\n").decode(errors="replace"):
            if file.tell() > _MAX_HEADER_BYTES:
                raise InputError(f"{path} has a header of more than 16 MB: export it again.")
            if not line.startswith("#") and (entry := re.match(r"(.*?):([= ])(.*)", line)):
                name, separator, value = entry.groups()
                if separator == "=":
                    keys[name] = re.sub(r"\\([n\\])", lambda escape: escape[1].replace("n", "\n"), value)
                else:
                    fields[name.lower().replace(" ", "")] = value.strip()
                    if re.fullmatch(r"LIST(\s+\d+)?", fields.get("datafile", "")):  # the names of files follow
                        break
        return fields, keys, file.tell()


def _layer_axis(fields: dict[str, str], rank: int) -> int | None:
    """The axis that does not run through space."""
    kinds = fields.get("kinds", "").lower().split()
    others = {axis for axis, kind in enumerate(kinds) if kind not in _SPATIAL_KINDS}
    others |= {axis for axis, vector in enumerate(_vectors(fields.get("spacedirections", ""))) if not vector}
    return min(others & set(range(rank)), default=3 if rank > 3 else None)


def _placement(fields: dict[str, str], keys: dict[str, str], axes: list[int]) -> Floats:
    matrix = np.diag([0.0, 0.0, 0.0, 1.0])
    if "spacedirections" in fields:
        directions = _vectors(fields["spacedirections"])
        for column, axis in enumerate(axes):
            matrix[:3, column] = [*directions[axis], 0][:3]
    else:
        spacings = _spacings(fields)[axes]
        matrix[: len(axes), : len(axes)] = np.diag(np.where(np.isnan(spacings), 1, spacings))
    if "spaceorigin" in fields:
        matrix[:3, 3] = [*_vectors(fields["spaceorigin"])[0], 0][:3]
    space = fields.get("space", "").lower()
    # Early Slicer 4 wrote RAS without saying so. ITK takes any other unnamed space for LPS.
    is_ras = space.startswith(("ras", "right")) or (not space and "Segmentation_Extent" in keys)
    if not is_ras:
        matrix[: 1 if space.startswith(("las", "left-anterior", "left anterior")) else 2] *= -1
    return matrix


def _spacings(fields: dict[str, str]) -> Floats:
    return np.array(fields.get("spacings", "nan " * int(fields["dimension"])).split(), float)


def _vectors(text: str) -> list[list[float]]:
    """`(1,0,0) none` as [[1, 0, 0], []]."""
    return [[float(x) for x in inner.split(",")] if inner else [] for inner in re.findall(r"\(([^()]*)\)|none", text)]
