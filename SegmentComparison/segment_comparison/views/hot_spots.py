"""The places where two segments disagree most, and the slice through the worst."""

import itertools
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import Bools, Floats, Ints, apply, slice_normal, voxel_volume_mm3
from segment_comparison.geometry.meshes.triangles import corners_of, dot, edges_of, lengths
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.faces import exposed
from segment_comparison.geometry.voxels.components import connected
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices
from segment_comparison.measures.breakdown import PLANES
from segment_comparison.measures.comparison import SIDES, Comparison, slice_axis
from segment_comparison.measures.distribution import TIE_FACTOR
from segment_comparison.views.colours import OVER, UNDER
from segment_comparison.views.distance_map import edge_labels, nearest_plane, screen_axes
from segment_comparison.views.distance_surface import unit_normals, voxel_faces
from segment_comparison.views.sides import check_has_distances, chosen_side, farthest_in_groups, solid_of

DEFAULT_COUNT = 5
_LATER_NEIGHBOURS = [key for step in itertools.product((-1, 0, 1), repeat=3) if (key := int(np.dot(step, STEPS))) > 0]
# A bump shows on both surfaces, as its top and as its base. From the base's peak, the top starts within about
# √2 times that peak's distance.
_SAME_PLACE_FACTOR = 1.5
_NUDGE_MM = 1e-4
_IN_PLANE_MM = 0.1


@dataclass(frozen=True, eq=False)
class HotSpot:
    """A connected part of one surface that lies beyond the threshold, on one side of the other surface."""

    side: str
    kind: str
    """`OVER` or `UNDER`."""
    distance_mm: float
    """The largest in the region, unsigned."""
    area_mm2: float
    """A length in a 2D image. For voxel centres it is estimated from the smoothed surface."""
    position_mm: Floats
    """The RAS point with that distance."""


@dataclass(frozen=True, eq=False)
class HausdorffPair:
    """The two RAS points that are the Hausdorff distance apart. The first lies on `side`."""

    side: str
    from_mm: Floats
    to_mm: Floats
    distance_mm: float


def hausdorff_pair(comparison: Comparison) -> HausdorffPair:
    side = chosen_side(comparison, None)
    directed = comparison.directed[side]
    sample = int(directed.distances_mm.argmax())
    start_mm, end_mm = directed.points_mm[sample].copy(), directed.nearest_point_mm(sample).copy()
    return HausdorffPair(side, start_mm, end_mm, float(directed.distances_mm[sample]))


def hot_spots(comparison: Comparison, count: int = DEFAULT_COUNT, threshold_mm: float | None = None) -> list[HotSpot]:
    """Up to `count` regions of either surface, by distance and then area. The default threshold is the tolerance."""
    check_has_distances(comparison)
    limit_mm = (comparison.tolerance_mm if threshold_mm is None else threshold_mm) * TIE_FACTOR
    regions = [region for side in SIDES for region in _regions(comparison, side, limit_mm, 2 * count)]
    kept: list[tuple[HotSpot, Floats]] = []
    for spot, points_mm in sorted(regions, key=lambda region: (-region[0].distance_mm, -region[0].area_mm2)):
        if not any(_is_same_place(spot, *earlier) for earlier in kept):
            kept.append((spot, points_mm))
    return [spot for spot, _ in kept[:count]]


def _is_same_place(spot: HotSpot, earlier: HotSpot, earlier_points_mm: Floats) -> bool:
    if spot.side == earlier.side or spot.kind != earlier.kind:
        return False
    gap_mm = lengths(earlier_points_mm - spot.position_mm).min()
    return bool(gap_mm <= _SAME_PLACE_FACTOR * spot.distance_mm)


def _regions(comparison: Comparison, side: str, limit_mm: float, count: int) -> list[tuple[HotSpot, Floats]]:
    """The farthest regions of one surface, each with its points."""
    directed = comparison.directed[side]
    hot = np.flatnonzero(directed.distances_mm > limit_mm)
    if not len(hot):
        return []
    signed_mm, points_mm = comparison.signed_mm(side)[hot], directed.points_mm[hot]
    labels = connected(len(hot), *_touching(directed, hot, signed_mm > 0))
    areas = np.bincount(labels, _areas_mm2(directed, hot, solid_of(comparison, side)))
    peaks = farthest_in_groups(labels, np.arange(len(hot)), signed_mm, len(areas))
    regions = []
    for peak in peaks[np.lexsort([-areas, -np.abs(signed_mm[peaks])])][:count]:
        kind, area = OVER if signed_mm[peak] > 0 else UNDER, float(areas[labels[peak]])
        spot = HotSpot(side, kind, float(abs(signed_mm[peak])), area, points_mm[peak].copy())
        regions.append((spot, points_mm[labels == labels[peak]]))
    return regions


