"""Writing a file so that it is either whole or untouched, and reading back what has a format version."""

import errno
import json
import os
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

from segment_comparison.errors import InputError
from segment_comparison.paths import LONGEST_NAME_BYTES, expanded, resolved, unlimited

T = TypeVar("T")

_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)
_UNFINISHED = ".partial-"
_ENDING_CHARACTERS = 40


@contextmanager
def replacing(path: str | Path, *, is_durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, whose content goes to `path` only if the block succeeds.

    A file keeps its permissions, a link stays and leads to the new content, and a pipe or a device is written into.
    What cannot be computed again `is_durable`: it reaches the disk before it replaces anything.
    """
    target = expanded(path)
    with explaining(target):
        state = _writable_state(target)
        if is_stream(target):
            with tempfile.TemporaryDirectory() as folder:
                yield (temporary := Path(folder, target.name))
                _pour(temporary, target)
        else:
            real = _behind_links(target)
            with unfinished(real, state) as temporary:
                yield temporary
                if is_durable:
                    with patiently(lambda: temporary.open("r+b")) as file:
                        os.fsync(file.fileno())
                _copy_permissions(state, temporary)  # the block may have moved another file there
                patiently(lambda: temporary.replace(real))


def write_text(text: str, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")


@contextmanager
def unfinished(path: Path, like: os.stat_result | None) -> Iterator[Path]:
    """A hidden name beside `path`, with its ending. What is written there has the permissions and owner of `like`."""
    temporary = path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex[:8]}-{path.name[-_ENDING_CHARACTERS:]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _copy_permissions(like, temporary)
        yield temporary
    finally:
        with suppress(OSError):
            patiently(lambda: temporary.unlink(missing_ok=True))


def remove_unfinished(folder: Path, names: Iterable[str]) -> None:
    """Remove what a killed program left of the files with these names."""
    endings = tuple(name[-_ENDING_CHARACTERS:] for name in names)
    for path in folder.glob(f"{_UNFINISHED}{'[0-9a-f]' * 8}-*"):
        if path.name.endswith(endings):
            with suppress(OSError):
                path.unlink()


def patiently(action: Callable[[], T]) -> T:
    """Try for two seconds: on Windows, a virus scanner or a backup holds each new file for a moment."""
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            return action()
        time.sleep(pause_s)
    return action()


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into an `InputError` that says what to do."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError):
            advice = "close the program that has it open, such as Excel, and try again, or choose another place"
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "make room and try again, or choose another place"
        else:
            advice = "choose another name or place"
        raise InputError(f"{path} cannot be written ({error.strerror or error}): {advice}.") from error


def check_writable(path: str | Path) -> None:
    """Refuse a file that `replacing` could not write. Nothing is changed."""
    target = expanded(path)
    if os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path} is a folder: add the name of a file.")
    with explaining(target):
        _writable_state(target)
        if not is_stream(target):
            _try_writing_in(_behind_links(target).parent)


def check_writable_folder(path: str | Path) -> None:
    """Refuse a folder that cannot be made or written into. Nothing is changed."""
    folder = expanded(path)
    with explaining(folder):
        _try_writing_in(unlimited(folder))


def check_not_an_input(path: str | Path, inputs: Iterable[object]) -> None:
    """Refuse to write over any of `inputs` that is the path of a file."""
    target = expanded(path)
    files = (expanded(each) for each in inputs if isinstance(each, str | os.PathLike))
    if os.path.isfile(target) and any(os.path.isfile(file) and target.samefile(file) for file in files):  # noqa: PTH113
        raise InputError(f"{target} is one of the inputs, and would be overwritten: choose another name.")


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or the program's own output, which hold nothing that could be replaced."""
    with suppress(OSError):
        mode = unlimited(path).stat().st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode) or standard_stream(path) is not None
    return False


def standard_stream(path: Path) -> TextIO | None:
    """The standard output or error that `path` leads to, as /dev/stdout does even if it goes into a file."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):
            if (state := path.stat()).st_ino and os.path.samestat(state, os.fstat(stream.fileno())):
                return stream
    return None


def is_read_only(state: os.stat_result) -> bool:
    """It goes by the file's mark, which an administrator would be allowed to ignore."""
    return not state.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)


def _writable_state(target: Path) -> os.stat_result | None:
    if len(target.name) > LONGEST_NAME_BYTES:
        raise OSError("its name is too long")
    try:
        state = unlimited(target).stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(state.st_mode):
        raise InputError(f"{target} is a folder: add the name of a file.")
    if is_stream(target):
        return None
    if not stat.S_ISREG(state.st_mode) or is_read_only(state) or not os.access(unlimited(target), os.W_OK):
        raise InputError(f"{target} is protected against writing: choose another name, or allow writing to it.")
    return state


def _copy_permissions(like: os.stat_result | None, path: Path) -> None:
    if like is not None and sys.platform != "win32":
        path.touch(0o600)
        for owner in (-1, like.st_uid):
            with suppress(OSError):  # only an administrator can give a file away
                os.chown(path, owner, like.st_gid)
        with suppress(OSError):  # some drives have no permissions
            path.chmod(stat.S_IMODE(like.st_mode) | stat.S_IWUSR)


def _behind_links(target: Path) -> Path:
    path = unlimited(target)
    return resolved(path) if path.is_symlink() else path


def _try_writing_in(folder: Path) -> None:
    nearest = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    if nearest.is_file():
        raise NotADirectoryError(f"{nearest.name} is a file, not a folder")
    with unfinished(nearest / "trial", None) as trial:
        trial.touch()


def _pour(source: Path, target: Path) -> None:
    stream = standard_stream(target)
    with suppress(BrokenPipeError):  # the reader has seen enough
        if stream:
            stream.flush()
        # Opening /dev/stdout anew would empty a file to which the output is appended.
        with source.open("rb") as content, open(os.dup(stream.fileno()) if stream else target, "wb") as file:  # noqa: PTH123
            shutil.copyfileobj(content, file)


def stored_object(content: str | bytes, newest_version: int, subject: str, otherwise: str) -> dict[str, Any]:
    """The JSON object in `content`, or an empty one if it is damaged. The rest is for `check_format`."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(stored, dict) or not isinstance(version := stored.get("format_version"), int):
        return {}
    check_format(version, newest_version, subject, otherwise)
    return stored


def check_format(version: int, newest_version: int, subject: str, otherwise: str) -> None:
    """Refuse a `version` past `newest_version`, naming the `subject`, and `otherwise` as a second way out."""
    if version > newest_version:
        raise InputError(
            f"{subject} was saved by a newer version of SegmentComparison: update this one, or {otherwise}."
        )
