"""A surface as the voxel corners between a segment and its outside, each with the area around it."""

from collections.abc import Sequence

import numpy as np

from segment_comparison.geometry.grid import translated
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.surfaces.cell_areas import CELL, cell_areas_mm2
from segment_comparison.geometry.surfaces.centres import LatticeSurface
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import STEPS, Runs

# By axis, the bits of a cell's lower half, and how far above them those of its upper half are.
_HALVES = ((0b00001111, 4), (0b00110011, 2), (0b01010101, 1))


def touched_corners(voxels: Runs) -> Runs:
    """Every corner of these voxels."""
    for step in STEPS:
        voxels = voxels | voxels.shifted(step)
    return voxels


class CornerSurfaces:
    """Makes corner surfaces on one lattice. In 2D, areas are contour lengths times the slice's thickness."""

    def __init__(self, affine: Floats, flat_axis: int | None) -> None:
        self._areas_mm2 = cell_areas_mm2(affine)
        self._steps = [0 if axis == flat_axis else STEPS[axis] for axis in range(3)]
        self._affine = translated(affine, [-0.5 if step else 0.0 for step in self._steps])
        # Corner i has the voxels i - 1 and i around it. In 2D, both halves of its cell are the one slice.
        self._offsets = [sum(step for step, upper in zip(self._steps, at, strict=True) if not upper) for at in CELL]

    def of(self, outline: Outline) -> LatticeSurface:
        if outline.open_border or outline.within is not None:
            unseen = outline.unseen(self._grown(outline.voxels), outline.open_border)
            keys, codes = self._cells([outline.voxels, unseen])
            weights = self._cut_areas_mm2(codes & 255, codes >> 8)
        else:
            keys, codes = self._cells([outline.voxels])
            weights = self._areas_mm2.take(codes)
        kept = ((weights > 0) & (keys[1:] > keys[:-1])).nonzero()[0]
        starts, ends = keys.take(kept), keys[1:].take(kept)
        return LatticeSurface(Runs.merged(starts, ends), self._affine, weights.take(kept).repeat(ends - starts))

    def _cells(self, sets: Sequence[Runs]) -> tuple[Ints, Ints]:
        """The keys at which the cells' code changes, and the code between each key and the next: a byte per set."""
        edges = [np.column_stack([runs.starts, runs.ends]).ravel() for runs in sets]
        keys = np.concatenate([each + offset for each in edges for offset in self._offsets])
        flipped_bits = (1 << np.arange(8 * len(sets), dtype=np.uint16)).repeat(np.repeat([len(e) for e in edges], 8))
        order = keys.argsort(kind="stable")
        return keys.take(order), np.bitwise_xor.accumulate(flipped_bits.take(order))[:-1].astype(np.int64)

    def _grown(self, voxels: Runs) -> Runs:
        for step in self._steps:
            voxels = voxels | voxels.shifted(step) | voxels.shifted(-step)
        return voxels

    def _cut_areas_mm2(self, inside: Ints, unseen: Ints) -> Floats:
        """Where half a cell is unseen, the surface runs straight on to the cut. Other cut cells hold none."""
        share = np.ones(len(inside))
        for lower, shift in _HALVES:
            for hidden, kept_from in ((lower, shift), (lower << shift, 0)):
                is_cut = unseen & hidden == hidden
                share[is_cut] /= 2
                for codes in (inside, unseen):
                    codes[is_cut] = (codes[is_cut] >> kept_from & lower) * (1 + (1 << shift))
        return np.asarray(self._areas_mm2.take(inside) * share * (unseen == 0))
