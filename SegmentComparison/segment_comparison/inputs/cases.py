"""The cases in a folder, and which case of one folder goes with which case of another."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats import split_extension
from segment_comparison.inputs.sources import Source
from segment_comparison.names import listed, name_key
from segment_comparison.paths import expanded

REFERENCE = ""
"""The side of a batch's reference, which no method can be called."""

_REFERENCE_WORDS = {"gt", "ref", "reference", "truth", "groundtruth", "manual"}
_TEST_WORDS = {"pred", "prediction", "predicted", "auto", "automatic"}
_MARKERS = _REFERENCE_WORDS | _TEST_WORDS | {"seg", "segmentation", "segmentations", "mask", "masks", "label", "labels"}
_SEPARATORS = r"[\s_.\-]+"
_MARKER = "|".join(sorted(_MARKERS))
_AFFIXES = re.compile(rf"^(?:(?:{_MARKER}){_SEPARATORS})+|(?:{_SEPARATORS}(?:{_MARKER}))+$", re.IGNORECASE)
_CHANNEL = "_0000"

T = TypeVar("T")
Cases = str | os.PathLike[str] | Mapping[Any, Source]
"""A folder, or a mapping of case names to sources."""


@dataclass(frozen=True, eq=False)
class Item:
    """One segmentation of one case."""

    case: str
    side: str
    """`REFERENCE`, a method or a rater."""
    source: Source
    run: str = ""
    is_algorithm: bool = False
    not_annotated: tuple[str, ...] = ()
    """Structures that nobody looked for, and that are therefore not scored."""
    problem: str = ""
    """Why there is nothing to read, if that is known beforehand."""

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @cached_property
    def identity(self) -> str | None:
        """That of the segmentation that reading it gives."""
        return os.path.realpath(self.path) if self.path else getattr(self.source, "identity", None)


def located(source: Source, base: Path = Path()) -> Source:
    """A path made absolute, so that a worker finds it whatever its working folder. Other sources stay as they are."""
    if not isinstance(source, str | os.PathLike):
        return source
    return (base / expanded(source)).absolute()


def items_of(cases: Cases, side: str, run: str = "") -> dict[str, Item]:
    """By a key that is equal for the spellings of one case, in natural order."""
    found: dict[str, list[tuple[str, Source]]] = {}
    words = set() if run else _REFERENCE_WORDS if side == REFERENCE else _TEST_WORDS
    if isinstance(cases, Mapping):
        named = [(str(name), located(each)) for name, each in cases.items()]
    else:
        named = _in(cases, words)
    for name, source in sorted(_without_other_side(named, words), key=lambda each: natural_order(each[0])):
        found.setdefault(_case_key(name), []).append((name, source))
    has_channel = len(found) > 1 and all(_unmarked(each[0][0]).endswith(_CHANNEL) for each in found.values())
    items = {}
    for key, candidates in found.items():
        (name, source), *others = chosen = [each for each in candidates if words & _marks(each[0])] or candidates
        if not isinstance(cases, Mapping):
            name = _unmarked(name).removesuffix(_CHANNEL if has_channel else "")
        rivals = listed(each.name if isinstance(each, Path) else stem for stem, each in chosen)
        problem = f"Several files could be the case {name} ({rivals}): keep one, or use a manifest." if others else ""
        items[key] = Item(name, side, source, run, problem=problem)
    return items


def named_folders(folders: Sequence[Cases]) -> dict[str, Cases]:
    """Each folder under the shortest end of its path that tells it from the others."""
    paths = [None if isinstance(each, Mapping) else Path(os.path.normpath(located(each))) for each in folders]
    for depth in (1, 2, 3):
        names = ["/".join(path.parts[1:][-depth:]) if path else f"test {n}" for n, path in enumerate(paths, 1)]
        if len(set(names)) == len(names):
            return dict(zip(names, folders, strict=True))
    raise InputError(f"The folders {listed(names)} cannot be told apart: give each once, or name them as NAME=FOLDER.")


