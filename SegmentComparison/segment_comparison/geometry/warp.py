"""Shapes under a non-linear transform."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import MAX_AXIS_VOXELS, Bools, Floats, Grid, Ints, apply, check_size, translated
from segment_comparison.geometry.meshes.rasterise import lattice_for, rasterise
from segment_comparison.geometry.segmentation import Contours, Mask, Mesh, Segmentation, Shape
from segment_comparison.geometry.surfaces.centres import boundary
from segment_comparison.geometry.voxels.encoding import BLOCK_VOXELS
from segment_comparison.geometry.voxels.lattice import centres_within, nearest_voxel_map
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices, to_keys, union

PointMap = Callable[[Floats], Floats]
"""Takes and gives (n, 3) points in RAS millimetres."""

_GRID_SAMPLES_PER_AXIS = 17
_CURVATURE_ALLOWANCE = 1.25


def warped(shape: Shape, to_world: PointMap, from_world: PointMap, lattice: Floats | None = None) -> Shape:
    """A mesh's vertices are moved. A mask is sampled by nearest neighbour on its own lattice, however far it moves.

    Contours would not stay planar, so they first become a mask, on `lattice` if one is given.
    """
    if not shape:
        return shape
    if isinstance(shape, Mesh):
        return replace(shape, vertices_mm=_moved(shape.vertices_mm, to_world))
    if isinstance(shape, Contours):
        lattice = lattice_for([shape]) if lattice is None else lattice
        shape = Mask(rasterise(shape, lattice), lattice)
    return Mask(_warped_voxels(shape, to_world, from_world), shape.affine) if shape else shape


def warped_segmentation(segmentation: Segmentation, to_world: PointMap, from_world: PointMap) -> Segmentation:
    """Every segment warped. The new full grid is the box, on the same lattice, around the warped image."""
    grid = segmentation.grid
    stacks = [each.shape for each in segmentation.segments if isinstance(each.shape, Contours) and each.shape]
    lattice = grid.affine if grid else lattice_for(stacks) if stacks else None
    try:
        segments = [
            replace(each, shape=warped(each.shape, to_world, from_world, lattice)) for each in segmentation.segments
        ]
        new_grid = grid and _warped_grid(grid, to_world)
    except InputError as error:
        raise InputError(f"{segmentation.source}: {error}") from error
    notes = segmentation.notes
    if any(isinstance(each.shape, Mask) and each.shape for each in segments):
        notes += (f"{segmentation.source} was resampled by nearest neighbour under its non-linear transform.",)
    return replace(segmentation, segments=tuple(segments), grid=new_grid, notes=notes)


def _warped_grid(grid: Grid, to_world: PointMap) -> Grid:
    axes = [np.linspace(-0.5, length - 0.5, _GRID_SAMPLES_PER_AXIS) for length in grid.shape]
    samples_mm = apply(grid.affine, np.array(np.meshgrid(*axes), float).reshape(3, -1).T)
    low, high = centres_within(_moved(samples_mm, to_world), grid.affine)
    planes, rows, columns = _checked_shape(low, high)
    return Grid((planes, rows, columns), translated(grid.affine, low))


def _warped_voxels(mask: Mask, to_world: PointMap, from_world: PointMap) -> Runs:
    """Each voxel near the warped surface is looked up. Between those, one voxel speaks for its whole run."""
    band = _band(mask, to_world)
    between = Runs.box(*band.bounds) - band
    centres, to_index = nearest_voxel_map(mask.affine, np.eye(4)), np.asarray(np.linalg.inv(mask.affine), float)
    low, high = mask.runs.bounds

    def is_inside(keys: Ints) -> Bools:
        source = apply(to_index, from_world(apply(centres, to_indices(keys).T)))
        # Where the transform has no inverse, there is no voxel.
        nearest = np.rint(np.nan_to_num(source, nan=np.inf)).clip(low - 1, high + 1).astype(np.int64)
        return mask.runs.contains(to_keys(nearest.T))

    keys = band.keys()
    near = [piece[is_inside(piece)] for piece in np.array_split(keys, len(keys) // BLOCK_VOXELS + 1)]
    is_filled = is_inside((between.ends - between.starts) // 2 + between.starts) if between else np.zeros(0, bool)
    return Runs.of_keys(np.concatenate(near)) | Runs(between.starts[is_filled], between.ends[is_filled])


def _band(mask: Mask, to_world: PointMap) -> Runs:
    """Voxels that include one of any two neighbours in a row between which the warped surface passes."""
    to_index = np.asarray(np.linalg.inv(mask.affine), float)
    surface_mm = apply(mask.affine, to_indices(boundary(mask.runs, None).keys()).T)
    moved = apply(to_index, _moved(surface_mm, to_world))
    # How far a voxel's corners get from its centre, where the transform magnifies most.
    half_edges = (apply(to_index, _moved(surface_mm + edge / 2, to_world)) - moved for edge in mask.affine[:3, :3].T)
    reach = np.sum([np.abs(each) for each in half_edges], axis=0).max(axis=0)
    radii = np.floor(_CURVATURE_ALLOWANCE * reach + (0.5, 0.5, 1.0)).clip(max=2**40).astype(np.int64)
    nearest = np.rint(moved).clip(-(2**40), 2**40).astype(np.int64)
    low, high = nearest.min(axis=0) - radii, nearest.max(axis=0) + radii
    _checked_shape(low, high)
    if np.abs([low, high]).max() > MAX_AXIS_VOXELS:
        raise InputError(f"The parent transform moves it by over {MAX_AXIS_VOXELS:,} voxels: repair the transform.")
    keys = to_keys(nearest.T)
    band = Runs.merged(keys - radii[2], keys + radii[2] + 1)
    for step, radius in zip(STEPS[:2], radii[:2].tolist(), strict=True):
        band = union([band.shifted(offset * step) for offset in range(-radius, radius + 1)])
    return band


def _moved(points_mm: Floats, to_world: PointMap) -> Floats:
    moved = to_world(points_mm)
    if not np.isfinite(moved).all():
        raise InputError("The parent transform is not defined over the whole input: repair or remove the transform.")
    return moved


def _checked_shape(low: Ints, high: Ints) -> list[int]:
    shape: list[int] = (high - low + 1).tolist()
    check_size(shape, "The input under its parent transform")
    return shape
