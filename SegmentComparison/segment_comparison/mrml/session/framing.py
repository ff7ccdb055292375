"""Aiming the slice views and the 3D views."""

import numpy as np

from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.runs import to_indices
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.matrices import array_of
from segment_comparison.mrml.types import Scene
from segment_comparison.mrml.writing.layout import jump_slices, nodes_of

_MARGIN = 1.35
_FAR_MM = 1e6
_LEAST_FIELD_MM = 80.0


def hull_of(comparison: Comparison) -> Floats:
    """Points whose convex hull holds both segments. There are none if both are empty."""
    shapes = [outline.shape for outline in (comparison.reference, comparison.test) if outline.shape]
    return np.vstack([np.empty((0, 3)), *(shape.hull_mm for shape in shapes)])


def frame_slices(scene: Scene, comparison: Comparison) -> None:
    """Fit the structure into each slice view, and cut it where both outlines show."""
    hull_mm = hull_of(comparison)
    if not len(hull_mm):
        return
    centre_mm = (hull_mm.min(axis=0) + hull_mm.max(axis=0)) / 2
    jump_slices(scene, centre_mm)
    inner_mm = _inner_point_mm(comparison)
    for view in nodes_of(scene, "vtkMRMLSliceNode"):
        needed_mm = np.ptp(hull_mm @ array_of(view.GetSliceToRAS())[:3, :2], axis=0) * _MARGIN
        pixels = np.array(view.GetDimensions()[:2])
        pixel_mm = (np.maximum(needed_mm, _LEAST_FIELD_MM) / pixels).max()
        view.SetSliceOrigin(0, 0, 0)
        view.SetFieldOfView(*(pixels * pixel_mm), view.GetFieldOfView()[2])
        if inner_mm is not None:
            view.JumpSliceByOffsetting(*inner_mm)


def face(scene: Scene, point_mm: Floats) -> None:
    """Turn each 3D view about its centre until it looks at the point, with superior up."""
    for node in nodes_of(scene, "vtkMRMLCameraNode"):
        camera = node.GetCamera()
        outward = point_mm - camera.GetFocalPoint()
        if length := np.linalg.norm(outward):
            node.SetPosition(camera.GetFocalPoint() + outward / length * camera.GetDistance())
            node.SetViewUp((0, 0, 1) if abs(outward[2]) < 0.95 * length else (0, 1, 0))
            camera.OrthogonalizeViewUp()
            node.ResetClippingRange()


def face_flat_image(scene: Scene, comparison: Comparison) -> None:
    """A 2D contour is seen from the side from which the slice views see it: inferior, anterior or left."""
    frame = comparison.frame
    if frame.flat_axis is not None and len(hull_mm := hull_of(comparison)):
        normal = frame.affine[:3, frame.flat_axis]
        face(scene, hull_mm.mean(axis=0) + _FAR_MM * normal * np.copysign(1, normal @ (-1, 1, -1)))


def _inner_point_mm(comparison: Comparison) -> Floats | None:
    """The middle of the longest row of voxels. The centroid of two kidneys lies in neither."""
    if comparison.has_open_mesh or comparison.status == "unpaired":
        return None
    reference, test = comparison.reference.voxels, comparison.test.voxels
    runs = (reference & test) or reference or test
    if not runs:
        return None
    longest = np.flatnonzero((lengths := runs.ends - runs.starts) == lengths.max())
    chosen = longest[[len(longest) // 2]]
    return np.asarray(apply(comparison.frame.affine, to_indices(runs.starts[chosen] + lengths[chosen] // 2).T)[0])
