"""The regions of a comparison: the one that kappa counts in, and the one that restricts both inputs."""

import math
from dataclasses import replace

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Frame, box_around
from segment_comparison.geometry.contours.combining import cut_to, drawn_stretches_mm
from segment_comparison.geometry.grid import spacing_mm
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Contours
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices, union
from segment_comparison.measures.settings import Settings


def kappa_region(name: str, reference: Outline, test: Outline, settings: Settings) -> tuple[int | None, str]:
    """The number of voxels in kappa's region, or None if there is none, and the region in words."""
    frame, region, within = reference.frame, settings.region, reference.within
    if isinstance(region, Segmentation):
        voxels = frame.region(region)
        if reference.voxels - voxels or test.voxels - voxels:
            raise InputError(
                f"The region {region.source} cuts the segment {name!r}: enlarge it to enclose both segments, "
                "or use within= to compare only a part."
            )
        return (voxels if within is None else voxels & within).count, region.source
    boxes = [outline.voxels.bounds for outline in (reference, test) if outline.voxels]
    if region is not None and boxes:
        low, high = box_around(boxes)
        margin = np.floor(region / spacing_mm(frame.affine) + 1e-4).astype(np.int64) * (np.arange(3) != frame.flat_axis)
        box, words = (low - margin, high + margin), f"joint box + {region:g} mm"
    elif frame.full_box is not None:
        box, words = box_around([frame.full_box, *boxes]), "full grid"
    elif isinstance(settings.within, Segmentation) and within is not None:
        return within.count, settings.within.source
    else:
        return None, "none"
    if within is None:
        return math.prod((box[1] - box[0] + 1).tolist()), words
    if within:  # The whole image can have very many rows on the fine lattice of a small mesh.
        box = np.maximum(box[0], within.bounds[0]), np.minimum(box[1], within.bounds[1])
    is_met = within and (box[0] <= box[1]).all()
    return (Runs.box(*box) & within).count if is_met else 0, f"{words}, restricted"


def everywhere(frame: Frame) -> Runs:
    """A `within` that cuts nothing off."""
    assert frame.extent is not None
    margin = np.arange(3) != frame.flat_axis
    return Runs.box(frame.extent[0] - margin, frame.extent[1] + margin)


def drawn_slices(reference: Outline, test: Outline) -> Runs:
    """The whole slices on which the reference has voxels."""
    frame, voxels = reference.frame, reference.voxels
    if not voxels:
        return voxels
    boxes = [outline.voxels.bounds for outline in (reference, test) if outline.voxels]
    low, high = box_around([*boxes, frame.full_box] if frame.full_box else boxes)
    axis = slice_axis(reference)
    # One voxel more in the plane keeps the sides of a slice from counting as cut faces.
    margin = np.array([each != frame.flat_axis and each != axis for each in range(3)])
    low, high = low - margin, high + margin
    low[axis] = high[axis] = 0
    first_slice = Runs.box(low, high)
    drawn = np.unique(to_indices(voxels.keys() if axis == 2 else voxels.starts)[axis])
    return union([first_slice.shifted(index * STEPS[axis]) for index in drawn.tolist()])


def cut_to_drawn_slices(outline: Outline, reference: Outline) -> Outline:
    """Contours cut exactly where the reference's slices end, which need not be where the voxels do."""
    shape, drawn = outline.shape, reference.shape
    if not (
        isinstance(shape, Contours) and isinstance(drawn, Contours) and shape and drawn and shape.is_parallel_to(drawn)
    ):
        return outline
    stretches_mm = drawn_stretches_mm(drawn)
    return replace(outline, cut=cut_to(shape.across(drawn.normal), stretches_mm), open_faces_mm=stretches_mm.ravel())


def slice_axis(outline: Outline) -> int:
    """The lattice axis across the slices on which the segment was drawn."""
    frame, shape, grid = outline.frame, outline.shape, outline.full_grid
    if frame.flat_axis is not None:
        return frame.flat_axis
    if frame.of_case is not None:
        return 0  # A pair's own lattice has the slices of its contours, or else axial ones.
    across = (
        shape.normal if isinstance(shape, Contours) and shape else _across_slices(grid.affine if grid else frame.affine)
    )
    return int((np.abs(across @ frame.affine[:3, :3]) / spacing_mm(frame.affine)).argmax())


def _across_slices(affine: Floats) -> Floats:
    """Pixels are square, so slices lie across the one spacing that differs. Otherwise the largest, nearest to axial."""
    spacing = spacing_mm(affine)
    stands_alone = np.isclose(spacing[:, None], spacing, rtol=0.01).sum(axis=1) == 1
    candidates = stands_alone if stands_alone.sum() == 1 else spacing > 0.99 * spacing.max()
    return np.asarray(affine[:3, np.where(candidates, np.abs(affine[2, :3]) / spacing, -1).argmax()])
