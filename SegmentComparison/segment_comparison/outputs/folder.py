"""Keeping the user's files: in an output folder, and under a name that is asked for, only results are replaced."""

import errno
import hashlib
import itertools
import json
import os
import re
import stat
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

from segment_comparison import storage
from segment_comparison.errors import InputError
from segment_comparison.inputs.formats import split_extension
from segment_comparison.paths import expanded, file_name, resolved, unlimited

LEDGER = ".written.json"
FORMAT_VERSION = 1
LOCK = ".segment-comparison.lock"

# A POSIX lock belongs to the process, and would not keep out another thread.
_in_this_process: dict[Path, threading.Lock] = {}
_ALSO_OF_RESULTS = (".png", ".vtp")
_HEAD_BYTES = 1 << 16
_BEGINNINGS = {
    "nothing yet": rb"\Z",
    "CSV": rb"(segment|case)(,[^,\n]+)*,status(,[^,\n]+)*,(test_input|version|notes|center_s_\w+)\r\n",
    "JSON": rb'\{\s*"format": "segment-comparison",',
    "report": rb"<!DOCTYPE html>.*Content-Security-Policy.*<title>.*SegmentComparison",
    "surface": rb'<\?xml version="1.0"\?>\s*<VTKFile.*<PointData Scalars="(signed_)?distance_(mm|px)".*Name="RGB"',
    "PNG figure": rb"\x89PNG.{,64}tEXtSoftware\0Matplotlib",
    "SVG figure": rb"<\?xml [^>]*>\s*<!DOCTYPE svg .*<dc:title>Matplotlib",
}


class OutputFolder:
    """A ledger in the folder holds the digest of each file as it was written. Any other file is the user's."""

    def __init__(self, path: Path, note: Callable[[str], None] = lambda sentence: None) -> None:
        self.path, self._path, self._note = path, unlimited(path), note
        self._removed: dict[str, os.stat_result] = {}
        self._digests: dict[str, object] = {}
        with storage.explaining(path / LEDGER), suppress(FileNotFoundError):
            content = storage.patiently((self._path / LEDGER).read_bytes)
            ledger = storage.stored_object(content, FORMAT_VERSION, str(path / LEDGER), "choose another folder")
            if isinstance(ledger.get("files"), dict):
                self._digests = ledger["files"]

    def write(self, name: str, write: Callable[[Path], None], outdates: Iterable[str] = ()) -> None:
        """Put a file into the folder, whole or not at all. A file that has the same content is left alone.

        Parameters
        ----------
        name
            The file's name.
        write
            Writes the content to the path that it is given.
        outdates
            The files to remove first, if the content is not that of the last run.
        """
        path = self._path / name
        with (
            storage.explaining(self.path / name),
            storage.unfinished(path, _file_state(path) or self._removed.get(name)) as new,
        ):
            new.touch()
            try:
                write(new)
            except InputError as error:
                if new.name not in str(error):
                    raise
                raise InputError(str(error).replace(str(new), str(self.path / name)).replace(new.name, name)) from error
            digest = storage.patiently(partial(_digest, new))
            if digest != self._digests.get(name):
                self.remove_own(outdates)
            if digest != (found := self._digest_of(name)):
                if os.path.lexists(path) and not self._is_own(name, found):
                    self._move_aside(name)
                storage.patiently(partial(new.replace, path))
        # If a kill comes first, the file counts as the user's, which loses nothing.
        self._record(name, digest)

    def is_edited(self, name: str) -> bool:
        """Whether a run wrote the file `name`, and it has changed since."""
        return name in self._digests and self._digest_of(name) != self._digests[name]

    def remove_own(self, names: Iterable[str]) -> None:
        """Remove those of the files that are as a run wrote them."""
        for name in (name for name in names if name in self._digests):
            with storage.explaining(self.path / name):
                if self._is_own(name, self._digest_of(name)):
                    self._removed[name] = (self._path / name).stat()
                    storage.patiently((self._path / name).unlink)
            self._record(name, None)

    def _digest_of(self, name: str) -> str | None:
        path = self._path / name
        return storage.patiently(partial(_digest, path)) if path.is_file() else None

    def _is_own(self, name: str, digest: str | None) -> bool:
        """A run makes no links, and protects no file against writing."""
        state = _file_state(self._path / name)
        return state is not None and not storage.is_read_only(state) and digest == self._digests.get(name)

    def _move_aside(self, name: str) -> None:
        stem, ending = split_extension(name) or os.path.splitext(name)  # noqa: PTH122
        names = (file_name(stem, f" (kept {number}){ending}") for number in itertools.count(1))
        kept = next(each for each in names if not os.path.lexists(self._path / each))
        storage.patiently(partial((self._path / name).rename, self._path / kept))
        self._note(f"The {name} in {self.path.name or 'the folder'} was not as a run left it, and is now {kept}.")

    def _record(self, name: str, digest: str | None) -> None:
        if digest == self._digests.get(name):
            return
        self._digests = {key: value for key, value in (self._digests | {name: digest}).items() if value is not None}
        ledger = {"format_version": FORMAT_VERSION, "files": self._digests}
        storage.write_text(json.dumps(ledger, indent=1, sort_keys=True) + "\n", self.path / LEDGER)


