"""The three forms in which a segment's shape arrives. All coordinates are RAS millimetres."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segment_comparison.geometry.grid import apply, box_corners
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.components import connected
from segment_comparison.geometry.voxels.runs import Runs


@dataclass(frozen=True, eq=False)
class Mask:
    """Voxels on a lattice. `affine` takes their indices to their centres."""

    runs: Runs
    affine: Floats
    stored: tuple[Ints, Ints] | None = None
    """The lowest and highest index of the array that held the voxels, where that is not the input's full grid."""

    def __bool__(self) -> bool:
        return bool(self.runs)

    def transformed(self, matrix: Floats) -> "Mask":
        return replace(self, affine=matrix @ self.affine)

    @property
    def hull_mm(self) -> Floats:
        """Points whose convex hull holds the shape."""
        low, high = self.runs.bounds
        return apply(self.affine, box_corners(low - 0.5, high + 0.5))


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle surface: `vertices_mm` is (n, 3), and `triangles` is (m, 3) vertex numbers."""

    vertices_mm: Floats
    triangles: Ints

    def __bool__(self) -> bool:
        return len(self.triangles) > 0

    def transformed(self, matrix: Floats) -> "Mesh":
        return replace(self, vertices_mm=apply(matrix, self.vertices_mm))

    @property
    def hull_mm(self) -> Floats:
        return self.vertices_mm

    @cached_property
    def edges(self) -> tuple[Ints, Ints, Ints]:
        """For the three sides of each triangle: the edge's number, and its two ends once equal vertices are one."""
        welded = np.unique(self.vertices_mm + 0.0, axis=0, return_inverse=True)[1].ravel()[self.triangles]
        first, second = welded.ravel(), np.roll(welded, 1, axis=1).ravel()
        return np.minimum(first, second) * len(self.vertices_mm) + np.maximum(first, second), first, second

    @cached_property
    def shells(self) -> Ints:
        """For each triangle, the number of the connected surface that it belongs to."""
        _, first, second = self.edges
        return connected(int(first.max()) + 1, first, second)[first[::3]]

    def shell(self, number: int) -> "Mesh":
        used, triangles = np.unique(self.triangles[self.shells == number], return_inverse=True)
        return Mesh(self.vertices_mm[used], triangles.reshape(-1, 3))

    @cached_property
    def is_closed(self) -> bool:
        """Whether it has an inside: every edge borders an even number of triangles."""
        edges, first, second = self.edges
        return not (np.unique(edges[first != second], return_counts=True)[1] % 2).any()


@dataclass(frozen=True, eq=False)
class Contours:
    """Closed polygons, each (n, 3), in parallel planes. A polygon inside another is a hole.

    `slice_step_mm` is the distance between the slices on which they were drawn, where the source tells it.
    """

    polygons_mm: tuple[Floats, ...]
    slice_step_mm: float | None = None

    def __bool__(self) -> bool:
        return len(self.polygons_mm) > 0

    def transformed(self, matrix: Floats) -> "Contours":
        polygons = tuple(apply(matrix, polygon) for polygon in self.polygons_mm)
        if self.slice_step_mm is None or not self:
            return Contours(polygons, self.slice_step_mm)
        stretch = 1 / np.linalg.norm(np.linalg.solve(matrix[:3, :3].T, self.normal))
        return Contours(polygons, self.slice_step_mm * float(stretch))

    @cached_property
    def normal(self) -> Floats:
        """The unit normal of the planes."""
        in_plane = np.concatenate([polygon - polygon.mean(axis=0) for polygon in self.polygons_mm])
        return np.asarray(np.linalg.eigh(in_plane.T @ in_plane)[1][:, 0])

    @property
    def hull_mm(self) -> Floats:
        return np.concatenate(self.polygons_mm)


Shape = Mask | Mesh | Contours


def is_open_mesh(shape: Shape) -> bool:
    return isinstance(shape, Mesh) and not shape.is_closed
