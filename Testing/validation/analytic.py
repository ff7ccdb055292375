"""Shapes whose measures follow from geometry."""

import math

import numpy as np

from segment_comparison import compare
from support.boxes import CUBE, SHIFTED, only_row
from support.meshes import box, model, sphere
from validation.agreement import Agreement


def agreements():
    yield _shifted_boxes()
    gap = {"hausdorff_mm": 5, "hausdorff95_mm": 5, "mean_distance_mm": 5}
    yield _meshes("concentric spheres, 15 and 20 mm", sphere(15), sphere(20), gap, 0.02)
    yield _voxel_spheres(gap)
    yield _meshes("20 mm cube against its inscribed sphere", box(-10, 10), sphere(10), _cube_against_sphere(10), 0.02)
    moved = {"hausdorff_mm": 2, "centroid_distance_mm": 2, "test_volume_mm3": 1000, "dice": 0.8}
    yield _meshes("shifted boxes of 12 triangles", box(0, 10), box([2, 0, 0], [12, 10, 10]), moved, 1e-9)


def _meshes(inputs, reference, test, expected, limit):
    agreement = Agreement("Geometry", "mesh", inputs, absolute=limit)
    agreement.check(inputs, compare(model(reference), model(test)).rows()[0], expected)
    return agreement


def _shifted_boxes():
    """Of each cube's 488 surface voxels, 100 lie 2 outside the other and 36 lie 1 outside. Inside, 28 lie 1 from
    its surface and 36 lie 2 from it."""
    agreement = Agreement("Geometry", "standard", "shifted boxes of voxels")
    expected = {"dice": 0.8, "tanimoto": 2 / 3, "hausdorff_mm": 2, "mean_distance_mm": (200 + 36 + 28 + 72) / 488}
    agreement.check(agreement.inputs, only_row(CUBE, SHIFTED), expected)
    return agreement


def _voxel_spheres(expected):
    agreement = Agreement("Geometry", "standard", "the same spheres in 0.5 mm voxels", absolute=0.5)
    radii_mm = np.linalg.norm(np.indices((84, 84, 84)) - 41.5, axis=0) / 2
    agreement.check(agreement.inputs, only_row(radii_mm <= 15, radii_mm <= 20, spacing=(0.5,) * 3), expected)
    return agreement


def _cube_against_sphere(radius_mm):
    """Integrated over a quarter of one face of the cube, and over the part of the sphere beneath it."""
    across = (np.arange(1000) + 0.5) / 1000
    reach = np.sqrt(1 + across**2 + across[:, None] ** 2)
    return {
        "hausdorff_reference_to_test_mm": radius_mm * (math.sqrt(3) - 1),
        "hausdorff_test_to_reference_mm": radius_mm * (1 - 1 / math.sqrt(3)),
        "mean_reference_to_test_mm": radius_mm * (reach.mean() - 1),
        "mean_test_to_reference_mm": radius_mm * np.average(1 - 1 / reach, weights=reach**-3),
    }