@contextmanager
def output_folder(
    path: Path, names: Iterable[str], inputs: Iterable[Path], note: Callable[[str], None]
) -> Iterator[OutputFolder]:
    """A folder that no other run can write to until the block ends.

    Parameters
    ----------
    path
        The folder, which is made if it is absent.
    names
        The files that may be written.
    inputs
        The files that none of those may replace.
    note
        Is told in a sentence whenever a file of the user's is moved out of the way.
    """
    names = [*names, LEDGER]
    with locked(path):
        by_name: dict[str, list[Path]] = {}  # there may be thousands of inputs, and as many outputs
        for each in inputs:
            by_name.setdefault(resolved(each).name.casefold(), []).append(each)
            by_name.setdefault(each.name.casefold(), []).append(each)
        for name in names:
            storage.check_not_an_input(path / name, by_name.get(name.casefold(), ()))
        storage.remove_unfinished(unlimited(path), names)
        yield OutputFolder(path, note)


def _file_state(path: Path) -> os.stat_result | None:
    """None unless it is a plain file, and no link to one."""
    with suppress(FileNotFoundError):
        if stat.S_ISREG((state := path.lstat()).st_mode):
            return state
    return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and refuse it if another run is writing there."""
    in_use = InputError(f"Another run is writing to {folder}: wait for it to end, or choose another output folder.")
    storage.check_writable_folder(folder)
    with ExitStack() as held:
        with storage.explaining(folder):
            unlimited(folder).mkdir(parents=True, exist_ok=True)
            path = unlimited(resolved(folder)) / LOCK
            among_threads = _in_this_process.setdefault(path, threading.Lock())
            if not among_threads.acquire(blocking=False):
                raise in_use
            held.callback(among_threads.release)
            # Windows removes the file when the last program closes it.
            flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_TEMPORARY", 0)
            descriptor = storage.patiently(lambda: os.open(path, flags, 0o666))
            held.callback(os.close, descriptor)
            if not _take(descriptor, path):
                raise in_use
        try:
            yield
        finally:
            if sys.platform != "win32":
                with suppress(OSError):
                    path.unlink()


def _take(descriptor: int, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        import fcntl

        with suppress(OSError):
            os.fchmod(descriptor, 0o666)  # so that a colleague can take up a run that was killed
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), path.stat())  # unless a run that just ended has removed it
    except OSError as error:
        # Any other error is that of a network drive without locks, which is no reason to refuse the run.
        return error.errno not in (errno.EACCES, errno.EAGAIN, errno.ENOENT)


def check_output(path: str | Path, inputs: Iterable[object]) -> None:
    """Refuse a file that cannot be written, or that holds or is named like anything but a result.

    Parameters
    ----------
    path
        The file that is about to be written.
    inputs
        What was compared. Those that are paths are not replaced, even if they were once results.
    """
    target = expanded(path)
    sources = [expanded(each) for each in inputs if isinstance(each, str | os.PathLike)]
    storage.check_writable(path)
    if storage.is_stream(target):
        return
    storage.check_not_an_input(target, sources)
    if parts := split_extension(target.name):
        for source in sources:
            if os.path.isdir(source) and resolved(target.parent) == resolved(source):  # noqa: PTH112
                raise InputError(f"{target} would be read as a structure of the input {source}: choose another folder.")
        if parts[1] not in _ALSO_OF_RESULTS:
            raise InputError(f"{target} is named like a segmentation, not like a result: choose another ending.")
    if unlimited(target).exists():
        with storage.explaining(target):
            if not storage.patiently(lambda: is_earlier_result(unlimited(target))):
                raise InputError(
                    f"{target} is not a result as SegmentComparison left it, and would be overwritten: choose another "
                    "name, or delete it first."
                )


def is_earlier_result(path: Path) -> bool:
    """Whether the file has the form in which this package writes. Most programs change that form when they save."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if any(re.match(beginning, head, re.DOTALL) for beginning in _BEGINNINGS.values()):
        return True
    try:
        return is_zipfile(path) and _is_own_archive(path)
    except (BadZipFile, zlib.error, RuntimeError, EOFError):
        return False


def _is_own_archive(path: Path) -> bool:
    """Our workbook has no date, and our scene no screenshot. Saving them again adds these."""
    with ZipFile(path) as archive:
        names = archive.namelist()
        if "docProps/core.xml" in names:
            return re.search(rb"<dcterms:modified[^>]*>1980-01-01T", archive.read("docProps/core.xml")) is not None
        is_scene = "scene/scene.mrml" in names and not any(name.endswith(".png") for name in names)
        return is_scene and b'name="Reference: ' in archive.read("scene/scene.mrml")
