"""Label arrays as segmentations."""

from typing import Any

from numpy.typing import NDArray

from segment_comparison.geometry.encoding import encode_array, in_memory_order
from segment_comparison.geometry.grid import checked_grid
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.types import Floats


def from_label_array(array: NDArray[Any], affine: Floats, source: str, threshold: float | None = None) -> Segmentation:
    """One unnamed segment per label of a 3D array, whose indices `affine` takes to RAS millimetres."""
    grid = checked_grid(array.shape, affine, source)
    ordered, ordered_affine = in_memory_order(array, affine)
    labels = encode_array(ordered)
    return Segmentation(
        source, tuple(Segment(Mask(runs, ordered_affine), label=label) for label, runs in labels.items()), grid
    )
