"""What the contours of each slice enclose.

A contour that lies within another is a hole, and one within a hole is an island. Contours that cross are joined, and
one that is stored twice counts once. With XOR, whatever an even number of contours enclose is outside.

Areas and unions are exact. A line through every corner and every crossing cuts the plane into strips, in which no
edges cross, so each edge lies beside the next across one trapezoid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Bools, Floats, Ints
from segment_comparison.geometry.voxels.runs import ranges

_EDGES_AT_A_TIME = 20_000
_MOST_PIECES = 6_000_000
_POSITION_BITS = 36
_ROUNDING = 1e-9
"""Relative to the width of the drawing."""
REPEATED = -1
"""The depth of a contour that repeats another."""

_WITHIN = 0.99
"""Rounding can push a hole that touches the outer contour slightly beyond it."""
_SAME_AREA = 0.999
_TURN_RADIANS = 0.577215
"""No edge of a real contour runs at exactly this angle, so none is horizontal in the turned plane."""


Rule = Callable[[Bools], Bools]
"""From which of m members hold each of n places, as (n, m), to whether each place is inside."""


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
        """The lowest and the highest of each pile of chosen pieces of one edge and one key that stand on each other."""
        # One sort of two numbers in one is several times faster. Pieces too thin for it only leave a pile in two.
        bottoms = self.y[0].take(chosen) - self.y[0].min()
        heights = (bottoms * (2 ** (_POSITION_BITS - 1) / (bottoms.max(initial=0) or 1))).astype(np.int64)
        order = ((self.edge.take(chosen) << _POSITION_BITS) + heights).argsort()
        chosen, keys = chosen[order], keys[order]
        is_break = np.ones(len(chosen) + 1, bool)
        is_break[1:-1] = (keys[1:] != keys[:-1]) | (self.y[0].take(chosen[1:]) != self.y[1].take(chosen[:-1]))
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
    level_y, (lowest, highest) = _levels(y, drawing)
    _check_count(int((highest - lowest).sum()))
    edge, strip = np.arange(len(drawing)).repeat(highest - lowest), ranges(lowest, highest - lowest)
    strip_y = np.array([level_y.take(strip), level_y.take(strip + 1)])
    left, width, lines = float(x.min()), float(np.ptp(x)) or 1.0, np.vstack([x, y[0], y[1] - y[0]])
    finished, count = [], 0
    while True:
        low_x, high_x, low_y, rise = lines.take(edge, axis=1)
        along = (strip_y - low_y) / rise
        strip_x = low_x * (1 - along) + high_x * along
        position = ((strip_x.mean(axis=0) - left) * (2 ** (_POSITION_BITS - 1) / width)).clip(0).astype(np.int64)
        order = ((strip << _POSITION_BITS) + position).argsort()
        edge, strip, strip_x, strip_y = (each.take(order, axis=-1) for each in (edge, strip, strip_x, strip_y))
        crossing_y = _crossing_heights(strip, strip_x, strip_y, _ROUNDING * width)
        is_whole = np.isnan(crossing_y)
        whole, crossed = is_whole.nonzero()[0], (~is_whole).nonzero()[0]
        ends_strip = np.diff(strip, append=-1) != 0
        finished.append([each.take(whole, axis=-1) for each in (edge, strip_x, strip_y, ends_strip)])
        if not len(crossed):
            edges, xs, ys, are_last = (np.concatenate(each, axis=-1) for each in zip(*finished, strict=True))
            return Pieces(edges, xs, ys, are_last, _ROUNDING * width)
        _check_count(count := count + len(edge))
        (bottom, top), middle = strip_y[:, crossed], crossing_y[crossed]
        halved = 2 * np.unique(strip[crossed], return_inverse=True)[1]
        edge, strip = np.tile(edge[crossed], 2), np.concatenate([halved, halved + 1])
        strip_y = np.concatenate([[bottom, middle], [middle, top]], axis=1)


def _levels(y: Floats, drawing: Ints) -> tuple[Floats, Ints]:
    """The distinct heights of each drawing in turn, and which of them the ends of the edges have."""
    order = y.argsort(axis=None)
    drawings = np.tile(drawing, 2).astype(np.min_scalar_type(drawing.max()))  # Short integers sort in linear time.
    order = order.take(drawings.take(order).argsort(kind="stable"))
    heights, drawings, level = y.take(order), drawings.take(order), np.empty(y.size, np.int64)
    is_new = np.append(True, (heights[1:] != heights[:-1]) | (drawings[1:] != drawings[:-1]))
    level[order] = is_new.cumsum() - 1
    return heights.compress(is_new), level.reshape(2, -1)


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


def any_member(votes: Bools) -> Bools:
    return np.asarray(votes.any(axis=1))


class Members(NamedTuple):
    """The structures from which a union or a consensus is made. A hole is a hole in its own member only."""

    numbers: Ints
    """By contour."""
    total: int
    rule: Rule = any_member


@dataclass(frozen=True, eq=False)
class Regions:
    """The edges around the inside, slice by slice, in the coordinates of `plane_axes`."""

    x: Floats
    """(2, n): the lower and the upper end of each edge."""
    y: Floats
    faces_left: Bools
    """Whether the inside lies to the edge's right."""
    edge_counts: Ints
    """By slice."""
    areas_mm2: Floats
    """By slice."""
    depths: Ints
    """By contour: 0 for an outer one, 1 for a hole, 2 for an island in it, or `REPEATED`."""
    is_tangled: Bools
    """By slice: whether its inside differs from what an odd number of its distinct contours enclose."""

    def edges_of(self, slices: Ints) -> tuple[Ints, Ints]:
        """The edges of these slices, and for each the position of its slice in the list. Slice -1 has none."""
        counts = np.where(slices < 0, 0, self.edge_counts[slices])
        firsts = (self.edge_counts.cumsum() - self.edge_counts)[slices]
        return ranges(firsts, counts), np.arange(len(slices)).repeat(counts)


