"""Reading DICOM files with pydicom, and the attributes that several kinds of object share."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.uid import ImplicitVRLittleEndian

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats.dicom import is_dicom
from segment_comparison.inputs.formats.metadata import Code
from segment_comparison.inputs.formats.streams import damaged, without_warnings

GEOMETRY_GROUPS = ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")

_PIXEL_SPACING_TAG = 0x00280030
_UNDEFINED_LENGTH = 0xFFFFFFFF
# pydicom parses an attribute when it is first used, so a damaged one can raise any of these at any time.
_PARSING_ERRORS = (
    *(AttributeError, LookupError, TypeError, ValueError, ArithmeticError, NotImplementedError, RecursionError),
    *(EOFError, OSError, struct.error, zlib.error, BytesLengthException, InvalidDicomError),
)


@dataclass(frozen=True)
class Summary:
    """What a file is, and for an image, where its slices lie (in LPS)."""

    modality: str
    study: str
    series: str
    frame_of_reference: str
    positions: tuple[tuple[float, ...], ...]
    """One for each frame."""
    layouts: tuple[tuple[float, ...], ...]
    """For each frame, its orientation and then its pixel spacing."""
    size: tuple[int, int]
    thickness: float


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    try:
        with without_warnings():
            yield
    except (InputError, PermissionError):
        raise
    except MemoryError:
        raise InputError(f"{path} is damaged, or needs more memory than there is: export it again.") from None
    except _PARSING_ERRORS as error:
        raise damaged(path, f"its DICOM cannot be read: {' '.join(str(error).split())[:120]}") from None


def read_dataset(path: Path) -> Any:
    dataset = pydicom.dcmread(path, force=True)  # planning systems often leave out the preamble
    if "SOPClassUID" not in dataset:
        raise damaged(path, "it is not a DICOM object")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    last = dataset.get_item(max(dataset.keys()))
    if last.is_raw and last.length != _UNDEFINED_LENGTH and len(last.value or b"") < last.length:
        raise damaged(path, "it ends too early")
    return dataset


def summary_of(path: Path) -> Summary | None:
    """From the start of the header. None if the file is not DICOM."""
    status = path.stat()
    return _summary(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1 << 15)
def _summary(path: Path, modified_ns: int, size: int) -> Summary | None:
    try:
        if not is_dicom(path):
            return None
        with parsing(path), path.open("rb") as file:
            header = read_partial(file, lambda tag, *_: tag > _PIXEL_SPACING_TAG, force=True)
            places = planes = pixels = [header]
            is_enhanced = "NumberOfFrames" in header and "ImagePositionPatient" not in header
            if is_enhanced and header.Modality != "SEG":
                header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
                places, planes, pixels = (per_frame(header, name) or [header] for name in GEOMETRY_GROUPS)
            return Summary(
                str(header.Modality),
                str(header.get("StudyInstanceUID", "")),
                str(header.get("SeriesInstanceUID", "")),
                str(header.get("FrameOfReferenceUID", "")),
                tuple(numbers(place, "ImagePositionPatient") for place in places),
                tuple(layouts(planes, pixels)),
                (int(header.get("Rows") or 0), int(header.get("Columns") or 0)),
                float(pixels[0].get("SliceThickness") or 0),
            )
    except (InputError, OSError):
        return None


def numbers(dataset: Any, name: str) -> tuple[float, ...]:
    return tuple(map(float, dataset.get(name) or ()))


def first_item(dataset: Any, sequence: str) -> Any:
    """The first item of a sequence, or an empty one."""
    items = dataset.get(sequence)
    return items[0] if items else pydicom.Dataset()


def per_frame(dataset: Any, sequence: str) -> list[Any]:
    """Each frame's item of a functional group, which is either its own or shared."""
    shared = first_item(first_item(dataset, "SharedFunctionalGroupsSequence"), sequence)
    return [first_item(frame, sequence) or shared for frame in dataset.get("PerFrameFunctionalGroupsSequence") or ()]


def layouts(planes: list[Any], pixels: list[Any]) -> list[tuple[float, ...]]:
    """Each frame's orientation and then its pixel spacing, from the items that hold them."""
    return [
        (*numbers(plane, "ImageOrientationPatient"), *numbers(pixel, "PixelSpacing"))
        for plane, pixel in zip(planes, pixels, strict=True)
    ]


def listed_images(dataset: Any) -> tuple[str, list[str]]:
    """The UID of the series that a SEG or an RTSTRUCT was drawn on, and those of the slices that it lists."""
    if dataset.get("Modality") == "SEG":
        series, sequence = first_item(dataset, "ReferencedSeriesSequence"), "ReferencedInstanceSequence"
    else:
        study = first_item(first_item(dataset, "ReferencedFrameOfReferenceSequence"), "RTReferencedStudySequence")
        series, sequence = first_item(study, "RTReferencedSeriesSequence"), "ContourImageSequence"
    return str(series.get("SeriesInstanceUID", "")), [image_uid(item) for item in series.get(sequence) or ()]


def image_uid(reference: Any) -> str:
    return str(reference.get("ReferencedSOPInstanceUID", ""))


def code_of(item: Any) -> Code | None:
    scheme, value = item.get("CodingSchemeDesignator"), item.get("CodeValue") or item.get("LongCodeValue")
    return (str(scheme), str(value)) if scheme and value else None
