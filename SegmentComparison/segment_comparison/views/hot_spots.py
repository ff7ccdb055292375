"""The places where two segments disagree most."""

import itertools
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import Bools, Floats, Ints, voxel_volume_mm3
from segment_comparison.geometry.meshes.triangles import corners_of, dot, lengths
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.faces import exposed
from segment_comparison.geometry.voxels.components import connected
from segment_comparison.geometry.voxels.runs import STEPS, Runs
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.distribution import TIE_FACTOR
from segment_comparison.views.colours import OVER, UNDER
from segment_comparison.views.distance_surface import unit_normals, voxel_faces
from segment_comparison.views.sides import check_has_distances, chosen_side, farthest_in_groups, solid_of

DEFAULT_COUNT = 5
_LATER_NEIGHBOURS = [key for step in itertools.product((-1, 0, 1), repeat=3) if (key := int(np.dot(step, STEPS))) > 0]
# A bump shows on both surfaces, as its top and as its base. From the base's peak, the top starts within about
# √2 times that peak's distance.
_SAME_PLACE_FACTOR = 1.5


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
    directed = comparison.directed[side].detailed
    hot = np.flatnonzero(directed.distances_mm > limit_mm)
    if not len(hot):
        return []
    signed_mm, points_mm = comparison.signed_mm(side, detailed=True)[hot], directed.points_mm[hot]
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
