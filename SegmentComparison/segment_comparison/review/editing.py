"""An input as voxels that can be edited, under names that pair as the input's do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from segment_comparison.evaluation.read_case import ReadCase
from segment_comparison.geometry.alignment import Lattice, align, same_space
from segment_comparison.geometry.grid import Grid, translated
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.voxels.lattice import centres_within
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.inputs.colours import is_colour, number_in
from segment_comparison.inputs.read_options import DEFAULT_READING
from segment_comparison.inputs.sources import read_segmentation
from segment_comparison.pairing.listing import Entry, describe

Parts = Mapping[str, Segment]
"""Segments by their titles, which tell which is which in the input, in a draft and in a correction."""

_ROOM_VOXELS = 30
NO_SHAPE = Mask(Runs.empty(), np.eye(4))


@dataclass(frozen=True, eq=False)
class Editable:
    """The input `number` of a case that was `read` together with the input `other`."""

    read: ReadCase
    number: int
    other: int

    @property
    def owner(self) -> Segmentation:
        return self.read.input(self.number)[0]

    @cached_property
    def parts(self) -> dict[str, Segment]:
        """All its segments, in their own shapes."""
        listing, other = self.read.input(self.number)[1], self.read.input(self.other)[1]
        entries = list(listing.entries)
        if other.has_names:  # What names the values lies in the input's header or beside it, and a correction lacks it.
            table = {value: each.name for value, each in listing.table.by_value.items()} if listing.table else {}
            entries = [
                each._replace(name=each.name or each.header_name or table.get(each.label or 0)) for each in entries
            ]
        return _by_title(self.owner.segments, entries)

    @cached_property
    def lattice(self) -> Lattice:
        """That of its own voxels or, for contours and meshes, of its image or of the other input."""
        owner = self.owner
        lattice = align([owner] if owner.grid else [owner, self.read.input(self.other)[0]], "physical", owner)
        is_on_grid = owner.grid and lattice.full_grid and same_space(owner.grid, lattice.full_grid)
        return replace(lattice, affine=owner.grid.affine) if owner.grid and is_on_grid else lattice

    @cached_property
    def grid(self) -> Grid:
        """The room in which to paint: the whole image or, if that is unknown, the surroundings of both inputs."""
        owner, affine = self.owner, self.lattice.affine
        if owner.grid and owner.grid.affine is affine:
            return owner.grid
        inputs = [owner] if owner.grid else [owner, self.read.input(self.other)[0]]
        hulls = [each.grid.corners_mm for each in inputs if each.grid]
        margin = 0 if hulls else _ROOM_VOXELS
        hulls += [segment.shape.hull_mm for each in inputs for segment in each.segments if segment.shape]
        low, high = centres_within(np.concatenate(hulls), affine, margin)
        return Grid(tuple((high - low + 1).tolist()), translated(affine, low))

    def as_voxels(self, parts: Parts) -> dict[str, Segment]:
        """The `parts` as masks on its lattice."""
        masks = {title: Solid(each, self.owner, self.lattice).voxels for title, each in parts.items()}
        return {title: replace(parts[title], shape=Mask(runs, self.lattice.affine)) for title, runs in masks.items()}


def parts_in(path: Path) -> dict[str, Segment]:
    """Those of a correction's file."""
    segmentation = read_segmentation(path, DEFAULT_READING)
    return _by_title(segmentation.segments, describe(segmentation).entries)


def new_part(title: str) -> Segment:
    """An empty segment that pairs as one with this `title` does."""
    label = number_in(title)
    return Segment(NO_SHAPE, None, label) if label and not is_colour(label) else Segment(NO_SHAPE, title)


def are_same(first: Parts, second: Parts) -> bool:
    """Whether they hold the same voxels. Both are masks on one lattice."""
    return first.keys() == second.keys() and all(first[title].digest == second[title].digest for title in first)


def _by_title(segments: Sequence[Segment], entries: Sequence[Entry]) -> dict[str, Segment]:
    parts: dict[str, Segment] = {}
    for segment, entry in zip(segments, entries, strict=True):
        title = entry.title
        while title in parts:
            title += " (again)"
        # A .seg.nrrd file holds 0 and colours only as names.
        own = new_part(title)
        parts[title] = replace(
            segment, name=own.name, label=own.label or (segment.label if entry.name else None), id=None
        )
    return parts
