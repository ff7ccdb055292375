"""DICOM RT Structure Sets, as planar contours."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.slices import SAME_PLANE_MM, Planes
from segment_comparison.geometry.contours.thickness import as_thick_as, with_thickness
from segment_comparison.geometry.grid import LPS_TO_RAS, apply
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Contours, Shape
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.formats.dicom.datasets import code_of, first_item, image_uid, listed_images, numbers
from segment_comparison.inputs.formats.dicom.planes import whole_steps
from segment_comparison.inputs.formats.dicom.series import Series
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.polydata import contours_from_outlines
from segment_comparison.inputs.terminology import structure_code
from segment_comparison.inputs.values import check_segment_count

_Outlines = list[tuple[Any, Floats]]
"""Each closed contour's DICOM item, and its corners in RAS."""

_XOR = "CLOSEDPLANAR_XOR"
_FARTHEST_MM = 1e7
_CLOSED = ("CLOSED_PLANAR", _XOR)


def read_rtstruct(dataset: Any, path: Path, image: Series | None) -> Segmentation:
    """Structures that hold only points or open lines, such as an isocentre, are no segments and are left out."""
    structures = dataset.StructureSetROISequence
    check_segment_count(len(structures), str(path))
    drawings = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
    codes = {
        int(item.ReferencedROINumber): _code(item)
        for item in dataset.get("RTROIObservationsSequence") or ()
        if item.get("ReferencedROINumber") is not None
    }
    segments, frames, by_number = [], {}, {}
    for roi in structures:
        number = int(roi.ROINumber)
        drawing = drawings.get(number, {})
        outlines = by_number[number] = _outlines(drawing, path)
        frames[number] = str(roi.get("ReferencedFrameOfReferenceUID") or "")
        if outlines or not drawing.get("ContourSequence"):
            rgb = numbers(drawing, "ROIDisplayColor")
            color = (rgb[0] / 255, rgb[1] / 255, rgb[2] / 255) if len(rgb) == 3 else None
            name, code = str(roi.get("ROIName") or "") or None, codes.get(number)
            is_xor = any(contour.ContourGeometricType == _XOR for contour, _ in outlines)
            shape = contours_from_outlines([points for _, points in outlines], is_xor)
            stated = first_item(drawing, "SourcePixelPlanesCharacteristicsSequence").get("SpacingBetweenSlices")
            segments.append(Segment(_or_as_thick_as(shape, stated), name, number, code=code, color=color))
    planes = (image and image.planes) or _listed_planes(dataset, segments, by_number)
    finished = []
    for segment in with_thickness(segments, planes):
        stated = first_item(drawings.get(segment.label or 0, {}), "ContourSequence").get("ContourSlabThickness")
        finished.append(replace(segment, shape=_or_as_thick_as(segment.shape, stated)))
    drawn_in = {frames[each.label or 0] for each in segments if each.shape} - {""}
    if len(drawn_in) > 1:
        raise InputError(f"{path} has contours in different DICOM frames of reference: export one set per image.")
    return Segmentation(
        path.name, tuple(finished), image.grid if image else None, frame_of_reference=max(drawn_in, default=None)
    )


def _or_as_thick_as(shape: Shape, stated_mm: object) -> Shape:
    """With the thickness that the file states, if there is one and the contours have none yet."""
    if (
        isinstance(shape, Contours)
        and shape
        and shape.slices is None
        and isinstance(stated_mm, float)
        and stated_mm > 0
    ):
        with suppress(InputError):  # Contours that are not parallel are refused if they are compared.
            return as_thick_as(shape, stated_mm)
    return shape


def _listed_planes(dataset: Any, segments: list[Segment], outlines: dict[int, _Outlines]) -> Planes | None:
    """Slices without contours that the list of images shows in a structure's gaps.

    The list need not be in order, so it counts only where it has just as many images as would fit.
    """
    listed, points_mm, normal = {uid: n for n, uid in enumerate(listed_images(dataset)[1])}, [], None
    for segment in segments:
        if not listed or not isinstance(segment.shape, Contours) or not segment.shape:
            continue
        own = outlines[segment.label or 0]
        heights_mm = np.array([points[0] for _, points in own]) @ segment.shape.normal
        order = heights_mm.argsort()
        gaps_mm = np.diff(heights_mm[order])
        steps = whole_steps(gaps_mm, float(gaps_mm[gaps_mm > SAME_PLANE_MM].min(initial=np.inf)))
        for gap in np.flatnonzero(steps > 1):
            sides = own[order[gap]], own[order[gap + 1]]
            below, above = (listed.get(image_uid(first_item(each, "ContourImageSequence"))) for each, _ in sides)
            if below is not None and above is not None and abs(above - below) == steps[gap]:
                normal = segment.shape.normal
                points_mm.append((sides[0][1][0] + sides[1][1][0]) / 2)
    return None if normal is None else Planes(normal, np.array(points_mm), is_complete=False)


def _code(observation: Any) -> str | None:
    """An ICD code names a site, which an organ shares with its target volumes."""
    code = code_of(first_item(observation, "RTROIIdentificationCodeSequence"))
    return None if code is None or code[0].startswith(("ICD", "I9", "I10")) else structure_code(None, code, ())


def _outlines(drawing: Any, path: Path) -> _Outlines:
    outlines = []
    for contour in drawing.get("ContourSequence") or ():
        if contour.ContourGeometricType in _CLOSED and (stored := contour.get_item("ContourData").value):
            # pydicom would make an object of every number, which takes most of the time.
            words = stored.strip(b"\0 ").split(b"\\") if isinstance(stored, bytes) else stored
            points = np.array(words, float).reshape(-1, 3)
            if (
                len(points) < int(contour.get("NumberOfContourPoints") or 0)
                or not (np.abs(points) < _FARTHEST_MM).all()
            ):
                raise damaged(path, "a contour lacks points")
            outlines.append((contour, apply(LPS_TO_RAS, points)))
    return outlines
