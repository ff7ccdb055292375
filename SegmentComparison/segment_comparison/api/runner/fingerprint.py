"""A digest that changes whenever anything that shapes a case's numbers may have changed."""

import dataclasses
import hashlib
import os
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.inputs.files import files_of


def fingerprint(*values: object) -> str:
    """A `Path` stands for the sizes and times of the files that reading it opens."""
    digest = hashlib.sha256()
    for piece in _pieces(values):
        digest.update(len(piece).to_bytes(8) + piece if isinstance(piece, bytes) else piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if value is None or isinstance(value, str | int | float):
        yield ascii(value).encode()
    elif isinstance(value, Path):
        yield from _pieces([_file_state(file) for file in (value, *files_of(value))])
    elif isinstance(value, np.ndarray):
        yield ascii((value.shape, value.dtype.str)).encode()
        yield np.ascontiguousarray(value).data
    elif dataclasses.is_dataclass(value):
        yield from _pieces([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, Mapping | list | tuple):
        yield f"[{len(value)}".encode()
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _pieces(each)
    else:
        yield pickle.dumps(value)


def _file_state(file: Path) -> str:
    try:
        state = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return f"{file} absent"
    # A folder's own times also change for files that are not read. A copy can keep mtime, but not ctime.
    return str(file) if file.is_dir() else f"{file} {state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"
