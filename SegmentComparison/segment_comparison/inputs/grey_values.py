"""Telling grey values from labels by the shapes that the values form. No test prefers one axis to another."""

from collections.abc import Collection, Mapping

import numpy as np

from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.geometry.voxels.runs import STEPS, Runs, extents, union

_MANY_VALUES = 32
_FEW_VALUES = 4
_CRUMB_VOXELS = 8
_WIDE_SHARE = 1 / 8
_THIN_SHARE = 0.6


def grey_evidence(labels: Mapping[int, Runs]) -> str | None:
    """Why these whole numbers are shades rather than labels, or None if they can be labels."""
    # Label maps count up from 1, while a picture's shades reach towards 255.
    if len(labels) < 2 or (len(labels) <= _MANY_VALUES and max(labels) <= 2 * _MANY_VALUES):
        return None
    shapes = list(labels.values())
    spans = _spans(shapes)
    wide = [runs for runs, span in zip(shapes, spans, strict=True) if span.prod() >= _WIDE_SHARE]
    if len(wide) > max(_MANY_VALUES, len(shapes) / 8):
        return "many values, each spread over much of the image"
    sheets = np.count_nonzero((spans < 0.9).sum(axis=1) == 1)
    if sheets > 2 * _MANY_VALUES and sheets > len(shapes) / 2 and _touch(shapes):
        return "values that rise gradually across the image"
    if max(labels) <= 2 * _MANY_VALUES:
        return None
    least = max(2, len(shapes) / 2)
    thin = [runs for runs in wide if _is_thin(runs)] if len(wide) >= least else []
    has_halo = len(thin) >= least and (len(shapes) > _FEW_VALUES or _touch(shapes, thin))
    crumbs = [runs for runs in shapes if runs.count <= _CRUMB_VOXELS]
    has_crumbs = len(crumbs) > max(_FEW_VALUES, least) and len(shapes) < 0.9 * max(labels) and _touch(shapes, crumbs)
    return "stray values, as at a smoothed edge or after JPEG compression" if has_halo or has_crumbs else None


def are_shades(labels: Mapping[int, Runs]) -> bool:
    """Whether many thin values lie against each other, as in a faint probability map. Too slow to ask of any image."""
    shapes = list(labels.values())
    return len(shapes) > _MANY_VALUES and sum(map(_is_thin, shapes)) > len(shapes) / 2 and _touch(shapes)


def are_solid(labels: Mapping[int, Runs]) -> bool:
    """Whether the values form bodies of their own, and not the specks or nested shells of a probability map."""
    shapes = list(labels.values())
    are_nested = len(shapes) > _FEW_VALUES and np.median(_spans(shapes).prod(axis=1)) >= _WIDE_SHARE
    return not are_nested and sum(map(_is_thin, shapes)) <= len(shapes) / 4


def _spans(shapes: list[Runs]) -> Floats:
    """For each shape and axis, its extent as a share of the extent of them all."""
    low, high = np.array([extent[:2] for extent in extents(shapes)]).transpose(1, 0, 2)
    return np.asarray((high - low + 1) / (high.max(axis=0) - low.min(axis=0) + 1))


def _stretches(runs: Runs) -> Ints:
    """How many unbroken stretches the voxels form along each axis."""
    return np.array([*((runs - runs.shifted(step)).count for step in STEPS[:2]), len(runs.starts)])


def _is_thin(runs: Runs) -> bool:
    """Whether it is about one voxel thick along two of the axes that it extends along. A flat layer is along one."""
    low, high = runs.bounds
    is_thin = _stretches(runs) > _THIN_SHARE * runs.count
    return runs.count <= 2 or int(np.count_nonzero(is_thin & (high > low))) >= 2


def _touch(shapes: Collection[Runs], some: Collection[Runs] = ()) -> bool:
    """Whether much of the surface of the shapes, or of `some` of them, borders another shape. Lesions lie apart."""
    voxels = union(list(some or shapes))
    everything = union(list(shapes)) if some else voxels
    open_faces = sum((voxels.shifted(sign * step) - everything).count for step in STEPS for sign in (1, -1))
    faces = 2 * sum(_stretches(runs).sum() for runs in some or shapes)
    return bool(open_faces < 0.8 * faces)
