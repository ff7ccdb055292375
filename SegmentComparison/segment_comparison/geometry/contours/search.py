"""What is nearest on a stack of prisms.

The rim of a step is the edge of a wall, so a step matters only to points straight above or below it. The walls, which
are few, are searched in a tree, and the steps are looked up by position.
"""

from functools import cached_property

import numpy as np

from segment_comparison.geometry.contours.prisms import Quads
from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.meshes.box_tree import BoxTree
from segment_comparison.geometry.meshes.triangles import ROUNDING_MM, squared_distances
from segment_comparison.geometry.segmentation import Mesh
from segment_comparison.geometry.surfaces.spread import Spread, spread_over
from segment_comparison.geometry.voxels.runs import ranges
from segment_comparison.progress import Heartbeat, with_heartbeat

_POINTS_AT_ONCE = 8000
_STRIDE, _WALKS = 8, 2


class PrismSearch:
    """Quads are numbered with the walls first."""

    def __init__(self, quads: Quads) -> None:
        self._quads, self._frame, self.beside = quads
        self._wall_count = self._quads.shape[2] - self.beside.shape[1]

    def __bool__(self) -> bool:
        return self._quads.size > 0

    @property
    def wall_centres_mm(self) -> Floats:
        return np.asarray(np.einsum("ij,in->jn", self._frame, self._walls[:3]).T)

    @property
    def step_widths_mm(self) -> Floats:
        """The longest way across each trapezoid, from the wall on one side to that on the other."""
        x = self._quads[0, :, self._wall_count :]
        return np.asarray(np.maximum(np.abs(x[1] - x[0]), np.abs(x[2] - x[3])))

    def spread(self) -> Spread:
        points, areas_mm2 = spread_over(self._quads)
        return Spread(np.einsum("ij,ni->nj", self._frame, points), areas_mm2)

    def mesh(self, chosen: Ints | None = None) -> Mesh:
        """Two triangles for each chosen quad, by default for all, in RAS."""
        chosen = np.arange(self._quads.shape[2]) if chosen is None else chosen
        quads, count = self._quads.take(chosen, axis=2), len(chosen)
        halves = np.where((chosen < self._wall_count)[:, None], [1, 2, 3, 1, 3, 0], [0, 1, 2, 0, 2, 3])
        triangles = np.arange(count)[:, None] + count * halves
        # In portions, since BLAS would start threads for the whole, which then spin while the search goes on.
        portions = np.array_split(quads.reshape(3, -1).T, 4 * count // _POINTS_AT_ONCE + 1)
        return Mesh(np.concatenate([each @ self._frame for each in portions]), triangles.reshape(-1, 3))

    def corners(self, quads: Ints) -> Floats:
        """(n, 4, 3) in RAS."""
        return np.asarray(np.einsum("ij,ikn->jkn", self._frame, self._quads.take(quads, axis=2)).T)

    def lower(self, points_mm: Floats, squares_mm2: Floats, nearest: Ints, heartbeat: Heartbeat) -> None:
        """As `BoxTree.lower`, for `squares_mm2` that are infinite."""
        points, caps = np.einsum("ij,jn->in", self._frame, points_mm, order="C"), self._caps

        def drop(asked: Ints, levels: Ints) -> None:
            for start in with_heartbeat(range(0, len(asked), _POINTS_AT_ONCE), heartbeat):
                some, level = asked[start : start + _POINTS_AT_ONCE], levels[start : start + _POINTS_AT_ONCE]
                hit, cap = caps.at(points[0].take(some), points[1].take(some), level)
                some, gaps_mm = some.take(hit), points[2].take(some.take(hit)) - caps.heights_mm.take(level.take(hit))
                squares_mm2[some] = np.square(gaps_mm) * (np.abs(gaps_mm) > ROUNDING_MM)
                nearest[some] = cap + self._wall_count

        # The nearest level comes first, which spares the points in the middle of a wide step the search for a wall.
        heights_mm = caps.heights_mm
        first = ((heights_mm[1:] + heights_mm[:-1]) / 2).searchsorted(points[2])
        if len(heights_mm):
            drop(np.arange(len(first)), first)
        self._tree.lower(points, squares_mm2, nearest, self._to_walls_mm2, heartbeat)
        # Then the levels below and above it, for as long as they are nearer than what has been found.
        padded_mm = np.append(heights_mm, [np.inf, np.inf])
        for step in (-1, 1):
            asked, levels = np.arange(len(first)), first
            while len(asked):
                levels = levels + step
                gaps_mm = padded_mm.take(levels) - points[2].take(asked)
                kept = (np.square(gaps_mm) < squares_mm2.take(asked)).nonzero()[0]
                asked, levels = asked.take(kept), levels.take(kept)
                drop(asked, levels)

    def near(self, points_mm: Floats, heartbeat: Heartbeat) -> Ints:
        """A wall near each of some points (3, n) that follow contours.

        Only a few are searched. The others start from there and walk along the walls, which follow contours too.
        """
        points = np.einsum("ij,jn->in", self._frame, points_mm, order="C")
        few = np.ascontiguousarray(
            points[:, np.arange(_STRIDE // 2, len(points.T) + _STRIDE // 2, _STRIDE).clip(max=len(points.T) - 1)]
        )
        walls = np.zeros(few.shape[1], np.int64)
        self._tree.lower(few, np.full(len(walls), np.inf), walls, self._to_walls_mm2, heartbeat)
        walls, centres = walls.repeat(_STRIDE)[: points.shape[1]], self._walls[:2]
        steps = np.gradient(centres, axis=1)
        steps /= np.square(steps).sum(axis=0) + ROUNDING_MM
        for _ in range(_WALKS):
            ahead = np.einsum("in,in->n", points[:2] - centres.take(walls, axis=1), steps.take(walls, axis=1))
            walls = (walls + np.rint(ahead.clip(-_STRIDE, _STRIDE)).astype(np.int64)).clip(0, self._wall_count - 1)
        return walls

    def squares_mm2(self, points_mm: Floats, quads: Ints) -> Floats:
        """From points (3, k, n), of which each k have one quad."""
        points = np.einsum("ij,jkn->ikn", self._frame, points_mm, order="C")
        found = self._to_walls_mm2(points, quads.clip(max=self._wall_count - 1)[None])
        if len(on_caps := (quads >= self._wall_count).nonzero()[0]):
            points, caps = points.take(on_caps, axis=2), self._quads.take(np.tile(quads[on_caps], len(found)), axis=2)
            found[:, on_caps] = squared_distances(points.reshape(3, -1).T, caps.T).reshape(len(found), -1)
        return found

    @cached_property
    def _caps(self) -> "_Caps":
        return _Caps(self._quads[:, :, self._wall_count :])

    @cached_property
    def _tree(self) -> BoxTree:
        corners = self._quads[:, :, : self._wall_count].reshape(3, -1)
        return BoxTree(corners, np.arange(corners.shape[1]).reshape(4, -1).T)

    @cached_property
    def _walls(self) -> Floats:
        """Rows: the middle, half the length, half the height and the direction."""
        one, opposite = self._quads[:, [0, 2], : self._wall_count].swapaxes(0, 1)
        half = (opposite - one) / 2
        half_length = np.hypot(half[0], half[1])
        return np.vstack([one + half, half_length, np.abs(half[2]), half[:2] / half_length])

    def _to_walls_mm2(self, points: Floats, walls: Ints) -> Floats:
        own = self._walls.take(walls, axis=1)
        (x, y, z), (half_length, half_height, cosine, sine) = points - own[:3], own[3:]
        along, up = np.abs(x * cosine + y * sine) - half_length, np.abs(z) - half_height
        return np.asarray(np.square(y * cosine - x * sine) + np.square(along.clip(0)) + np.square(up.clip(0)))


class _Caps:
    """Trapezoids whose parallel sides run along x, listed by their level and by the bands of y that they reach into."""

    def __init__(self, quads: Floats) -> None:
        self.heights_mm, level = np.unique(quads[2, 0], return_inverse=True)
        if not len(level):
            return
        x, y = np.where(quads[1, 0] < quads[1, 2], quads[0], quads[0, ::-1]), quads[1, ::2]
        low, high = y.min(axis=0), y.max(axis=0)
        self._sides = np.array([low, high, x[0], x[1], (x[3] - x[0]) / (high - low), (x[2] - x[1]) / (high - low)])
        self._lowest, extent = low.min(), high.max() - low.min()
        self._band_mm = max(np.mean(high - low) / 2, extent * len(self.heights_mm) / (8 * len(level)))
        self._bands = int(extent / self._band_mm) + 1
        first, last = self._band(low, level), self._band(high, level)
        bands = ranges(first, last - first + 1)
        self._listed = np.sort(bands << 32 | np.arange(len(level)).repeat(last - first + 1)) & 2**32 - 1
        self._starts = np.append(0, np.bincount(bands, minlength=self._bands * len(self.heights_mm)).cumsum())

    def at(self, x: Floats, y: Floats, levels: Ints) -> tuple[Ints, Ints]:
        """The numbers of the points that lie in a trapezoid of their level, and those trapezoids."""
        bands = self._band(y, levels)
        firsts = self._starts.take(bands)
        counts = self._starts.take(bands + 1) - firsts
        caps = self._listed.take(ranges(firsts, counts))
        low, high, left, right, left_slope, right_slope = self._sides.take(caps, axis=1)
        x, y = x.repeat(counts), y.repeat(counts)
        rise = y - low
        hit = (
            (rise >= 0) & (y <= high) & (x >= left + rise * left_slope) & (x <= right + rise * right_slope)
        ).nonzero()[0]
        return np.arange(len(bands)).repeat(counts).take(hit), caps.take(hit)

    def _band(self, y: Floats, levels: Ints) -> Ints:
        return np.asarray(
            ((y - self._lowest) / self._band_mm).clip(0, self._bands - 1).astype(np.int64) + levels * self._bands
        )
