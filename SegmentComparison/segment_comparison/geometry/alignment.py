"""One lattice for all the inputs of a case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import (
    LPS_TO_RAS,
    Floats,
    Grid,
    Ints,
    apply,
    box_corners,
    check_size,
    slice_step_mm,
    spacing_mm,
    translated,
    voxel_volume_mm3,
)
from segment_comparison.geometry.meshes.rasterise import lattice_for, rasterise
from segment_comparison.geometry.segmentation import Contours, Mask, Mesh, Segmentation, Shape
from segment_comparison.geometry.voxels.lattice import centres_within, fineness, index_map, onto_lattice
from segment_comparison.geometry.voxels.runs import Runs, extents, union

_ROUNDING = 1e-3
_MOST_VOXELS_ACROSS_IMAGE = 16_384

Box = tuple[Ints, Ints]
"""The lowest and the highest index along each axis."""


@dataclass(frozen=True, eq=False)
class Slab:
    """A slice whose middle lies in every one of the images, and whose neighbours lie in none."""

    normal: Floats
    position_mm: float
    thickness_mm: float

    def lattice(self, affine: Floats) -> Floats:
        """The lattice's pixels, in this slice."""
        along_normal = self.normal @ affine[:3]
        across = int((np.abs(along_normal[:3]) / spacing_mm(affine)).argmax())
        moved = affine.copy()
        moved[:3, across] = self.normal * np.copysign(self.thickness_mm, along_normal[across])
        moved[:3, 3] += self.normal * (self.position_mm - along_normal[3])
        return moved


def common_slab(grids: Sequence[Grid]) -> Slab | None:
    """None unless the grids are parallel slices that overlap and differ in thickness."""
    steps = [grid.affine[:3, grid.flat_axis] for grid in grids if grid.flat_axis is not None]
    if len(steps) < max(2, len(grids)):
        return None
    normal = np.linalg.inv(grids[0].affine)[grids[0].flat_axis, :3]
    normal /= np.linalg.norm(normal)
    heights = np.array([grid.corners_mm @ normal for grid in grids])
    thicknesses = np.ptp(heights, axis=1)
    are_parallel = np.allclose(thicknesses, np.abs(np.array(steps) @ normal), rtol=0.05)
    low, high = heights.min(axis=1).max(), heights.max(axis=1).min()
    if not are_parallel or min(high - low, np.ptp(thicknesses)) <= _ROUNDING * thicknesses.max():
        return None
    return Slab(np.asarray(normal, float), float(low + high) / 2, float(thicknesses.max()))


@dataclass(frozen=True, eq=False)
class Lattice:
    """The lattice on which the segments of a case are counted and searched."""

    affine: Floats
    flat_axis: int | None
    """The axis across the images, if they are 2D."""
    full_box: Box | None
    """The box around the known full grids."""
    calibrated: bool
    by_index: Grid | None = None
    """With `align="voxels"`, the grid that replaces every input's own."""
    extent: Box | None = None
    """The box around the full grids and all segments."""
    has_anatomy: bool = True
    """False if the inputs are arrays or pictures."""
    lone_slices_mm: dict[Shape, float] = field(default_factory=dict)
    """For contours that do not show how thick they are, the thickness of the slices of an image or another input."""
    of_case: "Lattice | None" = None
    """Set where this lattice serves one pair only."""
    _regions: dict[Segmentation, Runs] = field(default_factory=dict, repr=False)

    @property
    def unit(self) -> str:
        return "mm" if self.calibrated else "px"

    @cached_property
    def voxel_mm3(self) -> float:
        return voxel_volume_mm3(self.affine, self.flat_axis)

    @cached_property
    def full_grid(self) -> Grid | None:
        return self.full_box and self._grid_of(*self.full_box)

    @cached_property
    def whole_grid(self) -> Grid | None:
        return self.extent and self._grid_of(*self.extent)

    def _grid_of(self, low: Ints, high: Ints) -> Grid:
        return Grid(tuple((high - low + 1).tolist()), translated(self.affine, low))

    def relocation(self, segmentation: Segmentation) -> Floats | None:
        """The matrix that lays an input's array over the first input's, if they are aligned by index."""
        if self.by_index is None or segmentation.grid is None or segmentation.grid.shape != self.by_index.shape:
            return None
        return self.by_index.affine @ np.linalg.inv(segmentation.grid.affine)

    def voxels(self, shape: Shape) -> tuple[Runs, bool]:
        """The shape on this lattice, and whether that took resampling or rasterising."""
        if isinstance(shape, Mask):
            return onto_lattice(shape, self.affine)
        return (rasterise(shape, self.affine), True) if shape else (Runs.empty(), False)

    def region(self, segmentation: Segmentation) -> Runs:
        """All segments of a region of interest, together."""
        if segmentation not in self._regions:
            relocation = self.relocation(segmentation)
            placed = segmentation if relocation is None else segmentation.transformed(relocation)
            shapes = [segment.shape for segment in placed.segments if segment.shape]
            for shape in shapes:
                low, high = centres_within(shape.hull_mm, self.affine)
                check_size((high - low + 1).tolist(), f"{segmentation.source}, on the grid of the comparison,")
            self._regions[segmentation] = union([self.voxels(shape)[0] for shape in shapes])
        return self._regions[segmentation]


