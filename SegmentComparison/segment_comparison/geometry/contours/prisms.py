"""Contours as stacks of prisms: their exact volumes, overlaps, surfaces, unions and votes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.contours.regions import (
    Members,
    Pieces,
    Regions,
    Rule,
    any_member,
    cut,
    following_corners,
    in_portions,
    plane_axes,
)
from segment_comparison.geometry.contours.slices import SAME_PLANE_MM, Doubt, numbered_planes
from segment_comparison.geometry.grid import Bools, Floats, Ints
from segment_comparison.geometry.segmentation import Contours, Mesh, Shape, Slices
from segment_comparison.geometry.voxels.runs import ranges

_FIRST, _SECOND, _BOTH = 1, 2, 3
_ROUNDING = 1e-9


class Quads(NamedTuple):
    """The walls of a solid, and then the trapezoids of the steps between each slice and the next."""

    corners: Floats
    """(3, 4, n), anticlockwise from outside. Side 0-1 is parallel to side 3-2."""
    frame: Floats
    """The axes of those coordinates, as rows: two in the slices, and their normal."""
    beside: Ints
    """(2, trapezoids): the walls on which the other two sides of each lie."""


def volume_and_centroid(contours: Contours) -> tuple[float, Floats]:
    """In mm³ and RAS mm."""
    faces_mm, regions = contours.layers[0], contours.regions
    volumes = regions.areas_mm2 * np.diff(faces_mm).ravel()
    # Green's theorem gives the moments of each slice's inside from its edges.
    (x0, x1), (y0, y1) = regions.x, regions.y
    weights = np.where(regions.faces_left, y0 - y1, y1 - y0) * np.diff(faces_mm).ravel().repeat(regions.edge_counts) / 6
    in_plane = np.array([x0 * x0 + x0 * x1 + x1 * x1, x0 * (2 * y0 + y1) + x1 * (y0 + 2 * y1)]) @ weights
    moments = in_plane @ plane_axes(contours.normal) + volumes @ faces_mm.mean(axis=1) * contours.normal
    return float(volumes.sum()), moments / (volumes.sum() or 1.0)


def shared_volume_mm3(first: Contours, second: Contours) -> float | None:
    """The volume that both hold, or None if their slices are not parallel."""
    if not first.is_parallel_to(second):
        return None
    second = second.across(first.normal)
    (lows, highs), (other_lows, other_highs) = first.layers[0].T, second.layers[0].T
    start = other_highs.searchsorted(lows, side="right")
    counts = (other_lows.searchsorted(highs) - start).clip(0)
    own, other = np.arange(len(lows)).repeat(counts), ranges(start, counts)
    heights_mm = np.minimum(highs[own], other_highs[other]) - np.maximum(lows[own], other_lows[other])
    overlays = _overlays(first.regions, own, second.regions, other)
    return sum(float((pieces.areas * (holders == _BOTH)) @ heights_mm[pair]) for pieces, holders, pair, _ in overlays)


def encloses(contours: Contours, points_mm: Floats) -> Bools:
    """Whether each point lies in the solid: in a slice, and to the right of an odd number of its edges."""
    faces_mm, regions = contours.layers[0], contours.regions
    (x, y), heights_mm = plane_axes(contours.normal) @ points_mm.T, points_mm @ contours.normal
    slices = faces_mm[:, 0].searchsorted(heights_mm) - 1
    slices[heights_mm > faces_mm[slices, 1]] = -1
    is_inside = np.zeros(len(points_mm), bool)
    for number in np.unique(slices[slices >= 0]):
        points, edges = np.flatnonzero(slices == number), regions.edges_of(np.array([number]))[0]
        points = points[y[points].argsort()]
        first, last = y[points].searchsorted(regions.y[:, edges])
        point, edge = points[ranges(first, last - first)], edges.repeat(last - first)
        (x0, x1), (y0, y1) = regions.x[:, edge], regions.y[:, edge]
        np.bitwise_xor.at(is_inside, point, x[point] > x0 + (x1 - x0) * (y[point] - y0) / (y1 - y0))
    return is_inside


def surface_quads(contours: Contours, with_caps: bool = True, open_faces_mm: Floats | None = None) -> Quads:
    """The solid's outside. There are no steps without `with_caps`, and none at the heights in `open_faces_mm`."""
    faces_mm, regions = contours.layers[0], contours.regions
    heights = faces_mm.repeat(regions.edge_counts, axis=0).T
    x, y = (np.where(regions.faces_left, each[::-1], each) for each in (regions.x, regions.y))
    walls = np.stack([x[[0, 0, 1, 1]], y[[0, 0, 1, 1]], heights[[1, 0, 0, 1]]]), np.empty((2, 0), np.int64)
    parts = [walls, *(_caps(faces_mm, regions, open_faces_mm) if with_caps else ())]
    corners, beside = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return Quads(corners, np.vstack([plane_axes(contours.normal), contours.normal]), beside)


