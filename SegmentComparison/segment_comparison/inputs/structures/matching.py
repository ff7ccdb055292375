"""The rows of one pair of inputs, under what is known of the whole run."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from segment_comparison.errors import InputError
from segment_comparison.inputs.structures.label_map import MISSED, HandMadePair
from segment_comparison.inputs.structures.listing import IGNORE, Listing
from segment_comparison.inputs.structures.parts import Key, Part
from segment_comparison.inputs.structures.run import Run, Structure, binary_forms
from segment_comparison.names import listed, name_key

NO_SEGMENT = "(no segment)"
"""The name of the one row of two empty inputs."""

_MOST_GUESSES_SHOWN = 200
_LEFT_AND_RIGHT = {"SCT:7771000", "SCT:24028007"}
_Side = tuple[Listing, list[Part]]


class Match(NamedTuple):
    """A pair, with each side as positions in its listing. Several positions are a union."""

    name: str
    reference: tuple[int, ...]
    test: tuple[int, ...]
    unpaired: bool = False
    notes: tuple[str, ...] = ()


class MappingNeededError(InputError):
    """The inputs do not say which segment goes with which. `pairs` is a mapping for the user to edit."""

    def __init__(self, message: str, pairs: Sequence[HandMadePair]) -> None:
        super().__init__(message, pairs)
        self.pairs = pairs

    def __str__(self) -> str:
        return str(self.args[0])


def match(reference: Listing, test: Listing, run: Run) -> list[Match]:
    """One match per structure of the run, except for unpaired names that neither input has."""
    first, second = parts_by_structure(reference, run, True), parts_by_structure(test, run, False)
    _check_names_against_values(reference, test, run, bool(first.keys() & second.keys() & run.structures.keys()))
    _check_binary_mask(reference, test, run)
    values_pair = _number_alike(reference, test)
    hides = _may_hide_values(reference, first, test, run), _may_hide_values(test, second, reference, run)
    matches = []
    for key, structure in run.structures.items():
        sides = (reference, first.get(key, [])), (test, second.get(key, []))
        parts = [*sides[0][1], *sides[1][1]]
        is_scored, doubt = structure.is_shared, _doubt(sides)
        if key[0] == "value" and all(part.key == key for part in parts):
            is_hidden = any(may_hide and not own for may_hide, (_, own) in zip(hides, sides, strict=True))
            is_scored = is_scored and values_pair and not is_hidden
        is_scored = is_scored and not doubt
        if len(sides[0][1]) > 1 or len(sides[1][1]) > 1:
            matches += _duplicates(structure, sides)
        elif is_scored or any(part.members for part in parts):
            members = [own[0].members if own else () for _, own in sides]
            notes = _notes(run, sides) if is_scored else (doubt or _why_unpaired(key, structure, sides),)
            matches.append(Match(structure.name, members[0], members[1], not is_scored, notes))
    return matches or [Match(NO_SEGMENT, (), ())]


def parts_by_structure(listing: Listing, run: Run, is_reference: bool) -> dict[Key, list[Part]]:
    """More than one part for a key means that the input has duplicate names."""
    found: dict[Key, list[Part]] = {}
    for part in run.parts(listing, is_reference):
        others = found.setdefault(run.key(part), [])
        if part.members or not others:
            others[:] = [*(other for other in others if other.members), part]
    return found


def _check_names_against_values(reference: Listing, test: Listing, run: Run, anything_pairs: bool) -> None:
    named, unnamed = (reference, test) if reference.has_names else (test, reference)
    if anything_pairs or not named.has_names or unnamed.has_names or run.label_map_for(unnamed):
        return
    if all(entry.is_empty for entry in unnamed.entries):
        return
    raise mapping_needed(reference, test, {})


def mapping_needed(reference: Listing, test: Listing, guess: dict[int, int]) -> MappingNeededError:
    """For names against label values. `guess` takes positions in the reference to positions in the test."""
    first, second = ([entry.handle for entry in side.entries] for side in (reference, test))
    left_over = [member for number, member in enumerate(second) if number not in guess.values()]
    # A test segment that is left over may be the partner that seems to be missed.
    no_partner = None if left_over else MISSED
    pairs: list[HandMadePair] = [(own, second[guess[n]] if n in guess else no_partner) for n, own in enumerate(first)]
    named, unnamed = (reference, test) if reference.has_names else (test, reference)
    shown = {
        one: other
        for one, other in (pair[::-1] if named is reference and pair[1] != MISSED else pair for pair in pairs)
        if one is not None and other is not None
    }
    example = f" Or check and edit this guess from their overlap: labels={shown}."
    return MappingNeededError(
        f"{named.source} has names ({listed((entry.title for entry in named.entries), 8)}) but {unnamed.source} has "
        f"only label values ({listed((entry.title for entry in unnamed.entries), 8)}): give --labels a colour table, "
        "a dataset.json or a CSV with the columns value and name." + example * (0 < len(guess) <= _MOST_GUESSES_SHOWN),
        [*pairs, *((None, member) for member in left_over)],
    )


def _check_binary_mask(reference: Listing, test: Listing, run: Run) -> None:
    """Where 1, 255 and a colour have not been taken for one structure, each would be scored as wholly wrong."""
    if run.aliases or (run.label_map and run.label_map.links) or not (reference.values and test.values):
        return
    first, second = binary_forms(reference.values), binary_forms(test.values)
    coloured, plain = (reference, test) if "colour" in first else (test, reference)
    mixes_colours = ("colour" in first) != ("colour" in second) and plain.values.keys() - coloured.values.keys()
    mixes_forms = first and second and first != second and not reference.values.keys() & test.values.keys()
    if mixes_colours or (mixes_forms and not run.tells_binary_apart):
        own, other = ([entry.handle for entry in side.values.values()] for side in (reference, test))
        raise InputError(
            f"{reference.source} has the labels {listed(map(str, own), 8)}, and {test.source} has "
            f"{listed(map(str, other), 8)}. Say which goes with which in --labels, "
            f"such as labels={ {own[0]: other[0]} }."
        )


def _number_alike(reference: Listing, test: Listing) -> bool:
    """False if a name has different label values in the two, which shows that they were drawn in different orders."""
    if not (reference.has_numbers and test.has_numbers):
        return True
    first, second = (
        {(name_key(each.name), each.label) for each in side.entries if each.name and each.label is not None}
        for side in (reference, test)
    )
    names = ({name for name, _ in first} & {name for name, _ in second}) - {IGNORE}
    return not any(name in names for name, _ in first ^ second)


def _may_hide_values(listing: Listing, parts: dict[Key, list[Part]], other: Listing, run: Run) -> bool:
    """Whether a numbered segment that the input lacks may be there all the same, under a name."""
    if not listing.has_numbers and not other.has_names and other.entries:
        return True
    lone = (part for key in parts.keys() & run.lone_names for part in parts[key])
    return any(listing.entries[index].name for part in lone for index in part.members)


def _doubt(sides: tuple[_Side, _Side]) -> str:
    """Why two parts of one name or number may not be one structure, or empty text."""
    for listing, parts in sides:
        if parts and parts[0].rivals:
            return (
                f"In {listing.source}, a label value of this union belongs to {listed(map(repr, parts[0].rivals))}, "
                "so it is not scored: give that name its value in the labels, or give the union by names."
            )
    codes = [parts[0].code for _, parts in sides if parts and parts[0].code]
    if len(set(codes)) < 2:
        return ""
    first, second = (set(code.split("+")) for code in codes)
    if first ^ second >= _LEFT_AND_RIGHT or all(parts[0].key[0] == "value" for _, parts in sides):
        return f"The terminology codes differ ({' and '.join(codes)}), so it is not scored: pair it with labels=."
    return ""


def _duplicates(structure: Structure, sides: tuple[_Side, _Side]) -> list[Match]:
    listing, parts = max(sides, key=lambda side: len(side[1]))
    note = (
        f"{listing.source} has {len(parts)} segments called {parts[0].title!r}, so none is scored: rename them, "
        "or choose one by its ID or label value."
    )
    rows = zip_longest(*([part.members for part in own] for _, own in sides), fillvalue=())
    return [
        Match(structure.name + (f" ({number})" if number > 1 else ""), reference, test, True, (note,))
        for number, (reference, test) in enumerate(rows, 1)
    ]


def _notes(run: Run, sides: tuple[_Side, _Side]) -> tuple[str, ...]:
    if run.label_map is None and not run.aliases and not run.own_tables:
        return ()
    notes = [
        f"{listing.source} has no segment {listed(map(repr, part.lacking))}, which the labels count in."
        for listing, parts in sides
        for part in parts
        if part.lacking
    ]
    if all(parts and parts[0].members for _, parts in sides):
        first, second = (parts[0] for _, parts in sides)
        if first.key != second.key:
            reason = (run.aliases.get(second.key) or run.aliases[first.key])[1]
            notes.append(f"{first.title!r} and {second.title!r} are paired as {reason}.")
    notes += [
        f"The labels of {listing.source} are named by its dataset.json."
        for listing, _ in sides
        if listing.identity in run.own_tables
    ]
    return tuple(notes)


def _why_unpaired(key: Key, structure: Structure, sides: tuple[_Side, _Side]) -> str:
    (owner, _), (other, _) = sides if sides[0][1] else sides[::-1]
    if key[0] == "value":
        return (
            f"Segment {structure.name} of {owner.source} has no name, and its number may mean something else in "
            f"{other.source}: name it, or pair it with labels=."
        )
    if key[0] == "link":
        return (
            f"The mapping gives it no partner that {other.source} has, so it is not scored. If it was missed, give "
            f"it the partner {MISSED!r}."
        )
    near = f" Near matches: {', '.join(structure.near_matches)}." if structure.near_matches else ""
    return f"{other.source} has no segment of this name, so it is not scored: pair it with labels=.{near}"
