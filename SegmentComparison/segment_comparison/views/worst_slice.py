"""The slice through the place where two segments disagree most, within the frame of the whole structure."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import Bools, Floats, Ints, apply, slice_normal, spacing_mm
from segment_comparison.geometry.meshes.triangles import corners_of, edges_of
from segment_comparison.geometry.segmentation import Mask, Mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.volume import Volume
from segment_comparison.geometry.voxels.runs import Runs, to_indices, to_keys
from segment_comparison.measures.breakdown import PLANES, slice_number
from segment_comparison.measures.comparison import SIDES, Comparison, slice_axis
from segment_comparison.views.distance_map import edge_labels, nearest_plane, screen_axes
from segment_comparison.views.hot_spots import HausdorffPair, hausdorff_pair
from segment_comparison.views.images import fitted, window_for
from segment_comparison.views.sides import hull_of, inner_point_mm, solid_of

WHOLE = "whole"

_NUDGE_MM = 1e-4
_IN_PLANE_MM = 0.1
_AROUND_MM = 15
_IMAGE_ROWS = 280


@dataclass(frozen=True, eq=False)
class Pixels:
    masks: dict[str, Bools]
    """By side, the slice's pixels, with an empty margin. `WHOLE` has those of both segments in any slice."""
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
    hausdorff: HausdorffPair | None
    """None if a side lacks the structure. The slice then lies in the middle of the other."""
    hausdorff_on_screen: Floats
    """(2, 2): its two points. The second may lie in another slice."""
    ends_in_slice: bool
    normal: Floats
    offset_mm: float
    """The plane's distance from the origin, along the `normal`."""
    position: str
    """In words, by which the slice can be found in a viewer."""
    extent: Floats
    """(2, 2): the lowest and the highest screen point of both whole segments."""
    image: NDArray[np.uint8] | None = None
    """Grey values that fill the `frame`, bottom row first."""

    @property
    def frame(self) -> Floats:
        """As `extent`. It has one shape whatever the segments', which keeps the legend and the marks in place."""
        sizes = np.ptp(self.extent, axis=0) + 2 * _AROUND_MM * (self.image is not None)
        half = np.array([1.5, 1]) * (0.57 * (sizes / (1.5, 1)).max() or 1)
        return np.asarray(self.extent.mean(axis=0) + np.outer((-1, 1), half))


def worst_slice(comparison: Comparison) -> WorstSlice:
    lattice, solids = comparison.lattice, (comparison.reference, comparison.test)
    pair = hausdorff_pair(comparison) if comparison.directed else None
    if pair is not None:
        ends_mm, solid = np.array([pair.from_mm, pair.to_mm]), solid_of(comparison, pair.side)
    elif (inner_mm := inner_point_mm(solids)) is not None:
        ends_mm, solid = np.array([inner_mm] * 2), next(each for each in solids if each.voxels)
    else:
        raise InputError(f"{comparison.name} has no voxels to show: choose another row.")
    has_mesh = lattice.flat_axis is None and any(isinstance(each.shape, Mesh) for each in solids)
    detailed = {side: each.detailed for side, each in comparison.directed.items() if has_mesh}
    if meshes := {side: each.mesh for side, each in detailed.items() if isinstance(each, MeshDirected)}:
        # A mesh has no slices of its own: take the plane that holds most of the Hausdorff line, axial if it can.
        steps_mm, point_mm = np.abs(ends_mm[1] - ends_mm[0]), ends_mm[0]
        normal = np.eye(3)[np.flatnonzero(steps_mm <= steps_mm.min() + _NUDGE_MM)[-1]]
        pixels, ends_in_slice = None, steps_mm.min() <= _IN_PLANE_MM
        outlines = {side: _cut(mesh, point_mm, normal) @ screen_axes(normal).T for side, mesh in meshes.items()}
        drawn = [hull_of(solids) @ screen_axes(normal).T]
    else:
        ends = apply(np.asarray(np.linalg.inv(lattice.affine), float), ends_mm)
        axis, steps_mm = slice_axis(comparison.reference), np.abs(ends[1] - ends[0]) * spacing_mm(lattice.affine)
        if lattice.flat_axis is None and steps_mm[axis] > np.delete(steps_mm, axis).max():
            axis = int(steps_mm.argmin())  # Its own slice would show only the tip of one outline.
        normal = slice_normal(lattice.affine, axis)
        peak = _nearest_voxel(solid, ends[0])
        pixels, point_mm = _pixels(comparison, peak, axis, screen_axes(normal)), apply(lattice.affine, peak)
        ends_in_slice = abs(ends[1, axis] - peak[axis]) < 0.501
        outlines = {side: pixels.edges(side) for side in SIDES}
        drawn = [pixels.edges(WHOLE).reshape(-1, 2)]
    on_screen = ends_mm @ screen_axes(normal).T
    points = np.concatenate([on_screen, *drawn])
    return WorstSlice(
        comparison.name,
        lattice.unit,
        PLANES[nearest_plane(normal)] if lattice.flat_axis is None else None,
        edge_labels(normal, lattice.has_anatomy),
        outlines,
        pixels,
        pair,
        on_screen,
        bool(ends_in_slice),
        normal,
        float(point_mm @ normal),
        _position(comparison, point_mm, normal) if lattice.flat_axis is None else "",
        np.array([points.min(axis=0), points.max(axis=0)]),
    )


