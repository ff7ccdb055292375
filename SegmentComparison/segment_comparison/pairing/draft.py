"""A draft of a protocol's structures, from the names in a cohort and from which outlines overlap."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from segment_comparison.names import name_key, name_words, spelling_groups, tell_apart

_HELPER_WORDS = {
    *("body", "external", "patient", "outline", "couch", "table", "support", "bolus", "shell", "mask", "air"),
    *("opt", "opti", "optim", "optimisation", "optimization", "ring", "avoid", "avoidance", "tuning", "help", "helper"),
    *("dose", "isodose", "iso", "isocenter", "isocentre", "marker", "markers", "bb", "wire", "artifact", "artefact"),
    *("override", "density", "z", "zz", "x"),
}
_WHOLE_NAMES_ONLY = {"body", "external", "patient", "outline", "air", "mask"}
"""These are also words of organs, such as the vertebral body."""
_MOST_CASES_READ = 30


class Names(NamedTuple):
    """The structures of one input."""

    case: str
    is_reference: bool
    names: Sequence[str]


Overlaps = Callable[[int, int, Sequence[str], Sequence[str]], Mapping[str, str]]
"""Takes the numbers of two inputs and some names of each, and pairs those whose outlines overlap."""


class Draft(NamedTuple):
    structures: dict[str, list[str]]
    """Each with the other names that the inputs have for it."""
    by_overlap: list[str]
    """Those names that only their overlap speaks for."""
    helpers: list[str]
    unmatched: list[str]
    """What only one side has, or the protocol does not list."""


def is_helper(name: str) -> bool:
    """Whether it is named like a couch, a body outline or a volume for optimisation."""
    words = {word.rstrip("0123456789") for word in name_words(name)} - {""}
    return bool(words) and (words <= _HELPER_WORDS or bool(words & (_HELPER_WORDS - _WHOLE_NAMES_ONLY)))


def draft(inputs: Sequence[Names], declared: Mapping[str, Sequence[str]], overlaps: Overlaps) -> Draft:
    """Of the `inputs`, in which each case's reference comes first. Structures that are `declared` stay as they are."""
    known = [name for own, synonyms in declared.items() for name in (own, *synonyms)]
    uses = Counter(name for each in inputs if each.is_reference for name in each.names)
    names = [*known, *(name for name, _ in uses.most_common()), *(name for each in inputs for name in each.names)]
    groups = _Groups(dict.fromkeys(names), [each.names for each in inputs], declared)
    for own, synonyms in declared.items():
        for name in synonyms:
            groups.join(own, name, is_declared=True)
    for first, *others in spelling_groups(names):
        for name in others:
            groups.join(first, name)
    helpers = [name for name in groups.of if is_helper(name) and groups.of[name] not in declared]
    by_overlap = _join_overlapping(inputs, groups, set(helpers), overlaps)
    sides = [
        {groups.of[name] for each in inputs if each.is_reference == side for name in each.names}
        for side in (True, False)
    ]
    kept = list(declared) or [each for each in groups.of if each in sides[0] & sides[1] and each not in helpers]
    structures = {own: [name for name, group in groups.of.items() if group == own and name != own] for own in kept}
    unmatched = [
        name for name, group in groups.of.items() if name == group and name not in kept and name not in helpers
    ]
    return Draft(structures, [name for name in by_overlap if groups.of[name] in kept], helpers, unmatched)


def needed_synonyms(structure: str, names: Iterable[str]) -> list[str]:
    """Those of the `names` that do not pair with `structure`, or with each other, by themselves."""
    firsts = [group[0] for group in spelling_groups([structure, *names])][1:]
    return list({name_key(name): name for name in firsts}.values())


class _Groups:
    """Names that mean one structure. A group goes by its earliest name."""

    def __init__(self, names: Iterable[str], inputs: Iterable[Sequence[str]], declared: Iterable[str]) -> None:
        self.of = {name: name for name in names}
        self._inputs, self._declared = set(map(frozenset, inputs)), set(declared)

    def join(self, one: str, other: str, is_declared: bool = False) -> bool:
        """Unless the protocol, a side, a number or an input that has both tells them apart."""
        both = {self.of[one], self.of[other]}
        members = [name for name, group in self.of.items() if group in both]
        is_apart = both <= self._declared or any(tell_apart(name, each) for name in members for each in (one, other))
        is_apart |= any({self.of[name] for name in names} >= both for names in self._inputs)
        if len(both) < 2 or (is_apart and not is_declared):
            return False
        self.of.update(dict.fromkeys(members, next((name for name in members if name in self._declared), members[0])))
        return True


def _join_overlapping(inputs: Sequence[Names], groups: _Groups, helpers: set[str], overlaps: Overlaps) -> list[str]:
    """An input is only read if it has a name without a partner that has not been tried."""
    joined, tried, cases, first = [], set[tuple[str, str]](), set[str](), 0
    for number, each in enumerate(inputs):
        first = number if each.is_reference else first
        if each.is_reference or inputs[first].case != each.case or len(cases | {each.case}) > _MOST_CASES_READ:
            continue
        own, others = (
            [name for name in one if name not in helpers and groups.of[name] not in {groups.of[n] for n in other}]
            for one, other in ((inputs[first].names, each.names), (each.names, inputs[first].names))
        )
        if untried := {(groups.of[one], groups.of[other]) for one in own for other in others} - tried:
            tried |= untried
            cases.add(each.case)
            for one, other in overlaps(first, number, own, others).items():
                before = groups.of[one], groups.of[other]
                if groups.join(one, other):
                    joined += [name for name in before if name != groups.of[name]]
    return joined
