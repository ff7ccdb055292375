"""The one engine behind every convention: surfaces are made once, and searched in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from segment_comparison.geometry.alignment import Frame
from segment_comparison.geometry.distances.directed import Directed, between
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.distances.shared import SharedSearch
from segment_comparison.geometry.outline import Outline, trace
from segment_comparison.geometry.surfaces.centres import LatticeSurface
from segment_comparison.geometry.surfaces.corners import CornerSurfaces
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.conventions import Surface

Outlines = tuple[Outline, Outline]

# A group is searched in one go, so its size sets how often progress is reported and how soon a cancel is heard.
_RUNS_PER_GROUP = 100_000
_MOST_PER_GROUP = 256


class Distances:
    """Keeps each outline's surfaces for as long as the outline lives."""

    def __init__(self) -> None:
        self.shared = SharedSearch()
        self._corner_makers: WeakKeyDictionary[Frame, CornerSurfaces] = WeakKeyDictionary()
        self._corners: WeakKeyDictionary[Outline, LatticeSurface] = WeakKeyDictionary()
        self._meshes: WeakKeyDictionary[Outline, MeshSurface] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, object]:
        """A case is sent to workers without these caches, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, WeakKeyDictionary)}

    def __setstate__(self, state: dict[str, object]) -> None:
        Distances.__init__(self)
        vars(self).update(state)

    def measured(
        self, units: Iterable[Sequence[Comparison]], pulse: Callable[[], None] = lambda: None
    ) -> Iterator[list[Sequence[Comparison]]]:
        """Gives the comparisons their distances, and yields them group by group. A unit is never split.

        `pulse` is called during the long searches between meshes.
        """
        group, runs = [], 0
        for unit in units:
            group.append(unit)
            runs += max(map(_cost_in_runs, unit))
            if runs >= _RUNS_PER_GROUP or len(group) == _MOST_PER_GROUP:
                self._measure(group, pulse)
                yield group
                group, runs = [], 0
        if group:
            self._measure(group, pulse)
            yield group

    def _measure(self, group: list[Sequence[Comparison]], pulse: Callable[[], None]) -> None:
        """Conventions that agree on the surfaces share the distances."""
        batches: dict[tuple[Surface, Frame], dict[Outlines, list[Comparison]]] = {}
        scored = [each for unit in group for each in unit if each.status != "unpaired"]
        trace(side for each in scored if each.convention.surface != "triangles" for side in (each.reference, each.test))
        for comparison in (each for each in scored if each.status == "ok"):
            batch = batches.setdefault((comparison.convention.surface, comparison.frame), {})
            batch.setdefault((comparison.reference, comparison.test), []).append(comparison)
        for (kind, _), batch in batches.items():
            found = self._between_meshes(batch, pulse) if kind == "triangles" else self._between_lattices(batch, kind)
            for outlines, directed in found:
                for comparison in batch[outlines]:
                    comparison.directed = dict(zip(SIDES, directed, strict=True))

    def _between_lattices(
        self, pairs: Iterable[Outlines], kind: Surface
    ) -> Iterable[tuple[Outlines, Sequence[Directed]]]:
        unknown = []
        for pair in pairs:
            if known := kind == "centres" and self.shared.between(*pair):
                yield pair, known
            else:
                unknown.append(pair)
        surfaces = {}
        for pair in unknown:
            first, second = (each.surface if kind == "centres" else self._corner_surface(each) for each in pair)
            if first.samples and second.samples:
                surfaces[pair] = first, second
        yield from zip(surfaces, between(list(surfaces.values())), strict=True)

    def _between_meshes(
        self, pairs: Iterable[Outlines], pulse: Callable[[], None]
    ) -> Iterable[tuple[Outlines, Sequence[Directed]]]:
        for pair in pairs:
            first, second = map(self._mesh_surface, pair)
            if first.mesh and second.mesh:
                yield pair, (MeshDirected.of(first, second, pulse), MeshDirected.of(second, first, pulse))

    def _corner_surface(self, outline: Outline) -> LatticeSurface:
        if outline not in self._corners:
            frame = outline.frame
            if frame not in self._corner_makers:
                self._corner_makers[frame] = CornerSurfaces(frame.affine, frame.flat_axis)
            self._corners[outline] = self._corner_makers[frame].of(outline)
        return self._corners[outline]

    def _mesh_surface(self, outline: Outline) -> MeshSurface:
        if outline not in self._meshes:
            self._meshes[outline] = MeshSurface.of(outline)
        return self._meshes[outline]


def _cost_in_runs(comparison: Comparison) -> int:
    if comparison.status != "ok":
        return 0
    if comparison.convention.surface == "triangles":
        return _RUNS_PER_GROUP
    return len(comparison.reference.voxels.starts) + len(comparison.test.voxels.starts)
