"""The rows of one pair of inputs, under what is known of the whole run."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from segment_comparison.errors import InputError
from segment_comparison.inputs.structures.label_map import HandMadePair
from segment_comparison.inputs.structures.listing import Listing
from segment_comparison.inputs.structures.parts import Key, Part
from segment_comparison.inputs.structures.run import Run, Structure
from segment_comparison.names import listed

NO_SEGMENT = "(no segment)"
"""The name of the one row of two empty inputs."""

_MOST_GUESSES_SHOWN = 40
_Side = tuple[Listing, list[Part]]


class Match(NamedTuple):
    """A pair, with each side as positions in its listing. Several positions are a union."""

    name: str
    reference: tuple[int, ...]
    test: tuple[int, ...]
    unpaired: bool = False
    notes: tuple[str, ...] = ()


class MappingNeededError(InputError):
    """One input has names and the other has only label values. `pairs` is a mapping for the user to edit."""

    def __init__(self, message: str, pairs: Sequence[HandMadePair]) -> None:
        super().__init__(message, pairs)
        self.pairs = pairs

    def __str__(self) -> str:
        return str(self.args[0])


def match(reference: Listing, test: Listing, run: Run) -> list[Match]:
    """One match per structure of the run, except for unpaired names that neither input has."""
    first, second = parts_by_structure(reference, run, True), parts_by_structure(test, run, False)
    _check_names_against_values(reference, test, run, bool(first.keys() & second.keys() & run.structures.keys()))
    values_pair = not (reference.has_names and test.entries) and not (test.has_names and reference.entries)
    matches = []
    for key, structure in run.structures.items():
        sides = (reference, first.get(key, [])), (test, second.get(key, []))
        parts = [*sides[0][1], *sides[1][1]]
        is_scored = structure.is_shared and (key[0] != "value" or values_pair or any(p.key != key for p in parts))
        if len(sides[0][1]) > 1 or len(sides[1][1]) > 1:
            matches += _duplicates(structure, sides)
        elif is_scored or any(part.members for part in parts):
            members = [own[0].members if own else () for _, own in sides]
            notes = _notes(run, sides) if is_scored else (_why_unpaired(key, structure, sides),)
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
    in_order = {number: number for number in range(min(len(reference.entries), len(test.entries)))}
    raise mapping_needed(reference, test, in_order, "their order")


def mapping_needed(reference: Listing, test: Listing, guess: dict[int, int], basis: str) -> MappingNeededError:
    """`guess` takes positions in the reference to positions in the test."""
    first, second = ([entry.name or entry.label for entry in side.entries] for side in (reference, test))
    guessed = [(first[one], second[other]) for one, other in guess.items()]
    taken = set(guess.values())
    pairs = [(member, second[guess[number]] if number in guess else None) for number, member in enumerate(first)]
    pairs += [(None, member) for number, member in enumerate(second) if number not in taken]
    named, unnamed = (reference, test) if reference.has_names else (test, reference)
    example = [(other, one) if named is reference else (one, other) for one, other in guessed]
    return MappingNeededError(
        f"{named.source} has names ({listed((entry.title for entry in named.entries), 8)}) but {unnamed.source} has "
        f"only label values ({listed((entry.title for entry in unnamed.entries), 8)}): give --labels a colour table, "
        "a dataset.json or a CSV with the columns value and name, or check and edit this guess from "
        f"{basis}: labels={dict(example[:_MOST_GUESSES_SHOWN])}.",
        pairs,
    )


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
    if run.label_map is None and not run.aliases and not run.folder_maps:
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
        f"The labels of {listing.source} are named by the dataset.json beside it."
        for listing, _ in sides
        if run.folder_maps and run.label_map_for(listing)
    ]
    return tuple(notes)


def _why_unpaired(key: Key, structure: Structure, sides: tuple[_Side, _Side]) -> str:
    (owner, _), (other, _) = sides if sides[0][1] else sides[::-1]
    if key[0] == "value":
        return f"Segment {key[1]} of {owner.source} has no name and is in no mapping: name it, or pair it with labels=."
    if key[0] == "link":
        return f"The mapping gives it no partner that {other.source} has, so it is not scored."
    near = f" Near matches: {', '.join(structure.near_matches)}." if structure.near_matches else ""
    return f"{other.source} has no segment of this name, so it is not scored: pair it with labels=.{near}"
