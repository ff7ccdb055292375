"""Both outlines on the slice through the point with the Hausdorff distance."""

from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.runs import Runs, to_indices
from segment_comparison.geometry.types import Bools, Floats, Ints
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.region import slice_axis
from segment_comparison.views.hot_spots import HausdorffPair, hausdorff_pair
from segment_comparison.views.orientation import PLANES, edge_labels, nearest_plane, screen_axes, slice_normal
from segment_comparison.views.sides import length_unit, outline_of


@dataclass(frozen=True, eq=False)
class WorstSlice:
    """Screen coordinates are lengths to the right and up, in a radiological display."""

    name: str
    unit: str
    plane: str | None
    """Whichever of axial, coronal and sagittal is nearest, or None for a 2D image."""
    edge_labels: tuple[str, ...]
    """For the right, top, left and bottom."""
    masks: dict[str, Bools]
    """By side, the slice's pixels, with an empty margin."""
    to_screen: Floats
    """(2, 3): takes (row, column, 1) of the masks to the screen."""
    hausdorff: HausdorffPair
    hausdorff_on_screen: Floats
    """(2, 2): its two points. The second may lie in another slice."""
    ends_in_slice: bool

    def outline(self, side: str) -> Floats:
        """(n, 2, 2): the pixel edges around one segment, each from one screen point to another."""
        edges = []
        for axis, across in enumerate(np.eye(2) / 2):
            middles = np.argwhere(np.diff(self.masks[side], axis=axis)) + across
            edges.append(np.stack([middles - across[::-1], middles + across[::-1]], axis=1))
        return np.asarray(np.concatenate(edges) @ self.to_screen[:, :2].T + self.to_screen[:, 2])


def worst_slice(comparison: Comparison) -> WorstSlice:
    pair, frame = hausdorff_pair(comparison), comparison.frame
    axis = slice_axis(comparison.reference)
    ends_mm = np.array([pair.from_mm, pair.to_mm])
    ends = apply(np.linalg.inv(frame.affine), ends_mm)
    peak = _nearest_voxel(outline_of(comparison, pair.side), ends[0])
    low, high = _box_in_slice([comparison.reference.voxels, comparison.test.voxels], peak, axis)
    masks = {side: outline_of(comparison, side).voxels.to_array(low, high).squeeze(axis) for side in SIDES}
    normal = slice_normal(frame.affine, axis)
    screen = screen_axes(normal)
    to_screen = screen @ np.column_stack([np.delete(frame.affine[:3, :3], axis, axis=1), apply(frame.affine, low)])
    return WorstSlice(
        comparison.name,
        length_unit(comparison),
        PLANES[nearest_plane(normal)] if frame.flat_axis is None else None,
        edge_labels(normal, frame.calibrated),
        masks,
        to_screen,
        pair,
        ends_mm @ screen.T,
        bool(abs(ends[1, axis] - peak[axis]) < 0.501),
    )


def _nearest_voxel(outline: Outline, position: Floats) -> Ints:
    """Samples on corners and on meshes lie between two slices, of which only one may hold the segment."""
    rounded = np.rint(position).astype(np.int64)
    near = to_indices((outline.voxels & Runs.box(rounded - 1, rounded + 1)).keys()).T
    return np.asarray(near[np.square(near - position).sum(axis=1).argmin()] if len(near) else rounded)


def _box_in_slice(segments: list[Runs], peak: Ints, axis: int) -> tuple[Ints, Ints]:
    """Around the peak and whatever the segments have in its slice, with one pixel to spare."""
    corners = [peak]
    for voxels in filter(None, segments):
        low, high = (bound.copy() for bound in voxels.bounds)
        low[axis] = high[axis] = peak[axis]
        if in_slice := voxels & Runs.box(low, high):
            corners += in_slice.bounds
    margin = np.arange(3) != axis
    return np.min(corners, axis=0) - margin, np.max(corners, axis=0) + margin
