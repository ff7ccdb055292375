"""A segment's surface as triangles: its own mesh, the prisms of its contours, or the faces of its voxels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.contours import prisms
from segment_comparison.geometry.contours.search import PrismSearch
from segment_comparison.geometry.grid import Bools, Floats, Ints, apply
from segment_comparison.geometry.meshes.box_tree import BoxTree
from segment_comparison.geometry.meshes.triangles import (
    ROUNDING_MM,
    area_vectors,
    closest_points,
    corners_of,
    dot,
    edges_of,
    encloses,
    lengths,
    per_triangle,
    squared_distances,
    subdivided,
)
from segment_comparison.geometry.segmentation import Contours, Mask, Mesh, Shape
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.faces import face_mesh
from segment_comparison.geometry.surfaces.spread import Spread, spread_over
from segment_comparison.geometry.voxels.runs import to_keys
from segment_comparison.progress import Heartbeat, no_heartbeat

# Triangles are split until a surface has about 10,000, but a needle is not cut into more than 64 lengths.
_EDGES_ACROSS_SURFACE = 40
_MOST_CUTS_PER_EDGE = 64


class Nearest(NamedTuple):
    """For each of some points, what is nearest on a surface."""

    polygons: Ints
    distances_mm: Floats


@dataclass(frozen=True, eq=False)
class MeshSurface:
    polygons: Mesh | PrismSearch
    """Without open cut faces. The whole surface of contours is searched as walls and steps instead of as triangles."""
    solid: Shape
    """The shape that tells inside from outside."""

    @staticmethod
    def of(solid: Solid) -> "MeshSurface":
        shape, lattice = solid.shape, solid.lattice
        if isinstance(shape, Mesh) and solid.crossing_shells:
            outer = _unburied(shape, solid.crossing_shells)
            return MeshSurface(_seen_part(outer, solid), Mask(solid.voxels, lattice.affine))
        if isinstance(shape, Mesh):
            return MeshSurface(_seen_part(_with_area(shape), solid), shape)
        if isinstance(shape, Contours):
            quads = PrismSearch(prisms.surface_quads(shape, lattice.flat_axis is None, solid.open_faces_mm))
            solid = replace(solid, within=None) if solid.cut else solid
            if not _may_be_cut(solid):
                return MeshSurface(quads, shape)
            seen = _seen_part(outer := _with_area(quads.mesh()), solid)
            return MeshSurface(quads if seen is outer else seen, shape)
        if solid.is_converted and solid.within is None and lattice.flat_axis is None:
            # Triangles need no common lattice, so the mask keeps its own voxels.
            solid = replace(solid, lattice=replace(lattice, affine=shape.affine))
        return MeshSurface(face_mesh(solid), Mask(solid.voxels, solid.lattice.affine))

    def __bool__(self) -> bool:
        return bool(self.polygons)

    @cached_property
    def spread(self) -> Spread:
        if isinstance(self.polygons, PrismSearch):
            return self.polygons.spread()
        return spread_over(corners_of(self.polygons).T[:, [0, 0, 1, 2]])

    @cached_property
    def samples(self) -> Mesh:
        """The surface in triangles so small that their centroids represent them."""
        return _fine(_with_area(self.polygons.mesh()) if isinstance(self.polygons, PrismSearch) else self.polygons)

    def corners(self, polygons: Ints) -> Floats:
        """Of the flat convex polygons that `nearest` names."""
        if isinstance(self.polygons, PrismSearch):
            return self.polygons.corners(polygons)
        return corners_of(Mesh(self.polygons.vertices_mm, self.polygons.triangles.take(polygons, axis=0)))

    def nearest(self, points_mm: Floats, heartbeat: Heartbeat = no_heartbeat) -> Nearest:
        squares_mm2, polygons = np.full(len(points_mm), np.inf), np.zeros(len(points_mm), np.int64)
        if isinstance(self.polygons, PrismSearch):
            self.polygons.lower(points_mm.T, squares_mm2, polygons, heartbeat)
        else:
            self._tree.lower(np.ascontiguousarray(points_mm.T), squares_mm2, polygons, self._squares_mm2, heartbeat)
        return Nearest(polygons, np.sqrt(np.where(squares_mm2 < ROUNDING_MM**2, 0.0, squares_mm2)))

    def near(self, points_mm: Floats, heartbeat: Heartbeat) -> Ints:
        """For points that follow contours, polygons that are mostly the nearest or next to those."""
        if isinstance(self.polygons, PrismSearch):
            return self.polygons.near(points_mm.T, heartbeat)
        return self.nearest(points_mm, heartbeat).polygons

    def reach_mm(self, corners: Floats, polygons: Ints) -> Floats:
        """(corners, n): from each corner of some triangles or quads to that one's own of the `polygons`."""
        if isinstance(self.polygons, PrismSearch):
            return np.sqrt(self.polygons.squares_mm2(corners.T, polygons))
        targets = self.corners(polygons)
        return np.sqrt([squared_distances(corner, targets) for corner in corners.swapaxes(0, 1)])

    def closest_points_mm(self, points_mm: Floats) -> Floats:
        return closest_points(points_mm, self.corners(self.nearest(points_mm).polygons))

    def encloses(self, points_mm: Floats) -> Bools:
        """An open mesh has no inside, so there it means behind the nearest triangle."""
        if isinstance(self.solid, Mask):
            return _in_mask(points_mm, self.solid)
        if isinstance(self.solid, Contours):
            return prisms.encloses(self.solid, points_mm)
        if self.solid.is_closed:
            return encloses(self.solid, points_mm)
        corners = self.corners(self.nearest(points_mm).polygons)
        return np.asarray(dot(points_mm - corners[:, 0], area_vectors(corners)) < 0)

    @cached_property
    def _tree(self) -> BoxTree:
        assert isinstance(self.polygons, Mesh)
        return BoxTree(self.polygons.vertices_mm.T, self.polygons.triangles)

    def _squares_mm2(self, points_mm: Floats, triangles: Ints) -> Floats:
        return squared_distances(points_mm.T, self.corners(triangles))