def align(inputs: Sequence[Segmentation], mode: str | None = None, onto: Segmentation | None = None) -> Lattice:
    """The finest lattice among the inputs, or that of `onto`.

    `mode` is "physical", "voxels", or None to refuse inputs for which the two would differ by accident.
    """
    for other in inputs[1:]:
        _check_units(inputs[0], other)
    lone_slices_mm = _lone_slices_mm(inputs)
    by_index = _shared_array(inputs) if mode == "voxels" else None
    if by_index is not None:
        onto, inputs = inputs[0], inputs[:1]
    elif mode is None:
        for number, later in enumerate(inputs):
            _check_placement(inputs[:number], later)
    grids = [each.grid for each in inputs if each.grid is not None]
    affine = _finest_lattice([onto] if onto is not None and _lattices(onto) else inputs, common_slab(grids))
    full_box = centres_within(np.concatenate([grid.corners_mm for grid in grids]), affine) if grids else None
    shapes = [segment.shape for each in inputs for segment in each.segments if segment.shape]
    low, high = _box_around_everything(shapes, affine, full_box)
    check_size((high - low + 1).tolist(), f"The grid that holds {' and '.join(each.source for each in inputs[:2])}")
    thin = [axis for axis in range(3) if low[axis] == high[axis]]
    flat_axis = thin[0] if thin and grids and all(grid.flat_axis is not None for grid in grids) else None
    has_anatomy = any(each.is_located and each.calibrated for each in inputs)
    return Lattice(
        affine, flat_axis, full_box, inputs[0].calibrated, by_index, (low, high), has_anatomy, lone_slices_mm
    )


def pair_lattice(shapes: Sequence[Mesh | Contours], of_case: Lattice) -> Lattice:
    """A lattice that depends on these shapes alone. The case's image stays the border, and kappa's region."""
    image = of_case.full_grid
    size_mm = float(np.ptp(image.corners_mm, axis=0).max()) if image else 0.0
    affine = lattice_for(shapes, max(size_mm / _MOST_VOXELS_ACROSS_IMAGE, 1e-6))
    full_box = centres_within(image.corners_mm, affine) if image else None
    extent = _box_around_everything(shapes, affine, full_box)
    return replace(of_case, affine=affine, full_box=full_box, extent=extent, of_case=of_case, _regions={})


