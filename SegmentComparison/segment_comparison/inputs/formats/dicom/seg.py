"""DICOM Segmentation objects: binary (which may overlap), fractional and label map."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS, MAX_AXIS_VOXELS, Grid, apply, check_size
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.types import Index, Ints
from segment_comparison.geometry.voxels.encoding import blocks_of
from segment_comparison.geometry.voxels.runs import STEPS, Runs, to_indices, union
from segment_comparison.inputs.formats.dicom.datasets import code_of, first_item, numbers
from segment_comparison.inputs.formats.dicom.planes import slice_step_mm, stack
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.terminology import structure_code
from segment_comparison.inputs.values import UNSCALED, check_segment_count, encode_labels, threshold_note

_BACKGROUND = ("DCM", "125040")


def read_seg(dataset: Any, path: Path, image: Grid | None, threshold: float | None) -> Segmentation:
    check_segment_count(len(dataset.SegmentSequence), str(path))
    shape = (int(dataset.get("NumberOfFrames") or 1), int(dataset.Rows), int(dataset.Columns))
    check_size((1, *shape[1:]), str(path))
    if shape[0] > MAX_AXIS_VOXELS:
        raise InputError(f"{path} has {shape[0]:,} frames, past the limit of {MAX_AXIS_VOXELS:,}: split it.")
    extent, slices = _stacked_frames(dataset, path, shape, image)
    kind = dataset.SegmentationType
    scale = (1 / int(dataset.MaximumFractionalValue), 0.0) if kind == "FRACTIONAL" else UNSCALED
    labels, thresholded = encode_labels(lambda: _frames(dataset, path, shape), shape, str(path), threshold, scale)
    descriptions = {int(item.SegmentNumber): item for item in dataset.SegmentSequence}
    if kind == "LABELMAP":
        background = _background_values(dataset)
        descriptions = {number: item for number, item in descriptions.items() if number not in background}
        voxels = _label_map(labels, shape, background, 0 in descriptions)
        in_frames = union(list(voxels.values()))
    else:
        in_frames = union(list(labels.values()))
        voxels = _by_segment(in_frames, dataset)
    if undescribed := voxels.keys() - descriptions.keys():
        raise damaged(path, f"it does not describe its segment {min(undescribed)}")
    segments = tuple(
        _segment(item, Mask(_on_slices(voxels.get(number, Runs.empty()), slices), extent.affine))
        for number, item in descriptions.items()
    )
    return Segmentation(
        path.name,
        segments,
        image or (extent if _keeps_empty_frames(in_frames, slices, extent, len(segments), kind) else None),
        frame_of_reference=str(dataset.get("FrameOfReferenceUID") or "") or None,
        notes=(threshold_note(path.name, threshold),) if thresholded else (),
    )


def _per_frame(dataset: Any, sequence: str) -> list[Any]:
    """Each frame's item of a functional group, which is either its own or shared."""
    shared = first_item(first_item(dataset, "SharedFunctionalGroupsSequence"), sequence)
    return [first_item(frame, sequence) or shared for frame in dataset.get("PerFrameFunctionalGroupsSequence") or ()]


def _stacked_frames(dataset: Any, path: Path, shape: Index, image: Grid | None) -> tuple[Grid, Ints]:
    positions = [numbers(item, "ImagePositionPatient") for item in _per_frame(dataset, "PlanePositionSequence")]
    if "PixelData" not in dataset or (positions and len(positions) != shape[0]):
        raise damaged(path, "it lacks frames")
    if not positions or not all(positions):
        raise InputError(f"{path} has no position in the patient (it is of a slide or an X-ray): save it as PNG.")
    measures = _per_frame(dataset, "PixelMeasuresSequence")
    layouts = [
        (*numbers(plane, "ImageOrientationPatient"), *numbers(pixel, "PixelSpacing"))
        for plane, pixel in zip(_per_frame(dataset, "PlaneOrientationSequence"), measures, strict=True)
    ]
    if len(layouts[0]) != 8 or not np.allclose(layouts, layouts[0], atol=1e-3):
        raise InputError(f"{path} has frames without one orientation and pixel spacing: export it on a regular grid.")
    step_mm = float(measures[0].get("SpacingBetweenSlices") or 0)
    if not step_mm and image is not None:
        step_mm = slice_step_mm(image, apply(LPS_TO_RAS, np.cross(layouts[0][:3], layouts[0][3:6]))) or 0
    thickness_mm = float(measures[0].get("SliceThickness") or 0)
    return stack(np.array(positions), layouts[0][:6], layouts[0][6:], shape[1:], path, step_mm, thickness_mm)


