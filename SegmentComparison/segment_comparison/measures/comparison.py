"""One pair of segments, with everything that its measures share."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.alignment import Frame
from segment_comparison.geometry.contours import prisms
from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.meshes.solid import volume_and_centroid
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Pair
from segment_comparison.geometry.shapes import Contours, Mask, Mesh, is_open_mesh
from segment_comparison.geometry.surfaces.corners import touched_corners
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.components import Components, Matching
from segment_comparison.measures.conventions import Convention
from segment_comparison.measures.distribution import Distribution
from segment_comparison.measures.region import kappa_region
from segment_comparison.measures.settings import Settings

SIDES = ("reference", "test")


class VoxelCounts(NamedTuple):
    reference: float
    test: float
    shared: float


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
    status: str = field(init=False)
    has_open_mesh: bool = field(init=False, default=False)
    """An open mesh has no voxels: asking its outline for them is an error."""
    has_overlaps: bool = field(init=False, default=True)
    """False if a mesh is open, or so small that it holds no voxel."""

    def __post_init__(self) -> None:
        outlines = self.reference, self.test
        if self.convention.surface == "triangles":
            self.has_open_mesh = any(is_open_mesh(outline.shape) for outline in outlines)
            present = [_has_surface(outline) for outline in outlines]
            self.has_overlaps = not self.has_open_mesh and present == [bool(outline.voxels) for outline in outlines]
        elif not self.pair.unpaired:
            present = [bool(outline.voxels) for outline in outlines]
        if self.pair.unpaired:
            self.status = "unpaired"
        elif present[0]:
            self.status = "ok" if present[1] else "missing"
        else:
            self.status = "extra" if present[1] else "both_empty"

    @property
    def name(self) -> str:
        return self.pair.name

    @property
    def frame(self) -> Frame:
        return self.reference.frame

    @property
    def tolerance_mm(self) -> float:
        return self.settings.tolerance_mm(self.pair)

    @cached_property
    def voxel_counts(self) -> VoxelCounts:
        """Whole numbers, except for two stacks of contours that are measured by area, whose overlap is exact."""
        if (shared_mm3 := self._exact_overlap_mm3) is not None:
            volumes = self.reference_volume_mm3, self.test_volume_mm3, shared_mm3
            return VoxelCounts(*(volume / self.frame.voxel_mm3 for volume in volumes))
        reference, test = self.reference.voxels, self.test.voxels
        return VoxelCounts(reference.count, test.count, (reference & test).count)

    @property
    def has_exact_overlap(self) -> bool:
        return self._exact_overlap_mm3 is not None

    @property
    def reference_volume_mm3(self) -> float:
        return self._volume_mm3(self.reference)

    @property
    def test_volume_mm3(self) -> float:
        return self._volume_mm3(self.test)

    @property
    def centroids_mm(self) -> list[Floats]:
        """The reference's and the test segment's. Both have a volume."""
        return [
            self._exact[each][1] if each in self._exact else each.centroid_mm for each in (self.reference, self.test)
        ]

    @cached_property
    def kappa_region(self) -> tuple[int | None, str]:
        """The region's number of voxels, and the region in words."""
        if self.pair.unpaired or self.has_open_mesh:
            return None, "none"
        return kappa_region(self.name, self.reference, self.test, self.settings)

    @cached_property
    def lesions(self) -> Matching:
        return Matching.of(*(Components.of(each.voxels, self.frame.affine) for each in (self.reference, self.test)))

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
        if isinstance(directed, MeshDirected):
            is_inside = directed.is_inside_other
        else:
            assert isinstance(directed, LatticeDirected)
            other = (self.test if side == "reference" else self.reference).voxels
            is_inside = (touched_corners(other) if self.convention.surface == "corners" else other).contains(
                directed.keys
            )
        return np.where(is_inside == (side == "reference"), directed.distances_mm, -directed.distances_mm) + 0.0

    def _volume_mm3(self, outline: Outline) -> float:
        if isinstance(outline.shape, Mask):
            return outline.volume_mm3
        if is_open_mesh(outline.shape):
            return math.nan
        return self._exact[outline][0] if outline in self._exact else outline.volume_mm3

    @cached_property
    def _exact(self) -> dict[Outline, tuple[float, Floats]]:
        """The volume and the centroid of each whole side that is contours, or a closed mesh without buried parts."""
        exact = {}
        for outline in (self.reference, self.test):
            shape = outline.shape
            if isinstance(shape, Mask) or not shape or self.frame.flat_axis is not None or is_open_mesh(shape):
                continue
            if outline.within is not None and not (outline.voxels and outline.voxels_are_whole):
                continue
            if isinstance(shape, Contours):
                exact[outline] = prisms.volume_and_centroid(shape)
            elif not outline.crossing_shells:
                exact[outline] = volume_and_centroid(shape)
        return exact

    @cached_property
    def _exact_overlap_mm3(self) -> float | None:
        first, second = self.reference.shape, self.test.shape
        if self.convention.surface != "triangles" or not (isinstance(first, Contours) and isinstance(second, Contours)):
            return None
        if self.reference not in self._exact or self.test not in self._exact:
            return None
        shared_mm3 = prisms.shared_volume_mm3(first, second)
        smaller_mm3 = min(self.reference_volume_mm3, self.test_volume_mm3)
        # Rounding must not keep equal contours from a Dice coefficient of exactly 1.
        return smaller_mm3 if shared_mm3 and shared_mm3 > smaller_mm3 * (1 - 1e-9) else shared_mm3


def _has_surface(outline: Outline) -> bool:
    """Whether the segment is there at all. A mesh or a contour can be, without holding a voxel."""
    shape = outline.shape
    if isinstance(shape, Mask) or not shape:
        return bool(outline.voxels)
    if outline.within is None or outline.cut:
        return isinstance(shape, Mesh) or bool(shape.regions.areas_mm2.any())
    return bool(MeshSurface.of(outline).mesh if is_open_mesh(shape) else outline.voxels)
