"""Values on a grid, such as a CT or a dose, and those that lie under an outline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats, Grid, Ints, apply, spacing_mm, translated, voxel_volume_mm3
from segment_comparison.geometry.meshes.rasterise import lattice_for, rasterise
from segment_comparison.geometry.segmentation import Mask, Segmentation
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.voxels.lattice import onto_lattice
from segment_comparison.geometry.voxels.runs import Runs, to_keys

_WANTED_POINTS = 100_000
_FINEST_MM, _COARSEST_MM = 0.25, 1.25
_POINTS_AT_ONCE, _POINTS_WORTH_A_CALL = 1_000_000, 200_000
_TO_VTK, _VTK_FLOAT = (2, 1, 0, 3), 10


@dataclass(frozen=True, eq=False)
class Sample:
    """The values under one outline, at points that each stand for the same volume."""

    values: NDArray[np.float32]
    """Rising."""
    point_mm3: float
    outside_share: float
    """Of the outline's volume, the share that lies outside the grid."""

    @property
    def volume_mm3(self) -> float:
        return len(self.values) * self.point_mm3

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean(dtype=float))


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[Any]
    """Indexed [k, j, i], in the unit that the file states, such as Hounsfield's."""
    grid: Grid
    frame_of_reference: str | None = None
    is_located: bool = True
    """False for a picture, or a volume whose header does not place it."""

    def placed(self, inputs: Sequence[Segmentation], misfit: str) -> "Volume":
        """In the space of the `inputs`. If it cannot belong to them, the error is `misfit` with the cause for {}."""
        if not (self.is_located and inputs[0].is_located):
            grids = [each.grid for each in inputs if each.grid]
            if not grids or grids[0].shape != self.grid.shape:
                raise InputError(misfit.format("one of them has no position, and their sizes differ"))
            return replace(self, grid=grids[0], is_located=False)
        if self.frame_of_reference and {each.frame_of_reference for each in inputs} - {None, self.frame_of_reference}:
            raise InputError(misfit.format("it belongs to another DICOM frame of reference"))
        return self

    def resampled(self, affine: Floats, shape: Sequence[int], *, is_smooth: bool) -> NDArray[np.float32]:
        """On another grid, interpolated linearly if it `is_smooth`. It is NaN beyond the outermost voxels."""
        from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
        from vtkmodules.vtkCommonDataModel import vtkImageData
        from vtkmodules.vtkCommonMath import vtkMatrix4x4
        from vtkmodules.vtkImagingCore import vtkImageReslice

        image, to_grid, reslice = vtkImageData(), vtkMatrix4x4(), vtkImageReslice()
        image.SetDimensions(self.grid.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(self._flat_values))
        # Without rounding noise, VTK sees that the axes are parallel, and is ten times faster.
        to_grid.DeepCopy(
            (np.linalg.inv(self.grid.affine) @ affine)[np.ix_(_TO_VTK, _TO_VTK)].round(12).ravel().tolist()
        )
        reslice.SetInputData(image)
        reslice.SetResliceAxes(to_grid)
        reslice.SetOutputOrigin(0, 0, 0)
        reslice.SetOutputSpacing(1, 1, 1)
        reslice.SetOutputExtent([end for count in shape[::-1] for end in (0, count - 1)])
        reslice.SetInterpolationMode(int(is_smooth))
        reslice.SetOutputScalarType(_VTK_FLOAT)
        reslice.SetBackgroundLevel(np.nan)
        reslice.SetEnableSMP(False)
        reslice.SetNumberOfThreads(1)
        reslice.Update()
        return np.asarray(vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(shape))

    @cached_property
    def _flat_values(self) -> NDArray[Any]:
        return np.ascontiguousarray(
            self.values, np.promote_types(self.values.dtype, np.uint8).newbyteorder("=")
        ).ravel()

    def under(self, solid: Solid, *, is_smooth: bool) -> Sample:
        """The voxels whose centres lie in `solid`, or if it `is_smooth`, interpolated values, 0 off the grid."""
        key = (solid.shape, is_smooth) if solid.within is None else (solid, is_smooth)
        if key not in self._samples:
            self._samples[key] = self._sampled(solid, is_smooth)
        return self._samples[key]

    @cached_property
    def _samples(self) -> dict[object, Sample]:
        """A reference is compared with every method."""
        return {}

    def _sampled(self, solid: Solid, is_smooth: bool) -> Sample:
        if not solid.shape:
            return Sample(np.empty(0, np.float32), 0.0, 0.0)
        voxels, affine, parts = (
            _fine_voxels(solid) if is_smooth else (_on(solid, self.grid.affine), self.grid.affine, np.ones(3, np.int64))
        )
        fine = affine @ np.vstack([np.column_stack([np.diag(1 / parts), 0.5 / parts - 0.5]), (0, 0, 0, 1)])
        found = [np.empty(0, np.float32)]
        for piece in _in_filled_boxes(voxels, int(parts.prod())):
            low, high = piece.bounds
            is_inside, placed = piece.to_array(low, high), translated(fine, low * parts)
            for axis in (2, 1, 0):
                is_inside = is_inside.repeat(parts[axis], axis)
            values = self.resampled(placed, is_inside.shape, is_smooth=is_smooth)[is_inside]
            if solid.within is not None and solid.cut is None:
                indices = apply(np.linalg.inv(solid.lattice.affine) @ placed, np.argwhere(is_inside))
                values = values[solid.within.contains(to_keys(np.rint(indices).astype(np.int64).T))]
            found.append(values)
        values = np.concatenate(found)
        values.sort()
        on_grid = int(values.searchsorted(np.float32("nan")))
        share = (len(values) - on_grid) / max(1, len(values))
        if share:
            values = np.sort(np.nan_to_num(values), kind="stable") if is_smooth else values[:on_grid]
        return Sample(values, float(voxel_volume_mm3(affine, None) / parts.prod()), share)


def _on(solid: Solid, affine: Floats) -> Runs:
    return onto_lattice(solid.shape, affine)[0] if isinstance(solid.shape, Mask) else rasterise(solid.shape, affine)


def _fine_voxels(solid: Solid) -> tuple[Runs, Floats, Ints]:
    """On a lattice that depends on the outline alone, and into how many parts to divide each voxel along each axis."""
    shape = solid.shape
    if isinstance(shape, Mask):
        size_mm3 = shape.runs.count * voxel_volume_mm3(shape.affine, None)
    else:
        size_mm3 = float(np.ptp(shape.hull_mm, axis=0).prod()) / 2
    step_mm = float(np.clip(np.cbrt(size_mm3 / _WANTED_POINTS), _FINEST_MM, _COARSEST_MM))
    affine = shape.affine if isinstance(shape, Mask) else lattice_for([shape], step_mm)
    parts = np.rint(spacing_mm(affine) / step_mm).clip(1, 32).astype(np.int64)
    return _on(solid, affine), affine, parts


def _in_filled_boxes(voxels: Runs, points_per_voxel: int) -> Iterator[Runs]:
    """Pieces whose boxes are neither large nor mostly empty, so that the work follows the outline's volume."""
    pending = [voxels]
    while pending:
        if not (piece := pending.pop()):
            continue
        low, high = piece.bounds
        sizes = high - low + 1
        points = int(sizes.prod()) * points_per_voxel
        if points <= min(_POINTS_AT_ONCE, _POINTS_WORTH_A_CALL + 4 * piece.count * points_per_voxel):
            yield piece
        else:
            half = Runs.box(low, np.where(np.arange(3) == sizes.argmax(), (low + high) // 2, high))
            pending += [piece - half, piece & half]
