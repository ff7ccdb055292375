"""A short summary of an input that changes with its content and position, but not by saving and reopening.

Saving crops extents, merges layers, renumbers labels and rounds matrices. So voxels are hashed relative to their own
box, and positions are kept as numbers that are compared with a tolerance.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.segmentation import Segment
from segment_comparison.geometry.shapes import Mask, Mesh, Shape
from segment_comparison.geometry.voxels.runs import STEPS
from segment_comparison.mrml.reading.nodes import NodeCopy

_TOLERANCE_MM = 1e-5
_PROBES = np.indices((7, 7, 7)).reshape(3, -1).T / 6
# Irregular weights, so that displacements of the probes do not cancel.
_WEIGHTS = np.cos(np.arange(2 * len(_PROBES)) ** 2).reshape(2, -1) / np.sqrt(len(_PROBES))


@dataclass(frozen=True)
class Fingerprint:
    content: str
    position_mm: tuple[float, ...]

    def matches(self, other: "Fingerprint") -> bool:
        return self.content == other.content and np.allclose(self.position_mm, other.position_mm, 0, _TOLERANCE_MM)


def fingerprint_of(copy: NodeCopy) -> Fingerprint:
    digest, grid = hashlib.sha256(), copy.local.grid
    digest.update(repr(grid and grid.shape).encode())
    boxes = [] if grid is None else [apply(grid.affine, _PROBES * grid.shape)]
    for segment in copy.local.segments:
        digest.update(_identity(segment).encode())
        if segment.shape:
            for array in _arrays(segment.shape):
                digest.update(np.ascontiguousarray(array).data)
            boxes.append(_probes_mm(segment.shape))
    position = [value for box in boxes for value in (_WEIGHTS @ copy.placement.to_world(box)).ravel().tolist()]
    return Fingerprint(digest.hexdigest()[:32], tuple(position))


def _identity(segment: Segment) -> str:
    return repr((segment.name, segment.id or segment.label, segment.code))


def _arrays(shape: Shape) -> Iterator[NDArray[np.generic]]:
    if isinstance(shape, Mask):
        runs = shape.runs.shifted(-int(shape.runs.bounds[0] @ STEPS))
        yield from (runs.starts, runs.ends)
    else:
        points = shape.vertices_mm[shape.triangles] if isinstance(shape, Mesh) else shape.hull_mm
        yield points.astype(np.float32) + np.float32(0)


def _probes_mm(shape: Shape) -> NDArray[np.float64]:
    if isinstance(shape, Mask):
        low, high = shape.runs.bounds
        return apply(shape.affine, low - 0.5 + _PROBES * (high - low + 1))
    return np.asarray(shape.hull_mm.min(axis=0) + _PROBES * np.ptp(shape.hull_mm, axis=0))
