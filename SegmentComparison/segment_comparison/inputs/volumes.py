"""The grey values of an image: a volume file, a DICOM series or a picture."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, apply
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.image import Image, grid_from_header
from segment_comparison.inputs.sources import (
    existing_path,
    file_format,
    is_series,
    naming_unreadable_files,
    open_volume,
)
from segment_comparison.inputs.values import UNSCALED


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[Any]
    """Indexed [k, j, i], in the unit that the file states, such as Hounsfield's."""
    grid: Grid
    frame_of_reference: str | None = None
    is_located: bool = True
    """False for a picture, or a volume whose header does not place it."""


@naming_unreadable_files()
def read_volume_file(given: Path) -> Volume:
    """The volume file or picture `given`, or the DICOM series in that folder or of that slice."""
    path = existing_path(given)
    if is_series(path):
        return _read_series(path)
    if file_format(path) == "picture":
        from segment_comparison.inputs.formats.picture import grey_values

        values = grey_values(path)
        return Volume(values[None], grid_from_header(values.shape[::-1], LPS_TO_RAS, path), is_located=False)
    image = open_volume(path)
    return Volume(_values(image), image.grid, is_located=image.is_located and image.has_voxel_size)


def _values(image: Image) -> NDArray[Any]:
    flat, filled = None, 0
    for block in image.blocks():
        if flat is None:  # Memory is only taken as it is filled, so a header that claims too much costs nothing.
            dtype = block.dtype.newbyteorder("=") if image.scale == UNSCALED else np.float32
            flat = np.empty(math.prod(image.grid.shape), dtype)
        flat[filled : filled + len(block)] = block
        filled += len(block)
    assert flat is not None
    if image.scale != UNSCALED:
        flat *= image.scale[0]
        flat += image.scale[1]
    return flat.reshape(image.grid.shape)


def _read_series(path: Path) -> Volume:
    """Where slices are uneven or left out, each slice of the grid shows the nearest one."""
    from segment_comparison.inputs.formats.dicom.series import named_slices, stacked

    slices = named_slices(path)
    series = stacked(slices, path)
    to_index = np.linalg.inv(series.grid.affine) @ LPS_TO_RAS
    heights = apply(to_index, np.array([place for each in slices.values() for place in each.positions]))[:, 0]
    if len(np.unique(heights.round(2))) < len(heights):
        raise InputError(f"{path} has several DICOM images in one place, as a time series does: keep one volume.")
    nearest = np.abs(heights - np.arange(series.grid.shape[0])[:, None]).argmin(axis=1)
    frames = [frame for file, each in slices.items() for frame in _frames(file, (len(each.positions), *each.size))]
    return Volume(np.stack([frames[number] for number in nearest]), series.grid, series.frame_of_reference)


def _frames(path: Path, shape: tuple[int, int, int]) -> NDArray[Any]:
    """Through SimpleITK, since pydicom alone cannot decode the lossless JPEG in which many archives export."""
    import SimpleITK as sitk

    try:
        values: NDArray[Any] = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")).reshape(shape)
    except (RuntimeError, ValueError):
        raise damaged(path, "its pixels cannot be read as grey values") from None
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    return values.astype(np.int16) if values.min() >= -(2**15) and values.max() < 2**15 else values
