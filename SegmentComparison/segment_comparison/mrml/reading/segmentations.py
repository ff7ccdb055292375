"""Segmentation nodes, read from their source representation."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import slicer
from vtkmodules.vtkCommonCore import reference

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.thickness import with_thickness
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import MAX_SEGMENTS, Segment, Segmentation
from segment_comparison.geometry.shapes import Mask, Shape
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.encoding import encode_array
from segment_comparison.geometry.voxels.runs import STEPS, Runs
from segment_comparison.inputs.pairing import pair_chosen
from segment_comparison.inputs.polydata import contours_from_polydata, mesh_from_polydata
from segment_comparison.inputs.terminology import code_from_slicer_entry
from segment_comparison.mrml.matrices import affine_from
from segment_comparison.mrml.reading.images import first_index, grid_of, voxel_view
from segment_comparison.mrml.types import Node, VtkObject

LABELMAP, CLOSED_SURFACE, PLANAR_CONTOUR = "Binary labelmap", "Closed surface", "Planar contour"
REFERENCE_GEOMETRY = "Reference image geometry"

_NO_VOXELS = Mask(Runs.empty(), np.eye(4))


def read_segmentation_node(node: Node, only: str | int | None = None) -> Segmentation:
    """Every segment, or the one with the ID, name or label `only`, in which case only its layer is read."""
    held, source = node.GetSegmentation(), node.GetName()
    if held.GetNumberOfSegments() > MAX_SEGMENTS:
        raise InputError(f"{source} has more than {MAX_SEGMENTS:,} segments: copy those of interest to another node.")
    segments = tuple(_described(held, segment_id) for segment_id in held.GetSegmentIDs())
    listing = Segmentation(source, segments, _reference_grid(held, source))
    shapes = _Shapes(held, source)
    # The other segments' contours show which slices there are.
    chosen = listing if held.GetSourceRepresentationName() == PLANAR_CONTOUR else narrowed(listing, only)
    read = replace(listing, segments=with_thickness([replace(each, shape=shapes.of(each)) for each in chosen.segments]))
    return narrowed(read, only) if chosen is listing else read


def narrowed(segmentation: Segmentation, only: str | int | None) -> Segmentation:
    """With just the segment that `only` means. If it means none, the comparison needs them all to say so."""
    if only is not None:
        with suppress(InputError):
            return replace(segmentation, segments=(chosen_segment(segmentation, only),))
    return segmentation


def chosen_segment(segmentation: Segmentation, key: str | int) -> Segment:
    segment = pair_chosen(segmentation, segmentation, key, key)[0].reference
    if segment is None:
        raise InputError(f"{segmentation.source} has no segments, so it has no {key!r}: choose another node.")
    return segment


class _Shapes:
    """Encodes each labelmap layer once, however many segments share it."""

    def __init__(self, held: VtkObject, source: str) -> None:
        self._held, self._source = held, source
        self._layers: dict[VtkObject, dict[int, Mask]] = {}
        self._lattices: dict[bytes, Floats] = {}

    def of(self, segment: Segment) -> Shape:
        kind = self._held.GetSourceRepresentationName()
        if kind not in (LABELMAP, CLOSED_SURFACE, PLANAR_CONTOUR):
            raise InputError(
                f"{self._source} is stored as a {kind.lower()}, which cannot be compared: in the module "
                "Segmentations, make the binary labelmap or the closed surface its source representation."
            )
        data = self._held.GetSegment(segment.id).GetRepresentation(kind)
        if data is None:
            return _NO_VOXELS
        if kind == LABELMAP:
            if data not in self._layers:
                self._layers[data] = self._encoded(data)
            return self._layers[data].get(segment.label or 0, _NO_VOXELS)
        return mesh_from_polydata(data) if kind == CLOSED_SURFACE else contours_from_polydata(data)

    def _encoded(self, layer: VtkObject) -> dict[int, Mask]:
        voxels = voxel_view(layer)
        if voxels is None:
            return {}
        affine = affine_from(layer.GetImageToWorldMatrix)
        grid, low = grid_of(layer, affine, self._source), first_index(layer)
        # The extent's start goes into the runs, so that layers cropped differently keep one affine.
        affine, start = self._lattices.setdefault(affine.tobytes(), affine), int(low @ STEPS)
        stored = low, low + grid.shape - 1
        return {label: Mask(runs.shifted(start), affine, stored) for label, runs in encode_array(voxels).items()}


def _described(held: VtkObject, segment_id: str) -> Segment:
    segment, entry = held.GetSegment(segment_id), reference("")
    segment.GetTag(segment.GetTerminologyEntryTagName(), entry)
    code = code_from_slicer_entry(str(entry))
    return Segment(_NO_VOXELS, segment.GetName() or None, segment.GetLabelValue(), segment_id, code, segment.GetColor())


def _reference_grid(held: VtkObject, source: str) -> Grid | None:
    text, image = held.GetConversionParameter(REFERENCE_GEOMETRY), slicer.vtkOrientedImageData()
    if not text or not slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, image, False) or image.IsEmpty():
        return None
    return grid_of(image, affine_from(image.GetImageToWorldMatrix), source)
