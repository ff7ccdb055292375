"""One pair of segments, with everything that its measures share, and the regions in which it is counted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Lattice, box_around
from segment_comparison.geometry.contours import prisms
from segment_comparison.geometry.contours.prisms import cut_to, drawn_stretches_mm
from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import ExactDirected
from segment_comparison.geometry.grid import Floats, spacing_mm
from segment_comparison.geometry.meshes.triangles import volume_and_centroid
from segment_comparison.geometry.segmentation import Contours, Mask, Mesh, Pair, Segmentation, is_open_mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.corners import touched_corners
from segment_comparison.geometry.surfaces.mesh import MeshSurface
from segment_comparison.geometry.volume import Volume
from segment_comparison.geometry.voxels.components import Components
from segment_comparison.geometry.voxels.matching import Lesion, by_dilation, one_to_one
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices, union
from segment_comparison.measures.conventions import Convention
from segment_comparison.measures.directions import Directions
from segment_comparison.measures.distribution import TIE_FACTOR, Distribution

if TYPE_CHECKING:
    from segment_comparison.measures.notes import Note
    from segment_comparison.protocol.protocol import Protocol

SIDES = ("reference", "test")
SCORED = ("ok", "missing", "extra")
"""The statuses of the comparisons that have numbers."""
LESIONS = "lesions"
"""What `measures=` calls the lesion-wise scores."""


class VoxelCounts(NamedTuple):
    reference: float
    test: float
    shared: float


@dataclass(eq=False)
class Comparison:
    pair: Pair
    reference: Solid
    test: Solid
    protocol: "Protocol"
    convention: Convention
    directed: dict[str, Directed] = field(default_factory=dict)
    """By side, the distances from that side's surface to the other. Empty if the pair has no distances."""
    notes: list["Note"] = field(default_factory=list)
    image: Any = None
    dose: Any = None
    """The paths of the case's image and dose, for a measure that reads them."""
    volumes: Mapping[str, Volume] = field(default_factory=dict)
    """The values of the "image" and of the "dose", if the protocol measures them."""
    status: str = field(init=False)
    has_open_mesh: bool = field(init=False, default=False)
    """An open mesh has no voxels: asking its outline for them is an error."""
    has_overlaps: bool = field(init=False, default=True)
    """False if a mesh is open, or so small that it holds no voxel."""

    def __post_init__(self) -> None:
        solids = self.reference, self.test
        if self.convention.surface == "triangles":
            self.has_open_mesh = any(is_open_mesh(solid.shape) for solid in solids)
            present = [_has_surface(solid) for solid in solids]
            self.has_overlaps = not self.has_open_mesh and present == [bool(solid.voxels) for solid in solids]
        elif not self.pair.unpaired:
            present = [bool(solid.voxels) for solid in solids]
        if self.pair.unpaired:
            self.status = "unpaired"
        elif present[0]:
            self.status = "ok" if present[1] else "missing"
        else:
            self.status = "extra" if present[1] else "both_empty"

    @property
    def name(self) -> str:
        return self.pair.name

    def value(self, measure: str) -> Any:
        """The cell of its row in the column `measure`, such as "hausdorff95_mm". A user's formula can build on it."""
        return self.protocol.measure(measure).value(self)

    @property
    def lattice(self) -> Lattice:
        return self.reference.lattice

    @property
    def tolerance_mm(self) -> float:
        return self.protocol.tolerance_mm(self.pair)

    @property
    def miss_distance_mm(self) -> float:
        """What stands for the distances of a miss. The diagonal is the reference's, which a method cannot shrink."""
        if not isinstance(distance := self.protocol.miss_distance, str):
            return distance
        grid = self.reference.owner.grid or self.lattice.whole_grid
        assert grid is not None
        lengths_mm = spacing_mm(grid.affine) * grid.shape
        return math.hypot(*(lengths_mm if grid.flat_axis is None else np.delete(lengths_mm, grid.flat_axis)))

    @cached_property
    def voxel_counts(self) -> VoxelCounts:
        """Whole numbers, except for two stacks of contours that are measured by area, whose overlap is exact."""
        if (shared_mm3 := self._exact_overlap_mm3) is not None:
            volumes = self.reference_volume_mm3, self.test_volume_mm3, shared_mm3
            return VoxelCounts(*(volume / self.lattice.voxel_mm3 for volume in volumes))
        reference, test = self.reference.voxels, self.test.voxels
        return VoxelCounts(reference.count, test.count, reference.shared_count(test))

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
        return kappa_region(self.name, self.reference, self.test, self.protocol)

    @cached_property
    def lesions(self) -> list[Lesion]:
        """Those that count: the reference's by falling size, each with its match, and then the extra ones."""
        protocol, affine = self.protocol, self.lattice.affine
        fewest_voxels = (protocol.lesion_min_volume or 0) / self.lattice.voxel_mm3 / TIE_FACTOR
        least = protocol.lesion_match or 0, fewest_voxels

        def components(solid: Solid) -> Components:
            if protocol.instances:
                return Components.given(solid.member_voxels, affine)
            return Components.of(solid.voxels, affine)

        if protocol.lesion_dilation is None:
            return one_to_one(components(self.reference), components(self.test), *least)
        return by_dilation(self.reference.voxels, components(self.test), affine, protocol.lesion_dilation, *least)

    @cached_property
    def directions(self) -> Directions:
        directed = self.directed["reference"]
        return Directions.of(self.reference, directed.points_mm, directed.weights, self.signed_mm("reference"))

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

    def signed_mm(self, side: str, detailed: bool = False) -> Floats:
        """The side's distances, positive for over-segmentation and negative for under-segmentation.

        With `detailed`, they are those of `Directed.detailed`.
        """
        directed = self.directed[side].detailed if detailed else self.directed[side]
        if isinstance(directed, ExactDirected):
            is_inside = directed.is_inside_other
        else:
            assert isinstance(directed, LatticeDirected)
            other = (self.test if side == "reference" else self.reference).voxels
            is_inside = (touched_corners(other) if self.convention.surface == "corners" else other).contains(
                directed.keys
            )
        return np.where(is_inside == (side == "reference"), directed.distances_mm, -directed.distances_mm) + 0.0

    def _volume_mm3(self, solid: Solid) -> float:
        if isinstance(solid.shape, Mask):
            return solid.volume_mm3
        if is_open_mesh(solid.shape):
            return math.nan
        return self._exact[solid][0] if solid in self._exact else solid.volume_mm3

    @cached_property
    def _exact(self) -> dict[Solid, tuple[float, Floats]]:
        """The volume and the centroid of each whole side that is contours, or a closed mesh without buried parts."""
        exact = {}
        for solid in (self.reference, self.test):
            shape = solid.shape
            if isinstance(shape, Mask) or not shape or self.lattice.flat_axis is not None or is_open_mesh(shape):
                continue
            if solid.within is not None and not (solid.voxels and solid.voxels_are_whole):
                continue
            if isinstance(shape, Contours):
                exact[solid] = prisms.volume_and_centroid(shape)
            elif not solid.crossing_shells:
                exact[solid] = volume_and_centroid(shape)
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