def on_image(view: WorstSlice, comparison: Comparison, image: Volume) -> tuple[WorstSlice, str]:
    """`view` of `comparison` with the `image` under it, and a doubt. `InputError` says why that does not fit."""
    solids = comparison.reference, comparison.test
    image, doubt = fitted(image, [each.owner for each in solids], hull_of(solids))
    low, high = replace(view, image=np.empty(0, np.uint8)).frame
    step_mm, (right, up) = (high - low)[1] / _IMAGE_ROWS, screen_axes(view.normal)
    plane = np.eye(4)
    plane[:3, :3] = np.column_stack([view.normal, step_mm * up, step_mm * right])
    plane[:3, 3] = (low + step_mm / 2) @ (right, up) + view.offset_mm * view.normal
    values = image.resampled(plane, (1, _IMAGE_ROWS, _IMAGE_ROWS * 3 // 2), is_smooth=True)[0]
    voxels = Runs.empty() if comparison.has_open_mesh else comparison.reference.voxels or comparison.test.voxels
    width, level = window_for(image, Mask(voxels, comparison.lattice.affine))
    grey = np.nan_to_num((values - level) / width + 0.5).clip(0, 1)
    return replace(view, image=np.rint(255 * grey).astype(np.uint8)), doubt


def _position(comparison: Comparison, point_mm: Floats, normal: Floats) -> str:
    has_slices = any(each.full_grid for each in (comparison.reference, comparison.test))
    parts = [f"slice {slice_number(comparison, point_mm, normal)}"] * has_slices
    if comparison.lattice.has_anatomy or not parts:
        parts.append(f"{'RAS'[nearest_plane(normal)]} = {point_mm @ normal:z.1f} {comparison.lattice.unit}")
    return ", ".join(parts)


def _pixels(comparison: Comparison, peak: Ints, axis: int, screen: Floats) -> Pixels:
    affine, shown = comparison.lattice.affine, {side: solid_of(comparison, side).voxels for side in SIDES}
    shown[WHOLE] = _projected(shown["reference"] | shown["test"] | Runs.box(peak, peak), peak, axis)
    margin = np.arange(3) != axis
    low, high = shown[WHOLE].bounds[0] - margin, shown[WHOLE].bounds[1] + margin
    masks = {name: voxels.to_array(low, high).squeeze(axis) for name, voxels in shown.items()}
    return Pixels(masks, screen @ np.column_stack([np.delete(affine[:3, :3], axis, axis=1), apply(affine, low)]))


def _projected(voxels: Runs, peak: Ints, axis: int) -> Runs:
    """Into the slice of `peak`."""
    indices = to_indices(voxels.starts)
    indices[axis] = peak[axis]
    starts = to_keys(indices)
    return Runs.merged(starts, starts + (1 if axis == 2 else voxels.ends - voxels.starts))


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


def _nearest_voxel(solid: Solid, position: Floats) -> Ints:
    """Samples on corners and on meshes lie between two slices, of which only one may hold the segment."""
    rounded = np.rint(position).astype(np.int64)
    near = to_indices((solid.voxels & Runs.box(rounded - 1, rounded + 1)).keys()).T
    return np.asarray(near[np.square(near - position).sum(axis=1).argmin()] if len(near) else rounded)
