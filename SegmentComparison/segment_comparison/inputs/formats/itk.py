"""Headers and rare encodings that SimpleITK reads for us."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from segment_comparison.geometry.types import Index
from segment_comparison.geometry.voxels.encoding import blocks_of
from segment_comparison.inputs.formats.streams import damaged


def itk_header(path: Path, image_io: str, copy: Path | None = None) -> Any:
    """A reader that has read the header of `path`, or of its `copy`."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(copy or path))
    with _refusing(path, "its header cannot be read"):
        reader.ReadImageInformation()
    return reader


def itk_dtype(header: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = sitk.GetArrayFromImage(sitk.Image(1, 1, header.GetPixelID())).dtype
    return dtype


def itk_blocks(path: Path, image_io: str, shape: Index, components_first: bool = False) -> Iterator[NDArray[Any]]:
    with _refusing(path, "its voxels cannot be read"):
        image = itk_header(path, image_io).Execute()
    array = sitk.GetArrayFromImage(image)
    if components_first and image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    if array.size != np.prod(shape):
        raise damaged(path, "its header contradicts itself")
    return blocks_of(array.reshape(shape))


@contextmanager
def _refusing(path: Path, cause: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        raise damaged(path, cause) from None
