"""How two lattices relate, and moving voxels from one to the other."""

import numpy as np

from segment_comparison.geometry.grid import Bools, Floats, Grid, Ints, apply, box_corners, spacing_mm, voxel_volume_mm3
from segment_comparison.geometry.segmentation import Mask
from segment_comparison.geometry.voxels.encoding import encode_blocks
from segment_comparison.geometry.voxels.runs import STEPS, Runs, ranges, to_indices, to_keys

# What header rounding may do to one lattice: scale or turn it a little, and move its origin a little.
_ROUNDING_OF_AXES = 1e-3
_ROUNDING_OF_ORIGIN_VOXELS = 0.05
_LARGEST_DRIFT_VOXELS = 0.45

# A centre that lies exactly between two voxels takes the one towards this direction in the patient,
# whichever way the arrays are stored. No face or diagonal of a lattice is at right angles to it.
_TIE_DIRECTION = np.array([0.61, 0.79, 1.0])
_TIE_VOXELS = 1e-3

_SAMPLES_AT_ONCE = 16_000


def index_map(source: Floats, target: Floats, low: Ints, high: Ints) -> Ints | None:
    """The integer matrix from source to target indices if, from `low` to `high`, both are one lattice."""
    exact = np.linalg.solve(target, source)
    linear = np.rint(exact[:3, :3])
    is_permutation = (np.abs(linear).sum(axis=0) == 1).all() and (np.abs(linear).sum(axis=1) == 1).all()
    if not is_permutation or np.abs(exact[:3, :3] - linear).max() > _ROUNDING_OF_AXES:
        return None
    corners = box_corners(np.minimum(low, 0), high)
    offsets = apply(exact, corners) - corners @ linear.T
    offset = np.rint(offsets.mean(axis=0))
    drift = np.abs(offsets - offset)
    if drift.max() > _LARGEST_DRIFT_VOXELS or drift.min(axis=0).max() > _ROUNDING_OF_ORIGIN_VOXELS:
        return None
    return np.column_stack([linear, offset]).astype(np.int64)


def reindexed(runs: Runs, matrix: Ints) -> Runs:
    """The same voxels after a flip, permutation and shift of the axes, given as a 3×4 integer matrix."""
    if matrix[0, 0] == matrix[1, 1] == matrix[2, 2] == 1:
        return runs.shifted(int(matrix[:, 3] @ STEPS))
    step = int(matrix[2, :3] @ STEPS)  # from a voxel to the next in its new run
    if abs(step) == 1:
        firsts, lasts = (runs.starts, runs.ends - 1)[::step]
    else:
        firsts, lasts = (runs - runs.shifted(step)).keys(), (runs - runs.shifted(-step)).keys()

    def moved(keys: Ints) -> Ints:
        return np.sort(to_keys(matrix[:, :3] @ to_indices(keys) + matrix[:, 3:]))

    return Runs(moved(firsts), moved(lasts) + 1)


def onto_lattice(mask: Mask, affine: Floats) -> tuple[Runs, bool]:
    """The mask's voxels on another lattice, and whether they had to be resampled by nearest neighbour."""
    if not mask or mask.affine is affine or np.array_equal(mask.affine, affine):
        return mask.runs, False
    matrix = index_map(mask.affine, affine, *mask.runs.bounds)
    if matrix is not None:
        return reindexed(mask.runs, matrix), False
    to_source = nearest_voxel_map(affine, mask.affine)
    linear = to_source[:3, :3]
    directions = np.where(np.abs(linear) > 1e-7 * np.abs(linear).max(axis=0), np.sign(linear), 0)
    if np.count_nonzero(directions) == 3:
        turn = np.eye(4)
        turn[:3, :3] = directions.T
        return _stretched(reindexed(mask.runs, turn[:3].astype(np.int64)), turn @ to_source), True
    low, high = centres_within(mask.hull_mm, affine, margin=1)
    return _sampled(mask.runs, low, high, to_source), True


def inside_grid(runs: Runs, affine: Floats, grid: Grid) -> Runs:
    """Those of the voxels, on the lattice `affine`, whose centres lie in the grid."""
    return GridWindow(affine, grid).clip(runs, to_indices(runs.starts))


