"""The solid that planar contours stand for: each contour is a prism as thick as its slice."""

from dataclasses import dataclass

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.shapes import Contours, Mesh
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import ranges

_ONE_PLANE_MM = 0.1
"""Stored coordinates are rounded, so contours this near each other may share a plane."""
_MOST_TILT_MM = 0.5
_NEIGHBOUR_STEPS = 1.5


@dataclass(frozen=True, eq=False)
class ContourPlanes:
    normal: Floats
    positions_mm: Floats
    """Along the normal, rising."""
    plane_of_polygon: Ints
    step_mm: float | None
    """As the source tells it, or else the usual gap. None for a single plane."""


def contour_planes(contours: Contours) -> ContourPlanes:
    normal = contours.normal * np.sign(contours.normal[np.abs(contours.normal).argmax()])
    points, lengths = contours.hull_mm, np.array([len(polygon) for polygon in contours.polygons_mm])
    heights = points @ normal
    positions = np.add.reduceat(heights, lengths.cumsum() - lengths) / lengths
    tilt_mm = float(np.abs(heights - positions.repeat(lengths)).max())
    if tilt_mm > max(_MOST_TILT_MM, (contours.slice_step_mm or 0) / 2):
        raise InputError(
            f"The contours of a segment do not lie in parallel planes (a point is {tilt_mm:.3g} mm off): "
            "export the segment as a labelmap or a closed surface."
        )
    rounding_mm = min(_ONE_PLANE_MM, 3 * tilt_mm + 2e-3 * float(np.ptp(points, axis=0).max()))
    order = positions.argsort()
    is_new = np.diff(positions[order]) > min(rounding_mm, (contours.slice_step_mm or np.inf) / 4)
    plane_of_polygon = np.concatenate([[0], is_new.cumsum()])[order.argsort()]
    planes = np.asarray(np.bincount(plane_of_polygon, positions) / np.bincount(plane_of_polygon), float)
    return ContourPlanes(normal, planes, plane_of_polygon, contours.slice_step_mm or _usual_gap_mm(planes))


def prisms(contours: Contours, lone_thickness_mm: float) -> Mesh:
    """A mesh with the contours' inside by the even-odd rule. `lone_thickness_mm` serves a single plane."""
    # Some programs write a contour twice, which would cancel it out.
    distinct = {polygon.tobytes(): polygon for polygon in contours.polygons_mm}
    contours = Contours(tuple(distinct.values()), contours.slice_step_mm)
    planes = contour_planes(contours)
    points, lengths = contours.hull_mm, np.array([len(polygon) for polygon in contours.polygons_mm])
    plane, heights = planes.plane_of_polygon.repeat(lengths), points @ planes.normal
    faces_mm = _slab_faces_mm(planes, planes.step_mm or lone_thickness_mm, is_step_known=bool(contours.slice_step_mm))
    vertices = np.concatenate([points + np.outer(face[plane] - heights, planes.normal) for face in faces_mm])
    firsts, count = lengths.cumsum() - lengths, len(points)
    this, following = np.arange(count), np.arange(1, count + 1)
    following[firsts + lengths - 1] = firsts
    walls = [(this, following, following + count), (this, following + count, this + count)]
    cap = _cap(firsts, lengths)
    return Mesh(vertices, np.concatenate([*map(np.column_stack, walls), cap, cap + count]))


def _usual_gap_mm(positions_mm: Floats) -> float | None:
    gaps = np.sort(np.diff(positions_mm))
    if not len(gaps):
        return None
    median = gaps[(len(gaps) - 1) // 2]
    return float(gaps[np.abs(gaps - median) < 0.02 * median].mean())


def _slab_faces_mm(planes: ContourPlanes, step_mm: float, is_step_known: bool) -> tuple[Floats, Floats]:
    """Neighbouring slices meet half way. A wider gap lies between separate parts, and stays empty."""
    gaps = np.diff(planes.positions_mm)
    is_filled = gaps <= _NEIGHBOUR_STEPS * step_mm
    if not is_step_known and len(gaps) > 2:
        # Three equal gaps in a row are a stretch of thicker slices.
        is_repeated = np.abs(np.diff(gaps)) < 0.02 * gaps[1:]
        is_filled |= np.convolve(is_repeated[:-1] & is_repeated[1:], np.ones(3)) > 0
    inner = np.where(is_filled, gaps, step_mm) / 2
    outer = inner[[0, -1]] if len(gaps) and not is_step_known else np.full(2, step_mm / 2)
    return planes.positions_mm - np.append(outer[0], inner), planes.positions_mm + np.append(inner, outer[1])


def _cap(firsts: Ints, lengths: Ints) -> Ints:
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
