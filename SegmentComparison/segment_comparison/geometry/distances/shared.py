"""Many raters' outlines of one structure run close together, so one search serves all comparisons with an outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.distances.directed import LatticeDirected
from segment_comparison.geometry.distances.search import nearest_mm
from segment_comparison.geometry.outline import Outline, trace
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import union

_FEWEST_OUTLINES = 6
_MOST_DISTANCES_KEPT = 20_000_000


@dataclass(frozen=True, eq=False)
class _Searched:
    """One outline, in terms of the points that lie on any of its structure's surfaces."""

    structure: int
    own_points: Ints
    distances_mm: Floats


class SharedSearch:
    def __init__(self) -> None:
        self._searched: dict[Outline, _Searched] = {}
        self._room = _MOST_DISTANCES_KEPT

    def add_structure(self, outlines: Sequence[Outline]) -> None:
        """Search around each outline once, if there are enough of them and memory allows."""
        trace(outlines)
        outlines = [outline for outline in outlines if outline.voxels and outline.surface.samples]
        if len(outlines) < _FEWEST_OUTLINES:
            return
        surfaces = [outline.surface.samples for outline in outlines]
        points = union(surfaces)
        if points.count * len(outlines) > self._room:
            return
        self._room -= points.count * len(outlines)
        structure, keys = len(self._searched), points.keys()
        found = nearest_mm([(points - samples, samples) for samples in surfaces], outlines[0].frame.affine)
        for outline, samples, apart_mm in zip(outlines, surfaces, found, strict=True):
            own = keys.searchsorted(samples.keys())
            is_apart, distances_mm = np.ones(len(keys), bool), np.zeros(len(keys))
            is_apart[own] = False
            distances_mm[is_apart] = apart_mm
            self._searched[outline] = _Searched(structure, own, distances_mm)

    def between(self, first: Outline, second: Outline) -> tuple[LatticeDirected, LatticeDirected] | None:
        """Both directions, if the two were added as one structure."""
        one, other = self._searched.get(first), self._searched.get(second)
        if one is None or other is None or one.structure != other.structure:
            return None
        a, b = first.surface, second.surface
        return (
            LatticeDirected(a, b, a.samples, other.distances_mm.take(one.own_points)),
            LatticeDirected(b, a, b.samples, one.distances_mm.take(other.own_points)),
        )
