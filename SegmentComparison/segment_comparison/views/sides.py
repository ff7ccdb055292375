"""What the views first ask of a comparison: which surface, its distances, and the voxels that differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats, Ints, apply
from segment_comparison.geometry.segmentation import Mask, is_open_mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.voxels.runs import intersection, to_indices
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.views.colours import DIVERGING, OVER, SEQUENTIAL, UNDER, Scale, default_range


@dataclass(frozen=True, eq=False)
class SideView:
    """Distances of one surface, to be shown in colour."""

    name: str
    side: str
    signed: bool
    unit: str
    distances_mm: Floats

    @property
    def range_mm(self) -> tuple[float, float]:
        """The default range of the colours."""
        return default_range(float(np.nanmax(np.abs(self.distances_mm))), self.signed)

    @property
    def scale(self) -> Scale:
        return DIVERGING if self.signed else SEQUENTIAL

    @property
    def legend(self) -> str:
        """The quantity and, on a second line, what its sign means."""
        return f"Signed distance ({self.unit})\n- {UNDER}, + {OVER}" if self.signed else f"Distance ({self.unit})"


def check_has_distances(comparison: Comparison) -> None:
    if not comparison.directed:
        raise InputError(
            f"{comparison.name} has no surface distances to show (its status is {comparison.status}): "
            "choose a pair in which both segments have a surface."
        )


def chosen_side(comparison: Comparison, side: str | None) -> str:
    """By default the side on which the worst disagreement shows."""
    check_has_distances(comparison)
    if side is not None and side not in SIDES:
        raise InputError(f"{side!r} is not a choice for the surface: use {' or '.join(SIDES)}.")
    return side or comparison.farther_side


def solid_of(comparison: Comparison, side: str) -> Solid:
    return comparison.reference if side == "reference" else comparison.test


def distances_of(comparison: Comparison, side: str, signed: bool) -> Floats:
    return comparison.signed_mm(side, detailed=True) if signed else comparison.directed[side].detailed.distances_mm


def farthest_in_groups(groups: Ints, samples: Ints, distances_mm: Floats, count: int) -> Ints:
    """Each group's sample with the largest absolute distance, or -1 if it has none. `samples[i]` is in `groups[i]`."""
    sizes = np.abs(distances_mm)[samples]
    largest = np.zeros(count)
    np.maximum.at(largest, groups, sizes)
    is_largest = sizes == largest[groups]
    farthest = np.full(count, -1)
    np.maximum.at(farthest, groups[is_largest], samples[is_largest])
    return farthest


@dataclass(frozen=True, eq=False)
class Difference:
    """On the lattice of the comparison. Any of the three may be empty."""

    agreed: Mask
    missed: Mask
    """In the reference only."""
    extra: Mask
    """In the test segment only."""


def difference(comparison: Comparison) -> Difference:
    reference, test = comparison.reference.voxels, comparison.test.voxels
    parts = reference & test, reference - test, test - reference
    return Difference(*(Mask(runs, comparison.lattice.affine) for runs in parts))


def hull_of(solids: Sequence[Solid]) -> Floats:
    """Points whose convex hull holds the `solids`. There are none if all are empty."""
    return np.vstack([np.empty((0, 3)), *(each.shape.hull_mm for each in solids if each.shape)])


def inner_point_mm(solids: Sequence[Solid]) -> Floats | None:
    """The middle of the longest row of voxels, in all `solids` if they meet. A centroid lies in neither kidney."""
    if any(is_open_mesh(each.shape) for each in solids):
        return None
    own = [each.voxels for each in solids]
    if not (runs := next(filter(None, (intersection(own), *own)), None)):
        return None
    longest = np.flatnonzero((lengths := runs.ends - runs.starts) == lengths.max())
    chosen = longest[[len(longest) // 2]]
    return np.asarray(apply(solids[0].lattice.affine, to_indices(runs.starts[chosen] + lengths[chosen] // 2).T)[0])
