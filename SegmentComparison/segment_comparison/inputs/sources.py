"""The one way in: whatever the user passed becomes a segmentation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.arrays import from_label_array

Source = Any
"""A path, a NumPy array, a SimpleITK image or a `Segmentation`."""


@dataclass(frozen=True)
class ReadOptions:
    spacing: Sequence[float] | None = None
    """Of arrays, in mm, in their axis order."""
    pixel_size: float | Sequence[float] | None = None
    """Of PNG and TIFF pictures, in mm: one number, or width and height."""
    threshold: float | None = None
    """Of probability maps: values at or above it are inside."""
    image: str | Path | None = None
    """The image, such as a CT series, whose grid an RTSTRUCT or a mesh takes."""


def read_segmentation(source: Source, options: ReadOptions, role: str = "The input") -> Segmentation:
    """`role` names an array or an image in messages, since they have no name of their own."""
    if isinstance(source, Segmentation):
        return source
    if isinstance(source, np.ndarray):
        assert options.spacing is not None
        affine = np.eye(4)
        affine[:3, :3] = np.diag([1.0, *options.spacing][-3:])[::-1]
        return from_label_array(source if source.ndim == 3 else source[None], affine, role)
    import SimpleITK as sitk

    image = sitk.ReadImage(str(source))
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return from_label_array(sitk.GetArrayViewFromImage(image), LPS_TO_RAS @ affine, Path(source).name)
