"""Exact distances from one triangle surface to another."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.distances.directed import Directed
from segment_comparison.geometry.distances.extremes import Extreme, Searched, farthest, gap_mm
from segment_comparison.geometry.grid import Bools, Floats
from segment_comparison.geometry.meshes.triangles import area_vectors, lengths, per_triangle
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.progress import Heartbeat

_SPARE_SPLITS_PER_SAMPLE = 0.25


class ExactDirected(Directed):
    """From points of a surface to the nearest point of another's polygons.

    The last sample has no area. It is the surface's farthest point, which is rarely one of the others.
    """

    peak: Extreme
    """The farthest point, in RAS."""

    @property
    @abstractmethod
    def other(self) -> MeshSurface: ...

    @property
    @abstractmethod
    def smallest_mm(self) -> float:
        """The gap between the surfaces: 0 if they touch or cross."""

    @property
    def largest_mm(self) -> float:
        return self.peak.score

    def nearest_point_mm(self, sample: int) -> Floats:
        return np.asarray(self.other.closest_points_mm(self.points_mm[[sample]])[0])

    @cached_property
    def is_inside_other(self) -> Bools:
        return self.other.encloses(self.points_mm)


class MeshDirected(ExactDirected):
    """One sample per triangle of `mesh`, at its centroid."""

    @property
    @abstractmethod
    def samples(self) -> Mesh:
        """All triangles but the last."""

    @cached_property
    def mesh(self) -> Mesh:
        samples = self.samples
        return Mesh(
            np.vstack([samples.vertices_mm, self.peak.point_mm]),
            np.vstack([samples.triangles, np.full(3, len(samples.vertices_mm))]),
        )

    @cached_property
    def points_mm(self) -> Floats:
        return per_triangle(self.mesh, lambda corners: corners.mean(axis=1).T).T

    @cached_property
    def weights(self) -> Floats:
        return np.append(per_triangle(self.samples, lambda corners: lengths(area_vectors(corners))), 0)


@dataclass(frozen=True, eq=False)
class TriangleDirected(MeshDirected):
    """Between any two triangle surfaces."""

    searched: Searched
    peak: Extreme

    @staticmethod
    def of(
        surface: MeshSurface, other: MeshSurface, heartbeat: Heartbeat, known: Extreme | None = None
    ) -> "TriangleDirected":
        """`known` is the farthest point, if that has been sought already."""
        searched = Searched.of(surface.samples, other, heartbeat)
        return TriangleDirected(searched, known or farthest(searched, _spare_splits(searched), heartbeat))

    @property
    def samples(self) -> Mesh:
        return self.searched.mesh

    @property
    def other(self) -> MeshSurface:
        return self.searched.other

    @cached_property
    def distances_mm(self) -> Floats:
        # A point that was known may be a rounding error nearer than a centroid.
        return np.append(np.minimum(self.searched.nearest.distances_mm, self.largest_mm), self.largest_mm)

    @cached_property
    def smallest_mm(self) -> float:
        return gap_mm(self.searched, _spare_splits(self.searched))


def _spare_splits(searched: Searched) -> float:
    return _SPARE_SPLITS_PER_SAMPLE * len(searched.mesh.triangles)
