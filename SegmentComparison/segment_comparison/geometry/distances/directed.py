"""The distances from one surface to another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.distances.search import nearest_mm
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.surfaces.centres import LatticeSurface
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import Runs, to_indices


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
