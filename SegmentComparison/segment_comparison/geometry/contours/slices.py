"""How thick each slice is. It reaches half way to its neighbours, so the question is which planes are neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from segment_comparison.geometry.grid import Bools, Floats, Ints

SAME_PLANE_MM = 0.2
"""Stored coordinates are rounded, so positions this near each other may be one plane."""

_THICKEST_SLICE_MM = 10.5
_THICKEST_SEEN_ONCE_MM = 5.5
_THICKEST_IN_A_ROW_MM = 21.0
_ROUNDING = 0.1

Doubt = Literal["", "wide gap", "skipped slices", "off the image", "borrowed"]
"""What a user should know about the thickness: a gap was taken for thick slices; the image has slices between those
that were drawn on; the contours do not lie on the image's slices; or the thickness is not the drawing's own."""


@dataclass(frozen=True, eq=False)
class Planes:
    """Parallel planes, such as the slices of a DICOM series, in RAS."""

    normal: Floats
    points_mm: Floats
    """(n, 3): one in each plane."""
    is_complete: bool = True
    """Whether these are all of the image's slices."""

    def heights_mm(self, normal: Floats) -> Floats:
        """Rising, and each once."""
        return numbered_planes(self.points_mm @ normal, 1e-3)[0]


def numbered_planes(heights_mm: Floats, rounding_mm: float) -> tuple[Floats, Ints]:
    """The distinct heights, rising, and for each given height the number of its plane."""
    order = heights_mm.argsort()
    numbers = np.append(0, (np.diff(heights_mm[order]) > rounding_mm).cumsum())[order.argsort()]
    return np.asarray(np.bincount(numbers, heights_mm) / np.bincount(numbers), float), numbers


