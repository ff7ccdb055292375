"""Gives the contours of a structure set their thickness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.regions import plane_axes
from segment_comparison.geometry.contours.slices import (
    SAME_PLANE_MM,
    Doubt,
    Planes,
    centred_faces_mm,
    numbered_planes,
    plane_rounding_mm,
    slice_faces_mm,
)
from segment_comparison.geometry.grid import Floats, Ints
from segment_comparison.geometry.segmentation import Contours, Segment, Slices

_MOST_TILT_MM = 0.5


def with_thickness(segments: Sequence[Segment], image: Planes | None = None) -> tuple[Segment, ...]:
    """The segments, with the slices of their contours wherever the image or the contours themselves show them.

    Parameters
    ----------
    segments
        All those of one file or node, since one structure's planes show where another has a gap.
    image
        The slices on which they were drawn, as far as they are known.
    """
    shapes = [
        each.shape for each in segments if isinstance(each.shape, Contours) and each.shape and not each.shape.slices
    ]
    waiting = sorted(shapes, key=lambda shape: -len(shape.hull_mm))
    done: dict[object, Contours] = {}
    while waiting:
        on_image = image is not None and _tilt_mm(waiting[0], image.normal) <= SAME_PLANE_MM
        normal = image.normal if image and on_image else waiting[0].normal
        if _tilt_mm(waiting[0], normal) > _MOST_TILT_MM:
            waiting.pop(0)  # It is refused if it is ever compared.
            continue
        parallel = [waiting[0], *(each for each in waiting[1:] if _tilt_mm(each, normal) <= SAME_PLANE_MM)]
        done.update(zip(parallel, _sliced(parallel, normal, image if on_image else None), strict=True))
        waiting = [each for each in waiting if each not in done]
    return tuple(replace(each, shape=done[each.shape]) if each.shape in done else each for each in segments)


def as_thick_as(contours: Contours, thickness_mm: float, doubt: Doubt = "") -> Contours:
    """The contours on slices of one thickness."""
    check_parallel(contours)
    heights_mm, (planes,) = _planes([contours], contours.normal)
    return replace(
        contours, slices=Slices.of(contours.normal, centred_faces_mm(heights_mm, thickness_mm)[planes], doubt)
    )


def check_parallel(contours: Contours) -> None:
    if (tilt_mm := _tilt_mm(contours, contours.normal)) > _MOST_TILT_MM:
        raise InputError(
            f"The contours of a segment do not lie in parallel planes (a point is {tilt_mm:.3g} mm off): "
            "export the segment as a labelmap or a closed surface."
        )


def _sliced(structures: list[Contours], normal: Floats, image: Planes | None) -> list[Contours]:
    heights_mm, planes = _planes(structures, normal)
    distinct, boxes_mm = [np.unique(own, return_inverse=True) for own in planes], []
    for contours, (own, plane) in zip(structures, distinct, strict=True):
        flat, boxes = contours.hull_mm @ plane_axes(normal).T, np.tile([[np.inf], [-np.inf]], (len(own), 1, 2))
        np.minimum.at(boxes[:, 0], plane, np.minimum.reduceat(flat, contours.first_corners))
        np.maximum.at(boxes[:, 1], plane, np.maximum.reduceat(flat, contours.first_corners))
        boxes_mm.append(boxes)
    image_mm = image.heights_mm(normal) if image else None
    found = slice_faces_mm(heights_mm, [own for own, _ in distinct], boxes_mm, image_mm, not image or image.is_complete)
    return [
        replace(contours, slices=Slices.of(normal, each[0][plane], each[1])) if each else contours
        for contours, each, (_, plane) in zip(structures, found, distinct, strict=True)
    ]


def _planes(structures: list[Contours], normal: Floats) -> tuple[Floats, list[Ints]]:
    """The heights of the planes, and for each structure the plane of each of its contours."""
    size_mm = max(float(np.ptp(each.hull_mm, axis=0).max()) for each in structures)
    own_heights = [_heights_mm(each, normal) for each in structures]
    rounding_mm = plane_rounding_mm(own_heights, 3 * _tilt_mm(structures[0], normal) + 1e-4 * size_mm, size_mm)
    heights_mm, planes = numbered_planes(np.concatenate(own_heights), rounding_mm)
    return heights_mm, np.split(planes, np.cumsum([len(each) for each in own_heights])[:-1])


def _heights_mm(contours: Contours, normal: Floats) -> Floats:
    return np.asarray(np.add.reduceat(contours.hull_mm @ normal, contours.first_corners) / contours.corner_counts)


def _tilt_mm(contours: Contours, normal: Floats) -> float:
    return float(np.abs(contours.hull_mm @ normal - _heights_mm(contours, normal).repeat(contours.corner_counts)).max())
