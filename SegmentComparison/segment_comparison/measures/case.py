"""The inputs of one case on one lattice, from which any pairs of segments are compared."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Frame, align, check_region, frame_for
from segment_comparison.geometry.meshes.rasterise import rasterise
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Pair, Segment, Segmentation
from segment_comparison.geometry.shapes import Contours, Mask, Mesh, Shape, is_open_mesh
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.lattice import index_map
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.conventions import CONVENTIONS, Convention
from segment_comparison.measures.distances import Distances
from segment_comparison.measures.notes import explain
from segment_comparison.measures.region import cut_to_drawn_slices, drawn_slices, everywhere
from segment_comparison.measures.settings import REFERENCE_SLICES, Settings
from segment_comparison.progress import Progress, no_progress

_Side = tuple[Segment | None, Segmentation]


class Case:
    """Aligns the inputs once, and keeps each segment's surface for every comparison that it takes part in."""

    def __init__(self, inputs: Sequence[Segmentation], settings: Settings) -> None:
        self.settings = settings
        self.frame = align(inputs, settings.align)
        for region in (settings.region, settings.within):
            if isinstance(region, Segmentation) and settings.align is None:
                check_region(inputs, region)
        self._inputs = inputs
        self._distances = Distances()
        self._outlines: dict[tuple[Segment | None, Segmentation, Frame], Outline] = {}
        self._test_frames: dict[Segmentation, Frame] = {}
        self._labelmaps: dict[Segment, Segment] = {}

    def compare(
        self, reference: Segmentation, test: Segmentation, pairs: Sequence[Pair], progress: Progress = no_progress
    ) -> list[Comparison]:
        """One comparison per pair and convention. Both segmentations are among the case's inputs."""
        conventions = self.settings.conventions or [_default_convention(reference, test)]
        progress(0, len(pairs))
        measured: list[Sequence[Comparison]] = []
        units = (self._of_pair(pair, reference, test, conventions) for pair in pairs)
        for group in self._distances.measured(units, lambda: progress(len(measured), len(pairs))):
            measured.extend(group)
            progress(len(measured), len(pairs))
        return _explained(measured)

    def prepare(self, segments: Iterable[tuple[Segment, Segmentation]]) -> None:
        """Do once what the comparisons among these segments, all of one structure, would each do again."""
        outlines = [self.outline(segment, owner) for segment, owner in segments if isinstance(segment.shape, Mask)]
        self._distances.shared.add_structure(outlines)

    def outline(self, segment: Segment | None, owner: Segmentation, frame: Frame | None = None) -> Outline:
        frame = frame or self.frame
        key = segment, owner, frame
        if key not in self._outlines:
            within = self.settings.within
            region = frame.region(within) if isinstance(within, Segmentation) else None
            self._outlines[key] = Outline(segment, owner, frame, self.settings.border == "open", region)
        return self._outlines[key]

    def _of_pair(
        self, pair: Pair, reference: Segmentation, test: Segmentation, conventions: list[Convention]
    ) -> list[Comparison]:
        sides = (pair.reference, reference), (pair.test, test)
        for segment, owner in sides:
            if segment is not None and is_open_mesh(segment.shape):
                if not pair.unpaired:
                    self._check_open_mesh(segment, owner)
                conventions = [CONVENTIONS["mesh"]]
        rules = {each: self._grid_rule(pair, sides, each) for each in conventions}
        outlines = {rule: self._pair_outlines(pair, sides, rule) for rule in set(rules.values())}
        return [Comparison(pair, *outlines[rule], self.settings, each) for each, rule in rules.items()]

    def _grid_rule(self, pair: Pair, sides: tuple[_Side, _Side], convention: Convention) -> str:
        """Meshes and contours get a lattice of their own, unless a convention for voxels has an image to use."""
        shapes = [segment.shape for segment, _ in sides if segment and segment.shape]
        regions = self.settings.region, self.settings.within
        is_free = (
            (convention.surface == "triangles" or not any(_has_voxels(owner) for _, owner in sides))
            and not any(isinstance(each, Mask | Segmentation) for each in (*shapes, *regions))
            and self.frame.flat_axis is None
            and self.frame.by_index is None
        )
        return "pair" if shapes and is_free and not pair.unpaired else convention.grid

    def _check_open_mesh(self, segment: Segment, owner: Segmentation) -> None:
        cause = f"{segment.title!r} in {owner.source} is an open mesh, which has no voxels"
        if self.settings.convention not in (None, "mesh") and not self.settings.is_all:
            raise InputError(f"{cause}: use the mesh convention, or close its holes.")
        if self.settings.within == REFERENCE_SLICES:
            raise InputError(f"{cause} and no slices: give within= a region, or close its holes.")

    def _pair_outlines(self, pair: Pair, sides: tuple[_Side, _Side], grid_rule: str) -> tuple[Outline, Outline]:
        if grid_rule == "test":
            frame = self._frame_of(sides[1][1])
            first, second = (self.outline(self._labelmap(*side, frame), side[1], frame) for side in sides)
        else:
            first, second = self.outline(*sides[0]), self.outline(*sides[1])
        if grid_rule == "pair":
            drawn = [each.shape for each in (first, second) if not isinstance(each.shape, Mask) and each.shape]
            frame = frame_for(drawn, self.frame)
            first, second = replace(first, frame=frame), replace(second, frame=frame)
        if pair.unpaired:
            return first, second
        within = drawn_slices(first, second) if self.settings.within == REFERENCE_SLICES else first.within
        for segment, (_, owner) in zip(pair.ignored, sides, strict=True):
            if segment is not None:
                ignored = self.outline(segment, owner, first.frame).voxels
                within = (everywhere(first.frame) if within is None else within) - ignored
        if within is first.within:
            return first, second
        if grid_rule == "pair" and self.settings.within == REFERENCE_SLICES and not any(pair.ignored):
            first, second = cut_to_drawn_slices(first, first), cut_to_drawn_slices(second, first)
        return replace(first, within=within), replace(second, within=within)

    def _frame_of(self, test: Segmentation) -> Frame:
        """On the test input's lattice. Where that is the case's own, so are the outlines and their distances."""
        if self.frame.by_index is not None:
            return self.frame
        if test not in self._test_frames:
            frame = align(self._inputs, "physical", onto=test)
            self._test_frames[test] = self.frame if _is_on(frame.affine, self.frame) else frame
        return self._test_frames[test]

    def _labelmap(self, segment: Segment | None, owner: Segmentation, frame: Frame) -> Segment | None:
        """SlicerRT fills contours and meshes on their own grid, and only then resamples them."""
        grid = owner.grid
        if segment is None or isinstance(segment.shape, Mask) or not segment.shape:
            return segment
        if grid is None or frame.by_index is not None or _is_on(grid.affine, frame):
            return segment
        if segment not in self._labelmaps:
            self._labelmaps[segment] = replace(segment, shape=Mask(rasterise(segment.shape, grid.affine), grid.affine))
        return self._labelmaps[segment]


