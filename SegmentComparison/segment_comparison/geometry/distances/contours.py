"""Exact distances from the surface of contours to another surface.

Every corner of a contour adds a wall and some slivers of a step, which are far more than a mean or a percentile needs.
Those come from points that are spread evenly. The farthest point is sought only where bounds cannot rule it out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.contours.search import PrismSearch
from segment_comparison.geometry.distances.extremes import PRECISION_MM, Extreme, Searched, farthest
from segment_comparison.geometry.distances.mesh import ExactDirected, TriangleDirected
from segment_comparison.geometry.grid import Floats
from segment_comparison.geometry.meshes.triangles import TRIANGLES_AT_ONCE
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.progress import Heartbeat, no_heartbeat

_FEWEST_SPARE_SPLITS = 20_000


@dataclass(frozen=True, eq=False)
class ContourDirected(ExactDirected):
    surfaces: tuple[MeshSurface, MeshSurface]
    spread_mm: Floats
    """The distances of the evenly spread points."""
    peak: Extreme

    @staticmethod
    def of(surface: MeshSurface, other: MeshSurface, heartbeat: Heartbeat) -> "ContourDirected":
        points_mm = surface.spread.points_mm
        spread_mm = other.nearest(points_mm, heartbeat).distances_mm
        known = Extreme(points_mm[spread_mm.argmax()], float(spread_mm.max()), np.inf)
        if isinstance(quads := surface.polygons, PrismSearch):
            bounds_mm = _bounds_mm(quads, other, heartbeat)
            doubtful, count = quads.mesh((bounds_mm > known.score + PRECISION_MM).nonzero()[0]), len(bounds_mm)
        else:
            doubtful, count = quads, len(quads.triangles)
        peak = farthest(Searched.of(doubtful, other, heartbeat), _FEWEST_SPARE_SPLITS + count, heartbeat, known)
        return ContourDirected((surface, other), spread_mm, peak)

    @property
    def other(self) -> MeshSurface:
        return self.surfaces[1]

    @cached_property
    def points_mm(self) -> Floats:
        return np.vstack([self.surfaces[0].spread.points_mm, self.peak.point_mm])

    @cached_property
    def weights(self) -> Floats:
        return np.append(self.surfaces[0].spread.areas_mm2, 0)

    @cached_property
    def distances_mm(self) -> Floats:
        return np.append(self.spread_mm, self.peak.score)

    @cached_property
    def detailed(self) -> TriangleDirected:
        return TriangleDirected.of(*self.surfaces, no_heartbeat, self.peak)

    @property
    def smallest_mm(self) -> float:
        return self.detailed.smallest_mm if self.spread_mm.all() else 0.0


def _bounds_mm(quads: PrismSearch, other: MeshSurface, heartbeat: Heartbeat) -> Floats:
    """For each quad, a distance that none of its points exceeds.

    The distance to one polygon is convex, so a wall is no farther than its corners are from any polygon nearby. Across
    a step, the distance grows from the walls on either side by no more than the way from them.
    """
    near = other.near(quads.wall_centres_mm, heartbeat)
    portions = np.array_split(np.arange(len(near)), len(near) // TRIANGLES_AT_ONCE + 1)
    of_walls = np.concatenate([other.reach_mm(quads.corners(each), near.take(each)).max(axis=0) for each in portions])
    return np.append(of_walls, (of_walls.take(quads.beside).sum(axis=0) + quads.step_widths_mm) / 2)
