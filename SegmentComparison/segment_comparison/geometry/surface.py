"""The surface of a set of voxels."""

from dataclasses import dataclass

from segment_comparison.geometry.runs import STEPS, Runs, intersection, union
from segment_comparison.geometry.types import Floats


@dataclass(frozen=True, eq=False)
class LatticeSurface:
    """Surface samples that lie on a lattice. `affine` takes their indices to RAS millimetres."""

    samples: Runs
    affine: Floats
    weights: Floats | None = None
    """Each sample's area in key order, or None if all count alike."""


def boundary(solid: Runs, flat_axis: int | None) -> Runs:
    """The voxels with a face neighbour outside the set. Neighbours along `flat_axis` do not count."""
    return solid - interior(solid, flat_axis)


def interior(solid: Runs, flat_axis: int | None) -> Runs:
    """The voxels whose face neighbours all belong to the set."""
    if flat_axis == 2:
        shortened = solid
    else:
        long_enough = solid.ends - solid.starts > 2
        shortened = Runs(solid.starts[long_enough] + 1, solid.ends[long_enough] - 1)
    steps = [STEPS[axis] for axis in (0, 1) if axis != flat_axis]
    return intersection([shortened, *(solid.shifted(sign * step) for step in steps for sign in (-1, 1))])


def dilated(solid: Runs, flat_axis: int | None) -> Runs:
    """The set with its face neighbours."""
    steps = [STEPS[axis] for axis in range(3) if axis != flat_axis]
    return union([solid, *(solid.shifted(sign * step) for step in steps for sign in (-1, 1))])