def _explained(by_pair: Iterable[Sequence[Comparison]]) -> list[Comparison]:
    comparisons = list(chain.from_iterable(by_pair))
    for name in dict.fromkeys(comparison.convention.name for comparison in comparisons):
        explain([comparison for comparison in comparisons if comparison.convention.name == name])
    for comparison in comparisons:
        comparison.notes += _why_incomplete(comparison)
    return comparisons


def _why_incomplete(comparison: Comparison) -> list[str]:
    notes = []
    if comparison.has_open_mesh:
        sources = [each.owner.source for each in (comparison.reference, comparison.test) if is_open_mesh(each.shape)]
        notes.append(
            f"The mesh is open in {' and '.join(dict.fromkeys(sources))}, so it has distances but no volume or "
            "overlaps, and signs follow its normals: close its holes to get them."
        )
    elif not comparison.has_overlaps:
        notes.append("A segment is too small or too thin to hold a voxel of the grid, so there are no overlaps.")
    if comparison.status == "ok" and not comparison.directed:
        notes.append("No surface is left once the cut faces are left out, so there are no distances.")
    return notes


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


def _is_on(affine: Floats, frame: Frame) -> bool:
    low, high = frame.full_box or (np.zeros(3, np.int64), np.ones(3, np.int64))
    return index_map(frame.affine, affine, low, high) is not None
