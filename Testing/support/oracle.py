"""The standard definitions, computed the slow and obvious way."""

import numpy as np


def surface_indices(mask, *, open_border=False, within=None):
    """Voxels with a face neighbour that is known to be background. Axes of length 1 have no neighbours."""
    within = np.ones(mask.shape, bool) if within is None else within
    background = np.pad(~mask & within, 1, constant_values=not open_border)
    exposed = np.zeros(mask.shape, bool)
    for axis in range(3):
        if mask.shape[axis] > 1:
            for shift in (-1, 1):
                exposed |= np.roll(background, shift, axis)[1:-1, 1:-1, 1:-1]
    return np.argwhere(mask & within & exposed)


def nearest_mm(queries, targets, axes):
    """For (n, 3) indices."""
    targets_mm = targets @ axes.T
    return np.array([np.sqrt(np.square(targets_mm - axes @ query).sum(axis=1).min()) for query in queries])


def row(reference, test, axes, *, open_border=False, within=None, tolerance_mm=2.0):
    """The measures of two 3D boolean arrays, or None if either has no surface."""
    surfaces = [surface_indices(mask, open_border=open_border, within=within) for mask in (reference, test)]
    if not all(map(len, surfaces)):
        return None
    closed_points = sum(len(surface_indices(mask, within=within)) for mask in (reference, test))
    open_points = sum(len(surface_indices(mask, open_border=True, within=within)) for mask in (reference, test))
    region = np.ones(reference.shape, bool) if within is None else within
    a, b = reference & region, test & region
    forward, backward = nearest_mm(*surfaces, axes), nearest_mm(*surfaces[::-1], axes)
    pooled = np.concatenate([forward, backward])
    in_plane = axes[:, [length > 1 for length in a.shape]]
    voxel = np.sqrt(np.linalg.det(in_plane.T @ in_plane))
    observed = (a == b)[region].mean()
    chance = a[region].mean() * b[region].mean() + (~a)[region].mean() * (~b)[region].mean()
    return {
        "tanimoto": (a & b).sum() / (a | b).sum(),
        "dice": 2 * (a & b).sum() / (a.sum() + b.sum()),
        "kappa": (observed - chance) / (1 - chance) if chance < 1 else np.nan,
        "precision": (a & b).sum() / b.sum(),
        "recall": (a & b).sum() / a.sum(),
        "intersection_mm3": (a & b).sum() * voxel,
        "reference_volume_mm3": a.sum() * voxel,
        "test_volume_mm3": b.sum() * voxel,
        "volume_difference_mm3": (int(b.sum()) - int(a.sum())) * voxel,
        "volume_difference_percent": 100 * (b.sum() / a.sum() - 1),
        "centroid_distance_mm": np.linalg.norm(axes @ (np.argwhere(a).mean(axis=0) - np.argwhere(b).mean(axis=0))),
        "hausdorff_mm": pooled.max(),
        "hausdorff_reference_to_test_mm": forward.max(),
        "hausdorff_test_to_reference_mm": backward.max(),
        "hausdorff95_mm": max(np.percentile(forward, 95), np.percentile(backward, 95)),
        "mean_distance_mm": pooled.mean(),
        "mean_reference_to_test_mm": forward.mean(),
        "mean_test_to_reference_mm": backward.mean(),
        "mean_of_means_mm": (forward.mean() + backward.mean()) / 2,
        "rms_distance_mm": np.sqrt(np.square(pooled).mean()),
        "surface_dice": (pooled <= tolerance_mm * (1 + 1e-6)).mean(),
        "border_share": 1 - open_points / closed_points,
    }
