"""Arrays and images in memory as segmentations."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, checked_grid
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.encoding import blocks_of, in_memory_order
from segment_comparison.inputs.image import Image, checked_lengths, checked_numbers, grid_from_header, several_volumes
from segment_comparison.inputs.read_options import DEFAULT_READING, ReadOptions


def from_label_array(
    array: NDArray[Any], affine: Floats, source: str, options: ReadOptions = DEFAULT_READING
) -> Segmentation:
    """One unnamed segment per label of a 3D array, whose indices `affine` takes to RAS millimetres."""
    if not array.size:
        raise InputError(f"{source} has no voxels (its shape is {array.shape}): give the whole image.")
    grid = checked_grid(array.shape, affine, source)
    ordered, ordered_affine = in_memory_order(checked_numbers(array, source), affine)
    image = Image(source, Grid(ordered.shape, ordered_affine), lambda: blocks_of(ordered))
    return replace(image.segmentation(options), grid=grid)


def from_array(array: NDArray[Any], source: str, options: ReadOptions) -> Segmentation:
    """With a spacing in mm in the array's axis order. Its last axis runs along R, or along L in 2D, as in a picture."""
    if array.ndim > 3 and set(array.shape[3:]) == {1}:
        array = array.reshape(array.shape[:3])
    if array.ndim not in (2, 3):
        raise InputError(f"{source} has the shape {array.shape}: give a 2D or 3D array with one label per voxel.")
    if options.spacing is None:
        raise InputError(f"{source} is an array, which has no voxel size: give spacing= in mm, in its axis order.")
    affine = np.eye(4)
    affine[:3, :3] = np.diag([1.0, *checked_lengths(options.spacing, array.ndim, "spacing")][-3:])[::-1]
    if array.ndim == 2:
        array, affine = array[None], LPS_TO_RAS @ affine
    return replace(from_label_array(array, affine, source, options), is_located=False)


def from_itk_image(image: Any, source: str, options: ReadOptions) -> Segmentation:
    import SimpleITK as sitk

    grid = _itk_grid(image, source)
    return from_label_array(sitk.GetArrayViewFromImage(image).reshape(grid.shape), grid.affine, source, options)


def from_nibabel_image(image: Any, source: str, options: ReadOptions) -> Segmentation:
    if image.affine is None:
        raise InputError(f"{source} is an image without an affine: give it one, or pass its array with spacing=.")
    if "sizeof_hdr" in getattr(image.header, "keys", tuple)():
        from segment_comparison.inputs.formats.nifti import open_nibabel_image

        return open_nibabel_image(image, source).segmentation(options)
    grid = grid_from_header(image.shape, image.affine, source)
    return from_label_array(np.asarray(image.dataobj).T.reshape(grid.shape), grid.affine, source, options)


def _itk_grid(image: Any, source: str) -> Grid:
    if (components := image.GetNumberOfComponentsPerPixel()) > 1:
        raise several_volumes(source, components)
    rank = image.GetDimension()
    spatial = min(rank, 3)
    axes = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:spatial, :spatial] = axes[:spatial, :spatial]
    ijk_to_lps[:spatial, 3] = image.GetOrigin()[:spatial]
    return grid_from_header(image.GetSize(), LPS_TO_RAS @ ijk_to_lps, source)
