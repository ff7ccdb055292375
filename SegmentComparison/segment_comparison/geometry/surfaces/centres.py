"""The surface of a set of voxels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.lanes import Lanes
from segment_comparison.geometry.voxels.lattice import GridWindow
from segment_comparison.geometry.voxels.runs import STEPS, Runs, in_groups, intersection, union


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


def boundaries(
    sets: Sequence[Runs], solids: Sequence[Runs], flat_axis: int | None, window: GridWindow | None
) -> list[tuple[Runs, Runs]]:
    """Each set's voxels with a face neighbour outside its solid, and those whose only such lie outside the window."""
    found: list[tuple[Runs, Runs]] = []
    for group in in_groups(sets):
        lanes = Lanes(group)
        group_solids = solids[len(found) : len(found) + len(group)]
        voxels = lanes.joined(group)
        solid = voxels if group_solids == group else lanes.joined(group_solids)
        closed, on_border = voxels - interior(solid, flat_axis), Runs.empty()
        margin = np.arange(3) != flat_axis
        if window and not window.holds(lanes.low - margin, lanes.high + margin):
            outermost = voxels - window.clip(voxels, lanes.indices(voxels), window.margins(flat_axis))
            around = dilated(outermost, flat_axis)
            background = window.clip(around, lanes.indices(around)) - solid
            on_border = (outermost - dilated(background, flat_axis)) & closed
        found += zip(lanes.split(closed), lanes.split(on_border), strict=True)
    return found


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
