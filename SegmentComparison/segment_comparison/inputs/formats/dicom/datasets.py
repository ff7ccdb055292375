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

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats.quiet import without_warnings
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.terminology import Code

_PIXEL_SPACING_TAG = 0x00280030
_UNDEFINED_LENGTH = 0xFFFFFFFF
# pydicom parses an attribute when it is first used, so a damaged one can raise any of these at any time.
_PARSING_ERRORS = (
    *(AttributeError, LookupError, TypeError, ValueError, ArithmeticError, NotImplementedError),
    *(EOFError, OSError, struct.error, zlib.error, BytesLengthException, InvalidDicomError),
)


@dataclass(frozen=True)
class Summary:
    """What a file is, and for an image slice, where it lies (in LPS)."""

    modality: str
    study: str
    series: str
    frame_of_reference: str
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    size: tuple[int, int]
    thickness: float


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    try:
        with without_warnings():
            yield
    except (InputError, PermissionError):
        raise
    except _PARSING_ERRORS as error:
        raise damaged(path, f"its DICOM cannot be read: {' '.join(str(error).split())[:120]}") from None


def read_dataset(path: Path) -> Any:
    dataset = pydicom.dcmread(path, force=True)  # planning systems often leave out the preamble
    if "SOPClassUID" not in dataset:
        raise damaged(path, "it is not a DICOM object")
    last = dataset.get_item(max(dataset.keys()))
    if last.is_raw and last.length != _UNDEFINED_LENGTH and len(last.value or b"") < last.length:
        raise damaged(path, "it ends too early")
    return dataset


def summary_of(path: Path) -> Summary | None:
    """From the start of the header. None if the file is not DICOM."""
    status = path.stat()
    return _summary(path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1 << 15)
def _summary(path: Path, modified_ns: int, size: int) -> Summary | None:
    try:
        with parsing(path), path.open("rb") as file:
            header = read_partial(file, lambda tag, *_: tag > _PIXEL_SPACING_TAG, force=path.suffix.lower() == ".dcm")
            return Summary(
                str(header.Modality),
                str(header.get("StudyInstanceUID", "")),
                str(header.get("SeriesInstanceUID", "")),
                str(header.get("FrameOfReferenceUID", "")),
                numbers(header, "ImagePositionPatient"),
                numbers(header, "ImageOrientationPatient"),
                numbers(header, "PixelSpacing"),
                (int(header.get("Rows") or 0), int(header.get("Columns") or 0)),
                float(header.get("SliceThickness") or 0),
            )
    except (InputError, OSError):
        return None


def numbers(dataset: Any, name: str) -> tuple[float, ...]:
    return tuple(map(float, dataset.get(name) or ()))


def first_item(dataset: Any, sequence: str) -> Any:
    """The first item of a sequence, or an empty one."""
    items = dataset.get(sequence)
    return items[0] if items else pydicom.Dataset()


def code_of(item: Any) -> Code | None:
    scheme, value = item.get("CodingSchemeDesignator"), item.get("CodeValue") or item.get("LongCodeValue")
    return (str(scheme), str(value)) if scheme and value else None