def lies_on_its_grid(segmentation: Segmentation) -> bool:
    """Whether its grid alone tells what `segmentation` adds to an alignment: all its segments are inside, and on it."""
    grid, shapes = segmentation.grid, [segment.shape for segment in segmentation.segments if segment.shape]
    if not grid or _lattices(segmentation)[1:] or any(isinstance(s, Contours) and not s.slices for s in shapes):
        return False
    if masks := [shape.runs for shape in shapes if isinstance(shape, Mask) and shape.affine is grid.affine]:
        extents(masks)
        low, high = box_around([runs.bounds for runs in masks])
        if len(masks) == len(shapes):
            return bool((low >= 0).all() and (high < grid.shape).all())
    return same_space(align([segmentation]).whole_grid or grid, grid)


def check_region(inputs: Sequence[Segmentation], region: Segmentation) -> None:
    """A mask that restricts the inputs can have lost its header just as they can."""
    if not any(each.grid and region.grid and same_space(each.grid, region.grid) for each in inputs):
        _check_placement(inputs, region)


def _lattices(segmentation: Segmentation) -> list[Floats]:
    """Those of its masks, which run along the axis that was fastest in memory, or else that of its grid."""
    masks = [segment.shape for segment in segmentation.segments if isinstance(segment.shape, Mask) and segment.shape]
    lattices = list({mask.affine.tobytes(): mask.affine for mask in masks}.values())
    return lattices or ([segmentation.grid.affine] if segmentation.grid else [])


def _finest_lattice(inputs: Sequence[Segmentation], slab: Slab | None) -> Floats:
    lattices = list({affine.tobytes(): affine for each in inputs for affine in _lattices(each)}.values())
    if slab is not None:
        lattices = [slab.lattice(affine) for affine in lattices]
    if lattices:
        return lattices[0] if len(lattices) == 1 else min(lattices, key=fineness)
    shapes = [segment.shape for each in inputs for segment in each.segments if segment.shape]
    drawn = [shape for shape in shapes if not isinstance(shape, Mask)]
    return lattice_for(drawn) if drawn else np.eye(4)


def _box_around_everything(shapes: Sequence[Shape], affine: Floats, full_box: Box | None) -> Box:
    masks = [shape for shape in shapes if isinstance(shape, Mask)]
    extents([mask.runs for mask in masks])
    by_lattice: dict[bytes, list[Mask]] = {}
    for mask in masks:
        by_lattice.setdefault(mask.affine.tobytes(), []).append(mask)
    hulls = [_hull_mm(shape) for shape in shapes if not isinstance(shape, Mask)]
    for alike in by_lattice.values():
        low, high = box_around([mask.runs.bounds for mask in alike])
        hulls.append(apply(alike[0].affine, box_corners(low - 0.5, high + 0.5)))
    boxes = [centres_within(hull, affine) for hull in hulls] + ([full_box] if full_box else [])
    return box_around(boxes) if boxes else (np.zeros(3, np.int64), np.ones(3, np.int64))


def _hull_mm(shape: Shape) -> Floats:
    """Contours reach beyond their planes, to the faces of their slices."""
    return shape.prism_corners_mm if isinstance(shape, Contours) and shape.slices else shape.hull_mm


def _lone_slices_mm(inputs: Sequence[Segmentation]) -> dict[Shape, float]:
    """An input's own image comes first, and then the other inputs in their order."""
    found: dict[Shape, float] = {}
    for owner in inputs:
        for shape in (segment.shape for segment in owner.segments):
            if isinstance(shape, Contours) and shape and shape.slices is None:
                thicknesses = (step for each in (owner, *inputs) for step in _slice_steps_mm(each, shape.normal))
                if thickness_mm := next(filter(None, thicknesses), None):
                    found[shape] = thickness_mm
    return found


def _slice_steps_mm(segmentation: Segmentation, normal: Floats) -> Iterator[float | None]:
    for affine in _lattices(segmentation):
        yield slice_step_mm(affine, normal)
    for shape in (segment.shape for segment in segmentation.segments):
        if isinstance(shape, Contours) and shape.slices and abs(shape.normal @ normal) > 0.999:
            yield float(np.median(np.diff(shape.slices.faces_mm)))


