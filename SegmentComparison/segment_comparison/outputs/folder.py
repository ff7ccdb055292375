"""An output folder, in which only what a run wrote, and nobody has changed since, is replaced or removed."""

import hashlib
import itertools
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats import split_extension
from segment_comparison.outputs.files import (
    check_not_an_input,
    explaining,
    is_read_only,
    patiently,
    remove_unfinished,
    unfinished,
    write_text,
)
from segment_comparison.outputs.lock import locked
from segment_comparison.paths import file_name, resolved, unlimited

LEDGER = ".written.json"
FORMAT_VERSION = 1


class OutputFolder:
    """A ledger in the folder holds the digest of each file as it was written. Any other file is the user's."""

    def __init__(self, path: Path, note: Callable[[str], None] = lambda sentence: None) -> None:
        self._shown, self._path, self._note = path, unlimited(path), note
        self._removed: dict[str, os.stat_result] = {}
        self._digests: dict[str, object] = {}
        with explaining(path / LEDGER), suppress(FileNotFoundError):
            ledger = stored_object(patiently((self._path / LEDGER).read_bytes), FORMAT_VERSION, path / LEDGER)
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
        with explaining(self._shown / name), unfinished(path, _file_state(path) or self._removed.get(name)) as new:
            new.touch()
            try:
                write(new)
            except InputError as error:
                if new.name not in str(error):
                    raise
                raise InputError(
                    str(error).replace(str(new), str(self._shown / name)).replace(new.name, name)
                ) from error
            digest = patiently(partial(_digest, new))
            if digest != self._digests.get(name):
                self.remove_own(outdates)
            if digest != (found := self._digest_of(name)):
                if os.path.lexists(path) and not self._is_own(name, found):
                    self._move_aside(name)
                patiently(partial(new.replace, path))
        # If a kill comes first, the file counts as the user's, which loses nothing.
        self._record(name, digest)

    def remove_own(self, names: Iterable[str]) -> None:
        """Remove those of the files that are as a run wrote them."""
        for name in (name for name in names if name in self._digests):
            with explaining(self._shown / name):
                if self._is_own(name, self._digest_of(name)):
                    self._removed[name] = (self._path / name).stat()
                    patiently((self._path / name).unlink)
            self._record(name, None)

    def _digest_of(self, name: str) -> str | None:
        path = self._path / name
        return patiently(partial(_digest, path)) if path.is_file() else None

    def _is_own(self, name: str, digest: str | None) -> bool:
        """A run makes no links, and protects no file against writing."""
        state = _file_state(self._path / name)
        return state is not None and not is_read_only(state) and digest == self._digests.get(name)

    def _move_aside(self, name: str) -> None:
        stem, ending = split_extension(name) or os.path.splitext(name)  # noqa: PTH122
        names = (file_name(stem, f" (kept {number}){ending}") for number in itertools.count(1))
        kept = next(each for each in names if not os.path.lexists(self._path / each))
        patiently(partial((self._path / name).rename, self._path / kept))
        self._note(f"The {name} in {self._shown.name or 'the folder'} was not as a run left it, and is now {kept}.")

    def _record(self, name: str, digest: str | None) -> None:
        if digest == self._digests.get(name):
            return
        self._digests = {key: value for key, value in (self._digests | {name: digest}).items() if value is not None}
        ledger = {"format_version": FORMAT_VERSION, "files": self._digests}
        write_text(json.dumps(ledger, indent=1, sort_keys=True) + "\n", self._shown / LEDGER)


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
            check_not_an_input(path / name, by_name.get(name.casefold(), ()))
        remove_unfinished(unlimited(path), names)
        yield OutputFolder(path, note)


def stored_object(content: bytes, newest_version: int, file: Path) -> dict[str, Any]:
    """The JSON object that a run stored in `file`, or an empty one if it is damaged. A newer format is refused."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(stored, dict) or not isinstance(version := stored.get("format_version"), int):
        return {}
    if version > newest_version:
        raise InputError(
            f"{file.parent} holds a run by a newer version of SegmentComparison: update this one, choose another "
            f"output folder, or delete its {file.name}."
        )
    return stored


def _file_state(path: Path) -> os.stat_result | None:
    """None unless it is a plain file, and no link to one."""
    with suppress(FileNotFoundError):
        if stat.S_ISREG((state := path.lstat()).st_mode):
            return state
    return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