def prisms(contours: Contours, chosen: Ints) -> Mesh:
    """A closed mesh of the chosen contours, for filling with voxels. Its inside is what an odd number enclose."""
    assert contours.slices is not None
    vertices = _chosen(contours, chosen, contours.slices.faces_mm[chosen], "").prism_corners_mm
    lengths, count = contours.corner_counts[chosen], len(vertices) // 2
    this, following = np.arange(count), following_corners(lengths)
    walls = [(this, following, following + count), (this, following + count, this + count)]
    lid = _lid(lengths.cumsum() - lengths, lengths)
    return Mesh(vertices, np.concatenate([*map(np.column_stack, walls), lid, lid + count]))


def _caps(faces_mm: Floats, regions: Regions, open_faces_mm: Floats | None) -> Iterator[tuple[Floats, Ints]]:
    """The corners of the trapezoids that only one of two touching slices covers, and the edges beside them."""
    slices = np.arange(len(faces_mm))
    touches = np.abs(faces_mm[1:, 0] - faces_mm[:-1, 1]) < _ROUNDING * np.abs(faces_mm).max()
    lowest = slices[np.append(True, ~touches)]
    below = np.concatenate([slices, np.full(len(lowest), -1)])
    above = np.concatenate([np.where(np.append(touches, False), slices + 1, -1), lowest])
    heights_mm = np.concatenate([faces_mm[:, 1], faces_mm[lowest, 0]])
    if open_faces_mm is not None:
        rounding_mm = min(SAME_PLANE_MM, np.diff(faces_mm).min() / 4)
        is_closed = (np.abs(heights_mm[:, None] - open_faces_mm) > rounding_mm).all(axis=1)
        below, above, heights_mm = below[is_closed], above[is_closed], heights_mm[is_closed]
    for pieces, holders, pair, edges in _overlays(regions, below, regions, above):
        chosen = np.flatnonzero(((holders == _FIRST) | (holders == _SECOND)) & (pieces.areas > 0))
        sides = pieces.edge[chosen] * (pieces.edge.max() + 1) + pieces.edge[chosen + 1]
        low, high = pieces.stacked(chosen, 2 * sides + (holders[chosen] == _FIRST))
        (bottom_x, top_x), (bottom_y, top_y) = pieces.x, pieces.y
        x = [bottom_x[low], bottom_x[low + 1], top_x[high + 1], top_x[high]]
        y = [bottom_y[low]] * 2 + [top_y[high]] * 2
        quads = np.array([x, y, [heights_mm[pair[low]]] * 4])
        yield np.where(holders[low] == _FIRST, quads, quads[:, ::-1]), edges.take(pieces.edge.take([low, low + 1]))


def _overlays(first: Regions, own: Ints, second: Regions, other: Ints) -> Iterator[tuple[Pieces, Ints, Ints, Ints]]:
    """Lays slice `own[i]` over slice `other[i]`.

    With the pieces come, for each trapezoid, which of the two hold it and its i, and the regions' numbers of the edges.
    """
    counts = np.where(own < 0, 0, first.edge_counts[own]) + np.where(other < 0, 0, second.edge_counts[other])
    for portion in in_portions(counts):
        (edges, pairs), (other_edges, other_pairs) = first.edges_of(own[portion]), second.edges_of(other[portion])
        pair = portion[np.concatenate([pairs, other_pairs])]
        x = np.hstack([first.x.take(edges, axis=1), second.x.take(other_edges, axis=1)])
        y = np.hstack([first.y.take(edges, axis=1), second.y.take(other_edges, axis=1)])
        pieces = cut(x, y, pair)
        holders = np.bitwise_xor.accumulate(np.where(pieces.edge < len(edges), _FIRST, _SECOND))
        yield pieces, holders, pair[pieces.edge], np.concatenate([edges, other_edges])


