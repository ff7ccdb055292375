"""How a slice is turned for display, and what its edges are called."""

import numpy as np

from segment_comparison.geometry.types import Floats

PLANES = ("sagittal", "coronal", "axial")
"""By the RAS axis across the slice."""
_RIGHT_AND_UP = np.array([[(0, -1, 0), (0, 0, 1)], [(-1, 0, 0), (0, 0, 1)], [(-1, 0, 0), (0, 1, 0)]], float)
_EDGES = ("PSAI", "LSRI", "LARP")


def slice_normal(affine: Floats, axis: int) -> Floats:
    normal = np.linalg.inv(affine[:3, :3])[axis]
    return np.asarray(normal / np.linalg.norm(normal))


def nearest_plane(normal: Floats) -> int:
    return int(np.abs(normal).argmax())


def screen_axes(normal: Floats) -> Floats:
    """(2, 3): the unit vectors in the slice that point right and up in a radiological display."""
    right, up = _RIGHT_AND_UP[nearest_plane(normal)]
    right = right - (right @ normal) * normal
    right /= np.linalg.norm(right)
    across = np.cross(normal, right)
    return np.array([right, across * np.sign(across @ up)])


def edge_labels(normal: Floats, has_anatomy: bool) -> tuple[str, ...]:
    """For the right, top, left and bottom. An array or a picture has no anatomical directions."""
    return tuple(_EDGES[nearest_plane(normal)]) if has_anatomy else ("right", "top", "left", "bottom")
