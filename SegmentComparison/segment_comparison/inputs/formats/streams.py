"""Voxels read from a file a block at a time, so that neither the volume is held nor a short file goes unnoticed."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.types import Index
from segment_comparison.geometry.voxels.encoding import BLOCK_VOXELS

Stream = IO[bytes] | io.BufferedIOBase
Decoder = Callable[[IO[bytes]], Stream]
"""Wraps a file, from its present position, in a stream of its decompressed bytes."""

_MAX_TRAILER_BYTES = 1 << 24


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is truncated or damaged ({str(cause).rstrip('.')}): copy or export it again.")


def named_data_path(header: Path, name: str) -> Path | None:
    """The file with the voxels, which is the header's own if it names none. None for a list or a pattern of files."""
    if "\0" in name:
        raise damaged(header, "the name of its data file cannot be read")
    if re.match(r"LIST\b|.*%\d*d", name):
        return None
    return header.parent / name if name else header


def detached_files(header: Path, data_path: Path | None) -> list[Path]:
    """For a list or a pattern, everything beside the header stands in."""
    paths = sorted(header.parent.iterdir()) if data_path is None else [data_path]
    return [path for path in paths if path != header and not path.is_dir()]


def uncompressed(file: IO[bytes]) -> Stream:
    return file


def gunzipped(file: IO[bytes]) -> Stream:
    return gzip.GzipFile(fileobj=file)


def gunzipped_if_compressed(file: IO[bytes]) -> Stream:
    """Goes by the content, since browsers and scripts add and drop `.gz` without changing it."""
    is_compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    return gunzipped(file) if is_compressed else file


@contextmanager
def opened(path: Path, decode: Decoder, start: int = 0) -> Iterator[Stream]:
    """The decoded bytes from file position `start`. Faults in decoding become an `InputError`."""
    with path.open("rb") as file:
        try:
            file.seek(start)
            yield decode(file)
        except EOFError:
            raise damaged(path, "it ends too early") from None
        except (OSError, zlib.error) as error:
            raise damaged(path, error) from None


def read_exactly(stream: Stream, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data


def voxel_blocks(
    path: Path, shape: Index, dtype: np.dtype[Any], decode: Decoder, *, start: int = 0, skip: int = 0
) -> Iterator[NDArray[Any]]:
    """Whole rows of the array that begins `skip` decoded bytes after file position `start`."""
    rows, rows_per_block = shape[0] * shape[1], max(1, BLOCK_VOXELS // shape[2])
    with opened(path, decode, start) as stream:
        for skipped in range(0, skip, BLOCK_VOXELS):
            read_exactly(stream, min(BLOCK_VOXELS, skip - skipped))
        for row in range(0, rows, rows_per_block):
            count = min(rows_per_block, rows - row) * shape[2]
            yield np.frombuffer(read_exactly(stream, count * dtype.itemsize), dtype)
        # A checksum is only verified once the stream has been read to its end.
        if stream.read(1) and len(stream.read(_MAX_TRAILER_BYTES)) == _MAX_TRAILER_BYTES:
            raise damaged(path, "it holds far more voxels than its header says")
