"""The one way in: whatever the user passed becomes a segmentation."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.arrays import from_array, from_itk_image, from_nibabel_image
from segment_comparison.inputs.files import read_path

Source = Any
"""A path, a NumPy array, a SimpleITK or nibabel image, or a `Segmentation`."""


@dataclass(frozen=True)
class ReadOptions:
    spacing: Sequence[float] | None = None
    """Of arrays, in mm, in their axis order."""
    pixel_size: float | Sequence[float] | None = None
    """Of PNG and TIFF pictures, in mm: one number, or width and height."""
    threshold: float | None = None
    """Of probability maps: values at or above it are inside."""
    image: str | Path | None = None
    """The image, such as a CT series, whose grid an input takes if it has none, such as an RTSTRUCT or a mesh."""

    def __post_init__(self) -> None:
        threshold: Any = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and 0 < float(threshold) <= 255):
            raise InputError(f"The threshold is {threshold!r}: give a number above 0 and up to 1, such as 0.5.")


def read_segmentation(source: Source, options: ReadOptions, role: str = "The input") -> Segmentation:
    """`role` names an array or an image in messages, since they have no name of their own."""
    if isinstance(source, Segmentation):
        return source
    if isinstance(source, str | os.PathLike):
        return read_path(source, options.threshold, options.pixel_size, options.image)
    if hasattr(source, "GetPixelID"):
        return from_itk_image(source, role, options.threshold)
    if hasattr(source, "dataobj"):
        return from_nibabel_image(source, role, options.threshold)
    if hasattr(source, "__array__"):
        return from_array(np.asarray(source), options.spacing, role, options.threshold)
    way_on = "use SegmentCompareLogic" if hasattr(source, "GetScene") else "give a path, an array or a SimpleITK image"
    raise InputError(f"{role} is of type {type(source).__name__}, which cannot be read: {way_on}.")
