"""FreeSurfer's MGH and MGZ. nibabel reads the header; the voxels are streamed."""

from functools import partial
from pathlib import Path

import numpy as np

from segment_comparison.errors import require_packages
from segment_comparison.inputs.formats.streams import (
    damaged,
    gunzipped_if_compressed,
    opened,
    read_exactly,
    voxel_blocks,
)
from segment_comparison.inputs.image import Image, grid_from_header


def open_image(path: Path) -> Image:
    require_packages("Reading FreeSurfer files", "nibabel")
    from nibabel.freesurfer import mghformat

    with opened(path, gunzipped_if_compressed) as stream:
        header_bytes = read_exactly(stream, mghformat.DATA_OFFSET)
    header = mghformat.MGHHeader(header_bytes[: mghformat.header_dtype.itemsize], check=False)
    if header["version"] != 1 or int(header["type"]) not in mghformat.data_type_codes.value_set("code"):
        raise damaged(path, "it does not begin with an MGH header")
    with np.errstate(all="ignore"):  # what overflows is refused as singular
        grid = grid_from_header(header["dims"].tolist(), header.get_affine(), path)
    dtype, skip = header.get_data_dtype(), mghformat.DATA_OFFSET
    return Image(path, grid, partial(voxel_blocks, [path], grid.shape, dtype, gunzipped_if_compressed, skip=skip))
