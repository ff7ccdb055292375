"""Polygons cut into trapezoids, from which areas, unions and differences follow exactly.

A horizontal line through every corner and every crossing cuts the plane into strips. Within a strip no edges cross,
so they can be sorted from left to right, and each lies beside the next across one trapezoid.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.types import Bools, Floats, Ints
from segment_comparison.geometry.voxels.runs import ranges

_EDGES_AT_A_TIME = 20_000
_MOST_PIECES = 6_000_000
_POSITION_BITS = 36
_ROUNDING = 1e-9
"""Relative to the width of the drawing."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """The edges cut at every strip, strip by strip and from left to right. Trapezoid i follows piece i."""

    edge: Ints
    x: Floats
    """(2, n): at the bottom and at the top of the strip."""
    y: Floats
    ends_strip: Bools
    """Whether the piece is the last of its strip, so that no trapezoid follows it."""
    rounding: float

    @cached_property
    def areas(self) -> Floats:
        """Of the trapezoids. It is 0 where two pieces lie on each other, as where contours share an edge."""
        widths = np.diff(self.x.mean(axis=0), append=0)
        return np.asarray(np.where((widths > self.rounding) & ~self.ends_strip, widths, 0) * (self.y[1] - self.y[0]))

    def stacked(self, chosen: Ints, keys: Ints) -> tuple[Ints, Ints]:
        """The lowest and the highest of each pile of chosen pieces that have one key and stand on each other."""
        order = np.lexsort((self.y[0, chosen], keys))
        chosen, keys = chosen[order], keys[order]
        is_break = np.ones(len(chosen) + 1, bool)
        is_break[1:-1] = (keys[1:] != keys[:-1]) | (self.y[0, chosen[1:]] != self.y[1, chosen[:-1]])
        return chosen[is_break[:-1]], chosen[is_break[1:]]


def cut(x: Floats, y: Floats, drawing: Ints) -> Pieces:
    """Cut edges that form closed loops.

    Parameters
    ----------
    x, y
        (2, n): the lower and the upper end of each edge.
    drawing
        For each edge, the number of its drawing. Drawings do not cut each other.
    """
    heights, rank = np.unique(y.ravel(), return_inverse=True)
    levels, level = np.unique(np.tile(drawing, 2) * len(heights) + rank, return_inverse=True)
    lowest, highest = level.reshape(2, -1)
    _check_count(int((highest - lowest).sum()))
    edge, strip = np.arange(len(drawing)).repeat(highest - lowest), ranges(lowest, highest - lowest)
    strip_y = heights[levels % len(heights)][np.stack([strip, strip + 1])]
    left, width = float(x.min()), float(np.ptp(x)) or 1.0
    finished, count = [], 0
    while True:
        along = (strip_y - y[0, edge]) / (y[1] - y[0])[edge]
        strip_x = x[0, edge] * (1 - along) + x[1, edge] * along
        position = ((strip_x.mean(axis=0) - left) * (2 ** (_POSITION_BITS - 1) / width)).clip(0).astype(np.int64)
        order = ((strip << _POSITION_BITS) + position).argsort()
        edge, strip, strip_x, strip_y = edge[order], strip[order], strip_x[:, order], strip_y[:, order]
        crossing_y = _crossing_heights(strip, strip_x, strip_y, _ROUNDING * width)
        is_crossed = ~np.isnan(crossing_y)
        ends_strip = np.diff(strip, append=-1) != 0
        finished.append([each[..., ~is_crossed] for each in (edge, strip_x, strip_y, ends_strip)])
        if not is_crossed.any():
            edges, xs, ys, are_last = (np.concatenate(each, axis=-1) for each in zip(*finished, strict=True))
            return Pieces(edges, xs, ys, are_last, _ROUNDING * width)
        _check_count(count := count + len(edge))
        (bottom, top), middle = strip_y[:, is_crossed], crossing_y[is_crossed]
        halved = 2 * np.unique(strip[is_crossed], return_inverse=True)[1]
        edge, strip = np.tile(edge[is_crossed], 2), np.concatenate([halved, halved + 1])
        strip_y = np.concatenate([[bottom, middle], [middle, top]], axis=1)


def in_portions(edge_counts: Ints) -> list[Ints]:
    """The numbers of the drawings that have edges, in portions that are small enough to be cut at once."""
    numbers = np.flatnonzero(edge_counts)
    portion = edge_counts[numbers].cumsum() // _EDGES_AT_A_TIME
    return np.split(numbers, np.flatnonzero(np.diff(portion)) + 1) if len(numbers) else []


def _crossing_heights(strip: Ints, x: Floats, y: Floats, rounding: float) -> Floats:
    """For each piece, a height at which two pieces of its strip cross, or NaN if none do."""
    gaps = np.diff(x)
    crossed = np.flatnonzero((strip[1:] == strip[:-1]) & (gaps.min(axis=0) < -rounding))
    (bottom, top), (below, above) = y[:, crossed], gaps[:, crossed]
    heights = bottom + (top - bottom) * below / (below - above)
    is_within = (bottom < heights) & (heights < top)
    by_strip = np.full(int(strip.max(initial=0)) + 1, np.nan)
    by_strip[strip[crossed[is_within]]] = heights[is_within]
    return np.asarray(by_strip[strip])


def _check_count(pieces: int) -> None:
    if pieces > _MOST_PIECES:
        raise InputError(
            "The contours of a segment wind or cross each other too often to be filled: smooth them, or export the "
            "segment as a labelmap."
        )
