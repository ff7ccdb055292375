"""A set of voxels, slice by slice."""

from segment_comparison.geometry.voxels.components import grouped
from segment_comparison.geometry.voxels.runs import Runs, to_indices


def by_slice(voxels: Runs, axis: int) -> dict[int, Runs]:
    """The voxels at each index along the axis."""
    if axis == 2:
        keys = voxels.keys()
        voxels = Runs(keys, keys + 1)
    return grouped(voxels, to_indices(voxels.starts)[axis])
