"""A run's output folder, in which only what a run wrote, and nobody has changed since, is replaced or removed."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.outputs.files import replacing

LEDGER = ".written.json"
FORMAT_VERSION = 1
_BEING_WRITTEN = ""


class OutputFolder:
    """A ledger in the folder holds the digest of each file as it was written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.moved: dict[str, str] = {}
        """The new names of the user's files that were in the way."""
        try:
            ledger = json.loads((path / LEDGER).read_bytes())
        except (OSError, ValueError):
            ledger = {}  # and so every file is the user's
        check_format_version(ledger, FORMAT_VERSION, path)
        self._digests: dict[str, str] = ledger.get("files", {})

    def write(self, name: str, write: Callable[[Path], None]) -> bool:
        """Whether it differs from the file that was written before. `write` must leave a whole file or none."""
        path, earlier = self._path / name, self._digests.get(name)
        aside = self._move_aside(path) if path.is_file() and not self._is_own(name) else None
        self._record(name, _BEING_WRITTEN)
        try:
            write(path)
        except BaseException:
            with suppress(OSError, InputError):
                if aside:
                    aside.rename(path)
                self._record(name, earlier)
            raise
        self._record(name, digest := _digest(path))
        if aside and _digest(aside) == digest:
            aside.unlink()
        elif aside:
            self.moved[name] = aside.name
        return digest != earlier

    def remove_own(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name in self._digests):
            try:
                if self._is_own(name):
                    (self._path / name).unlink(missing_ok=True)
            except OSError as error:
                raise _in_the_way(self._path / name, error) from error
            self._record(name, None)

    def _is_own(self, name: str) -> bool:
        return name in self._digests and self._digests[name] in (_BEING_WRITTEN, _digest(self._path / name))

    def _move_aside(self, path: Path) -> Path:
        names = (path.with_stem(f"{path.stem} (kept {number})") for number in itertools.count(1))
        try:
            return path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise _in_the_way(path, error) from error

    def _record(self, name: str, digest: str | None) -> None:
        self._digests = {key: value for key, value in (self._digests | {name: digest}).items() if value is not None}
        with replacing(self._path / LEDGER) as temporary:
            ledger = {"format_version": FORMAT_VERSION, "files": self._digests}
            temporary.write_text(json.dumps(ledger, indent=1, sort_keys=True) + "\n", "utf-8")


def check_format_version(stored: Mapping[str, Any], newest: int, folder: Path) -> None:
    if stored.get("format_version", 0) > newest:
        raise InputError(
            f"{folder} holds a run by a newer version of SegmentComparison: update this one, or choose another "
            "output folder."
        )


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def _in_the_way(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} is in the way ({error.strerror}): close the program that has it open, or move it.")
