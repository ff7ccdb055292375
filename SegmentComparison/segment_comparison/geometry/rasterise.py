"""Meshes and planar contours as voxels."""

from collections.abc import Sequence

from segment_comparison.geometry.runs import Runs
from segment_comparison.geometry.shapes import Contours, Mesh
from segment_comparison.geometry.types import Floats


def rasterise(shape: Mesh | Contours, affine: Floats) -> Runs:
    """The voxels of the lattice whose centres lie inside the shape."""
    raise NotImplementedError


def lattice_for(shapes: Sequence[Mesh | Contours]) -> Floats:
    """A lattice for shapes that come without any grid. It does not depend on their order."""
    raise NotImplementedError
