"""Inputs on one lattice, and the engine that finds the distances between their segments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Lattice, align, check_region, pair_lattice
from segment_comparison.geometry.distances import faces
from segment_comparison.geometry.distances.contours import ContourDirected
from segment_comparison.geometry.distances.directed import Directed, SharedSearch, between
from segment_comparison.geometry.distances.mesh import TriangleDirected
from segment_comparison.geometry.grid import Floats
from segment_comparison.geometry.meshes.rasterise import rasterise
from segment_comparison.geometry.segmentation import (
    Contours,
    Mask,
    Mesh,
    Pair,
    Segment,
    Segmentation,
    Shape,
    is_open_mesh,
)
from segment_comparison.geometry.solid import Solid, trace
from segment_comparison.geometry.surfaces.centres import LatticeSurface
from segment_comparison.geometry.surfaces.corners import CornerSurfaces
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.geometry.voxels.lattice import index_map
from segment_comparison.measures.comparison import SIDES, Comparison, cut_to_drawn_slices, drawn_slices, everywhere
from segment_comparison.measures.conventions import CONVENTIONS, Convention, Surface
from segment_comparison.measures.notes import explained
from segment_comparison.progress import Heartbeat, Progress, no_heartbeat, no_progress

if TYPE_CHECKING:
    from segment_comparison.protocol.protocol import Protocol

_Side = tuple[Segment | None, Segmentation]
Solids = tuple[Solid, Solid]

# A group is searched in one go, so its size sets how often progress is reported and how soon a cancel is heard.
_RUNS_PER_GROUP = 100_000
_MOST_PER_GROUP = 256


class Aligned:
    """Aligns the inputs once, and keeps each segment's surface for every comparison that it takes part in."""

    def __init__(self, inputs: Sequence[Segmentation], protocol: "Protocol", onto: Segmentation | None = None) -> None:
        """The lattice is that of `onto`, or else the finest among the `inputs`."""
        self.protocol = protocol
        self.lattice = align(inputs, protocol.align, onto)
        for region in (protocol.region_mask, protocol.within_mask):
            if region and protocol.align is None:
                check_region(inputs, region)
        self._inputs = inputs
        self._distances = Distances()
        self._solids: dict[tuple[Segment | None, Segmentation, Lattice], Solid] = {}
        self._test_lattices: dict[Segmentation, Lattice] = {}
        self._labelmaps: dict[Segment, Segment] = {}

    def compare(
        self, reference: Segmentation, test: Segmentation, pairs: Sequence[Pair], progress: Progress = no_progress
    ) -> list[Comparison]:
        """One comparison per pair and convention. Both segmentations have the geometry of one of the inputs."""
        conventions = self.protocol.conventions or [_default_convention(reference, test)]
        progress(0, len(pairs))
        measured: list[Sequence[Comparison]] = []
        units = (self._of_pair(pair, reference, test, conventions) for pair in pairs)
        for group in self._distances.measured(units, lambda: progress(len(measured), len(pairs))):
            measured.extend(group)
            progress(len(measured), len(pairs))
        return explained(list(chain.from_iterable(measured)))

    def prepare(self, segments: Iterable[tuple[Segment, Segmentation]]) -> None:
        """Do once what the comparisons among these segments, all of one structure, would each do again."""
        solids = [self.solid(segment, owner) for segment, owner in segments if isinstance(segment.shape, Mask)]
        self._distances.shared.add_structure(solids)

    def solid(self, segment: Segment | None, owner: Segmentation, lattice: Lattice | None = None) -> Solid:
        lattice = lattice or self.lattice
        key = segment, owner, lattice
        if key not in self._solids:
            within = self.protocol.within_mask
            region = lattice.region(within) if within else None
            self._solids[key] = Solid(segment, owner, lattice, self.protocol.border == "open", region)
        return self._solids[key]

    def _of_pair(
        self, pair: Pair, reference: Segmentation, test: Segmentation, conventions: list[Convention]
    ) -> list[Comparison]:
        sides = (pair.reference, reference), (pair.test, test)
        for segment, owner in sides:
            if segment is not None and is_open_mesh(segment.shape):
                if not pair.unpaired:
                    self._check_open_mesh(pair, segment, owner)
                conventions = [CONVENTIONS["mesh"]]
        rules = {each: self._grid_rule(pair, sides, each) for each in conventions}
        solids = {rule: self._pair_solids(pair, sides, rule) for rule in set(rules.values())}
        return [Comparison(pair, *solids[rule], self.protocol, each) for each, rule in rules.items()]

    def _grid_rule(self, pair: Pair, sides: tuple[_Side, _Side], convention: Convention) -> str:
        """Meshes and contours get a lattice of their own, unless a convention for voxels has an image to use."""
        shapes = [segment.shape for segment, _ in sides if segment and segment.shape]
        regions = self.protocol.region_mask, self.protocol.within_mask
        is_free = (
            (convention.surface == "triangles" or not any(_has_voxels(owner) for _, owner in sides))
            and not any(isinstance(each, Mask | Segmentation) for each in (*shapes, *regions))
            and self.lattice.flat_axis is None
            and self.lattice.by_index is None
        )
        return "pair" if shapes and is_free and not pair.unpaired else convention.grid

    def _check_open_mesh(self, pair: Pair, segment: Segment, owner: Segmentation) -> None:
        cause = f"{segment.title!r} in {owner.source} is an open mesh, which has no voxels"
        if self.protocol.convention not in (None, "mesh") and not self.protocol.is_all:
            raise InputError(f"{cause}: use the mesh convention, or close its holes.")
        if self.protocol.on_reference_slices(pair):
            raise InputError(f"{cause} and no slices: give within= a mask, or close its holes.")

    def _pair_solids(self, pair: Pair, sides: tuple[_Side, _Side], grid_rule: str) -> tuple[Solid, Solid]:
        if grid_rule == "test":
            lattice = self._lattice_of(sides[1][1])
            first, second = (self.solid(self._labelmap(*side, lattice), side[1], lattice) for side in sides)
        else:
            first, second = self.solid(*sides[0]), self.solid(*sides[1])
        if grid_rule == "pair":
            drawn = [each.shape for each in (first, second) if not isinstance(each.shape, Mask) and each.shape]
            lattice = pair_lattice(drawn, self.lattice)
            first, second = replace(first, lattice=lattice), replace(second, lattice=lattice)
        if pair.unpaired:
            return first, second
        within, on_slices = first.within, self.protocol.on_reference_slices(pair)
        if on_slices:
            within = drawn_slices(first, second) if within is None else drawn_slices(first, second) & within
        for segment, (_, owner) in zip(pair.ignored, sides, strict=True):
            if segment is not None:
                ignored = self.solid(segment, owner, first.lattice).voxels
                within = (everywhere(first.lattice) if within is None else within) - ignored
        if within is first.within:
            return first, second
        if grid_rule == "pair" and on_slices and not any(pair.ignored):
            first, second = cut_to_drawn_slices(first, first), cut_to_drawn_slices(second, first)
        return replace(first, within=within), replace(second, within=within)

    def _lattice_of(self, test: Segmentation) -> Lattice:
        """On the test input's lattice. Where that is the case's own, so are the outlines and their distances."""
        if self.lattice.by_index is not None:
            return self.lattice
        if test not in self._test_lattices:
            lattice = align(self._inputs, "physical", onto=test)
            self._test_lattices[test] = self.lattice if _is_on(lattice.affine, self.lattice) else lattice
        return self._test_lattices[test]

    def _labelmap(self, segment: Segment | None, owner: Segmentation, lattice: Lattice) -> Segment | None:
        """SlicerRT fills contours and meshes on their own grid, and only then resamples them."""
        grid = owner.grid
        if segment is None or isinstance(segment.shape, Mask) or not segment.shape:
            return segment
        if grid is None or lattice.by_index is not None or _is_on(grid.affine, lattice):
            return segment
        if segment not in self._labelmaps:
            self._labelmaps[segment] = replace(segment, shape=Mask(rasterise(segment.shape, grid.affine), grid.affine))
        return self._labelmaps[segment]