def _has_surface(solid: Solid) -> bool:
    """Whether the segment is there at all. A mesh or a contour can be, without holding a voxel."""
    shape = solid.shape
    if isinstance(shape, Mask) or not shape:
        return bool(solid.voxels)
    if solid.within is None or solid.cut:
        return isinstance(shape, Mesh) or bool(shape.regions.areas_mm2.any())
    return bool(MeshSurface.of(solid) if is_open_mesh(shape) else solid.voxels)


def kappa_region(name: str, reference: Solid, test: Solid, protocol: "Protocol") -> tuple[int | None, str]:
    """The number of voxels in kappa's region, or None if there is none, and the region in words."""
    lattice, region, within = reference.lattice, protocol.region_mask or protocol.region, reference.within
    if isinstance(region, Segmentation):
        voxels = lattice.region(region)
        if reference.voxels - voxels or test.voxels - voxels:
            raise InputError(
                f"The region {region.source} cuts the segment {name!r}: enlarge it to enclose both segments, "
                "or use within= to compare only a part."
            )
        return voxels.count if within is None else voxels.shared_count(within), region.source
    boxes = [solid.voxels.bounds for solid in (reference, test) if solid.voxels]
    if region is not None and boxes:
        low, high = box_around(boxes)
        margin = np.floor(region / spacing_mm(lattice.affine) + 1e-4).astype(np.int64) * (
            np.arange(3) != lattice.flat_axis
        )
        box, words = (low - margin, high + margin), f"joint box + {region:g} mm"
    elif lattice.full_box is not None:
        box, words = box_around([lattice.full_box, *boxes]), "full grid"
    elif protocol.within_mask and within is not None:
        return within.count, protocol.within_mask.source
    else:
        return None, "none"
    if within is None:
        return math.prod((box[1] - box[0] + 1).tolist()), words
    if within:  # The whole image can have very many rows on the fine lattice of a small mesh.
        box = np.maximum(box[0], within.bounds[0]), np.minimum(box[1], within.bounds[1])
    is_met = within and (box[0] <= box[1]).all()
    return Runs.box(*box).shared_count(within) if is_met else 0, f"{words}, restricted"


