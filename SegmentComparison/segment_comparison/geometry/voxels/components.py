"""A set of voxels taken apart: into connected components, or into slices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment_comparison.geometry.grid import Floats, Ints, apply
from segment_comparison.geometry.voxels.runs import STEPS, Runs, ranges, to_indices

_LATER_ROWS = (STEPS[1], STEPS[0] - STEPS[1], STEPS[0], STEPS[0] + STEPS[1])


def connected(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` nodes, the number of its component in the graph with these edges."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    graph = coo_matrix((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def grouped(runs: Runs, groups: Ints) -> dict[int, Runs]:
    """The runs of each group, by rising number."""
    order = groups.argsort(kind="stable")
    numbers, firsts = np.unique(groups[order], return_index=True)
    parts = np.split(order, firsts[1:]) if len(order) else []
    return {n: Runs(runs.starts[part], runs.ends[part]) for n, part in zip(numbers.tolist(), parts, strict=True)}


@dataclass(frozen=True, eq=False)
class Components:
    """Voxels that share a face, an edge or a corner belong together."""

    voxels: Runs
    numbers: Ints
    """Each run's component: 0 for the largest. Equal sizes are ordered by their place in the patient."""
    sizes: Ints

    @staticmethod
    def of(voxels: Runs, affine: Floats) -> "Components":
        if not voxels:
            return Components(voxels, np.empty(0, np.int64), np.empty(0, np.int64))
        found, lengths = _label_runs(voxels), voxels.ends - voxels.starts
        sizes = np.bincount(found, lengths).astype(np.int64)
        middles = to_indices(voxels.starts).astype(float)
        middles[2] += (lengths - 1) / 2
        centroids = np.column_stack([np.bincount(found, along * lengths) / sizes for along in middles])
        order = np.lexsort([*apply(affine, centroids).round(3).T, -sizes])
        return Components(voxels, order.argsort()[found], sizes[order])

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def parts(self) -> dict[int, Runs]:
        return grouped(self.voxels, self.numbers)

    def at(self, keys: Ints) -> Ints:
        """The component of each of these voxels of the set."""
        return self.numbers[self.voxels.starts.searchsorted(keys, side="right") - 1]


@dataclass(frozen=True, eq=False)
class Matching:
    reference: Components
    test: Components
    matches: dict[int, int]
    """From a component of the reference to its partner."""

    @staticmethod
    def of(reference: Components, test: Components) -> "Matching":
        """Overlapping components pair off in order of falling intersection over union."""
        shared = reference.voxels & test.voxels
        stride = max(len(test), 1)
        pairs, which = np.unique(reference.at(shared.starts) * stride + test.at(shared.starts), return_inverse=True)
        overlaps = np.bincount(which, shared.ends - shared.starts)
        first, second = np.divmod(pairs, stride)
        order = np.argsort(-overlaps / (reference.sizes[first] + test.sizes[second] - overlaps), kind="stable")
        matches: dict[int, int] = {}
        taken = set()
        for one, other in zip(first[order].tolist(), second[order].tolist(), strict=True):
            if one not in matches and other not in taken:
                matches[one] = other
                taken.add(other)
        return Matching(reference, test, matches)


def _label_runs(voxels: Runs) -> Ints:
    first, second = [], []
    for step in _LATER_ROWS:
        lowest = voxels.ends.searchsorted(voxels.starts + step, side="left")
        touching = voxels.starts.searchsorted(voxels.ends + step, side="right") - lowest
        first.append(np.arange(len(lowest)).repeat(touching))
        second.append(ranges(lowest, touching))
    return connected(len(voxels.starts), np.concatenate(first), np.concatenate(second))


def by_slice(voxels: Runs, axis: int) -> dict[int, Runs]:
    """The voxels at each index along the axis."""
    if axis == 2:
        keys = voxels.keys()
        voxels = Runs(keys, keys + 1)
    return grouped(voxels, to_indices(voxels.starts)[axis])
