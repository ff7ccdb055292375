"""Paths as users type them, and as file systems take them."""

import hashlib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

LONGEST_NAME_BYTES = 255
_NOT_IN_FILE_NAMES = re.compile(r'^\.|[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise for a file named like ~name."""
    if sys.platform == "win32" and Path(path).parts[:1] != ("~",):
        return Path(path)  # Windows would take ~name for a user's folder, even if there is no such user
    return Path(os.path.expanduser(path))  # noqa: PTH111


def resolved(path: Path) -> Path:
    """Absolute and without links, for comparing and never for showing. Some of Windows' drives cannot resolve."""
    try:
        return Path(os.path.realpath(path))
    except OSError:
        return path.absolute()


def unlimited(path: Path) -> Path:
    """The same place, in the spelling to which Windows' limit of 260 characters does not apply."""
    if sys.platform == "win32":
        full = os.path.abspath(path)  # noqa: PTH100 (this spelling must not hold "..")
        if not full.startswith(("\\\\?\\", "\\\\.\\")):
            return Path(f"\\\\?\\UNC{full[1:]}" if full.startswith("\\\\") else f"\\\\?\\{full}")
    return path


def file_name(stem: str, ending: str, *, marked: bool = False) -> str:
    """A name for a file that every system accepts.

    Parameters
    ----------
    stem
        Any text, such as a case's name. It is changed only if it has to be.
    ending
        What follows the stem unchanged, such as ".png".
    marked
        Adds a code that tells the name from those of other stems. A stem that has to be cut always gets it.
    """
    legal = _NOT_IN_FILE_NAMES.sub("_", stem)
    if _WINDOWS_DEVICE.match(legal):
        legal = f"seg_{legal}"  # which a batch still takes for the same case
    if marked or len((legal + ending).encode()) > LONGEST_NAME_BYTES:
        ending = f"-{hashlib.sha256(ascii(stem).encode()).hexdigest()[:8]}{ending}"
    return legal.encode()[: LONGEST_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def file_names(stems: Iterable[str], ending: str) -> dict[str, str]:
    """A `file_name` for each of the `stems`. They differ in more than letter case, which Windows and macOS ignore."""
    names = {stem: file_name(stem, ending) for stem in stems}
    counts = Counter(name.casefold() for name in names.values())
    return {
        stem: file_name(stem, ending, marked=True) if counts[name.casefold()] > 1 else name
        for stem, name in names.items()
    }


def absolute(path: str | os.PathLike[str]) -> str:
    """Without following links, whose targets may be named after patients."""
    return os.path.abspath(expanded(path))  # noqa: PTH100


def absolute_source(source: Any, base: Path = Path()) -> Any:
    """A path made absolute, so that a worker finds it whatever its working folder. Other sources stay as they are."""
    if not isinstance(source, str | os.PathLike):
        return source
    return (base / expanded(source)).absolute()


def relative_path(path: Path, folder: Path) -> str | None:
    """The way from `folder` to `path`, which still holds when both move together. None if they are on two drives."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return None
