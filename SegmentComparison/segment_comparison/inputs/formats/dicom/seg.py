"""DICOM Segmentation objects: binary (which may overlap), fractional and label map."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.slices import centred_faces_mm, faces_on_image_mm, slice_faces_mm
from segment_comparison.geometry.grid import MAX_AXIS_VOXELS, Bools, Floats, Index, Ints, check_size, slice_step_mm
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.voxels.encoding import blocks_of
from segment_comparison.geometry.voxels.runs import STEPS, Runs, ranges, to_indices, union
from segment_comparison.inputs.formats.dicom.datasets import (
    GEOMETRY_GROUPS,
    code_of,
    first_item,
    image_uid,
    layouts,
    listed_images,
    numbers,
    per_frame,
)
from segment_comparison.inputs.formats.dicom.series import OFF_GRID_VOXELS, Series, Stack, whole_steps
from segment_comparison.inputs.formats.metadata import structure_code
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.values import UNSCALED, check_segment_count, encode_labels, threshold_note

_BACKGROUND = ("DCM", "125040")
_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_RLE_HEADER_BYTES = 64
_MOST_RLE_RATIO = 64


def read_seg(dataset: Any, path: Path, image: Series | None, threshold: float | None) -> Segmentation:
    check_segment_count(len(dataset.SegmentSequence), str(path))
    shape = (int(dataset.get("NumberOfFrames") or 1), int(dataset.Rows), int(dataset.Columns))
    if shape[0] > MAX_AXIS_VOXELS:
        raise InputError(f"{path} has {shape[0]:,} frames, past the limit of {MAX_AXIS_VOXELS:,}: split it.")
    stack = _stack_of(dataset, path, shape)
    check_size((len(stack.numbered[0]), *shape[1:]), str(path))
    kind = dataset.SegmentationType
    scale = (1 / int(dataset.MaximumFractionalValue), 0.0) if kind == "FRACTIONAL" else UNSCALED
    labels, thresholded = encode_labels(lambda: frames(dataset, path, shape), shape, str(path), threshold, scale)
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
    is_whole = _keeps_empty_frames(in_frames, stack, len(descriptions), kind)
    extent, slices = stack.fitted_grid(_faces_mm(dataset, stack, image, not is_whole))
    slices = slices[stack.numbered[1]]
    notes = [threshold_note(path.name, threshold)] if thresholded else []
    if np.diff(slices).max() > 1:
        step_mm = slice_step_mm(extent.affine, stack.planes.normal)
        notes.append(
            f"The slices of {path.name} are unevenly spaced, so they were divided into slices of {step_mm:.3g} mm."
        )
    segments = tuple(
        _segment(item, Mask(_on_slices(voxels.get(number, Runs.empty()), slices), extent.affine))
        for number, item in descriptions.items()
    )
    return Segmentation(
        path.name,
        segments,
        image.grid if image else extent if is_whole else None,
        frame_of_reference=str(dataset.get("FrameOfReferenceUID") or "") or None,
        notes=tuple(notes),
    )


def _stack_of(dataset: Any, path: Path, shape: Index) -> Stack:
    places, planes, pixels = (per_frame(dataset, name) for name in GEOMETRY_GROUPS)
    positions, laid_out = [numbers(item, "ImagePositionPatient") for item in places], layouts(planes, pixels)
    if "PixelData" not in dataset or (positions and len(positions) != shape[0]):
        raise damaged(path, "it lacks frames")
    if not positions or not all(positions):
        raise InputError(f"{path} has no position in the patient (it is of a slide or an X-ray): save it as PNG.")
    if len(laid_out[0]) != 8 or not np.allclose(laid_out, laid_out[0], atol=1e-3):
        raise InputError(f"{path} has frames without one orientation and pixel spacing: export it on a regular grid.")
    return Stack(np.array(positions), laid_out[0][:6], laid_out[0][6:], shape[1:], path)


def _faces_mm(dataset: Any, stack: Stack, image: Series | None, omits_frames: bool) -> Floats:
    """The bottom and the top of each plane's slice: by the image's slices, the stated spacing, or the frames alone."""
    heights_mm, normal = stack.numbered[0], stack.planes.normal
    gaps_mm, pixel = np.diff(heights_mm), per_frame(dataset, "PixelMeasuresSequence")[0]
    spacing_mm, thickness_mm = (abs(float(pixel.get(name) or 0)) for name in ("SpacingBetweenSlices", "SliceThickness"))
    if image and image.planes and abs(image.planes.normal @ normal) > 0.999:
        found = faces_on_image_mm(image.planes.heights_mm(normal), heights_mm)
        # A segmentation that was made on thicker slices than the image's says so.
        if found and spacing_mm < (1 + OFF_GRID_VOXELS) * np.diff(found[0]).max():
            return found[0]
    # The smallest gap is the step, unless it is so much wider than a slice that frames were left out of it.
    are_apart = gaps_mm.min(initial=np.inf) > 1.9 * thickness_mm
    for step_mm in (spacing_mm, thickness_mm * are_apart):
        if step_mm > 0 and whole_steps(gaps_mm, step_mm).all():
            return centred_faces_mm(heights_mm, step_mm)
    is_omitted = (
        (whole_steps(gaps_mm, gaps_mm.min(initial=np.inf)) > 1) & ~_are_neighbours(dataset, stack) & omits_frames
    )
    omitted_mm = (heights_mm[:-1] + gaps_mm / 2)[is_omitted]
    boxes_mm = np.zeros((len(heights_mm), 2, 2))
    (found,) = slice_faces_mm(heights_mm, [np.arange(len(heights_mm))], [boxes_mm], omitted_mm, is_complete=False)
    if found:
        return found[0]
    if lone_mm := thickness_mm or (image and slice_step_mm(image.grid.affine, normal)):
        return centred_faces_mm(heights_mm, lone_mm)
    raise InputError(
        f"{stack.origin} does not say how thick its frames are: give --image the image that it was made on."
    )


def _are_neighbours(dataset: Any, stack: Stack) -> Bools:
    """Whether each plane and the next come from neighbouring images, in a list that is in order and complete."""
    listed = {uid: number for number, uid in enumerate(listed_images(dataset)[1])}
    sources = (first_item(each, "SourceImageSequence") for each in per_frame(dataset, "DerivationImageSequence"))
    by_plane = np.zeros(len(stack.numbered[0]), np.int64)
    by_plane[stack.numbered[1]] = [listed.get(image_uid(source), -1) for source in sources]
    steps = np.diff(by_plane)
    is_telling = len(listed) > len(by_plane) and by_plane.min() >= 0 and ((steps > 0).all() or (steps < 0).all())
    return np.asarray((np.abs(steps) == 1) & is_telling)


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
    segment_of_frame = [item.ReferencedSegmentNumber for item in per_frame(dataset, "SegmentIdentificationSequence")]
    edges = to_indices(in_frames.starts)[0].searchsorted(np.arange(len(segment_of_frame) + 1))
    members = defaultdict(list)
    for frame, number in enumerate(segment_of_frame):
        members[int(number)].append(np.arange(edges[frame], edges[frame + 1]))
    chosen = {number: np.concatenate(runs) for number, runs in members.items()}
    return {number: Runs(in_frames.starts[runs], in_frames.ends[runs]) for number, runs in chosen.items()}


def _on_slices(in_frames: Runs, slices: Ints) -> Runs:
    """`slices` holds, for each frame, the first slice that it fills and the one after its last."""
    frame = to_indices(in_frames.starts)[0]
    first, counts = slices[frame, 0], np.diff(slices).ravel()[frame]
    shifts = (ranges(first, counts) - frame.repeat(counts)) * STEPS[0]
    return Runs.merged(in_frames.starts.repeat(counts) + shifts, in_frames.ends.repeat(counts) + shifts)


def _keeps_empty_frames(in_frames: Runs, stack: Stack, segment_count: int, kind: str) -> bool:
    """Most writers leave out empty frames. Only one that visibly does not has stored the whole image."""
    frame_count = len(stack.positions)
    has_all = frame_count == len(stack.numbered[0]) * (1 if kind == "LABELMAP" else segment_count)
    return has_all and int(np.count_nonzero(np.bincount(to_indices(in_frames.starts)[0]))) < frame_count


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


def frames(dataset: Any, path: Path, shape: Index) -> Iterator[NDArray[Any]]:
    """Flat pieces of the array of this shape. pydicom decodes neither deflated frames nor run-length encoded bits."""
    syntax, pixels, bits = dataset.file_meta.TransferSyntaxUID, shape[1] * shape[2], int(dataset.BitsAllocated)
    if syntax == _DEFLATED_FRAMES or (syntax == uid.RLELossless and bits == 1):
        _, *fragments = _items(dataset.PixelData)  # The first is a table of offsets.
        if len(fragments) != shape[0]:
            raise damaged(path, "it lacks frames")
        for fragment in fragments:
            frame = (
                _inflated(fragment, pixels, bits) if syntax == _DEFLATED_FRAMES else _run_length_bits(fragment, pixels)
            )
            if len(frame) != pixels:
                raise damaged(path, "a frame is too short")
            yield frame
    elif bits == 1 and syntax in uid.UncompressedTransferSyntaxes:
        packed = np.frombuffer(dataset.PixelData, np.uint8)
        if len(packed) * 8 < pixels * shape[0]:
            raise damaged(path, "it lacks frames")
        for start in range(0, pixels * shape[0], pixels):  # Frames need not begin on a byte.
            yield _unpacked(packed[start // 8 : (start + pixels + 7) // 8])[start % 8 :][:pixels]
    else:
        check_size(shape, str(path))
        try:
            array = dataset.pixel_array
        except (RuntimeError, NotImplementedError):
            raise InputError(f"{path} cannot be decoded from {syntax.name}: export it uncompressed.") from None
        yield from blocks_of(array.reshape(shape))


def _items(encapsulated: bytes) -> Iterator[bytes]:
    """Each has a tag of four bytes and a length of four."""
    start = 0
    while encapsulated[start : start + 4] == b"\xfe\xff\x00\xe0":
        end = start + 8 + int.from_bytes(encapsulated[start + 4 : start + 8], "little")
        yield encapsulated[start + 8 : end]
        start = end


def _inflated(fragment: bytes, pixels: int, bits: int) -> NDArray[Any]:
    data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(fragment, (pixels * bits + 7) // 8)
    return _unpacked(np.frombuffer(data, np.uint8))[:pixels] if bits == 1 else np.frombuffer(data, f"<u{bits // 8}")


def _run_length_bits(fragment: bytes, pixels: int) -> NDArray[Any]:
    """Writers disagree on whether a pixel takes a byte or a bit, which shows in the decoded length."""
    import PIL.Image

    for length in (pixels, (pixels + 7) // 8):
        if length <= _MOST_RLE_RATIO * len(fragment):
            try:
                row = PIL.Image.frombytes("L", (length, 1), fragment[_RLE_HEADER_BYTES:], "packbits", "L")
            except ValueError:
                continue
            return np.asarray(row)[0] != 0 if length == pixels else _unpacked(np.asarray(row)[0])[:pixels]
    return np.empty(0, np.uint8)


def _unpacked(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.unpackbits(packed, bitorder="little")