def _touching(directed: Directed, hot: Ints, is_over: Bools) -> tuple[Ints, Ints]:
    """Pairs of positions in `hot` whose samples touch and have one sign."""
    if isinstance(directed, LatticeDirected):
        keys = directed.keys[hot]
        wanted = np.add.outer(_LATER_NEIGHBOURS, keys)
        found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        are_linked = (keys[found] == wanted) & (is_over[found] == is_over)
        return are_linked.nonzero()[1], found[are_linked]
    assert isinstance(directed, MeshDirected)
    corners = corners_of(directed.mesh)[hot]
    if hot[-1] == len(directed.distances_mm) - 1 and len(hot) > 1:
        # The farthest point is a sample of its own, which belongs with the triangle around it.
        gaps_mm = lengths(directed.points_mm[hot[:-1]] - corners[-1, 0])
        around = corners[gaps_mm.argmin()]
        if gaps_mm.min() <= lengths(around - around[[1, 2, 0]]).max():
            corners[-1] = around
    ends = np.column_stack([corners.reshape(-1, 3) + 0.0, is_over.repeat(3)])
    _, first_use, welded = np.unique(ends, axis=0, return_index=True, return_inverse=True)
    return np.arange(len(ends)) // 3, first_use[welded.ravel()] // 3


def _areas_mm2(directed: Directed, hot: Ints, solid: Solid) -> Floats:
    """Voxel faces are projected onto the smoothed surface, since a staircase has up to √3 times its area."""
    lattice = solid.lattice
    if directed.weights is not None:
        # In 2D the weights are areas of a wall on the contour, one slice high.
        return directed.weights[hot] * (lattice.voxel_mm3 / voxel_volume_mm3(lattice.affine))
    assert isinstance(directed, LatticeDirected)
    keys = directed.keys[hot]
    voxels = Runs.of_keys(keys)
    faces = voxel_faces({face: runs & voxels for face, runs in exposed(solid).items()})
    normals = unit_normals(faces.smoothed(lattice.flat_axis)[1][faces.quads].sum(axis=1), lattice.affine)
    per_volume = np.abs(dot(faces.outward @ np.linalg.inv(lattice.affine[:3, :3]), normals))
    return np.asarray(
        np.bincount(keys.searchsorted(faces.voxel_keys), per_volume, len(keys)) * lattice.voxel_mm3, float
    )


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
    pair, lattice = hausdorff_pair(comparison), comparison.lattice
    ends_mm = np.array([pair.from_mm, pair.to_mm])
    meshes = {side: each.mesh for side, each in comparison.directed.items() if isinstance(each, MeshDirected)}
    if meshes and lattice.flat_axis is None and any(isinstance(solid_of(comparison, s).shape, Mesh) for s in SIDES):
        # A mesh has no slices of its own: take the plane that holds most of the Hausdorff line, axial if it can.
        steps_mm = np.abs(pair.to_mm - pair.from_mm)
        normal = np.eye(3)[np.flatnonzero(steps_mm <= steps_mm.min() + _NUDGE_MM)[-1]]
        pixels, ends_in_slice = None, steps_mm.min() <= _IN_PLANE_MM
        outlines = {side: _cut(mesh, pair.from_mm, normal) @ screen_axes(normal).T for side, mesh in meshes.items()}
    else:
        axis = slice_axis(comparison.reference)
        normal = slice_normal(lattice.affine, axis)
        ends = apply(np.asarray(np.linalg.inv(lattice.affine), float), ends_mm)
        peak = _nearest_voxel(solid_of(comparison, pair.side), ends[0])
        pixels = _pixels(comparison, peak, axis, screen_axes(normal))
        ends_in_slice = abs(ends[1, axis] - peak[axis]) < 0.501
        outlines = {side: pixels.edges(side) for side in SIDES}
    return WorstSlice(
        comparison.name,
        comparison.lattice.unit,
        PLANES[nearest_plane(normal)] if lattice.flat_axis is None else None,
        edge_labels(normal, lattice.has_anatomy),
        outlines,
        pixels,
        pair,
        ends_mm @ screen_axes(normal).T,
        bool(ends_in_slice),
    )


def _pixels(comparison: Comparison, peak: Ints, axis: int, screen: Floats) -> Pixels:
    affine = comparison.lattice.affine
    low, high = _box_in_slice([comparison.reference.voxels, comparison.test.voxels], peak, axis)
    masks = {side: solid_of(comparison, side).voxels.to_array(low, high).squeeze(axis) for side in SIDES}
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


def _nearest_voxel(solid: Solid, position: Floats) -> Ints:
    """Samples on corners and on meshes lie between two slices, of which only one may hold the segment."""
    rounded = np.rint(position).astype(np.int64)
    near = to_indices((solid.voxels & Runs.box(rounded - 1, rounded + 1)).keys()).T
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
