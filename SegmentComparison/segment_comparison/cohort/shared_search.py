"""Many raters' outlines of one structure run close together, so one search serves all comparisons with an outline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segment_comparison.geometry.directed import Directed, LatticeDirected
from segment_comparison.geometry.outline import Outline, trace
from segment_comparison.geometry.runs import union
from segment_comparison.geometry.search import nearest_mm
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.measures.case import Case
from segment_comparison.measures.conventions import Surface
from segment_comparison.measures.distances import Distances, Outlines
from segment_comparison.measures.settings import Settings

_FEWEST_OUTLINES = 6
_MOST_DISTANCES_KEPT = 20_000_000


@dataclass(frozen=True, eq=False)
class _Searched:
    """One outline, in terms of the points that lie on any of its structure's surfaces."""

    structure: int
    own_points: Ints
    distances_mm: Floats


class _SharedDistances(Distances):
    def __init__(self) -> None:
        super().__init__()
        self.searched: dict[Outline, _Searched] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "searched": self.searched}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.searched = state["searched"]

    def _between_lattices(
        self, pairs: Iterable[Outlines], kind: Surface
    ) -> Iterable[tuple[Outlines, Sequence[Directed]]]:
        others = []
        for pair in pairs:
            first, second = map(self.searched.get, pair)
            if kind == "centres" and first and second and first.structure == second.structure:
                a, b = (outline.surface for outline in pair)
                from_a = LatticeDirected(a, b, a.samples, second.distances_mm.take(first.own_points))
                yield pair, (from_a, LatticeDirected(b, a, b.samples, first.distances_mm.take(second.own_points)))
            else:
                others.append(pair)
        yield from super()._between_lattices(others, kind)


class SharedCase(Case):
    """A case that can look distances up instead of searching for each pair."""

    def __init__(self, inputs: Sequence[Segmentation], settings: Settings) -> None:
        super().__init__(inputs, settings)
        self._distances = self._shared = _SharedDistances()

    def prepare(self, structures: Iterable[Sequence[tuple[Segment, Segmentation]]]) -> None:
        """Find the surfaces of each structure's segments and, as far as memory allows, search around each once."""
        room = _MOST_DISTANCES_KEPT
        for number, segments in enumerate(structures):
            outlines = [self.outline(segment, owner) for segment, owner in segments if isinstance(segment.shape, Mask)]
            trace(outlines)
            outlines = [outline for outline in outlines if outline.voxels and outline.surface.samples]
            if len(outlines) < _FEWEST_OUTLINES:
                continue
            points = union([outline.surface.samples for outline in outlines])
            if points.count * len(outlines) > room:
                continue
            room -= points.count * len(outlines)
            keys = points.keys()
            for outline in outlines:
                samples = outline.surface.samples
                own, distances_mm = keys.searchsorted(samples.keys()), np.zeros(len(keys))
                is_apart = np.ones(len(keys), bool)
                is_apart[own] = False
                (distances_mm[is_apart],) = nearest_mm([(points - samples, samples)], self.frame.affine)
                self._shared.searched[outline] = _Searched(number, own, distances_mm)
