"""An input's segments without their shapes, and the structures that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.colours import is_colour, label_title, number_in
from segment_comparison.names import name_key, spelling_keys
from segment_comparison.pairing.labels import IGNORE, MISSED, Definition, LabelMap, Link, Member

# Slicer gives every new segment the code for "Tissue".
_UNSPECIFIC_CODES = ("SCT:85756007", "SRT:T-D0050")
Key = tuple[Literal["name", "value", "link"], str | int]
"""Equal for parts that are the same structure by name, by label value, or by one row of a mapping."""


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
    table: LabelMap | None = None
    """The dataset.json that belongs to the file."""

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
        """The segments of that name in any spelling. If there are several, those that are spelled most like it."""
        alike = self._by_name.get(name_key(name), [])
        alike = alike or sorted({index for key in spelling_keys(name) for index in self._by_spelling.get(key, ())})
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
    def _by_spelling(self) -> dict[object, list[int]]:
        found: dict[object, list[int]] = {}
        for index, entry in enumerate(self.entries):
            for key in spelling_keys(entry.name) if entry.name else ():
                found.setdefault(key, []).append(index)
        return found

    @cached_property
    def _by_label(self) -> dict[int | None, list[int]]:
        found: dict[int | None, list[int]] = {}
        for index, entry in enumerate(self.entries):
            found.setdefault(entry.label, []).append(index)
        return found


def describe(segmentation: Segmentation) -> Listing:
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
    return Listing(segmentation.source, tuple(entries), segmentation.identity)


class Part(NamedTuple):
    key: Key
    title: str
    members: tuple[int, ...]
    """Positions in the listing. There are none if a label table names a value that this input does not use."""
    code: str | None = None
    lacking: tuple[str, ...] = ()
    """Names in the label table that belong to the structure, and that this input does not have."""
    rivals: tuple[str, ...] = ()
    """Segments that have a label value of the union, under a name that the table does not know."""


def parts_of(
    listing: Listing, label_map: LabelMap | None, is_reference: bool, wanted: Sequence[str] = ()
) -> list[Part]:
    """What the label map says, in its order, and then every segment that it does not use or that is `wanted`."""
    parts: list[Part] = []
    kept: set[int] = set()
    if label_map is not None:
        linked = [_linked(listing, label_map, n, link, is_reference) for n, link in enumerate(label_map.links)]
        taken = {index for part in linked if part for index in part.members}
        defined = [_defined(listing, label_map, definition) for definition in label_map.definitions]
        parts = [part for part in linked if part]
        parts += [part for part in defined if part and not (len(part.members) == 1 and part.members[0] in taken)]
        # A member of a union keeps a row of its own if the table names it too.
        names = [*(each.name for each in label_map.definitions), *wanted]
        ready_made = {index for name in names for index in listing.named(name)} - taken
        defined_here = {part.key for part in parts}
        kept = {index for index in ready_made if ("name", name_key(listing.entries[index].title)) not in defined_here}
    used = {index for part in parts for index in part.members} - kept
    used.update(ignored_in(listing, label_map))
    for index, entry in enumerate(listing.entries):
        if index in used:
            continue
        if entry.name:
            parts.append(Part(("name", name_key(entry.name)), entry.name, (index,), entry.code))
        elif not (entry.is_empty and listing.has_names):
            parts.append(Part(("value", entry.label or 0), entry.title, (index,), entry.code))
    return parts


def ignored_in(listing: Listing, label_map: LabelMap | None) -> list[int]:
    """The positions of the segments that mark what nobody annotated, by their name or by the table's value."""
    value = label_map.ignored if label_map else None
    named = [index for index in listing.named(IGNORE) if value is not None or listing.entries[index].name == IGNORE]
    numbered = [] if value is None else listing.numbered(value)
    return named + [index for index in numbered if not listing.entries[index].name]


def _defined(listing: Listing, label_map: LabelMap, definition: Definition) -> Part | None:
    key = name_key(definition.name)
    includes_itself = any(name_key(word) == key for each in definition.members for word in str(each).split("+"))
    if listing.named(definition.name) and not includes_itself:
        return None  # the input has the structure ready made
    found = [_look_up(listing, label_map, member, by_label=False) for member in definition.members]
    part = _part(("name", key), definition.name, definition.code, found)
    if part is None or not part.lacking:
        return part
    lacking = [member for member, (positions, _) in zip(definition.members, found, strict=True) if positions is None]
    holders = [index for member in lacking if isinstance(member, int) for index in listing.numbered(member)]
    names = (listing.entries[index].title for index in holders if index not in part.members)
    return part._replace(rivals=tuple(name for name in names if name_key(name) not in label_map.by_name))


def _linked(listing: Listing, label_map: LabelMap, number: int, link: Link, is_reference: bool) -> Part | None:
    members = link.reference if is_reference else link.test
    found = [_look_up(listing, label_map, member, by_label=True) for member in members]
    is_drawn = link.reference not in ((), (MISSED,))
    title = link.name or " + ".join(
        _title(listing, label_map, member, is_own=is_reference or not is_drawn)
        for member in (link.reference if is_drawn else link.test)
    )
    return _part(("link", number), title, None, found)


def _title(listing: Listing, label_map: LabelMap, member: Member, is_own: bool) -> str:
    own = listing.find(member) if is_own else []
    if len(own) == 1 and (listing.entries[own[0]].name or isinstance(member, str)):
        return listing.entries[own[0]].title
    if isinstance(member, str):
        return member
    return label_map.by_value[member].name if member in label_map.by_value else label_title(member)


_Found = tuple[list[int] | None, list[str]]
"""Positions, or None if the input cannot have such a segment; and the names that were looked for in vain."""


def _part(key: Key, title: str, code: str | None, found: list[_Found]) -> Part | None:
    if all(positions is None for positions, _ in found):
        return None
    indices = sorted({index for positions, _ in found for index in positions or ()})
    return Part(key, title, tuple(indices), code, tuple(name for _, names in found for name in names))


def _look_up(listing: Listing, label_map: LabelMap, member: Member, by_label: bool) -> _Found:
    """`by_label` lets a value mean a named segment, which only a mapping that is written for that side may do."""
    if isinstance(member, int):
        return _look_up_value(listing, label_map, member, by_label)
    if positions := listing.find(member):
        return positions, []
    if name_key(member) == MISSED:
        return [], []
    definition = label_map.by_name.get(name_key(member))
    if definition and listing.has_numbers and all(isinstance(each, int) for each in definition.members):
        part = _defined(listing, label_map, definition)
        return (list(part.members), list(part.lacking)) if part else (None, [member])
    if "+" not in member:
        return None, [member]
    words = [word.strip() for word in member.split("+") if word.strip()]
    found = [_look_up(listing, label_map, int(word) if word.isdecimal() else word, by_label) for word in words]
    part = _part(("name", member), member, None, found)
    return (list(part.members), list(part.lacking)) if part else (None, [member])


def _look_up_value(listing: Listing, label_map: LabelMap, value: int, by_label: bool) -> _Found:
    positions = listing.numbered(value)
    if not listing.has_names or (by_label and positions):
        return positions, []
    if positions and not listing.entries[positions[0]].name:
        return positions, []
    definition = label_map.by_value.get(value)
    named = listing.named(definition.name) if definition else []
    if named or (listing.has_numbers and not positions):
        return named, []
    return None, [definition.name if definition else str(value)]
