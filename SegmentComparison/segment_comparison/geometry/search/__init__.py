"""Exact distances from lattice points to the nearest of other lattice points."""

from collections.abc import Sequence

import numpy as np

from segment_comparison.geometry.runs import Runs, to_indices
from segment_comparison.geometry.types import Floats


def nearest_mm(searches: Sequence[tuple[Runs, Runs]], affine: Floats) -> list[Floats]:
    """For each (queries, targets), the distance from every query, in key order, to the nearest target."""
    from scipy.spatial import cKDTree

    def points(runs: Runs) -> Floats:
        return np.asarray((affine[:3, :3] @ to_indices(runs.keys())).T)

    return [
        cKDTree(points(targets), balanced_tree=False, compact_nodes=False).query(points(queries))[0]
        for queries, targets in searches
    ]