def box_around(boxes: Sequence[Box]) -> Box:
    lows, highs = zip(*boxes, strict=True)
    return reduce(np.minimum, lows), reduce(np.maximum, highs)


def _shared_array(inputs: Sequence[Segmentation]) -> Grid:
    first = inputs[0].grid
    for each in inputs:
        if first is None or each.grid is None or each.grid.shape != first.shape:
            raise InputError(
                f"{inputs[0].source} and {inputs[-1 if each is inputs[0] else inputs.index(each)].source} are not "
                "images of one array size, so they cannot be aligned by voxels: use --align physical."
            )
    assert first is not None
    return first


def _check_units(first: Segmentation, second: Segmentation) -> None:
    if first.calibrated != second.calibrated:
        picture = second if first.calibrated else first
        raise InputError(f"{picture.source} has no pixel size, but the other input has one: give --pixel-size.")


def _check_placement(earlier: Sequence[Segmentation], later: Segmentation) -> None:
    """Refuse an input that has probably lost its header, against the first comparable input before it."""
    peers = [each for each in earlier if each.placement == later.placement]
    other = next((each for each in peers if each.frame_of_reference), None)
    if other and later.frame_of_reference and other.frame_of_reference != later.frame_of_reference:
        raise InputError(
            f"{other.source} and {later.source} belong to different DICOM frames of reference, so their "
            "coordinates may not agree: register them first, or use --align physical if they do agree."
        )
    other = next((each for each in peers if each.grid), None)
    if other is None or other.grid is None or later.grid is None or same_space(other.grid, later.grid):
        return
    first, second = other.grid, later.grid
    if slab := common_slab([first, second]):
        first, second = (Grid(grid.shape, slab.lattice(grid.affine)) for grid in (first, second))
        if same_space(first, second):
            return
    if first.shape != second.shape and not (other.is_located and later.is_located):
        raise InputError(
            f"{other.source} and {later.source} have different array sizes ({first.shape} and {second.shape}), and an "
            "array or a picture has no position: give them one size and axis order, or use --align physical "
            '(align="physical") to start both at the origin.'
        )
    if first.shape == second.shape:
        cause = "have the same array size but cover different space"
    elif not _meet(first, second):
        cause = "do not meet"
    else:
        return
    offset_mm = np.linalg.norm(first.corners_mm.mean(axis=0) - second.corners_mm.mean(axis=0))
    spacings = " and ".join(spacing_text(grid.affine) for grid in (first, second))
    mirrored = same_space(first, Grid(second.shape, LPS_TO_RAS @ second.affine))
    raise InputError(
        f"{other.source} and {later.source} {cause} (centres {offset_mm:.4g} mm apart, spacings {spacings} mm"
        f"{', as if one were a mirrored RAS/LPS copy' if mirrored else ''}): use --align physical "
        '(align="physical") to trust the headers, or --align voxels (align="voxels") to compare voxel by voxel.'
    )


def spacing_text(affine: Floats) -> str:
    """The spacing along the axes nearest to R, A and S."""
    order = np.argsort(np.abs(affine[:3, :3]).argmax(axis=0), kind="stable")
    return " × ".join(f"{step:.6g}" for step in spacing_mm(affine)[order])


def same_space(first: Grid, second: Grid) -> bool:
    if first.shape == second.shape and np.array_equal(first.affine, second.affine):
        return True
    last = np.array(second.shape) - 1
    matrix = index_map(second.affine, first.affine, last * 0, last)
    if matrix is None:
        return False
    ends = np.stack([matrix[:, 3], matrix[:, :3] @ last + matrix[:, 3]])
    return not ends.min(axis=0).any() and tuple(ends.max(axis=0) + 1) == first.shape


def _meet(first: Grid, second: Grid) -> bool:
    for one, other in ((first, second), (second, first)):
        corners = apply(np.linalg.inv(one.affine), other.corners_mm) + 0.5
        if (corners.max(axis=0) < 0.01).any() or (corners.min(axis=0) > np.array(one.shape) - 0.01).any():
            return False
    return True
