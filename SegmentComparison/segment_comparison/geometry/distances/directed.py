"""The distances from one surface to another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.distances.search import nearest_mm
from segment_comparison.geometry.grid import Floats, Ints, apply
from segment_comparison.geometry.solid import Solid, trace
from segment_comparison.geometry.surfaces.centres import LatticeSurface
from segment_comparison.geometry.voxels.runs import Runs, to_indices, union

_FEWEST_OUTLINES = 6
_MOST_DISTANCES_KEPT = 20_000_000


class Directed(ABC):
    """Samples of one surface, each with its distance to the other surface. All arrays share one order."""

    @property
    @abstractmethod
    def points_mm(self) -> Floats:
        """(n, 3) in RAS."""

    @property
    @abstractmethod
    def distances_mm(self) -> Floats: ...

    @property
    @abstractmethod
    def weights(self) -> Floats | None:
        """Each sample's area, or None if all count alike."""

    @abstractmethod
    def nearest_point_mm(self, sample: int) -> Floats:
        """The point of the other surface that gives this sample its distance."""

    @property
    def detailed(self) -> "Directed":
        """The same with a sample on every piece of the surface, as pictures need it."""
        return self


@dataclass(frozen=True, eq=False)
class LatticeDirected(Directed):
    """Samples in key order. Those on both surfaces are at distance 0, and are neither searched nor stored."""

    surface: LatticeSurface
    other: LatticeSurface
    apart: Runs
    apart_mm: Floats

    @cached_property
    def keys(self) -> Ints:
        return self.surface.samples.keys()

    @property
    def points_mm(self) -> Floats:
        return apply(self.surface.affine, to_indices(self.keys).T)

    @cached_property
    def distances_mm(self) -> Floats:
        distances = np.zeros(len(self.keys))
        distances[self.keys.searchsorted(self.apart.keys())] = self.apart_mm
        return distances

    @property
    def weights(self) -> Floats | None:
        return self.surface.weights

    def nearest_point_mm(self, sample: int) -> Floats:
        candidates = apply(self.other.affine, to_indices(self.other.samples.keys()).T)
        point = apply(self.surface.affine, to_indices(self.keys[[sample]]).T)
        return np.asarray(candidates[np.square(candidates - point).sum(axis=1).argmin()])


def between(pairs: Sequence[tuple[LatticeSurface, LatticeSurface]]) -> list[tuple[LatticeDirected, LatticeDirected]]:
    """Both directions of each pair of surfaces. All lie on one lattice, and none is empty."""
    if not pairs:
        return []
    directions = [direction for first, second in pairs for direction in ((first, second), (second, first))]
    searches = [(surface.samples - other.samples, other.samples) for surface, other in directions]
    found = nearest_mm(searches, pairs[0][0].affine)
    directed = [
        LatticeDirected(surface, other, apart, distances)
        for (surface, other), (apart, _), distances in zip(directions, searches, found, strict=True)
    ]
    return list(zip(directed[::2], directed[1::2], strict=True))


@dataclass(frozen=True, eq=False)
class _Searched:
    """One outline, in terms of the points that lie on any of its structure's surfaces."""

    structure: int
    own_points: Ints
    distances_mm: Floats


class SharedSearch:
    def __init__(self) -> None:
        self._searched: dict[Solid, _Searched] = {}
        self._room = _MOST_DISTANCES_KEPT

    def add_structure(self, solids: Sequence[Solid]) -> None:
        """Search around each outline once, if there are enough of them and memory allows."""
        trace(solids)
        solids = [solid for solid in solids if solid.voxels and solid.surface.samples]
        if len(solids) < _FEWEST_OUTLINES:
            return
        surfaces = [solid.surface.samples for solid in solids]
        points = union(surfaces)
        if points.count * len(solids) > self._room:
            return
        self._room -= points.count * len(solids)
        structure, keys = len(self._searched), points.keys()
        found = nearest_mm([(points - samples, samples) for samples in surfaces], solids[0].lattice.affine)
        for solid, samples, apart_mm in zip(solids, surfaces, found, strict=True):
            own = keys.searchsorted(samples.keys())
            is_apart, distances_mm = np.ones(len(keys), bool), np.zeros(len(keys))
            is_apart[own] = False
            distances_mm[is_apart] = apart_mm
            self._searched[solid] = _Searched(structure, own, distances_mm)

    def between(self, first: Solid, second: Solid) -> tuple[LatticeDirected, LatticeDirected] | None:
        """Both directions, if the two were added as one structure."""
        one, other = self._searched.get(first), self._searched.get(second)
        if one is None or other is None or one.structure != other.structure:
            return None
        a, b = first.surface, second.surface
        return (
            LatticeDirected(a, b, a.samples, other.distances_mm.take(one.own_points)),
            LatticeDirected(b, a, b.samples, one.distances_mm.take(other.own_points)),
        )
