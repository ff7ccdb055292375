"""The farthest and the closest point of some triangles from another surface, by branch and bound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.meshes.triangles import (
    TRIANGLES_AT_ONCE,
    bisected,
    closest_points,
    corners_of,
    lengths,
    per_triangle,
)
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.surfaces.mesh import MeshSurface, Nearest
from segment_comparison.progress import Heartbeat, no_heartbeat, with_heartbeat

PRECISION_MM = 1e-3
"""The search for the farthest or the closest point ends when no triangle can better it by this much."""
# Surfaces that run parallel leave many triangles in doubt, so the work is bounded. A bound says little about a large
# triangle, so each round splits those with the best bounds and those with the best scores.
_SPLITS_PER_ROUND = 256
_MOST_ROUNDS = 48
_SLOPE = 0.1
_FEWEST_PIECES = 400
"""A round costs about this many triangles anyway, so fewer are split several times."""

Prospects = Callable[[Floats, Nearest, MeshSurface], tuple[Floats, Floats]]
"""From triangles' corners and what is nearest to their centroids: the best score that each could hold, and the
point of each that is most likely to have it."""


class Extreme(NamedTuple):
    point_mm: Floats
    score: float
    """The point's distance, or minus that in a search for the closest."""
    at_most: float
    """No point scores more. It is `score`, unless the search ran out of rounds."""


class Searched(NamedTuple):
    """Triangles, with what is nearest to their centroids."""

    mesh: Mesh
    radii_mm: Floats
    nearest: Nearest
    other: MeshSurface

    @staticmethod
    def of(mesh: Mesh, other: MeshSurface, heartbeat: Heartbeat) -> "Searched":
        balls = per_triangle(mesh, _balls)
        return Searched(mesh, balls[3], other.nearest(balls[:3].T, heartbeat), other)


def farthest(searched: Searched, spare_splits: float, heartbeat: Heartbeat, known: Extreme | None = None) -> Extreme:
    """The farthest point of the triangles, or the `known` one if that is farther.

    While `spare_splits` last, a round splits all triangles that are in doubt, which is quicker than a few at a time.
    """
    return _best_point(searched, 1, _far_prospects, spare_splits, heartbeat, known)


def gap_mm(searched: Searched, spare_splits: float) -> float:
    """The distance of the closest point, which is 0 if the surfaces touch or cross."""
    found_mm = -_best_point(searched, -1, _close_prospects, spare_splits, no_heartbeat, None).score
    return found_mm if found_mm > PRECISION_MM else 0.0


def _best_point(
    searched: Searched,
    sign: int,
    prospects: Prospects,
    spare_splits: float,
    heartbeat: Heartbeat,
    known: Extreme | None,
) -> Extreme:
    mesh, radii_mm, nearest, other = searched
    scores = sign * nearest.distances_mm
    if known and known.score >= scores.max(initial=0):
        best, best_point = known.score, known.point_mm
    else:
        best, best_point = scores.max(), mesh.vertices_mm[mesh.triangles[scores.argmax()]].mean(axis=0)

    def doubtful(mesh: Mesh, nearest: Nearest, chosen: Ints) -> list[Floats]:
        """The corners, scores, bounds and probes of those of the chosen triangles that could still win."""
        corners = corners_of(Mesh(mesh.vertices_mm, mesh.triangles.take(chosen, axis=0)))
        nearest = Nearest(nearest.polygons.take(chosen), nearest.distances_mm.take(chosen))
        bounds, probes = prospects(corners, nearest, other)
        kept = np.flatnonzero(bounds > best + PRECISION_MM)
        return [each[kept] for each in (corners, sign * nearest.distances_mm, bounds, probes)]

    may_win = np.flatnonzero(scores + radii_mm > best + PRECISION_MM)
    portions = np.array_split(may_win, len(may_win) // TRIANGLES_AT_ONCE + 1)
    parts = [doubtful(mesh, nearest, each) for each in with_heartbeat(portions, heartbeat)]
    corners, scores, bounds, probes = map(np.concatenate, zip(*parts, strict=True))
    for number in with_heartbeat(range(_MOST_ROUNDS), heartbeat):
        is_waiting = bounds > best + PRECISION_MM
        if not len(in_doubt := np.flatnonzero(is_waiting)):
            break
        split = probed = in_doubt
        if len(in_doubt) > _SPLITS_PER_ROUND:
            # Of equal scores, the larger triangle has more to show.
            promises = bounds[in_doubt], scores[in_doubt] + _SLOPE * (bounds - scores)[in_doubt]
            leading = (in_doubt[(-each).argpartition(_SPLITS_PER_ROUND)[:_SPLITS_PER_ROUND]] for each in promises)
            split = probed = np.union1d(*leading)
            if number and 2 * len(in_doubt) <= spare_splits:
                split, spare_splits = in_doubt, spare_splits - len(in_doubt)
        is_waiting[split] = False
        pieces = bisected(Mesh(corners[split].reshape(-1, 3), np.arange(3 * len(split)).reshape(-1, 3)))
        while len(pieces.triangles) < _FEWEST_PIECES:
            pieces = bisected(pieces)
        points = np.concatenate([corners_of(pieces).mean(axis=1), probes[probed]])
        found = other.nearest(points, heartbeat)
        found_scores = sign * found.distances_mm
        if found_scores.max() > best:
            best, best_point = found_scores.max(), points[found_scores.argmax()]
        new = doubtful(pieces, found, np.arange(len(pieces.triangles)))
        corners, scores, bounds, probes = (
            np.concatenate([old[is_waiting], added])
            for old, added in zip((corners, scores, bounds, probes), new, strict=True)
        )
    return Extreme(np.asarray(best_point), float(best), float(bounds.max(initial=best)))


def _far_prospects(corners: Floats, nearest: Nearest, other: MeshSurface) -> tuple[Floats, Floats]:
    """The distance to one polygon is convex, so no point is farther from it than the farthest corner."""
    one, two, three = reach_mm = other.reach_mm(corners, nearest.polygons)
    bounds = reach_mm.max(axis=0)
    return bounds, np.where(one == bounds, corners[:, 0].T, np.where(two >= three, corners[:, 1].T, corners[:, 2].T)).T


def _close_prospects(corners: Floats, nearest: Nearest, other: MeshSurface) -> tuple[Floats, Floats]:
    balls = _balls(corners)
    across = closest_points(balls[:3].T, other.corners(nearest.polygons))
    return np.minimum(balls[3] - nearest.distances_mm, 0), closest_points(across, corners)


def _balls(corners: Floats) -> Floats:
    """(4, n): the centroids, and how far the corners are from them."""
    centroids = corners.mean(axis=1, keepdims=True)
    return np.vstack([centroids[:, 0].T, lengths(corners - centroids).max(axis=1)])
