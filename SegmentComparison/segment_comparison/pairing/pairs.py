"""Which segment of the reference goes with which of the test: first by their names, then as shapes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Lattice, align
from segment_comparison.geometry.contours.prisms import combined
from segment_comparison.geometry.segmentation import Mask, Pair, Segment, Segmentation, is_open_mesh
from segment_comparison.geometry.voxels.runs import Runs, union
from segment_comparison.names import listed, name_key
from segment_comparison.pairing.labels import IGNORE, MISSED, HandMadePair, LabelMap, Member, members_of
from segment_comparison.pairing.listing import Key, Listing, Part, describe, ignored_in, parts_of
from segment_comparison.pairing.naming import Naming, Structure, binary_forms, near_matches

NO_SEGMENT = "(no segment)"
"""The name of the one row of two empty inputs."""

_MOST_GUESSES_SHOWN = 200
_LEFT_AND_RIGHT = {"SCT:7771000", "SCT:24028007"}
_Side = tuple[Listing, list[Part]]
# Neighbouring organs share a few voxels where one input draws their border differently.
_LEAST_DICE = 0.1


class Match(NamedTuple):
    """A pair, with each side as positions in its listing. Several positions are a union."""

    name: str
    reference: tuple[int, ...]
    test: tuple[int, ...]
    unpaired: bool = False
    notes: tuple[str, ...] = ()
    key: Key | None = None


class MappingNeededError(InputError):
    """The inputs do not say which segment goes with which. `pairs` is a mapping for the user to edit."""

    def __init__(self, message: str, pairs: Sequence[HandMadePair]) -> None:
        super().__init__(message, pairs)
        self.pairs = pairs

    def __str__(self) -> str:
        return str(self.args[0])


def match(reference: Listing, test: Listing, naming: Naming) -> list[Match]:
    """One match per structure of the run, except for unpaired names that neither input has."""
    first, second = parts_by_structure(reference, naming, True), parts_by_structure(test, naming, False)
    if naming.joins_instances:
        return [
            Match(each.name, first[key][0].members, second[key][0].members, key=key)
            for key, each in naming.structures.items()
        ]
    _check_names_against_values(reference, test, naming, bool(first.keys() & second.keys() & naming.structures.keys()))
    _check_binary_mask(reference, test, naming)
    values_pair = _number_alike(reference, test)
    hides = _may_hide_values(reference, first, test, naming), _may_hide_values(test, second, reference, naming)
    matches = []
    for key, structure in naming.structures.items():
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
            notes = _notes(naming, sides) if is_scored else (doubt or _why_unpaired(key, structure, sides),)
            matches.append(Match(structure.name, members[0], members[1], not is_scored, notes, key))
    return matches or [Match(NO_SEGMENT, (), ())]


def parts_by_structure(listing: Listing, naming: Naming, is_reference: bool) -> dict[Key, list[Part]]:
    """More than one part for a key means that the input has duplicate names."""
    found: dict[Key, list[Part]] = {}
    for part in naming.parts(listing, is_reference):
        others = found.setdefault(naming.key(part), [])
        if part.members or not others:
            others[:] = [*(other for other in others if other.members), part]
    return found


def _check_names_against_values(reference: Listing, test: Listing, naming: Naming, anything_pairs: bool) -> None:
    named, unnamed = (reference, test) if reference.has_names else (test, reference)
    if anything_pairs or not named.has_names or unnamed.has_names or naming.label_map_for(unnamed):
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


def _check_binary_mask(reference: Listing, test: Listing, naming: Naming) -> None:
    """Where 1, 255 and a colour have not been taken for one structure, each would be scored as wholly wrong."""
    if naming.aliases or (naming.label_map and naming.label_map.links) or not (reference.values and test.values):
        return
    first, second = binary_forms(reference.values), binary_forms(test.values)
    coloured, plain = (reference, test) if "colour" in first else (test, reference)
    mixes_colours = ("colour" in first) != ("colour" in second) and plain.values.keys() - coloured.values.keys()
    mixes_forms = first and second and first != second and not reference.values.keys() & test.values.keys()
    if mixes_colours or (mixes_forms and not naming.tells_binary_apart):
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


def _may_hide_values(listing: Listing, parts: dict[Key, list[Part]], other: Listing, naming: Naming) -> bool:
    """Whether a numbered segment that the input lacks may be there all the same, under a name."""
    if not listing.has_numbers and not other.has_names and other.entries:
        return True
    lone = (part for key in parts.keys() & naming.lone_names for part in parts[key])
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


def _notes(naming: Naming, sides: tuple[_Side, _Side]) -> tuple[str, ...]:
    if not (naming.tables or naming.aliases or naming.declared):
        return ()
    notes = [
        f"{listing.source} has no segment {listed(map(repr, part.lacking))}, which the label table lists as a part "
        "of this structure."
        for listing, parts in sides
        for part in parts
        if part.lacking
    ]
    if all(parts and parts[0].members for _, parts in sides):
        first, second = (parts[0] for _, parts in sides)
        if first.key != second.key:
            reason = (naming.aliases.get(second.key) or naming.aliases[first.key])[1]
            notes.append(f"{first.title!r} and {second.title!r} are paired as {reason}.")
    notes += [f"The labels of {listing.source} are named by its dataset.json." for listing, _ in sides if listing.table]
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
            f"The label table pairs this segment with nothing in {other.source}, so it is not scored. If it was "
            f"missed, give it the partner {MISSED!r}."
        )
    near = f" Near matches: {', '.join(structure.near_matches)}." if structure.near_matches else ""
    return f"{other.source} has no segment of this name, so it is not scored: pair it with labels=.{near}"


def pairs_of(reference: Segmentation, test: Segmentation, matches: Iterable[Match]) -> list[Pair]:
    """The segments of `reference` and `test` that the `matches` stand for, with unions joined."""
    return [_pair(reference, test, each) for each in matches]


def chosen_match(first: Listing, second: Listing, one: Member | None, other: Member | None, naming: Naming) -> Match:
    """The pair that the user chose by name, ID or label value. With one side None, its partner is found as usual."""
    if one is not None and other is not None:
        return _both_chosen(first, second, one, other, naming)
    wanted = other if one is None else one
    assert wanted is not None
    return _one_chosen(first, second, wanted, int(one is None), naming)


def structures_in(segmentation: Segmentation, listing: Listing, naming: Naming) -> dict[Key, Segment]:
    """The segments of one rater by their structures, without those that are absent or ambiguous."""
    found = parts_by_structure(listing, naming, True)
    single = {key: parts[0].members for key, parts in found.items() if key in naming.structures and not parts[1:]}
    joined = {
        key: _joined(segmentation, own, naming.structures[key].name, [segmentation]) for key, own in single.items()
    }
    return {key: segment for key, segment in joined.items() if segment}


def refusal_with_guess(reference: Segmentation, test: Segmentation) -> MappingNeededError:
    """The refusal of names against label values, with the mapping that their overlap suggests."""
    guess = overlapping_segments(reference, test, range(len(reference.segments)), range(len(test.segments)))
    return mapping_needed(describe(reference), describe(test), guess)


def ignored_by(owner: Segmentation, listing: Listing, naming: Naming) -> Segment | None:
    """The voxels that an input marks as not annotated. `listing` describes `owner`."""
    ignored = _joined(owner, tuple(ignored_in(listing, naming.label_map_for(listing))), IGNORE, [owner])
    return ignored if ignored and ignored.shape else None


def with_ignored(pairs: Iterable[Pair], first: Segment | None, second: Segment | None) -> list[Pair]:
    """The pairs without the voxels that each side ignores. A prediction gets None, so that it cannot hide errors."""
    if first is None and second is None:
        return list(pairs)
    note = (
        "Voxels with the label 'ignore' are left out of both segments, and the boundary with those voxels does not "
        "count as surface."
    )
    return [replace(pair, ignored=(first, second), notes=(*pair.notes, note)) for pair in pairs]


def _both_chosen(first: Listing, second: Listing, one: Member, other: Member, naming: Naming) -> Match:
    reference = _choose(first, one, naming.label_map_for(first), True)
    test = _choose(second, other, naming.label_map_for(second), False)
    # A label value that only one of two label images uses is a missed structure, not a mistyped one.
    is_same = str(one) == str(other) and bool(reference or test)
    for listing, wanted, found in ((first, one, reference), (second, other, test)):
        is_unused_value = is_same and not listing.has_names and str(wanted).isdigit()
        if found is None and listing.entries and not is_unused_value:
            raise _unknown_segment(listing, wanted, naming.label_map_for(listing))
    return Match(reference[0] if reference else str(one), reference[1] if reference else (), test[1] if test else ())


def _one_chosen(first: Listing, second: Listing, wanted: Member, side: int, naming: Naming) -> Match:
    own, other = (first, second) if side == 0 else (second, first)
    found = _choose(own, wanted, naming.label_map_for(own), side == 0)
    if found is None:
        raise _unknown_segment(own, wanted, naming.label_map_for(own))
    title, members = found
    try:
        matches = match(first, second, naming)
    except MappingNeededError:
        if len(other.entries) > 1:
            raise
        note = f"{title!r} is paired with the only segment of {other.source}."
        own_first = Match(title, members, (0,), notes=(note,))
        return own_first if side == 0 else Match(other.entries[0].title, (0,), members, notes=(note,))
    holding = [each for each in matches if (each.reference, each.test)[side] == members]
    candidates = [each for each in holding if name_key(each.name) == name_key(title)] or (holding if members else [])
    if not candidates and members:
        raise InputError(
            f"{title!r} of {own.source} could not be paired automatically: choose a segment of {other.source} too."
        )
    return candidates[0] if candidates else Match(title, (), ())


def _choose(
    listing: Listing, wanted: Member, label_map: LabelMap | None, is_reference: bool
) -> tuple[str, tuple[int, ...]] | None:
    """The title and the positions of what the user means, which may be a name or a union from the label table."""
    parts = parts_of(listing, label_map, is_reference) if label_map else []
    positions = listing.find(wanted if isinstance(wanted, str) else members_of(wanted)[0])
    if len(positions) > 1:
        handles = listed(str(listing.entries[index].id or listing.entries[index].label) for index in positions)
        raise InputError(
            f"{listing.source} has {len(positions)} segments that {wanted!r} can mean: choose from {handles}."
        )
    if positions:
        entry = listing.entries[positions[0]]
        named = label_map.by_value.get(entry.label or 0) if label_map and not entry.name else None
        return named.name if named else entry.title, (positions[0],)
    return next(((part.title, part.members) for part in parts if name_key(part.title) == name_key(str(wanted))), None)


def _unknown_segment(listing: Listing, wanted: Member, label_map: LabelMap | None) -> InputError:
    names = [
        part.title for part in parts_of(listing, label_map and LabelMap(label_map.definitions), True) if part.members
    ]
    if not names:
        return InputError(f"{listing.source} has no segment {wanted!r}, nor any other: choose another input.")
    choices = listed([*near_matches(str(wanted), names), *names])
    return InputError(f"{listing.source} has no segment {wanted!r}: choose from {choices}.")


def _pair(reference: Segmentation, test: Segmentation, found: Match) -> Pair:
    first = _joined(reference, found.reference, found.name, [reference, test])
    second = _joined(test, found.test, found.name, [reference, test])
    notes = found.notes + tuple(
        f"The parts of the union in {owner.source} were converted to voxels before they were joined."
        for owner, members, joined in ((reference, found.reference, first), (test, found.test, second))
        if joined
        and isinstance(joined.shape, Mask)
        and len(members) > 1
        and not all(isinstance(owner.segments[index].shape, Mask) for index in members)
    )
    return Pair(found.name, first, second, found.unpaired, notes)


def _joined(owner: Segmentation, members: tuple[int, ...], name: str, inputs: list[Segmentation]) -> Segment | None:
    if len(members) < 2:
        return owner.segments[members[0]] if members else None
    shapes = [owner.segments[index].shape for index in members if owner.segments[index].shape]
    known, color = owner.unions, owner.segments[members[0]].color
    own = tuple(owner.segments[index] for index in members)
    if (members, b"") not in known and (contours := combined(shapes)):
        known[members, b""] = Segment(contours, name, color=color, members=own)
    if (members, b"") in known:
        return known[members, b""]
    # Meshes go straight onto the lattice of the comparison, so that they are sampled once only.
    are_masks = all(isinstance(shape, Mask) for shape in shapes)
    lattice = None if are_masks else align(inputs, "physical")
    key = members, b"" if lattice is None else lattice.affine.tobytes()
    if key not in known:
        parts = Segmentation(owner.source, tuple(Segment(shape) for shape in shapes))
        lattice = lattice or align([parts], "physical")
        runs = union([lattice.voxels(shape)[0] for shape in shapes])
        known[key] = Segment(Mask(runs, lattice.affine), name, color=color, members=own)
    return known[key]


def overlapping_segments(
    reference: Segmentation,
    test: Segmentation,
    own: Iterable[int],
    others: Iterable[int],
    least_dice: float = _LEAST_DICE,
) -> dict[int, int]:
    """Pair the reference's segments at the positions `own` with the test's at `others`, the highest Dice first."""
    try:
        lattice = align([reference, test], "physical")
        first, second = _voxels(reference, own, lattice), _voxels(test, others, lattice)
    except InputError:
        return {}
    if not first or not second:
        return {}
    positions, boxes = np.array(list(second)), np.array([runs.bounds for runs in second.values()])
    dices = {}
    for one, runs in first.items():
        low, high = runs.bounds
        for other in positions[((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(axis=1)].tolist():
            dices[one, other] = 2 * runs.shared_count(second[other]) / (runs.count + second[other].count)
    partners: dict[int, int] = {}
    for one, other in sorted(dices, key=dices.__getitem__, reverse=True):
        if dices[one, other] >= least_dice and one not in partners and other not in partners.values():
            partners[one] = other
    return partners


def _voxels(owner: Segmentation, positions: Iterable[int], lattice: Lattice) -> dict[int, Runs]:
    shapes = {position: owner.segments[position].shape for position in positions}
    solids = {position: shape for position, shape in shapes.items() if shape and not is_open_mesh(shape)}
    return {position: runs for position, shape in solids.items() if (runs := lattice.voxels(shape)[0])}
