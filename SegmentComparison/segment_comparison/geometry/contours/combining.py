"""New contours from others: a union or a consensus of structures, and a structure cut off at some slices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segment_comparison.geometry.contours.regions import Members, Rule, any_member
from segment_comparison.geometry.contours.slices import SAME_PLANE_MM, Doubt, numbered_planes
from segment_comparison.geometry.shapes import Contours, Shape, Slices
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import ranges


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
