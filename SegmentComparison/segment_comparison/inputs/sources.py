"""The one way in: whatever the user passed becomes a segmentation."""

import os
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.arrays import from_array, from_itk_image, from_nibabel_image
from segment_comparison.inputs.files import read_path
from segment_comparison.inputs.read_options import ReadOptions

Source = Any
"""A path, a NumPy array, a SimpleITK or nibabel image, or a `Segmentation`."""


def read_segmentation(source: Source, options: ReadOptions, role: str = "The input") -> Segmentation:
    """`role` names an array or an image in messages, since they have no name of their own."""
    if isinstance(source, Segmentation):
        return source
    if isinstance(source, str | os.PathLike):
        return read_path(source, options)
    if hasattr(source, "GetPixelID"):
        return from_itk_image(source, role, options)
    if hasattr(source, "dataobj"):
        return from_nibabel_image(source, role, options)
    if hasattr(source, "__array__"):
        return from_array(np.asarray(source), role, options)
    way_on = "use SegmentCompareLogic" if hasattr(source, "GetScene") else "give a path, an array or a SimpleITK image"
    raise InputError(f"{role} is of type {type(source).__name__}, which cannot be read: {way_on}.")
