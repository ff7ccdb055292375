"""One pair of segments, with everything that its measures share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segment_comparison.geometry.alignment import Frame
from segment_comparison.geometry.directed import Directed, LatticeDirected
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Pair
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.conventions import Convention
from segment_comparison.measures.distribution import Distribution
from segment_comparison.measures.region import kappa_region
from segment_comparison.measures.settings import Settings

SIDES = ("reference", "test")


@dataclass(eq=False)
class Comparison:
    pair: Pair
    reference: Outline
    test: Outline
    settings: Settings
    convention: Convention
    directed: dict[str, Directed] = field(default_factory=dict)
    """By side, the distances from that side's surface to the other. Empty if the pair has no distances."""
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.pair.name

    @property
    def frame(self) -> Frame:
        return self.reference.frame

    @cached_property
    def status(self) -> str:
        if self.pair.unpaired:
            return "unpaired"
        if self.reference.voxels:
            return "ok" if self.test.voxels else "missing"
        return "extra" if self.test.voxels else "both_empty"

    @property
    def tolerance_mm(self) -> float:
        return self.settings.tolerance_mm(self.name)

    @cached_property
    def shared_voxels(self) -> int:
        return (self.reference.voxels & self.test.voxels).count

    @cached_property
    def kappa_region(self) -> tuple[int | None, str]:
        """The region's number of voxels, and the region in words."""
        if self.pair.unpaired:
            return None, "none"
        return kappa_region(self.name, self.reference, self.test, self.settings)

    @cached_property
    def from_reference(self) -> Distribution:
        return Distribution.of(self.directed["reference"])

    @cached_property
    def from_test(self) -> Distribution:
        return Distribution.of(self.directed["test"])

    @property
    def farther_side(self) -> str:
        """The side with the larger directed Hausdorff distance, on which the worst disagreement shows."""
        return "reference" if self.from_reference.max_mm > self.from_test.max_mm else "test"

    def signed_mm(self, side: str) -> Floats:
        """The side's distances, positive for over-segmentation and negative for under-segmentation."""
        directed = self.directed[side]
        assert isinstance(directed, LatticeDirected)
        other = self.test if side == "reference" else self.reference
        is_over = other.voxels.contains(directed.keys) == (side == "reference")
        return np.where(is_over, directed.distances_mm, -directed.distances_mm) + 0.0
