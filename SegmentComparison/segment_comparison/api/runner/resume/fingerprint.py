"""A digest that changes whenever anything that shapes a case's numbers may have changed."""

import dataclasses
import hashlib
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.api.runner.cases.loading import Recipe
from segment_comparison.cohort.design import CaseDesign
from segment_comparison.inputs.files import files_of
from segment_comparison.measures.catalogue import measures_for
from segment_comparison.version import __version__


def file_state(case: CaseDesign) -> str:
    return _digest([item.path for item in case.items])


def fingerprints(cases: Iterable[CaseDesign], recipe: Recipe, file_states: Mapping[str, str]) -> dict[str, str]:
    """A label table beside the inputs need not count: it acts through the matches, which are checked anyway."""
    shared = _digest(__version__, [measure.column.name for measure in measures_for(recipe.settings)], recipe)
    return {
        case.name: _digest(
            shared,
            file_states[case.name],
            [dataclasses.replace(item, source=None) if item.path else item for item in case.items],
        )
        for case in cases
    }


def _digest(*values: object) -> str:
    """A `Path` stands for the sizes and times of the files that reading it opens."""
    digest = hashlib.sha256()
    for piece in _pieces(values):
        digest.update(len(piece).to_bytes(8) + piece if isinstance(piece, bytes) else piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if value is None or isinstance(value, str | int | float):
        yield ascii(value).encode()
    elif isinstance(value, Path):
        yield from _pieces([_size_and_times(file) for file in (value, *files_of(value))])
    elif hasattr(value, "dataobj"):  # a nibabel image may hold only its file's name
        yield from _pieces([value.affine, value.header.binaryblock, np.asarray(value.dataobj)])
    elif hasattr(value, "__array__"):
        array = np.ascontiguousarray(value)
        yield ascii((array.shape, array.dtype.str)).encode()
        yield array.data
    elif dataclasses.is_dataclass(value):
        public = (field.name for field in dataclasses.fields(value) if not field.name.startswith("_"))
        yield from _pieces([getattr(value, name) for name in public])
    elif isinstance(value, Mapping | list | tuple):
        yield f"[{len(value)}".encode()
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _pieces(each)
    else:
        yield pickle.dumps(value)


def _size_and_times(file: Path) -> str:
    try:
        state = os.stat(file)  # noqa: PTH116
        # A folder's own times also change for files that are not read.
        return str(file) if file.is_dir() else f"{file} {state.st_size} {state.st_mtime_ns} {_last_change(file, state)}"
    except (OSError, ValueError):
        return f"{file} absent"


def _last_change(file: Path, state: os.stat_result) -> int | str:
    """A copy can keep the time of modification, but not this. On Windows, `st_ctime` is the time of creation."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        with file.open("rb") as opened:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(opened.fileno()))
            basic_info = (ctypes.c_int64 * 5)()  # the times of creation, access, writing and change, and attributes
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, basic_info, ctypes.sizeof(basic_info))
            # Some drives keep no time of change.
            return int(basic_info[3]) or hashlib.file_digest(opened, "sha256").hexdigest()
    return state.st_ctime_ns