def everywhere(lattice: Lattice) -> Runs:
    """A `within` that cuts nothing off."""
    assert lattice.extent is not None
    margin = np.arange(3) != lattice.flat_axis
    return Runs.box(lattice.extent[0] - margin, lattice.extent[1] + margin)


def drawn_slices(reference: Solid, test: Solid) -> Runs:
    """The whole slices on which the reference has voxels."""
    lattice, voxels = reference.lattice, reference.voxels
    if not voxels:
        return voxels
    boxes = [solid.voxels.bounds for solid in (reference, test) if solid.voxels]
    low, high = box_around([*boxes, lattice.full_box] if lattice.full_box else boxes)
    axis = slice_axis(reference)
    # One voxel more in the plane keeps the sides of a slice from counting as cut faces.
    margin = np.array([each != lattice.flat_axis and each != axis for each in range(3)])
    low, high = low - margin, high + margin
    low[axis] = high[axis] = 0
    first_slice = Runs.box(low, high)
    drawn = np.unique(to_indices(voxels.keys() if axis == 2 else voxels.starts)[axis])
    return union([first_slice.shifted(index * STEPS[axis]) for index in drawn.tolist()])


def cut_to_drawn_slices(solid: Solid, reference: Solid) -> Solid:
    """Contours cut exactly where the reference's slices end, which need not be where the voxels do."""
    shape, drawn = solid.shape, reference.shape
    if not (
        isinstance(shape, Contours) and isinstance(drawn, Contours) and shape and drawn and shape.is_parallel_to(drawn)
    ):
        return solid
    stretches_mm = drawn_stretches_mm(drawn)
    return replace(solid, cut=cut_to(shape.across(drawn.normal), stretches_mm), open_faces_mm=stretches_mm.ravel())


def slice_axis(solid: Solid) -> int:
    """The lattice axis across the slices on which the segment was drawn."""
    lattice, shape, grid = solid.lattice, solid.shape, solid.full_grid
    if lattice.flat_axis is not None:
        return lattice.flat_axis
    if lattice.of_case is not None:
        return 0  # A pair's own lattice has the slices of its contours, or else axial ones.
    affine = grid.affine if grid else lattice.affine
    across = shape.normal if isinstance(shape, Contours) and shape else _across_slices(affine)
    return int((np.abs(across @ lattice.affine[:3, :3]) / spacing_mm(lattice.affine)).argmax())


def _across_slices(affine: Floats) -> Floats:
    """Pixels are square, so slices lie across the one spacing that differs. Otherwise the largest, nearest to axial."""
    spacing = spacing_mm(affine)
    stands_alone = np.isclose(spacing[:, None], spacing, rtol=0.01).sum(axis=1) == 1
    candidates = stands_alone if stands_alone.sum() == 1 else spacing > 0.99 * spacing.max()
    return np.asarray(affine[:3, np.where(candidates, np.abs(affine[2, :3]) / spacing, -1).argmax()])
