"""The voxels on which two segments agree and disagree."""

from dataclasses import dataclass

from segment_comparison.geometry.shapes import Mask
from segment_comparison.measures.comparison import Comparison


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
    return Difference(*(Mask(runs, comparison.frame.affine) for runs in parts))
