"""The farthest point on voxel faces, by branch and bound. Many directions are searched at once."""

from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.distances.extremes import PRECISION_MM
from segment_comparison.geometry.distances.staircase import along_mm2
from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.meshes.triangles import TURNS


class Targets(NamedTuple):
    """Pairs of a face and a voxel that may be nearest to some point of it."""

    faces: Ints
    gaps_mm2: Floats
    """Across the face."""
    offsets: Ints
    """(2, n): along u and v."""

    def taken(self, chosen: Ints) -> "Targets":
        return Targets(self.faces.take(chosen), self.gaps_mm2.take(chosen), self.offsets.take(chosen, axis=1))


class Peaks:
    """By direction, the largest squared distance that has been found, with its face and its place on that."""

    def __init__(self, directions: int, direction_of_face: Ints, axis_of_face: Ints, spacing_mm: Floats) -> None:
        self.squares_mm2, self.faces = np.zeros(directions), np.zeros(directions, np.int64)
        self.places = np.zeros((2, directions))
        self._direction, self._axis, self._steps_mm = direction_of_face, axis_of_face, spacing_mm[TURNS[:, 1:]].T
        self._reached_mm2, self._bounds_mm2 = np.zeros(directions), np.full(len(axis_of_face), np.inf)
        self._kept: list[Targets] = []

    def add(self, axis: int, targets: Targets, reached_mm2: Floats) -> None:
        """Take all targets of some faces across `axis`, each with the squared distance of any point of its face."""
        np.maximum.at(self._reached_mm2, self._direction.take(targets.faces), reached_mm2)
        u_mm2, v_mm2 = np.square(targets.offsets * self._steps_mm[:, axis, None])
        np.minimum.at(self._bounds_mm2, targets.faces, targets.gaps_mm2 + u_mm2 + v_mm2)
        self._kept.append(self._of_contenders(targets))

    def offer(self, squares_mm2: Floats, faces: Ints, places: Floats) -> None:
        directions = self._direction.take(faces)
        np.maximum.at(self.squares_mm2, directions, squares_mm2)
        won = (squares_mm2 == self.squares_mm2.take(directions)).nonzero()[0]
        directions, firsts = np.unique(directions.take(won), return_index=True)
        self.faces[directions], self.places[:, directions] = faces[won[firsts]], places[:, won[firsts]]

    def search(self) -> None:
        """Cut the faces into cells. A cell is (its low and high end, u and v), and has the next `counts` targets."""
        if not self._kept:
            return
        targets = self._of_contenders(Targets(*(np.hstack(each) for each in zip(*self._kept, strict=True))))
        targets = targets.taken(targets.faces.argsort(kind="stable"))
        counts = np.unique(targets.faces, return_counts=True)[1]
        cells = np.arange(2.0)[:, None, None] + np.zeros((2, len(counts)))
        while len(counts):
            firsts, steps_mm = counts.cumsum() - counts, self._steps_mm.take(self._axis.take(targets.faces), axis=1)
            along = along_mm2(cells.repeat(counts, axis=2), targets.offsets, steps_mm)
            at_corners = (along[:, None, 0] + along[:, 1] + targets.gaps_mm2).reshape(4, -1)
            faces, values = targets.faces.take(firsts), np.minimum.reduceat(at_corners, firsts, axis=1)
            ends = np.array(np.divmod(values.argmax(axis=0), 2))
            self.offer(values.max(axis=0), faces, np.where(ends, cells[1], cells[0]))
            # The distance to one target is convex, so it is largest at a corner.
            bounds = np.minimum.reduceat(at_corners.max(axis=0), firsts)
            bounds[np.sqrt(bounds) <= np.sqrt(self.squares_mm2).take(self._direction.take(faces)) + PRECISION_MM] = -1
            kept = (at_corners.min(axis=0) <= bounds.repeat(counts)).nonzero()[0]
            counts = np.diff(kept.searchsorted(firsts), append=len(kept))
            cells, counts = cells[:, :, counts > 0], counts[counts > 0]
            # Halving only where the distances vary most keeps a ridge from being cut into many lengths.
            spreads = np.maximum.reduceat(np.abs(along[1] - along[0])[:, kept], counts.cumsum() - counts, axis=1)
            axis, each, halves = spreads.argmax(axis=0), np.arange(len(counts)), np.array([cells, cells])
            halves[0, 1, axis, each] = halves[1, 0, axis, each] = cells[:, axis, each].mean(axis=0)
            cells, counts, targets = np.concatenate(halves, axis=2), np.tile(counts, 2), targets.taken(np.tile(kept, 2))

    def _of_contenders(self, targets: Targets) -> Targets:
        reached_mm2 = self._reached_mm2.take(self._direction.take(targets.faces))
        return targets.taken((self._bounds_mm2.take(targets.faces) >= reached_mm2 * (1 - 1e-12)).nonzero()[0])