def _lid(firsts: Ints, lengths: Ints) -> Ints:
    """Triangles that cover each polygon's inside an odd number of times.

    Every other corner is cut off, again and again, which keeps most of the triangles small.
    """
    triangles = [np.empty((0, 3), np.int64)]
    stride = 1
    while 2 * stride < lengths.max():
        counts = (lengths + stride - 1) // (2 * stride)
        first, length = firsts.repeat(counts), lengths.repeat(counts)
        corner = ranges(np.zeros_like(counts), counts) * 2 * stride
        last = np.where(corner + 2 * stride < length, corner + 2 * stride, 0)
        triangles.append(first[:, None] + np.column_stack([corner, corner + stride, last]))
        stride *= 2
    return np.concatenate(triangles)


def combined(shapes: Sequence[Shape], rule: Rule = any_member) -> Contours | None:
    """The solid in which `rule` holds, by default the union. Empty shapes count as members that hold nothing.

    None unless the others are all plain contours, on slices that are known and parallel.
    """
    drawn = {number: each for number, each in enumerate(shapes) if isinstance(each, Contours) and each.slices}
    if not drawn or len(drawn) < sum(map(bool, shapes)) or any(each.members for each in drawn.values()):
        return None
    first = next(iter(drawn.values()))
    if any(each.is_xor != first.is_xor or not first.is_parallel_to(each) for each in drawn.values()):
        return None
    slices = [own for each in drawn.values() if (own := each.across(first.normal).slices)]
    levels_mm, level = numbered_planes(np.concatenate([each.faces_mm for each in slices]).ravel(), 1e-6)
    # A contour is cut wherever another member's slice ends, so that slices are either the same or apart.
    lowest, counts = level[::2], level[1::2] - level[::2]
    polygons = [polygon for each in drawn.values() for polygon in each.polygons_mm]
    numbers = np.array(list(drawn)).repeat([len(each.polygons_mm) for each in drawn.values()])
    whole = Contours(tuple(polygons), slices[0], first.is_xor, Members(numbers, len(shapes), rule))
    faces_mm = levels_mm[ranges(lowest, counts)[:, None] + (0, 1)]
    return _chosen(whole, np.arange(len(polygons)).repeat(counts), faces_mm, max(each.doubt for each in slices))


def drawn_stretches_mm(contours: Contours) -> Floats:
    """(n, 2): the bottom and the top of each unbroken stack of slices that hold something."""
    faces_mm = contours.layers[0][contours.regions.areas_mm2 > 0]
    is_break = np.ones(len(faces_mm) + 1, bool)
    is_break[1:-1] = faces_mm[1:, 0] - faces_mm[:-1, 1] > 1e-6
    return np.column_stack([faces_mm[is_break[:-1], 0], faces_mm[is_break[1:], 1]])


def cut_to(contours: Contours, stretches_mm: Floats) -> Contours:
    """The part within the stretches, along its own normal. A sliver that only rounding leaves there is dropped."""
    assert contours.slices is not None
    lows, highs = contours.slices.faces_mm.T
    first = stretches_mm[:, 1].searchsorted(lows, side="right")
    counts = (stretches_mm[:, 0].searchsorted(highs) - first).clip(0)
    chosen, limits_mm = np.arange(len(lows)).repeat(counts), stretches_mm[ranges(first, counts)]
    faces_mm = contours.slices.faces_mm[chosen].clip(limits_mm[:, :1], limits_mm[:, 1:])
    is_kept = np.diff(faces_mm).ravel() > np.minimum(SAME_PLANE_MM, (highs - lows)[chosen] / 4)
    return _chosen(contours, chosen[is_kept], faces_mm[is_kept], contours.slices.doubt)


def _chosen(contours: Contours, chosen: Ints, faces_mm: Floats, doubt: Doubt) -> Contours:
    members = contours.members and contours.members._replace(numbers=contours.members.numbers[chosen])
    polygons = tuple(contours.polygons_mm[number] for number in chosen)
    return replace(contours, polygons_mm=polygons, slices=Slices(contours.normal, faces_mm, doubt), members=members)
