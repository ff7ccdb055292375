"""GIPL, which ITK-SNAP writes. It has a spacing and an origin, and ITK takes its axes for LPS."""

import struct
from functools import partial
from pathlib import Path

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.inputs.formats.streams import (
    damaged,
    gunzipped_if_compressed,
    opened,
    read_exactly,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image, grid_from_header

_HEADER_BYTES = 256
_ORIGIN_OFFSET = 204
_MAGIC_NUMBERS = (bytes.fromhex("efffe9b0"), bytes.fromhex("2ae389b8"))
_TYPES = {1: "u1", 7: "i1", 8: "u1", 15: "i2", 16: "u2", 31: "u4", 32: "i4", 64: "f4", 65: "f8"}


def open_image(path: Path) -> Image:
    with opened(path, gunzipped_if_compressed) as stream:
        header = read_exactly(stream, _HEADER_BYTES)
    *sizes, volumes, kind = struct.unpack_from(">5H", header)
    if not header.endswith(_MAGIC_NUMBERS) or kind not in _TYPES:
        raise damaged(path, "it does not begin with the header of a GIPL image")
    ijk_to_lps = np.diag([*struct.unpack_from(">3f", header, 10), 1])
    ijk_to_lps[:3, 3] = struct.unpack_from(">3d", header, _ORIGIN_OFFSET)
    with np.errstate(all="ignore"):  # what overflows is refused as singular
        grid = grid_from_header([*sizes[:2], sizes[2] or 1, volumes or 1], LPS_TO_RAS @ ijk_to_lps, path)
    dtype = np.dtype(">" + _TYPES[kind])
    blocks = partial(voxel_blocks, [path], grid.shape, dtype, gunzipped_if_compressed, skip=_HEADER_BYTES)
    return Image(path, grid, blocks)
