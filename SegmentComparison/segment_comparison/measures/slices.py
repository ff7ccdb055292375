"""One row per slice: each is measured as a 2D image, so distances stay in its plane."""

from dataclasses import replace

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import apply, spacing_mm
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.geometry.voxels.slicing import by_slice
from segment_comparison.measures.catalogue import Column, Measure, Row, row_of
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.parts import compare_parts, part_measures
from segment_comparison.measures.region import slice_axis

AXES = ("sagittal", "coronal", "axial")
"""In the order of the RAS axes across them."""

_SLICE = Column("slice", "Slice", "", "The slice's index, from 0, in the reference's image or else the test's.")
_POSITION = Column(
    "position_mm", "Position", "mm", "The plane's offset from the origin, towards right, anterior or superior."
)


def slice_rows(comparison: Comparison, axis: str | None = None) -> tuple[list[Column], list[Row]]:
    """The slices that hold either segment, by rising position. `axis` is in `AXES`, or None for the image's own."""
    across = _lattice_axis(comparison, axis)
    segment, *measures = map(_in_plane, part_measures(comparison.settings))
    columns = [segment.column, _SLICE, _POSITION, *(measure.column for measure in measures)]
    if comparison.has_open_mesh or comparison.pair.unpaired:
        return columns, []
    reference, test = by_slice(comparison.reference.voxels, across), by_slice(comparison.test.voxels, across)
    normal = _normal(comparison.frame.affine, across)
    parts = ((reference.get(at, Runs.empty()), test.get(at, Runs.empty())) for at in sorted(reference | test))
    rows: list[Row] = []
    for part in compare_parts(comparison, parts, across):
        point_mm = (part.reference if part.reference.voxels else part.test).centroid_mm
        place: Row = {"slice": _index(comparison, point_mm, normal), "position_mm": round(float(point_mm @ normal), 6)}
        rows.append({"segment": part.name, **place, **row_of(part, measures)})
    return columns, sorted(rows, key=lambda row: row["position_mm"])


def _lattice_axis(comparison: Comparison, axis: str | None) -> int:
    if axis is None:
        return slice_axis(comparison.reference)
    if str(axis).lower() not in AXES:
        raise InputError(f"{axis!r} is not a slice direction: use {', '.join(AXES[::-1])}.")
    frame = comparison.frame
    across = int((np.abs(frame.affine[AXES.index(axis.lower()), :3]) / spacing_mm(frame.affine)).argmax())
    if frame.flat_axis not in (None, across):
        raise InputError(f"{comparison.reference.owner.source} is one slice that is not {axis}: leave the axis out.")
    return across


def _normal(affine: Floats, axis: int) -> Floats:
    normal = np.linalg.inv(affine)[axis, :3]
    return np.asarray(normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()]))


def _index(comparison: Comparison, point_mm: Floats, normal: Floats) -> int:
    grid = comparison.reference.full_grid or comparison.test.full_grid
    affine = grid.affine if grid else comparison.frame.affine
    axis = max(range(3), key=lambda each: abs(_normal(affine, each) @ normal))
    return round(float(apply(np.linalg.inv(affine).astype(float), point_mm)[axis]))


def _in_plane(measure: Measure) -> Measure:
    """Volumes become areas."""
    column = measure.column
    name, title, definition = (
        text.replace("volume", "area").replace("Volume", "Area").replace("_mm3", "_mm2")
        for text in (column.name, column.title, column.definition)
    )
    unit = column.unit.replace("mm³", "mm²")
    return replace(measure, column=replace(column, name=name, title=title, unit=unit, definition=definition))