def _default_convention(*inputs: Segmentation) -> Convention:
    """An empty input counts as a mask if it has a grid, so that a miss keeps the convention of its cohort."""
    shapes: list[Shape | None] = []
    for each in inputs:
        own = [segment.shape for segment in each.segments if segment.shape or not isinstance(segment.shape, Mask)]
        shapes += own or [None] * (each.grid is not None)
    are_drawn = shapes and all(isinstance(shape, Mesh | Contours) for shape in shapes)
    return CONVENTIONS["mesh" if are_drawn else "standard"]


def _has_voxels(segmentation: Segmentation) -> bool:
    shapes = (segment.shape for segment in segmentation.segments)
    return segmentation.grid is not None or any(isinstance(shape, Mask) and shape for shape in shapes)


def _is_on(affine: Floats, lattice: Lattice) -> bool:
    low, high = lattice.full_box or (np.zeros(3, np.int64), np.ones(3, np.int64))
    return index_map(lattice.affine, affine, low, high) is not None


class Distances:
    """Keeps each outline's surfaces for as long as the outline lives."""

    def __init__(self) -> None:
        self.shared = SharedSearch()
        self._corner_makers: WeakKeyDictionary[Lattice, CornerSurfaces] = WeakKeyDictionary()
        self._corners: WeakKeyDictionary[Solid, LatticeSurface] = WeakKeyDictionary()
        self._meshes: WeakKeyDictionary[Solid, MeshSurface] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, object]:
        """A case is sent to workers without these caches, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, WeakKeyDictionary)}

    def __setstate__(self, state: dict[str, object]) -> None:
        Distances.__init__(self)
        vars(self).update(state)

    def measured(
        self, units: Iterable[Sequence[Comparison]], heartbeat: Heartbeat = no_heartbeat
    ) -> Iterator[list[Sequence[Comparison]]]:
        """Gives the comparisons their distances, and yields them group by group. A unit is never split.

        `heartbeat` is called during the long searches between meshes.
        """
        group, runs = [], 0
        for unit in units:
            group.append(unit)
            runs += max(map(_cost_in_runs, unit))
            if runs >= _RUNS_PER_GROUP or len(group) == _MOST_PER_GROUP:
                self._measure(group, heartbeat)
                yield group
                group, runs = [], 0
        if group:
            self._measure(group, heartbeat)
            yield group

    def _measure(self, group: list[Sequence[Comparison]], heartbeat: Heartbeat) -> None:
        """Conventions that agree on the surfaces share the distances."""
        batches: dict[tuple[Surface, Lattice], dict[Solids, list[Comparison]]] = {}
        scored = [each for unit in group for each in unit if each.status != "unpaired"]
        trace(side for each in scored if _is_on_voxels(each) for side in (each.reference, each.test))
        for comparison in (each for each in scored if each.status == "ok"):
            batch = batches.setdefault((comparison.convention.surface, comparison.lattice), {})
            batch.setdefault((comparison.reference, comparison.test), []).append(comparison)
        for (kind, _), batch in batches.items():
            found = (
                self._between_meshes(batch, heartbeat) if kind == "triangles" else self._between_lattices(batch, kind)
            )
            for solids, directed in found:
                for comparison in batch[solids]:
                    comparison.directed = dict(zip(SIDES, directed, strict=True))

    def _between_lattices(self, pairs: Iterable[Solids], kind: Surface) -> Iterable[tuple[Solids, Sequence[Directed]]]:
        unknown = []
        for pair in pairs:
            if known := kind == "centres" and self.shared.between(*pair):
                yield pair, known
            else:
                unknown.append(pair)
        if kind == "corners":
            self._make_corner_surfaces(chain.from_iterable(unknown))
        surfaces = {}
        for pair in unknown:
            first, second = (each.surface if kind == "centres" else self._corners[each] for each in pair)
            if first.samples and second.samples:
                surfaces[pair] = first, second
        yield from zip(surfaces, between(list(surfaces.values())), strict=True)

    def _between_meshes(
        self, pairs: Iterable[Solids], heartbeat: Heartbeat
    ) -> Iterable[tuple[Solids, Sequence[Directed]]]:
        on_lattice = []
        for pair in pairs:
            if faces.can_measure(*pair):
                on_lattice.append(pair)
                continue
            first, second = map(self._mesh_surface, pair)
            if first and second:
                yield pair, [_directed(*each, heartbeat) for each in ((first, second), (second, first))]
        yield from faces.between(on_lattice, heartbeat)

    def _make_corner_surfaces(self, solids: Iterable[Solid]) -> None:
        """All lie on one lattice."""
        if new := [each for each in dict.fromkeys(solids) if each not in self._corners]:
            lattice = new[0].lattice
            if lattice not in self._corner_makers:
                self._corner_makers[lattice] = CornerSurfaces(lattice.affine, lattice.flat_axis)
            self._corners.update(zip(new, self._corner_makers[lattice].of(new), strict=True))

    def _mesh_surface(self, solid: Solid) -> MeshSurface:
        if solid not in self._meshes:
            self._meshes[solid] = MeshSurface.of(solid)
        return self._meshes[solid]


def _directed(surface: MeshSurface, other: MeshSurface, heartbeat: Heartbeat) -> Directed:
    return (ContourDirected if isinstance(surface.solid, Contours) else TriangleDirected).of(surface, other, heartbeat)


def _is_on_voxels(comparison: Comparison) -> bool:
    return comparison.convention.surface != "triangles" or faces.can_measure(comparison.reference, comparison.test)


def _cost_in_runs(comparison: Comparison) -> int:
    if comparison.status != "ok":
        return 0
    if not _is_on_voxels(comparison):
        return _RUNS_PER_GROUP
    return len(comparison.reference.voxels.starts) + len(comparison.test.voxels.starts)
