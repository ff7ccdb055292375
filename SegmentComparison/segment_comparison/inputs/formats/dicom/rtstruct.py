"""DICOM RT Structure Sets, as planar contours."""

from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, apply
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.formats.dicom.datasets import code_of, first_item, numbers
from segment_comparison.inputs.formats.dicom.planes import slice_step_mm
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.polydata import contours_from_outlines
from segment_comparison.inputs.terminology import structure_code
from segment_comparison.inputs.values import check_segment_count

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_SAME_PLANE_MM = 0.02


def read_rtstruct(dataset: Any, path: Path, grid: Grid | None) -> Segmentation:
    """Structures that hold only points or open lines, such as an isocentre, are no segments and are left out."""
    structures = dataset.StructureSetROISequence
    check_segment_count(len(structures), str(path))
    frames = {str(uid) for roi in structures if (uid := roi.get("ReferencedFrameOfReferenceUID"))}
    if len(frames) > 1:
        raise InputError(f"{path} has structures in different DICOM frames of reference: export one set per image.")
    drawings = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
    codes = {
        int(item.ReferencedROINumber): _code(item)
        for item in dataset.get("RTROIObservationsSequence") or ()
        if item.get("ReferencedROINumber") is not None
    }
    outlines = {number: _outlines(drawing, path) for number, drawing in drawings.items()}
    step_mm = _step_mm([own for own in outlines.values() if own], grid)
    segments = []
    for roi in structures:
        number = int(roi.ROINumber)
        drawing, own = drawings.get(number, {}), outlines.get(number, [])
        if own or not drawing.get("ContourSequence"):
            rgb = numbers(drawing, "ROIDisplayColor")
            color = (rgb[0] / 255, rgb[1] / 255, rgb[2] / 255) if len(rgb) == 3 else None
            name, code = str(roi.get("ROIName") or "") or None, codes.get(number)
            segments.append(Segment(contours_from_outlines(own, step_mm), name, number, code=code, color=color))
    return Segmentation(path.name, tuple(segments), grid, frame_of_reference=frames.pop() if frames else None)


def _code(observation: Any) -> str | None:
    """An ICD code names a site, which an organ shares with its target volumes."""
    code = code_of(first_item(observation, "RTROIIdentificationCodeSequence"))
    return None if code is None or code[0].startswith(("ICD", "I9", "I10")) else structure_code(None, code, ())


def _outlines(drawing: Any, path: Path) -> list[Floats]:
    outlines = []
    for contour in drawing.get("ContourSequence") or ():
        if contour.ContourGeometricType in _CLOSED and (stored := contour.get_item("ContourData").value):
            # pydicom would make an object of every number, which takes most of the time.
            words = stored.strip(b"\0 ").split(b"\\") if isinstance(stored, bytes) else stored
            points = np.array(words, float).reshape(-1, 3)
            if len(points) < int(contour.get("NumberOfContourPoints") or 0) or not np.isfinite(points).all():
                raise damaged(path, "a contour lacks points")
            outlines.append(apply(LPS_TO_RAS, points))
    return outlines


def _step_mm(structures: list[list[Floats]], grid: Grid | None) -> float | None:
    """The image's step, or else the usual one among all structures: a small one may lie on a single slice."""
    everything = contours_from_outlines([outline for own in structures for outline in own])
    if not everything:
        return None
    if grid is not None and (step_mm := slice_step_mm(grid, everything.normal)):
        return step_mm
    heights = (np.sort([outline.mean(axis=0) @ everything.normal for outline in own]) for own in structures)
    gaps = np.concatenate([np.diff(own) for own in heights])
    gaps = np.sort(gaps[gaps > _SAME_PLANE_MM])
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else None
