"""NIfTI-1 and NIfTI-2, placed as Slicer and ITK place them."""

import math
import struct
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, apply, box_corners, spacing_mm
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.formats.streams import (
    damaged,
    gunzipped_if_compressed,
    opened,
    read_exactly,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image, grid_from_header
from segment_comparison.inputs.values import UNSCALED

Header = dict[str, tuple[Any, ...]]

# A field's offset and struct format in NIfTI-1, and in NIfTI-2.
_FIELDS = {
    "magic": ((344, "3s"), (4, "3s")),
    "dim": ((40, "8h"), (16, "8q")),
    "datatype": ((70, "h"), (12, "h")),
    "pixdim": ((76, "8f"), (104, "8d")),
    "vox_offset": ((108, "f"), (168, "q")),
    "scale": ((112, "2f"), (176, "2d")),
    "units": ((123, "B"), (500, "i")),
    "form_codes": ((252, "2h"), (344, "2i")),
    "qform": ((256, "6f"), (352, "6d")),
    "sform": ((280, "12f"), (400, "12d")),
}
_HEADER_BYTES = (348, 540)
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_FORM = 1


def open_image(path: Path) -> Image:
    header, byte_order, header_bytes = _read_header(path)
    rank, (datatype,), (offset,) = header["dim"][0], header["datatype"], header["vox_offset"]
    if not 1 <= rank <= 7 or not 0 <= offset < 2**31:
        raise damaged(path, "its header has impossible dimensions or offsets")
    if datatype not in _TYPES:
        raise InputError(f"{path} holds colours or other non-labels (NIfTI type {datatype}): save it as integers.")
    sizes = header["dim"][1 : rank + 1]
    with np.errstate(all="ignore"):  # what overflows is refused as singular
        ijk_to_ras, remark = _placement(header, np.array([*sizes, 1, 1][:3]))
        ijk_to_ras[:3] *= _MM_PER_UNIT.get(header["units"][0] & 7, 1.0)
    grid = grid_from_header(sizes, ijk_to_ras, path)
    slope, intercept = header["scale"]
    scale = (slope, intercept if math.isfinite(intercept) else 0.0) if slope and math.isfinite(slope) else UNSCALED
    dtype, skip = np.dtype(byte_order + _TYPES[datatype]), int(offset) if offset >= header_bytes else header_bytes + 4
    blocks = partial(voxel_blocks, path, grid.shape, dtype, gunzipped_if_compressed, skip=skip)
    return Image(path, grid, blocks, scale, (f"{path.name} {remark}.",) if remark else ())


def _read_header(path: Path) -> tuple[Header, str, int]:
    with opened(path, gunzipped_if_compressed) as stream:
        start = read_exactly(stream, 4)
        for order in "<>":
            if (size := struct.unpack(order + "i", start)[0]) in _HEADER_BYTES:
                version, data = _HEADER_BYTES.index(size), start + read_exactly(stream, size - 4)
                header = {
                    name: struct.unpack_from(order + places[version][1], data, places[version][0])
                    for name, places in _FIELDS.items()
                }
                if header["magic"][0] in (b"n+1", b"n+2"):
                    return header, order, size
    raise damaged(path, "it does not begin with a NIfTI header")


def _placement(header: Header, sizes: Any) -> tuple[Floats, str]:
    """The matrix from i, j, k to RAS, and what a user should know about the choice."""
    qform_code, sform_code = header["form_codes"]
    pixdim = np.abs(header["pixdim"][1:4])
    pixdim[(sizes == 1) & ~(pixdim > 0)] = 1
    if qform_code <= 0 and sform_code <= 0:
        return LPS_TO_RAS @ np.diag([*pixdim, 1]), "has no orientation in its header (no qform or sform)"
    sform = np.reshape([*header["sform"], 0, 0, 0, 1], (4, 4))
    if qform_code <= 0:
        agrees = np.isclose(spacing_mm(sform), pixdim, rtol=1e-3) | (sizes == 1)
        return sform, "" if agrees.all() else "gives two voxel sizes; that of its sform was used, not pixdim"
    qform = _qform(header, pixdim)
    if sform_code <= 0:
        return qform, ""
    corners = box_corners(sizes * 0, sizes)
    apart = np.abs(apply(sform, corners) - apply(qform, corners)).max() / pixdim.min()
    if apart < 0.01:  # the same placement, which the sform stores more precisely
        return sform, ""
    directions = sform[:3, :3] / spacing_mm(sform)
    use_sform = sform_code == _SCANNER_FORM and np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    remark = f"has a qform and an sform that disagree; the {'sform' if use_sform else 'qform'} was used, as in Slicer"
    return sform if use_sform else qform, "" if apart < 0.5 else remark


def _qform(header: Header, pixdim: Floats) -> Floats:
    vector = np.array(header["qform"][:3])
    remainder = 1 - vector @ vector
    # Single precision cannot tell a tiny real part from none.
    real, vector = (np.sqrt(remainder), vector) if remainder >= 1e-7 else (0.0, vector / np.linalg.norm(vector))
    b, c, d = vector
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * real * cross + 2 * cross @ cross) * pixdim
    matrix[:3, 2] *= -1 if header["pixdim"][0] < 0 else 1
    matrix[:3, 3] = header["qform"][3:]
    return matrix