class GridWindow:
    """A full grid, seen from another lattice."""

    def __init__(self, affine: Floats, grid: Grid) -> None:
        self._to_grid, self._shape = nearest_voxel_map(affine, grid.affine)[:3], grid.shape
        self._to_grid[np.abs(self._to_grid) < 1e-9] = 0

    def margins(self, flat_axis: int | None) -> Floats:
        """How far a step to a face neighbour goes along each of the grid's axes, at most."""
        return np.asarray(np.abs(self._to_grid[:, [axis for axis in range(3) if axis != flat_axis]]).max(axis=1))

    def holds(self, low: Ints, high: Ints) -> bool:
        corners = apply(self._to_grid, box_corners(low, high)) + 0.5
        return bool((corners >= 0).all() and (corners < self._shape).all())

    def clip(self, runs: Runs, first: Ints, margins: Floats | tuple[float, ...] = (0.0, 0.0, 0.0)) -> Runs:
        """The voxels at least `margins` inside the grid. `first` holds the indices at which the runs start."""
        enters, leaves = np.zeros(len(runs.starts)), (runs.ends - runs.starts).astype(float)
        for row, length, margin in zip(self._to_grid.tolist(), self._shape, margins, strict=True):
            depth = sum(first[axis] * row[axis] for axis in range(3) if row[axis]) + (row[3] + 0.5 - margin)
            room = length - 2 * margin
            if room <= 0:
                return Runs.empty()
            if row[2]:
                near_face, far_face = (-depth / row[2], (room - depth) / row[2])[:: 1 if row[2] > 0 else -1]
                np.maximum(enters, np.ceil(near_face), out=enters)
                np.minimum(leaves, np.ceil(far_face), out=leaves)
            else:
                leaves[(depth < 0) | (depth >= room)] = 0
        kept = (enters < leaves).nonzero()[0]
        starts = runs.starts.take(kept)
        return Runs(starts + enters.take(kept).astype(np.int64), starts + leaves.take(kept).astype(np.int64))


def centres_within(points_mm: Floats, affine: Floats, margin: int = 0) -> tuple[Ints, Ints]:
    """The lowest and highest index of the lattice's voxels whose centres lie in the box around the points."""
    to_index = np.linalg.inv(affine)
    steps = np.einsum("ij,nj->in", to_index[:3, :3], points_mm - _tie_offset_mm(affine), order="C")
    least, most = (np.array([steps.min(axis=1), steps.max(axis=1)]) + to_index[:3, 3]).clip(-(2**40), 2**40)
    low = np.ceil(least).astype(np.int64)
    return low - margin, np.maximum(np.floor(most).astype(np.int64), low) + margin


def fineness(affine: Floats) -> tuple[float, ...]:
    """Sorts lattices by voxel volume, then by geometry alone: flips, permutations and crops do not matter."""
    axes = affine[:3, :3] * np.sign(_TIE_DIRECTION @ affine[:3, :3])
    origin = np.linalg.solve(axes, affine[:3, 3])
    nearest_to_zero = axes @ (origin - np.floor(origin + 0.4937))
    shape = [value for axis in sorted(np.round(axes.T, 4).tolist()) for value in axis]
    exact = sorted(spacing_mm(affine).tolist())
    return (float(f"{voxel_volume_mm3(affine):.4g}"), *shape, *np.round(nearest_to_zero, 3).tolist(), *exact)


def _tie_offset_mm(affine: Floats) -> Floats:
    return np.asarray(_TIE_DIRECTION * (_TIE_VOXELS * spacing_mm(affine).min()))


def nearest_voxel_map(target: Floats, source: Floats) -> Floats:
    """From target indices to source indices that are never exactly half way."""
    nudged = target.copy()
    nudged[:3, 3] += _tie_offset_mm(target)
    return np.asarray(np.linalg.solve(source, nudged), float)


def _stretched(runs: Runs, to_source: Floats) -> Runs:
    """Resample between lattices with the same axes: each source run becomes a block of runs."""
    scale, offset = np.diag(to_source)[:3, None], to_source[:3, 3:]
    first = to_indices(runs.starts)
    beyond = first + 1
    beyond[2] += runs.ends - runs.starts - 1
    low, high = (np.ceil((edge - 0.5 - offset) / scale).astype(np.int64) for edge in (first, beyond))
    planes, rows, lengths = high - low
    run = np.arange(len(planes)).repeat(planes * rows)
    plane, row = np.divmod(ranges(np.zeros_like(planes), planes * rows), rows[run])
    starts = to_keys(low)[run] + plane * STEPS[0] + row * STEPS[1]
    return Runs.merged(starts, starts + lengths[run])


def _sampled(source: Runs, low: Ints, high: Ints, to_source: Floats) -> Runs:
    """Resample between lattices that are turned against each other, voxel by voxel from `low` to `high`."""
    source_low, source_high = source.bounds[0] - 1, source.bounds[1] + 1
    dense = source.to_array(source_low, source_high)
    planes, rows, columns = (high - low + 1).tolist()
    row_starts = apply(to_source, to_indices(Runs.box(low, high).starts).T) + (0.5 - source_low)
    along_row = np.outer(to_source[:3, 2], np.arange(columns))
    rows_at_once = max(1, _SAMPLES_AT_ONCE // columns)

    def inside(starts: Floats) -> Bools:
        addresses = np.zeros((len(starts), columns), np.int64)
        for axis, length in enumerate(dense.shape):
            exact = starts[:, axis, None] + along_row[axis]
            addresses *= length
            addresses += exact.clip(0, length - 1, out=exact).astype(np.int32)
        return np.asarray(dense.take(addresses.ravel()))

    def block(starts: Floats) -> Bools:
        return np.concatenate([inside(starts[row : row + rows_at_once]) for row in range(0, len(starts), rows_at_once)])

    blocks = map(block, np.array_split(row_starts, len(row_starts) // (64 * rows_at_once) + 1))
    return encode_blocks(blocks, (planes, rows, columns)).get(1, Runs.empty()).shifted(int(low @ STEPS))
