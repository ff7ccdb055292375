"""MetaImage (`.mha`, `.mhd`). SimpleITK is not used: a wrong header crashes it, and on Windows it fails on `Müller`."""

from functools import partial
from pathlib import Path

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS, Floats
from segment_comparison.inputs.formats import streams
from segment_comparison.inputs.image import Image, grid_from_header, mm_per_unit, several_volumes

_MAX_HEADER_BYTES = 1 << 20
_MAX_RANK = 10
_INTEGER_BYTES = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
_TYPES = {
    **{f"MET_{name}": f"i{size}" for name, size in _INTEGER_BYTES.items()},
    **{f"MET_U{name}": f"u{size}" for name, size in _INTEGER_BYTES.items()},
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_SPACING = ("ElementSpacing", "ElementSize")


def open_image(path: Path) -> Image:
    fields, header_end = _read_fields(path)

    def is_set(name: str, default: str = "False") -> bool:
        return fields.get(name, default).startswith(("T", "t", "1"))

    unit_mm = mm_per_unit(fields.get("DistanceUnits", "").strip("?"), path)
    try:
        rank = int(fields["NDims"])
        sizes = [int(size) for size in fields["DimSize"].split()[:rank]]
        if not 1 <= rank == len(sizes) <= _MAX_RANK:
            raise ValueError
        channels, skip = int(fields.get("ElementNumberOfChannels", 1)), int(fields.get("HeaderSize", 0))
        is_big_endian = is_set("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False"))
        dtype = np.dtype("<>"[is_big_endian] + _TYPES[fields["ElementType"].removesuffix("_ARRAY")])
        with np.errstate(all="ignore"):  # what overflows is refused as singular
            ijk_to_ras = _placement(fields, rank, unit_mm or 1)
    except (KeyError, ValueError):
        raise streams.damaged(path, "its MetaImage header is inconsistent") from None
    if channels > 1:
        raise several_volumes(path, channels)
    grid, paths = grid_from_header(sizes, ijk_to_ras, path), _data_paths(path, fields, header_end)
    decode = streams.inflated if is_set("CompressedData") else streams.uncompressed
    if not is_set("BinaryData", "True"):
        decode, dtype = streams.from_text, streams.TEXT_DTYPE
    start = skip if skip > 0 else header_end if paths == [path] else 0
    blocks = partial(streams.voxel_blocks, paths, grid.shape, dtype, decode, start=start, skip=min(skip, 0))
    return Image(path, grid, blocks, has_voxel_size=bool(unit_mm and fields.keys() & _SPACING))


def data_files(path: Path) -> list[Path]:
    return _data_paths(path, *_read_fields(path))


def _read_fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's lines, of which ElementDataFile is the last, and where they end."""
    fields = {}
    with path.open("rb") as file:
        while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_HEADER_BYTES)):
            name, _, value = line.decode("utf-8-sig", errors="replace").partition("=")
            fields[name.strip()] = value.strip()
            if fields.get("ElementDataFile") and {"NDims", "DimSize", "ElementType"} <= fields.keys():
                return fields, file.tell()
    raise streams.damaged(path, "its MetaImage header is incomplete")


def _data_paths(path: Path, fields: dict[str, str], header_end: int) -> list[Path]:
    name, slices = fields["ElementDataFile"], fields["DimSize"].rpartition(" ")[2]
    count = int(slices) if slices.isdecimal() and len(slices) < 10 else 0
    return streams.named_data_files(path, "" if name.upper() == "LOCAL" else name, header_end, count)


def _placement(fields: dict[str, str], rank: int, unit_mm: float) -> Floats:
    def numbers(names: tuple[str, ...], default: Floats) -> Floats:
        text = next((fields[name] for name in names if name in fields), None)
        return default if text is None else np.array(text.split()[: default.size], float).reshape(default.shape)

    axes = numbers(("TransformMatrix", "Rotation", "Orientation"), np.eye(rank)).T * numbers(_SPACING, np.ones(rank))
    spatial = min(rank, 3)
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:spatial, :spatial] = axes[:spatial, :spatial] * unit_mm
    ijk_to_lps[:spatial, 3] = numbers(("Origin", "Offset", "Position"), np.zeros(rank))[:spatial] * unit_mm
    return np.asarray(LPS_TO_RAS @ ijk_to_lps)