def usual_length_mm(lengths_mm: Floats) -> float:
    """The lower median, which is a length that really occurs."""
    return float(np.sort(lengths_mm)[(len(lengths_mm) - 1) // 2])


def plane_rounding_mm(heights_mm: Sequence[Floats], noise_mm: float, size_mm: float) -> float:
    """How far apart two contours of one plane can be, given each structure's heights and the size of the largest.

    Slices may be thinner than `SAME_PLANE_MM`, as in micro-CT, which shows in a row of equal gaps well above the noise.
    """
    gaps_mm = (np.diff(numbered_planes(own, noise_mm)[0]) for own in heights_mm)
    thinnest_mm = min(own[_in_a_row(own, 2)].min(initial=np.inf) for own in gaps_mm)
    return float(max(min(SAME_PLANE_MM, thinnest_mm / 4, size_mm / 50), min(noise_mm, SAME_PLANE_MM)))


def slice_faces_mm(
    heights_mm: Floats,
    structures: Sequence[Ints],
    boxes_mm: Sequence[Floats],
    image_mm: Floats | None = None,
    is_complete: bool = True,
) -> list[tuple[Floats, Doubt] | None]:
    """The bottom and the top of each slice of each structure, as (n, 2), or None where nothing shows the thickness.

    Parameters
    ----------
    heights_mm
        Of the planes on which anything is drawn, rising.
    structures
        For each structure, the numbers of its planes, rising.
    boxes_mm
        For each structure, (n, 2, 2): the lowest and the highest corner of what it has on each of its planes.
    image_mm
        The heights of the image's slices, rising, if any are known.
    is_complete
        Whether those are all of the image's slices.
    """
    listed_mm = np.empty(0) if image_mm is None or is_complete else image_mm
    is_drawn = np.zeros((len(structures), len(heights_mm)), bool)
    all_boxes_mm = np.tile([[np.inf], [-np.inf]], (len(heights_mm), 1, 2))
    for row, planes, own in zip(is_drawn, structures, boxes_mm, strict=True):
        row[planes] = True
        all_boxes_mm[planes, 0] = np.minimum(all_boxes_mm[planes, 0], own[:, 0])
        all_boxes_mm[planes, 1] = np.maximum(all_boxes_mm[planes, 1], own[:, 1])
    has_image = image_mm is not None and is_complete and len(image_mm) > 1
    found: list[tuple[Floats, Doubt] | None] = []
    for planes, own in zip(structures, boxes_mm, strict=True):
        faces = faces_on_image_mm(image_mm, heights_mm[planes]) if image_mm is not None and has_image else None
        if faces is None:
            faces = _from_the_drawing(heights_mm, all_boxes_mm, is_drawn, planes, _touch(own), listed_mm)
            faces = (faces[0], "off the image") if faces and has_image else faces
        found.append(faces)
    known = [np.diff(each[0]).ravel() for each in found if each]
    usual_mm = np.median(np.concatenate(known)) if known else None
    return [
        each or (None if usual_mm is None else (centred_faces_mm(heights_mm[planes], float(usual_mm)), ""))
        for each, planes in zip(found, structures, strict=True)
    ]


def faces_on_image_mm(image_mm: Floats, heights_mm: Floats) -> tuple[Floats, Doubt] | None:
    """The faces of the image's slices at these heights, or None unless each height has a slice of its own."""
    slices, gaps_mm = ((image_mm[1:] + image_mm[:-1]) / 2).searchsorted(heights_mm), np.diff(image_mm)
    if not len(gaps_mm) or not np.diff(slices).all():
        return None
    if np.abs(image_mm[slices] - heights_mm).max() > min(SAME_PLANE_MM, gaps_mm.min() / 4):
        return None
    usual_mm = usual_length_mm(gaps_mm)
    # Only a gap far wider than the slices lies between separate blocks of them.
    is_filled = gaps_mm <= max(_THICKEST_SLICE_MM, (2 + _ROUNDING) * usual_mm)
    return _faces_mm(image_mm, is_filled, is_filled, usual_mm)[slices], _skipping(slices)


def centred_faces_mm(heights_mm: Floats, thickness_mm: float) -> Floats:
    """For slices of one thickness. Planes that are nearer to each other than that meet half way."""
    is_filled = np.diff(heights_mm) <= (1 + _ROUNDING) * thickness_mm
    return _faces_mm(heights_mm, is_filled, np.zeros_like(is_filled), thickness_mm)


def _from_the_drawing(
    heights_mm: Floats, boxes_mm: Floats, is_drawn: Bools, planes: Ints, own_touches: Bools, listed_mm: Floats
) -> tuple[Floats, Doubt] | None:
    """Other structures show which slices lie in this one's gaps and beyond its ends.

    One that is drawn finer than this one counts only if it is on all of this one's planes, as a body outline is.
    """
    own_gaps_mm = np.diff(heights_mm[planes])
    is_regular = _in_a_row(own_gaps_mm, 3) & own_touches & (own_gaps_mm <= _THICKEST_SLICE_MM)
    is_regular &= own_gaps_mm < (1 + 2 * _ROUNDING) * own_gaps_mm.min(initial=np.inf)
    gap_of_plane = planes.searchsorted(np.arange(len(heights_mm)))
    is_between = np.concatenate([[False], is_regular, [False]])[gap_of_plane]
    is_between[planes] = False
    alike = is_drawn[:, planes].all(axis=1) | (is_drawn[:, planes].any(axis=1) & ~is_drawn[:, is_between].any(axis=1))
    known = np.flatnonzero(is_drawn[alike].any(axis=0))
    gaps_mm, touches = np.diff(heights_mm[known]), _touch(boxes_mm[known])
    in_a_row = _in_a_row(gaps_mm, 3) & (gaps_mm <= _THICKEST_IN_A_ROW_MM)
    widest_mm = np.where(_in_a_row(gaps_mm, 2), _THICKEST_SLICE_MM, _THICKEST_SEEN_ONCE_MM)
    is_step = in_a_row | (touches & (gaps_mm <= widest_mm))
    if not is_step.any():
        return None
    step_mm = float(gaps_mm[is_step].min())
    nearby = np.pad(gaps_mm * in_a_row, 1)
    steps = gaps_mm / np.max([nearby[:-2], nearby[1:-1], nearby[2:]], axis=0).clip(step_mm)
    # A slice may be missing from the image, or its spacing may change. A wider gap lies between separate parts.
    holds_a_slice = np.diff(listed_mm.searchsorted(heights_mm[known])) > 0
    is_sure = steps <= 1.5
    is_filled = is_sure | ((steps <= 2 + _ROUNDING) & touches & ~holds_a_slice)
    own = known.searchsorted(planes)
    is_doubtful = np.concatenate([[False], is_filled & ~is_sure, [False]])[[own, own + 1]].any()
    return _faces_mm(heights_mm[known], is_filled, is_sure, step_mm)[own], "wide gap" if is_doubtful else _skipping(own)


def _skipping(slices: Ints) -> Doubt:
    return "skipped slices" if len(slices) > 3 and np.median(np.diff(slices)) > 1 else ""


def _touch(boxes_mm: Floats) -> Bools:
    """Whether each box overlaps the next."""
    lows, highs = boxes_mm.swapaxes(0, 1)
    return np.asarray((np.maximum(lows[1:], lows[:-1]) <= np.minimum(highs[1:], highs[:-1])).all(axis=1))


def _in_a_row(gaps_mm: Floats, count: int) -> Bools:
    """Whether each gap is one of `count` equal ones in a row."""
    if len(gaps_mm) < count:
        return np.zeros(len(gaps_mm), bool)
    windows = np.lib.stride_tricks.sliding_window_view(gaps_mm, count)
    return np.convolve(np.ptp(windows, axis=1) <= _ROUNDING * windows.min(axis=1), np.ones(count)) > 0


def _faces_mm(heights_mm: Floats, is_filled: Bools, is_mirrored: Bools, step_mm: float) -> Floats:
    """Slices meet half way across a filled gap. A free side is as thick as the other side, or else half a step."""
    middles_mm = np.pad(np.where(is_filled, (heights_mm[1:] + heights_mm[:-1]) / 2, np.nan), 1, constant_values=np.nan)
    free_mm = np.pad(np.where(is_mirrored, np.diff(heights_mm), step_mm), 1, constant_values=step_mm) / 2
    shared_mm = np.column_stack([middles_mm[:-1], middles_mm[1:]])
    return np.where(
        np.isnan(shared_mm), np.column_stack([heights_mm - free_mm[1:], heights_mm + free_mm[:-1]]), shared_mm
    )
