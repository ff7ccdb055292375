"""What `labels=` says: names for label values, unions, and pairs made by hand."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.inputs.colours import colour_in
from segment_comparison.inputs.structures.listing import IGNORE, number_in
from segment_comparison.names import name_key

Member = str | int
"""A segment's name or ID, or a label value."""

HandMadePair = tuple[Member | None, Member | None]

MISSED = "missed"
"""In a mapping, it stands for a segment that one side should have drawn and did not."""

_BACKGROUND_NAMES = {"background", "bg", "clearlabel", "none", "unlabeled", "unlabelled", "unknown"}
_VALUE = r"[0-9]{1,18}(?:\.0*)?"
_VALUES = re.compile(rf"[\[(]?\s*-?{_VALUE}(?:[\s+,;&|]+{_VALUE})*[\s,]*[\])]?")
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+[0-9]{2}")


@dataclass(frozen=True)
class Definition:
    """A structure that is the same labels, or the same union of named segments, in every input."""

    name: str
    members: tuple[Member, ...]
    code: str | None = None


@dataclass(frozen=True)
class Link:
    """What to compare in the reference with what in the test. A side without members leaves the other unpaired."""

    reference: tuple[Member, ...]
    test: tuple[Member, ...]
    name: str | None = None


@dataclass(frozen=True)
class LabelMap:
    definitions: tuple[Definition, ...] = ()
    links: tuple[Link, ...] = ()
    ignored: int | None = None
    """The label value for voxels that nobody annotated."""
    is_colour_table: bool = False
    """A colour table lists all that could be drawn. Other tables list what the user wants to see, drawn or not."""

    @cached_property
    def by_name(self) -> dict[str, Definition]:
        return {name_key(definition.name): definition for definition in self.definitions}

    @cached_property
    def by_value(self) -> dict[int, Definition]:
        """The definitions that name one label value."""
        single = (each for each in self.definitions if len(each.members) == 1)
        return {each.members[0]: each for each in single if isinstance(each.members[0], int)}

    @cached_property
    def values(self) -> frozenset[int]:
        """Every label value that belongs to a structure. A mapping of 0 to 0 does not make 0 one."""
        links = (each for each in self.links if each.name or {*each.reference, *each.test} != {0})
        members = [each.members for each in self.definitions] + [each.reference + each.test for each in links]
        return frozenset(member for group in (*members, [self.ignored]) for member in group if isinstance(member, int))

    @cached_property
    def renumbers(self) -> bool:
        """Whether it shows that a label value means different things on the two sides."""
        return any(
            link.reference != link.test and {type(link.reference[0]), type(link.test[0])} == {int}
            for link in self.links
            if link.reference and link.test
        )


def label_map_of(definitions: Iterable[Definition], links: Iterable[Link] = ()) -> LabelMap:
    """Without the background, and with the rows that share a name joined into one union."""
    joined: dict[str, Definition] = {}
    for each in definitions:
        first = joined.get(name_key(each.name), each)
        members = _distinct(first.members, each.members)
        if members and not _is_background(each.name, members):
            joined[name_key(each.name)] = Definition(first.name, members, first.code)
    linked: dict[str | Link, Link] = {}
    for link in links:
        key = name_key(link.name) if link.name else link
        before = linked.get(key, link)
        reference, test = _distinct(before.reference, link.reference), _distinct(before.test, link.test)
        if (reference or test) and not _is_background(link.name or "", reference + test):
            linked[key] = Link(reference, test, before.name)
    ignored = joined.pop(IGNORE).members if IGNORE in joined else (None,)
    if len(ignored) > 1 or isinstance(ignored[0], str):
        raise InputError(f"In labels, {IGNORE!r} stands for {list(ignored)}: give it one label value.")
    return LabelMap(tuple(joined.values()), tuple(linked.values()), ignored[0])


def without_zero(definitions: Iterable[Definition]) -> LabelMap:
    """For colour tables and nnU-Net, where 0 is the background whatever it is called."""
    return label_map_of(replace(each, members=tuple(filter(None, each.members))) for each in definitions)


def from_dict(labels: Mapping[Any, Any]) -> LabelMap:
    definitions, links = [], []
    for key, value in labels.items():
        if isinstance(value, Mapping):
            if value.keys() != {"reference", "test"}:
                raise InputError(f"In labels, {key!r} has the keys {list(value)}: give 'reference' and 'test'.")
            links.append(Link(members_of(value["reference"]), members_of(value["test"]), str(key)))
            continue
        left, right = members_of(key), members_of(value)
        if (MISSED,) in (left, right):
            links.append(Link(left, right))
        elif _is_one_name(left) and right and (len(right) > 1 or isinstance(right[0], int) or " + " in right[0]):
            definitions.append(Definition(str(left[0]), right))
        elif _is_one_name(right) and left and (len(left) > 1 or isinstance(left[0], int)):
            definitions.append(Definition(str(right[0]), left))
        else:
            links.append(Link(left, right))
    return label_map_of(definitions, links)


def members_of(value: object) -> tuple[Member, ...]:
    """A label value, a colour, a name, a list of these, or text such as `1 + 2 + 4`."""
    if value is None:
        return ()
    if isinstance(value, str):
        text = value.strip()
        # NumPy writes 1.0e+00, whose plus is no union, and Japanese keyboards type wide digits.
        plain = _WITH_EXPONENT.sub(lambda found: f"{Decimal(found[0]):f}", unicodedata.normalize("NFKC", text))
        if _VALUES.fullmatch(plain):
            return tuple(int(number) for number in re.findall(r"(-?[0-9]+)(?:\.0*)?", plain))
        if (colour := colour_in(text)) is not None:
            return (colour,)
        return (text,) if text else ()
    if isinstance(value, Real) and float(value).is_integer():
        return (int(float(value)),)
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return tuple(member for each in value for member in members_of(each))
    raise InputError(f"In labels, {value!r} is neither a whole label value nor a name: give one, or a list of them.")


def hand_made(pairs: Iterable[HandMadePair]) -> LabelMap:
    """Pairs of a reference and a test segment, for `labels=`. None leaves the other unpaired; MISSED scores it."""
    return label_map_of((), (Link(members_of(reference), members_of(test)) for reference, test in pairs))


def mapping_csv(pairs: Iterable[HandMadePair]) -> str:
    """The same pairs as the text of a file that `labels=` reads."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("reference", "test"))
    # The apostrophe keeps a spreadsheet from running a name, and the table reader takes it off again.
    writer.writerows([f"'{each}" if str(each).startswith(tuple("=+-@")) else each for each in pair] for pair in pairs)
    return text.getvalue()


def _is_one_name(members: tuple[Member, ...]) -> bool:
    return len(members) == 1 and isinstance(members[0], str) and number_in(members[0]) is None


def _distinct(*groups: tuple[Member, ...]) -> tuple[Member, ...]:
    return tuple(dict.fromkeys(member for group in groups for member in group))


def _is_background(name: str, members: tuple[Member, ...]) -> bool:
    return set(members) == {0} and name_key(name) in _BACKGROUND_NAMES