def natural_order(name: str) -> list[tuple[int, str]]:
    """Puts p2 before p10."""
    return [(len(part.lstrip("0")) if i % 2 else 0, part) for i, part in enumerate(re.split(r"(\d+)", name))]


def _in(given: str | os.PathLike[str], words: set[str]) -> list[tuple[str, Path]]:
    folder = located(given)
    if not isinstance(folder, Path):
        raise InputError(f"A {type(given).__name__} holds no cases: give a folder, or a dict of case names to inputs.")
    try:
        visible = _visible(folder)
        found = [(parts[0], path) for path in visible if not path.is_dir() and (parts := split_extension(path.name))]
        # A .seg.vtm file keeps its pieces in a folder of its own name.
        pieces = {path.stem for _, path in found if path.suffix == ".vtm"}
        contents = {path: _contents(path) for path in visible if path.is_dir() and path.name not in pieces}
    except OSError as error:
        raise InputError(f"{error.filename} cannot be listed ({error.strerror}): name a folder of cases.") from None
    own_side = {path for _, path in _without_other_side([each for own in contents.values() for each in own], words)}
    for case_folder, own in contents.items():
        if chosen := _case_in(case_folder, {path: stem for stem, path in own if path in own_side}, len(own)):
            found.append((case_folder.name, chosen))
    if not found:
        raise InputError(f"{given} holds no cases: name a folder with one segmentation file or one folder per case.")
    return found


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _contents(folder: Path) -> list[tuple[str, Path]]:
    """The segmentation files by their stems, and the folders."""
    entries = ((split_extension(path.name), path) for path in _visible(folder))
    return [(parts[0] if parts else path.name, path) for parts, path in entries if parts or path.is_dir()]


def _case_in(folder: Path, stems: Mapping[Path, str], count: int) -> Path | None:
    """The segmentation in a case's own folder, which may hold the image too, or else the folder of organs.

    `stems` are those of the folder's `count` entries that are not the other side's.
    """
    files = {path: parts for path in stems if (parts := split_extension(path.name))}
    own = [path for path, stem in stems.items() if _case_key(stem) == _case_key(folder.name)]
    for candidates in (
        [path for path, (_, extension) in files.items() if extension.startswith(".seg.")],
        [path for path, stem in stems.items() if name_key(stem) in _MARKERS],
        [path for path in own if _AFFIXES.search(stems[path])],
        own if len(stems) == 1 else [],
    ):
        if len(candidates) == 1:
            return candidates[0]
    return folder if files and len(stems) == count else None


def _unmarked(stem: str) -> str:
    return _AFFIXES.sub("", stem) or stem


def _case_key(stem: str) -> str:
    """Separators are kept apart from digits, so that p1_1 is never p11."""
    name = _unmarked(unicodedata.normalize("NFC", stem))
    while name.endswith(_CHANNEL):
        name = _unmarked(name.removesuffix(_CHANNEL))
    return re.sub(_SEPARATORS, "_", name.casefold())


def _marks(stem: str) -> set[str]:
    """The words at either end of a name, or the whole name, that say what a file is."""
    stem = stem.casefold().removesuffix(_CHANNEL)
    return {*re.split(_SEPARATORS, " ".join(_AFFIXES.findall(stem))), _unmarked(stem)} & _MARKERS


def _without_other_side(named: list[tuple[str, T]], words: set[str]) -> list[tuple[str, T]]:
    """Where names such as p1_gt and p1_pred tell the sides apart, p2_gt never stands in for an absent p2_pred."""
    marks = [_marks(name) for name, _ in named]
    if not any(words & each for each in marks):
        return named
    others = (_REFERENCE_WORDS | _TEST_WORDS) - words
    return [each for each, own in zip(named, marks, strict=True) if own & words or not own & others]