def sample_edge_mm(area_mm2: float, longest_edge_mm: float) -> float:
    """How long an edge of a sample may be, on a surface with this area and this longest edge."""
    return max(math.sqrt(area_mm2) / _EDGES_ACROSS_SURFACE, longest_edge_mm / _MOST_CUTS_PER_EDGE)


def _sizes(corners: Floats) -> Floats:
    """The areas, and the squares of the three edges."""
    edges = edges_of(corners)
    return np.vstack([lengths(area_vectors(corners)), dot(edges, edges).T])


def _with_area(mesh: Mesh) -> Mesh:
    sizes = per_triangle(mesh, _sizes)
    has_area = sizes[0] > 1e-12 * sizes[1:].sum(axis=0)
    return mesh if has_area.all() else Mesh(mesh.vertices_mm, mesh.triangles.compress(has_area, axis=0))


def _fine(mesh: Mesh) -> Mesh:
    sizes = per_triangle(mesh, _sizes)
    edges_mm = np.sqrt(sizes[1:])
    return subdivided(mesh, sample_edge_mm(sizes[0].sum(), edges_mm.max()), edges_mm)


def _unburied(whole: Mesh, crossing: list[int]) -> Mesh:
    """Without those triangles of the crossing shells that have one of them on both sides."""
    shells, crosses = [whole.shell(number) for number in crossing], np.isin(whole.shells, crossing)
    mesh = _fine(_with_area(Mesh(whole.vertices_mm, whole.triangles[crosses])))
    sides = _either_side(mesh)
    is_buried = np.all([np.any([encloses(shell, side) for shell in shells], axis=0) for side in sides], axis=0)
    return _with_area(Mesh(mesh.vertices_mm, np.concatenate([mesh.triangles[~is_buried], whole.triangles[~crosses]])))


def _may_be_cut(solid: Solid) -> bool:
    return solid.within is not None or (solid.open_border and solid.full_grid is not None)


def _seen_part(mesh: Mesh, solid: Solid) -> Mesh:
    """Without the triangles outside `within` and, with an open border, beyond the image's outermost voxel centres."""
    if not mesh or not _may_be_cut(solid):
        return mesh
    whole, mesh = mesh, _fine(mesh)
    centroids = corners_of(mesh).mean(axis=1)
    is_seen = np.ones(len(centroids), bool)
    if solid.within is not None:
        # A triangle that lies in the region's own face is a cut face.
        for side in _either_side(mesh):
            is_seen &= _in_mask(side, Mask(solid.within, solid.lattice.affine))
    if solid.open_border and (grid := solid.full_grid) is not None:
        indices = apply(np.linalg.inv(grid.affine).astype(float), centroids)
        is_inner = (indices >= 0) & (indices <= np.array(grid.shape) - 1)
        is_seen &= (is_inner | (np.arange(3) == grid.flat_axis)).all(axis=1)
    return whole if is_seen.all() else Mesh(mesh.vertices_mm, mesh.triangles[is_seen])


def _either_side(mesh: Mesh) -> list[Floats]:
    """Points just behind and just in front of each triangle's centroid."""
    corners = corners_of(mesh)
    normals = area_vectors(corners)
    just_off = 1e-3 * normals / np.sqrt(lengths(normals))[:, None]
    return [corners.mean(axis=1) + sign * just_off for sign in (-1, 1)]


def _in_mask(points_mm: Floats, mask: Mask) -> Bools:
    return mask.runs.contains(
        to_keys(np.rint(apply(np.linalg.inv(mask.affine).astype(float), points_mm)).astype(np.int64).T)
    )