def plane_axes(normal: Floats) -> Floats:
    """Two unit vectors in the plane, as rows, which form a right-handed system with the normal."""
    first = np.cross(np.eye(3)[np.abs(normal).argmin()], normal)
    first /= np.linalg.norm(first)
    turned = first * np.cos(_TURN_RADIANS) + np.cross(normal, first) * np.sin(_TURN_RADIANS)
    return np.stack([turned, np.cross(normal, turned)])


def regions_of(polygons_mm: Sequence[Floats], slices: Ints, members: Members, normal: Floats, is_xor: bool) -> Regions:
    """Fill the contours.

    Parameters
    ----------
    polygons_mm
        The corners of each contour, (n, 3).
    slices
        For each contour, the number of its slice.
    members
        Which structure each contour belongs to.
    normal
        Of the slices.
    is_xor
        Whether contours that cross cancel each other.
    """
    lengths = np.array([len(polygon) for polygon in polygons_mm])
    corners = np.concatenate(polygons_mm)
    # Unlike a matrix product, this rounds all copies of a corner alike.
    x, y = (corners[:, 0] * a + corners[:, 1] * b + corners[:, 2] * c for a, b, c in plane_axes(normal))
    ends = np.stack([np.arange(len(x)), following_corners(lengths)])
    ends = np.where(y[ends[0]] <= y[ends[1]], ends, ends[::-1])
    polygon, slice_count = np.arange(len(lengths)).repeat(lengths), int(slices.max()) + 1
    edge_slice = slices[polygon]
    by_slice = _in_fixed_order(x, y, lengths, slices)
    by_slice = by_slice.compress((y[ends[0]] < y[ends[1]]).take(by_slice))
    counts = np.bincount(edge_slice[by_slice], minlength=slice_count)
    areas_mm2, depths, is_tangled = np.zeros(slice_count), np.zeros(len(lengths), np.int64), np.zeros(slice_count, bool)
    borders = [(np.empty((2, 0)), np.empty((2, 0)), np.empty(0, bool), np.empty(0, np.int64))]
    for portion in in_portions(counts):
        edges = by_slice[ranges((counts.cumsum() - counts)[portion], counts[portion])]
        pieces = cut(x.take(ends.take(edges, axis=1)), y.take(ends.take(edges, axis=1)), edge_slice[edges])
        owner = polygon[edges][pieces.edge]
        # Within each strip, a contour is entered and left in turn.
        spans = owner.argsort(kind="stable").reshape(-1, 2).T
        depths += _depths(pieces, owner, spans, members.numbers)
        span_depths, span_members = depths[owner[spans[0]]], members.numbers[owner[spans[0]]]
        owns = ((span_members == member) & (span_depths != REPEATED) for member in range(members.total))
        votes = np.column_stack([_inside(spans[:, own], span_depths[own], len(owner), is_xor) for own in owns])
        is_inside = members.rule(votes) & votes.any(axis=1)
        is_odd = _inside(spans[:, span_depths != REPEATED], span_depths, len(owner), is_xor=True)
        areas_mm2 += np.bincount(slices[owner], pieces.areas * is_inside, slice_count)
        is_tangled[slices[owner[(is_inside != is_odd) & (pieces.areas > 0)]]] = True
        lowest, highest, faces_left = _border(pieces, is_inside)
        xs, ys = (np.stack([each[0, lowest], each[1, highest]]) for each in (pieces.x, pieces.y))
        borders.append((xs, ys, faces_left, slices[owner[lowest]]))
    xs, ys, faces_left, border_slices = (np.concatenate(each, axis=-1) for each in zip(*borders, strict=True))
    return Regions(xs, ys, faces_left, np.bincount(border_slices, minlength=slice_count), areas_mm2, depths, is_tangled)


