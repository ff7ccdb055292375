"""Moving the slice views and the 3D views to a structure."""

from collections.abc import Sequence

import numpy as np

from segment_comparison.geometry.grid import Floats
from segment_comparison.geometry.solid import Solid
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.types import Scene, array_of
from segment_comparison.mrml.writing.outputs import jump_slices, nodes_of
from segment_comparison.views.sides import hull_of

_MARGIN = 1.35
_FAR_MM = 1e6
_LEAST_FIELD_MM = 80.0


def frame_slices(scene: Scene, solids: Sequence[Solid], inner_mm: Floats | None) -> None:
    """Fit the `solids` into each slice view, and cut them at the point `inner_mm`."""
    hull_mm = hull_of(solids)
    if not len(hull_mm):
        return
    centre_mm = (hull_mm.min(axis=0) + hull_mm.max(axis=0)) / 2
    jump_slices(scene, centre_mm)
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
    lattice = comparison.lattice
    if lattice.flat_axis is not None and len(hull_mm := hull_of([comparison.reference, comparison.test])):
        normal = lattice.affine[:3, lattice.flat_axis]
        face(scene, hull_mm.mean(axis=0) + _FAR_MM * normal * np.copysign(1, normal @ (-1, 1, -1)))
