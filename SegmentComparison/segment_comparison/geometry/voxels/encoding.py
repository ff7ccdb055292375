"""One pass over a label array that gives the runs of every label."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.grid import Floats, Index, Ints
from segment_comparison.geometry.voxels.runs import Runs, to_keys

BLOCK_VOXELS = 1 << 19
"""A good size for the pieces of a stream: few enough voxels to stay in the processor's cache."""
_ARRAY_BLOCK_VOXELS = 1 << 21
_STRIP_BYTES = 2048

ToLabels = Callable[[NDArray[Any]], Ints]
"""Turns the voxel values of one block's runs into labels, or refuses them. Label 0 is the background."""


class TooManyRunsError(Exception):
    """An array has more runs than its reader allows."""


def _as_integers(values: NDArray[Any]) -> Ints:
    return values.astype(np.int64)


def in_memory_order(array: NDArray[Any], affine: Floats) -> tuple[NDArray[Any], Floats]:
    """A view whose last axis is the fastest in memory, with the affine that goes with it."""
    order = sorted(range(3), key=lambda axis: (array.shape[axis] > 1, -abs(array.strides[axis])))
    return array.transpose(order), affine[:, [*order, 3]]


def encode_array(array: NDArray[Any], to_labels: ToLabels = _as_integers) -> dict[int, Runs]:
    """The runs of each label in a 3D array, by rising label."""
    shape = (array.shape[0], array.shape[1], array.shape[2])
    return encode_blocks(blocks_of(array), shape, to_labels) if array.size else {}


def encode_blocks(
    blocks: Iterable[NDArray[Any]], shape: Index, to_labels: ToLabels = _as_integers, *, most_runs: float = np.inf
) -> dict[int, Runs]:
    """The same for an array that arrives in pieces: flat, in C order, each a whole number of rows.

    Raises `TooManyRunsError` as soon as it has found more than `most_runs`.
    """
    parts: list[tuple[Ints, Ints, Ints]] = []
    run_count = 0
    for rows, voxels in _occupied_rows(blocks, shape[2]):
        starts, lengths, labels = _block_runs(voxels, shape[2], to_labels)
        if (run_count := run_count + len(starts)) > most_runs:
            parts.clear()  # the traceback would keep them alive
            raise TooManyRunsError
        planes = rows // shape[1]
        to_key = to_keys([planes, rows - planes * shape[1], np.arange(0, -len(voxels), -shape[2])])
        parts.append((starts + to_key.take(starts // shape[2]), lengths, labels))
    return _by_label(*map(np.concatenate, zip(*parts, strict=True))) if run_count else {}


def blocks_of(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """A 3D array in the pieces that `encode_blocks` takes."""
    planes = max(1, _ARRAY_BLOCK_VOXELS // (array.shape[1] * array.shape[2]))
    rows = max(1, _ARRAY_BLOCK_VOXELS // array.shape[2])
    for plane in range(0, array.shape[0], planes):
        for row in range(0, array.shape[1], rows):
            yield array[plane : plane + planes, row : row + rows].ravel()


def _occupied_rows(blocks: Iterable[NDArray[Any]], row_length: int) -> Iterator[tuple[Ints, NDArray[Any]]]:
    """Rows that may hold a label, as their numbers and their voxels. Those of sparse blocks are gathered first."""
    numbers: list[Ints] = []
    gathered: list[NDArray[Any]] = []
    first_row = count = 0
    for block in blocks:
        rows = block.reshape(-1, row_length)
        own = _maybe_occupied(rows)
        if len(own):
            numbers.append(own + first_row)
            gathered.append(rows if len(own) == len(rows) else rows.take(own, axis=0))
        first_row, count = first_row + len(rows), count + len(own) * row_length
        if len(own) == len(rows) or 2 * count >= BLOCK_VOXELS:
            yield _joined(numbers), _joined(gathered).ravel()
            numbers, gathered, count = [], [], 0
    if count:
        yield _joined(numbers), _joined(gathered).ravel()


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _maybe_occupied(rows: NDArray[Any]) -> Ints:
    """The rows of the strips that are not all zero, or all rows if most are. This scan runs at the speed of memory."""
    octets = np.ascontiguousarray(rows).view(np.uint8)
    height = max(1, _STRIP_BYTES // octets.shape[1])
    is_occupied = np.maximum.reduceat(octets.ravel(), np.arange(0, octets.size, height * octets.shape[1])) > 0
    found = is_occupied.repeat(height)[: len(rows)].nonzero()[0]
    return np.arange(len(rows)) if 2 * len(found) > len(rows) else found


def _block_runs(block: NDArray[Any], row_length: int, to_labels: ToLabels) -> tuple[Ints, Ints, Ints]:
    changes = np.empty(len(block) + 1, bool)
    np.not_equal(block[1:], block[:-1], out=changes[1:-1])
    changes[0] = changes[-1] = True
    changes[:-1:row_length] |= block[::row_length] != 0
    edges = changes.nonzero()[0]
    values = block.take(edges[:-1])
    labels = to_labels(values)
    if (labels != values).any():
        # Different values became one label. Encoding the labels joins their runs.
        return _block_runs(labels.repeat(np.diff(edges)), row_length, _as_integers)
    kept = labels.nonzero()[0]
    starts = edges.take(kept)
    return starts, edges[1:].take(kept) - starts, labels.take(kept)


def _by_label(starts: Ints, lengths: Ints, labels: Ints) -> dict[int, Runs]:
    lowest, highest = int(labels.min()), int(labels.max())
    if lowest == highest:
        return {lowest: Runs(starts, starts + lengths)}
    # The narrowest type lets NumPy use a radix sort.
    order = (labels - lowest).astype(np.min_scalar_type(highest - lowest)).argsort(kind="stable")
    labels, starts = labels.take(order), starts.take(order)
    ends = starts + lengths.take(order)
    firsts = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()]
    return {
        int(labels[first]): Runs(starts[first:last], ends[first:last])
        for first, last in zip(firsts, [*firsts[1:], len(labels)], strict=True)
    }
