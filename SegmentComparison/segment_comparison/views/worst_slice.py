"""Both outlines on the slice through the point with the Hausdorff distance."""

from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.meshes.triangles import corners_of, edges_of
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.shapes import Mesh
from segment_comparison.geometry.types import Bools, Floats, Ints
from segment_comparison.geometry.voxels.runs import Runs, to_indices
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.region import slice_axis
from segment_comparison.views.hot_spots import HausdorffPair, hausdorff_pair
from segment_comparison.views.orientation import PLANES, edge_labels, nearest_plane, screen_axes, slice_normal
from segment_comparison.views.sides import length_unit, outline_of

_NUDGE_MM = 1e-4
_IN_PLANE_MM = 0.1


@dataclass(frozen=True, eq=False)
class Pixels:
    masks: dict[str, Bools]
    """By side, the slice's pixels, with an empty margin."""
    to_screen: Floats
    """(2, 3): takes (row, column, 1) of the masks to the screen."""

    def edges(self, side: str) -> Floats:
        edges = []
        for axis, across in enumerate(np.eye(2) / 2):
            middles = np.argwhere(np.diff(self.masks[side], axis=axis)) + across
            edges.append(np.stack([middles - across[::-1], middles + across[::-1]], axis=1))
        return np.asarray(np.concatenate(edges) @ self.to_screen[:, :2].T + self.to_screen[:, 2])


@dataclass(frozen=True, eq=False)
class WorstSlice:
    """Screen coordinates are lengths to the right and up, in a radiological display."""

    name: str
    unit: str
    plane: str | None
    """Whichever of axial, coronal and sagittal is nearest, or None for a 2D image."""
    edge_labels: tuple[str, ...]
    """For the right, top, left and bottom."""
    outlines: dict[str, Floats]
    """By side, (n, 2, 2): lines from one screen point to another."""
    pixels: Pixels | None
    """None for meshes, whose outlines are exact cuts."""
    hausdorff: HausdorffPair
    hausdorff_on_screen: Floats
    """(2, 2): its two points. The second may lie in another slice."""
    ends_in_slice: bool


def worst_slice(comparison: Comparison) -> WorstSlice:
    pair, frame = hausdorff_pair(comparison), comparison.frame
    ends_mm = np.array([pair.from_mm, pair.to_mm])
    meshes = {side: each.mesh for side, each in comparison.directed.items() if isinstance(each, MeshDirected)}
    if meshes and frame.flat_axis is None and any(isinstance(outline_of(comparison, s).shape, Mesh) for s in SIDES):
        # A mesh has no slices of its own: take the plane that holds most of the Hausdorff line, axial if it can.
        steps_mm = np.abs(pair.to_mm - pair.from_mm)
        normal = np.eye(3)[np.flatnonzero(steps_mm <= steps_mm.min() + _NUDGE_MM)[-1]]
        pixels, ends_in_slice = None, steps_mm.min() <= _IN_PLANE_MM
        outlines = {side: _cut(mesh, pair.from_mm, normal) @ screen_axes(normal).T for side, mesh in meshes.items()}
    else:
        axis = slice_axis(comparison.reference)
        normal = slice_normal(frame.affine, axis)
        ends = apply(np.asarray(np.linalg.inv(frame.affine), float), ends_mm)
        peak = _nearest_voxel(outline_of(comparison, pair.side), ends[0])
        pixels = _pixels(comparison, peak, axis, screen_axes(normal))
        ends_in_slice = abs(ends[1, axis] - peak[axis]) < 0.501
        outlines = {side: pixels.edges(side) for side in SIDES}
    return WorstSlice(
        comparison.name,
        length_unit(comparison),
        PLANES[nearest_plane(normal)] if frame.flat_axis is None else None,
        edge_labels(normal, frame.has_anatomy),
        outlines,
        pixels,
        pair,
        ends_mm @ screen_axes(normal).T,
        bool(ends_in_slice),
    )


def _pixels(comparison: Comparison, peak: Ints, axis: int, screen: Floats) -> Pixels:
    affine = comparison.frame.affine
    low, high = _box_in_slice([comparison.reference.voxels, comparison.test.voxels], peak, axis)
    masks = {side: outline_of(comparison, side).voxels.to_array(low, high).squeeze(axis) for side in SIDES}
    return Pixels(masks, screen @ np.column_stack([np.delete(affine[:3, :3], axis, axis=1), apply(affine, low)]))


def _cut(mesh: Mesh, point_mm: Floats, normal: Floats) -> Floats:
    """(n, 2, 3): the line in which each crossing triangle meets the plane."""
    corners = corners_of(mesh)
    heights = (corners - point_mm) @ normal
    # A plane that only touches the top or the bottom of the mesh still cuts it.
    heights -= _NUDGE_MM * np.sign(heights.mean())
    following = heights[:, [1, 2, 0]]
    crosses = (heights > 0) != (following > 0)
    along = heights[crosses] / (heights - following)[crosses]
    return np.asarray((corners[crosses] + along[:, None] * edges_of(corners)[crosses]).reshape(-1, 2, 3))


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