def following_corners(lengths: Ints) -> Ints:
    """For the corners of polygons of these lengths, listed end to end, the number of the next corner of each."""
    following = np.arange(1, lengths.sum() + 1)
    following[lengths.cumsum() - 1] = lengths.cumsum() - lengths
    return following


def _in_fixed_order(x: Floats, y: Floats, lengths: Ints, slices: Ints) -> Ints:
    """The edges slice by slice, and anticlockwise from each contour's lowest corner, however the file lists them."""
    firsts, following = lengths.cumsum() - lengths, following_corners(lengths)
    lowest_y = np.minimum.reduceat(y, firsts)
    at_lowest = np.flatnonzero(y == lowest_y.repeat(lengths))
    starts = at_lowest.take(at_lowest.searchsorted(firsts)) - firsts
    is_clockwise = np.add.reduceat((x + x.take(following)) * (y.take(following) - y), firsts) < 0
    order = np.lexsort((lowest_y, slices))
    steps, own = ranges(np.zeros_like(order), lengths[order]), order.repeat(lengths[order])
    return np.asarray(firsts[own] + (starts[own] + np.where(is_clockwise[own], -1 - steps, steps)) % lengths[own])


def _depths(pieces: Pieces, owner: Ints, spans: Ints, members: Ints) -> Ints:
    """For every contour, from the area that it shares with each other one. Those outside this portion get 0."""
    count = len(members)
    enter, leave = spans[:, spans[0].argsort()]
    swept = np.append(0, pieces.areas.cumsum())
    areas = np.bincount(owner[enter], swept[leave] - swept[enter], count)
    within = enter.searchsorted(leave) - np.arange(1, len(enter) + 1)
    earlier, later = np.arange(len(enter)).repeat(within), ranges(np.arange(1, len(enter) + 1), within)
    one, other = owner[enter[earlier]], owner[enter[later]]
    pairs, pair = np.unique(np.minimum(one, other) * count + np.maximum(one, other), return_inverse=True)
    shared = np.bincount(pair, swept[np.minimum(leave[earlier], leave[later])] - swept[enter[later]], len(pairs))
    first, second = np.divmod(pairs, count)
    inner, outer = np.where(areas[first] <= areas[second], [first, second], [second, first])
    is_nested = (shared > _WITHIN * areas[inner]) & (members[inner] == members[outer])
    is_repeat = is_nested & (areas[inner] > _SAME_AREA * areas[outer])
    depths, repeats = np.zeros(count, np.int64), inner[is_repeat]
    inner, outer = inner[is_nested & ~is_repeat], outer[is_nested & ~is_repeat]
    while (depths[inner] <= depths[outer]).any():
        np.maximum.at(depths, inner, depths[outer] + 1)
    depths[repeats] = REPEATED
    return depths


def _inside(spans: Ints, depths: Ints, count: int, is_xor: bool) -> Bools:
    """For each of `count` trapezoids. The most deeply nested contour around it decides."""
    if is_xor:
        return np.asarray(np.bincount(spans.ravel(), minlength=count).cumsum() % 2 == 1)
    is_inside = np.zeros(count, bool)
    for depth in np.unique(depths):
        is_inside[_covered(spans[:, depths == depth], count)] = depth % 2 == 0
    return is_inside


def _covered(spans: Ints, count: int) -> Bools:
    steps = np.zeros(count, np.int64)
    steps[spans[0]], steps[spans[1]] = 1, -1
    return steps.cumsum() > 0


def _border(pieces: Pieces, is_inside: Bools) -> tuple[Ints, Ints, Bools]:
    """The lowest and highest piece of each edge between inside and outside, and whether the inside is to its right."""
    real = np.flatnonzero((pieces.areas > 0) | pieces.ends_strip)
    changes = real[np.diff(is_inside[real], prepend=False)]
    lowest, highest = pieces.stacked(changes, 2 * pieces.edge[changes] + is_inside[changes])
    return lowest, highest, is_inside[lowest]
