"""An input's segments without their shapes."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.colours import colour_in, is_colour, label_title
from segment_comparison.names import name_key
from segment_comparison.paths import expanded

IGNORE = "ignore"
"""The name, as nnU-Net writes it, of the label for voxels that nobody annotated."""

_NUMBERED = re.compile(r"(?:segment[\s_-]*)?([0-9]{1,18})", re.IGNORECASE)
# Slicer gives every new segment the code for "Tissue".
_UNSPECIFIC_CODES = ("SCT:85756007", "SRT:T-D0050")


class Entry(NamedTuple):
    name: str | None
    """None also where the segment is called `Segment_N`."""
    label: int | None
    """The label value, or the N of `Segment_N`."""
    id: str | None
    code: str | None
    is_empty: bool
    header_name: str | None = None
    """What the header of a label map, such as TotalSegmentator's, calls the value."""

    @property
    def handle(self) -> str | int:
        """What a mapping calls it."""
        label = self.label or 0
        return self.name or (label_title(label) if is_colour(label) else label)

    @property
    def title(self) -> str:
        return str(self.handle)


@dataclass(frozen=True)
class Listing:
    source: str
    entries: tuple[Entry, ...]
    identity: str | None = None
    """A node's ID, or a file's absolute path."""

    @cached_property
    def has_names(self) -> bool:
        return any(entry.name and entry.name != IGNORE for entry in self.entries)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether label values stand for structures in it, which they still do after some segments were renamed."""
        return not self.has_names or any(not entry.name and not entry.is_empty for entry in self.entries)

    @cached_property
    def values(self) -> dict[int, Entry]:
        """The segments without a name."""
        return {entry.label: entry for entry in self.entries if not entry.name and entry.label is not None}

    def named(self, name: str) -> list[int]:
        """The segments of that name, or those spelled exactly so if there are several."""
        alike = self._by_name.get(name_key(name), [])
        return [index for index in alike if self.entries[index].name == name] or alike

    def numbered(self, label: int) -> list[int]:
        """The segments with that label value. Those without a name come before those with one."""
        alike = self._by_label.get(label, [])
        return [index for index in alike if not self.entries[index].name] or alike

    def find(self, wanted: str | int) -> list[int]:
        """The segments that an ID, a name or a label value means."""
        if isinstance(wanted, int):
            return self.numbered(wanted)
        if wanted in self._by_id:
            return [self._by_id[wanted]]
        number = number_in(wanted)
        if number is None:
            return self.named(wanted)
        return [index for index in self.numbered(number) if wanted.isdigit() or not self.entries[index].name]

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {entry.id: index for index, entry in enumerate(self.entries) if entry.id}

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, entry in enumerate(self.entries):
            if entry.name:
                found.setdefault(name_key(entry.name), []).append(index)
        return found

    @cached_property
    def _by_label(self) -> dict[int | None, list[int]]:
        found: dict[int | None, list[int]] = {}
        for index, entry in enumerate(self.entries):
            found.setdefault(entry.label, []).append(index)
        return found


def describe(segmentation: Segmentation, source: object = None) -> Listing:
    """`source` is what the segmentation was read from. A path is kept as given, since a link has neighbours too."""
    entries = []
    for position, segment in enumerate(segmentation.segments, 1):
        name, label = (segment.name or "").strip() or None, segment.label
        number = number_in(name) if name else None
        if number is not None:
            name, label = None, number
        elif name is None and label is None:
            label = position
        code = None if segment.code in _UNSPECIFIC_CODES else segment.code
        header_name = segment.id if segment.name is None and segment.label is not None else None
        entries.append(Entry(name, label, segment.id, code, not segment.shape, header_name))
    identity = absolute(source) if isinstance(source, str | os.PathLike) else segmentation.identity
    return Listing(segmentation.source, tuple(entries), identity)


def absolute(path: str | os.PathLike[str]) -> str:
    """Without following links, whose targets may be named after patients."""
    return os.path.abspath(expanded(path))  # noqa: PTH100


def number_in(name: str) -> int | None:
    """The N of `Segment_N` or of a bare number, or the label value of a colour such as `#ff0000`."""
    numbered = _NUMBERED.fullmatch(name.strip())
    return int(numbered[1]) if numbered else colour_in(name)
