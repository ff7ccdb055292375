"""Shapes under a non-linear transform."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, apply, check_size, translated
from segment_comparison.geometry.lattice import centres_within, nearest_voxel_map, sampled
from segment_comparison.geometry.rasterise import lattice_for, rasterise
from segment_comparison.geometry.runs import Runs, to_indices
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Contours, Mask, Mesh, Shape
from segment_comparison.geometry.surface import boundary
from segment_comparison.geometry.types import Floats, Ints

PointMap = Callable[[Floats], Floats]
"""Takes and gives (n, 3) points in RAS millimetres."""

_GRID_SAMPLES_PER_AXIS = 17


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
    surface_mm = apply(mask.affine, to_indices(boundary(mask.runs, None).keys()).T)
    low, high = centres_within(_moved(surface_mm, to_world), mask.affine, margin=2)
    centres, to_index = nearest_voxel_map(mask.affine, np.eye(4)), np.linalg.inv(mask.affine)

    def to_source(indices: Floats) -> Floats:
        # Where the transform has no inverse, there is no voxel.
        source = apply(to_index, from_world(apply(centres, indices)))
        return np.asarray(np.nan_to_num(source, nan=2.0**40).clip(-(2.0**40), 2.0**40))

    while True:
        _checked_shape(low, high)
        runs = sampled(mask.runs, low, high, to_source)
        if not runs:
            return runs
        # A transform that magnifies carries a voxel's edge beyond any fixed margin around its centre.
        cut_below, cut_above = runs.bounds[0] == low, runs.bounds[1] == high
        if not cut_below.any() and not cut_above.any():
            return runs
        growth = (high - low) // 4 + 2
        low, high = low - growth * cut_below, high + growth * cut_above


def _moved(points_mm: Floats, to_world: PointMap) -> Floats:
    moved = to_world(points_mm)
    if not np.isfinite(moved).all():
        raise InputError("The parent transform is not defined over the whole input: repair or remove the transform.")
    return moved


def _checked_shape(low: Ints, high: Ints) -> list[int]:
    shape: list[int] = (high - low + 1).tolist()
    check_size(shape, "The input under its parent transform")
    return shape
