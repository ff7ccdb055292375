"""GIPL, which ITK-SNAP writes. SimpleITK reads the header; the voxels are streamed, which notices a short file."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from segment_comparison.inputs.arrays import itk_grid
from segment_comparison.inputs.formats.itk import itk_dtype, itk_header
from segment_comparison.inputs.formats.streams import (
    damaged,
    gunzipped_if_compressed,
    opened,
    read_exactly,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image

_HEADER_BYTES = 256
_MAGIC_NUMBERS = (bytes.fromhex("efffe9b0"), bytes.fromhex("2ae389b8"))


def open_image(path: Path) -> Image:
    with opened(path, gunzipped_if_compressed) as stream:
        header_bytes = read_exactly(stream, _HEADER_BYTES)
    if not header_bytes.endswith(_MAGIC_NUMBERS):
        raise damaged(path, "it does not begin with a GIPL header")
    with TemporaryDirectory() as folder:  # ITK insists on an extension in lower case
        copy = Path(folder) / "header.gipl"
        copy.write_bytes(header_bytes)
        header = itk_header(path, "GiplImageIO", copy)
    grid, dtype = itk_grid(header, 1, path), itk_dtype(header).newbyteorder(">")
    blocks = partial(voxel_blocks, path, grid.shape, dtype, gunzipped_if_compressed, skip=_HEADER_BYTES)
    return Image(path, grid, blocks)