def _frames(dataset: Any, path: Path, shape: Index) -> Iterator[NDArray[Any]]:
    syntax = dataset.file_meta.TransferSyntaxUID
    if dataset.BitsAllocated != 1 or syntax.is_compressed:
        check_size(shape, str(path))
        try:
            pixels = dataset.pixel_array
        except (RuntimeError, NotImplementedError):
            raise InputError(f"{path} cannot be decoded from {syntax.name}: export it uncompressed.") from None
        yield from blocks_of(pixels.reshape(shape))
        return
    # Unpacked all at once, a whole-body segmentation would take gigabytes. Frames need not begin on a byte.
    packed, bits = np.frombuffer(dataset.PixelData, np.uint8), shape[1] * shape[2]
    if len(packed) * 8 < bits * shape[0]:
        raise damaged(path, "it lacks frames")
    for start in range(0, bits * shape[0], bits):
        yield np.unpackbits(packed[start // 8 : (start + bits + 7) // 8], bitorder="little")[start % 8 :][:bits]


def _background_values(dataset: Any) -> set[int]:
    kinds = ((item, first_item(item, "SegmentedPropertyTypeCodeSequence")) for item in dataset.SegmentSequence)
    values = {int(item.SegmentNumber) for item, kind in kinds if code_of(kind) == _BACKGROUND}
    padding = dataset.get("PixelPaddingValue")
    if isinstance(padding, bytes):
        padding = int.from_bytes(padding, "little")
    return values if padding is None else {*values, int(padding)}


def _label_map(labels: dict[int, Runs], shape: Index, background: set[int], zero_is_segment: bool) -> dict[int, Runs]:
    voxels = {label: runs for label, runs in labels.items() if label not in background}
    if zero_is_segment and background:
        voxels[0] = Runs.box(np.zeros(3, np.int64), np.array(shape) - 1) - union(list(labels.values()))
    return voxels


def _by_segment(in_frames: Runs, dataset: Any) -> dict[int, Runs]:
    segment_of_frame = [item.ReferencedSegmentNumber for item in _per_frame(dataset, "SegmentIdentificationSequence")]
    edges = to_indices(in_frames.starts)[0].searchsorted(np.arange(len(segment_of_frame) + 1))
    members = defaultdict(list)
    for frame, number in enumerate(segment_of_frame):
        members[int(number)].append(np.arange(edges[frame], edges[frame + 1]))
    chosen = {number: np.concatenate(runs) for number, runs in members.items()}
    return {number: Runs(in_frames.starts[runs], in_frames.ends[runs]) for number, runs in chosen.items()}


def _on_slices(in_frames: Runs, slice_of_frame: Ints) -> Runs:
    frames = to_indices(in_frames.starts)[0]
    shifts = (slice_of_frame[frames] - frames) * STEPS[0]
    return Runs.merged(in_frames.starts + shifts, in_frames.ends + shifts)


def _keeps_empty_frames(in_frames: Runs, slices: Ints, extent: Grid, segment_count: int, kind: str) -> bool:
    """Most writers leave out empty frames. Only one that visibly does not has stored the whole image."""
    has_all = len(slices) == extent.shape[0] * (1 if kind == "LABELMAP" else segment_count)
    return has_all and int(np.count_nonzero(np.bincount(to_indices(in_frames.starts)[0]))) < len(slices)


def _segment(item: Any, mask: Mask) -> Segment:
    kind, region = first_item(item, "SegmentedPropertyTypeCodeSequence"), first_item(item, "AnatomicRegionSequence")
    modifier = "SegmentedPropertyTypeModifierCodeSequence"
    qualifiers = (first_item(kind, modifier) or first_item(item, modifier), region)
    code = structure_code(
        code_of(first_item(item, "SegmentedPropertyCategoryCodeSequence")),
        code_of(kind),
        [code_of(each) for each in (*qualifiers, first_item(region, "AnatomicRegionModifierSequence"))],
    )
    name = str(item.get("SegmentLabel") or "") or None
    return Segment(mask, name, int(item.SegmentNumber), code=code, color=_color(item))


def _color(item: Any) -> tuple[float, float, float] | None:
    """sRGB from DICOM's scaled CIELab, with a D65 white point."""
    stored = numbers(item, "RecommendedDisplayCIELabValue")
    if len(stored) != 3:
        return None
    lightness, a, b = np.array(stored) / 65535 * (100, 255, 255) - (0, 128, 128)
    roots = (lightness + 16) / 116 + np.array([a / 500, 0, -b / 200])
    xyz = np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841) * (0.95047, 1, 1.08883)
    linear = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]) @ xyz
    linear = linear.clip(0, 1)
    red, green, blue = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear).tolist()
    return red, green, blue
