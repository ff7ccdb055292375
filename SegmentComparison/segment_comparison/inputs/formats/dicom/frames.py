"""The pixels of a DICOM Segmentation, a frame at a time. At once, a whole-body one would take gigabytes."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import check_size
from segment_comparison.geometry.types import Index
from segment_comparison.geometry.voxels.encoding import blocks_of
from segment_comparison.inputs.formats.streams import damaged

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_RLE_HEADER_BYTES = 64
_MOST_RLE_RATIO = 64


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
