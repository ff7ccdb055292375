"""Exact distances between the voxel faces of two masks on one lattice, without a search among triangles.

A face that is not on the other surface lies inside the other mask or outside it, and its points are as far from that
surface as from the nearest voxel of the other kind.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.distances.extremes import Extreme
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.distances.peaks import Peaks, Targets
from segment_comparison.geometry.distances.search import boxes, is_sheared, nearest_mm
from segment_comparison.geometry.distances.staircase import Staircase, along_mm2
from segment_comparison.geometry.grid import Floats, Ints, apply, spacing_mm, translated
from segment_comparison.geometry.meshes.triangles import TURNS
from segment_comparison.geometry.segmentation import Mask, Mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.faces import joined
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.geometry.voxels.runs import STEPS, Runs, ranges, to_indices
from segment_comparison.progress import Heartbeat, with_heartbeat

_SAMPLES_AT_ONCE = 60_000


@dataclass(frozen=True, eq=False)
class FaceDirected(MeshDirected):
    """Faces on both surfaces are at distance 0, and are neither searched nor stored. Only views need the triangles."""

    surfaces: tuple[Staircase, Staircase]
    apart: Ints
    """The numbers of the other faces."""
    apart_mm: Floats
    """The distances of their samples, and last that of the farthest point."""
    apart_areas_mm2: Floats
    shared_area_mm2: float
    peak: Extreme

    @property
    def samples(self) -> Mesh:
        return self.surfaces[0].samples()

    @cached_property
    def other(self) -> MeshSurface:
        return MeshSurface.of(self.surfaces[1].solid)

    @cached_property
    def distances_mm(self) -> Floats:
        surface = self.surfaces[0]
        sizes = np.array([len(pattern.areas_mm2) for pattern in surface.patterns])[surface.listed()[1]]
        distances_mm = np.zeros(sizes.sum() + 1)
        distances_mm[np.append(ranges((sizes.cumsum() - sizes)[self.apart], sizes[self.apart]), -1)] = self.apart_mm
        return distances_mm

    @cached_property
    def smallest_mm(self) -> float:
        """Two staircases are closest at their corners."""
        own, other = (joined(surface.faces)[0] for surface in self.surfaces)
        return 0.0 if own & other else float(nearest_mm([(own, other)], self.surfaces[0].solid.lattice.affine)[0].min())


def can_measure(first: Solid, second: Solid) -> bool:
    """Whether the two are masks on one lattice with right angles, and no way between them leads through a cut face."""
    if not all(
        isinstance(each.shape, Mask) and each.within is None and not each.is_converted for each in (first, second)
    ):
        return False
    if first.open_border:
        one, other = first.full_grid, second.full_grid
        if one and other and (one.shape != other.shape or not np.array_equal(one.affine, other.affine)):
            return False
        if (one is None) != (other is None) or any(each.unseen(each.voxels, True) for each in (first, second)):
            return False
    return not is_sheared(first.lattice.affine)


def between(
    pairs: Sequence[tuple[Solid, Solid]], heartbeat: Heartbeat
) -> Iterator[tuple[tuple[Solid, Solid], list[FaceDirected]]]:
    """Both directions of each pair that has two surfaces. All pairs lie on one lattice, and pass `can_measure`."""
    surfaces = {solid: Staircase(solid) for solid in dict.fromkeys(solid for pair in pairs for solid in pair)}
    if pairs := [pair for pair in pairs if all(any(surfaces[solid].faces.values()) for solid in pair)]:
        directions = [
            _Direction.of(surfaces[own], surfaces[other]) for pair in pairs for own, other in (pair, pair[::-1])
        ]
        directed = list(_Search(directions).measured(heartbeat))
        yield from ((pair, directed[2 * number : 2 * number + 2]) for number, pair in enumerate(pairs))


class _Direction(NamedTuple):
    """The faces of one surface that are not on the other: first those outside the other mask, then those inside."""

    surfaces: tuple[Staircase, Staircase]
    apart: Ints
    faces: Ints
    """(3, n): the key of the lowest corner, the axis and the sign."""
    searches: list[tuple[int, Runs]]
    """For either kind that occurs, how many there are and which voxels they look for."""
    shared_area_mm2: float
    any_corner: Ints

    @staticmethod
    def of(surface: Staircase, other: Staircase) -> "_Direction":
        keys, axes, signs = surface.listed()
        beyond = keys + signs * np.take(STEPS, axes)
        is_inside, is_beyond_inside = (other.solid.voxels.contains(each) for each in (keys, beyond))
        outside, inside = (~(is_inside | is_beyond_inside)).nonzero()[0], (is_inside & is_beyond_inside).nonzero()[0]
        apart, corners = np.append(outside, inside), np.maximum(keys, beyond)
        return _Direction(
            (surface, other),
            apart,
            np.array([each.take(apart) for each in (corners, axes, signs)]),
            [(len(own), runs) for own, runs in ((outside, other.inner), (inside, other.outer)) if len(own)],
            float(np.bincount(axes, is_inside != is_beyond_inside, 3) @ surface.face_areas_mm2),
            to_indices(corners[:1])[:, 0],
        )


class _Search:
    """The faces of many directions end to end, so that one NumPy call serves them all, and so their samples."""

    def __init__(self, directions: Sequence[_Direction]) -> None:
        self._directions, self._affine = directions, directions[0].surfaces[0].solid.lattice.affine
        self._spacing_mm = spacing_mm(self._affine)
        keys, self._axes, self._signs = np.hstack([each.faces for each in directions])
        self._corners = to_indices(keys)
        self._direction = np.arange(len(directions)).repeat([len(each.apart) for each in directions])
        patterns = [pattern for each in directions for pattern in each.surfaces[0].patterns]
        self._patterns = list(dict.fromkeys(patterns))
        self._kinds = np.array([self._patterns.index(each) for each in patterns])[3 * self._direction + self._axes]
        self._sizes = np.array([len(pattern.areas_mm2) for pattern in self._patterns])
        self._firsts = np.append(0, self._sizes.take(self._kinds).cumsum())
        self._squares_mm2 = np.full(self._firsts[-1], np.inf)

    def measured(self, heartbeat: Heartbeat) -> Iterator[FaceDirected]:
        peaks = Peaks(len(self._directions), self._direction, self._axes, self._spacing_mm)
        for axis, faces, offsets in with_heartbeat(self._candidates(), heartbeat):
            across, along = offsets[axis], offsets[TURNS[axis, 1:]]
            along[1] *= self._signs.take(faces)
            targets = Targets(faces, np.square(np.maximum(across, -1 - across) * self._spacing_mm[axis]), along)
            self._lower(axis, targets)
            peaks.add(axis, targets, self._squares_mm2.take(self._firsts.take(faces)))
        # Where in the patterns, laid end to end, each sample is.
        slots = ranges((self._sizes.cumsum() - self._sizes).take(self._kinds), self._sizes.take(self._kinds))
        edges = self._firsts[self._direction.searchsorted(np.arange(len(self._directions) + 1))].tolist()
        best = np.array(
            [start + self._squares_mm2[start:end].argmax() for start, end in pairwise(edges) if end > start], int
        )
        places = np.hstack([pattern.centroids for pattern in self._patterns])[:, slots[best]]
        peaks.offer(self._squares_mm2[best], self._firsts.searchsorted(best, side="right") - 1, places)
        peaks.search()
        areas_mm2 = np.concatenate([pattern.areas_mm2 for pattern in self._patterns])
        for number, (each, (start, end)) in enumerate(zip(self._directions, pairwise(edges), strict=True)):
            apart_mm = np.sqrt(np.append(self._squares_mm2[start:end], peaks.squares_mm2[number]))
            farthest = self._position(peaks.faces[number], peaks.places[:, number]) if end > start else each.any_corner
            largest_mm = float(apart_mm[-1])
            yield FaceDirected(
                each.surfaces,
                each.apart,
                apart_mm,
                np.append(areas_mm2.take(slots[start:end]), 0),
                each.shared_area_mm2,
                Extreme(apply(translated(self._affine, [-0.5] * 3), farthest), largest_mm, largest_mm),
            )

    def _candidates(self) -> Iterator[boxes.Candidates]:
        if searches := [search for each in self._directions for search in each.searches]:
            counts, targets = zip(*searches, strict=True)
            yield from boxes.candidates(self._corners, self._axes, np.array(counts), targets, self._spacing_mm)

    def _lower(self, axis: int, targets: Targets) -> None:
        """Bring each sample of the faces down to its squared distance from their targets."""
        kinds, (_, u_mm, v_mm) = self._kinds.take(targets.faces), self._spacing_mm[TURNS[axis]]
        for kind in np.bincount(kinds).nonzero()[0]:
            own, (u, v) = (kinds == kind).nonzero()[0], self._patterns[kind].centroids[:, :, None]
            at_once = _SAMPLES_AT_ONCE // len(u) + 1
            for start in range(0, len(own), at_once):
                faces, gaps_mm2, offsets = targets.taken(own[start : start + at_once])
                found = along_mm2(u, offsets[0], u_mm) + along_mm2(v, offsets[1], v_mm) + gaps_mm2
                samples = self._firsts.take(faces) + np.arange(len(u))[:, None]
                np.minimum.at(self._squares_mm2, samples.ravel(), found.ravel())

    def _position(self, face: int, place: Floats) -> Floats:
        """Of a place on a face, on the lattice of corners."""
        u, v = place
        return np.asarray(
            self._corners[:, face] + np.roll([0, u, v if self._signs[face] > 0 else 1 - v], self._axes[face])
        )
