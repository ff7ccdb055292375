"""Which segment of the reference goes with which segment of the test."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import align
from segment_comparison.geometry.contours.combining import combined
from segment_comparison.geometry.segmentation import Pair, Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.runs import union
from segment_comparison.inputs.proposal import overlapping_segments
from segment_comparison.inputs.structures.label_files import read_label_map
from segment_comparison.inputs.structures.label_map import LabelMap, Member, hand_made, mapping_csv, members_of
from segment_comparison.inputs.structures.listing import IGNORE, Entry, Listing, describe
from segment_comparison.inputs.structures.matching import (
    MappingNeededError,
    Match,
    mapping_needed,
    match,
    parts_by_structure,
)
from segment_comparison.inputs.structures.parts import ignored_in, parts_of
from segment_comparison.inputs.structures.run import Run, near_matches, survey
from segment_comparison.names import listed, name_key

__all__ = [
    "Entry",
    "LabelMap",
    "Listing",
    "MappingNeededError",
    "Match",
    "Run",
    "describe",
    "hand_made",
    "ignored_by",
    "mapping_csv",
    "match",
    "pair_chosen",
    "pair_segments",
    "read_label_map",
    "refusal_with_guess",
    "structures_of",
    "survey",
    "with_ignored",
]

# Surfaces are kept per Segment object, so a union must be the same object whenever it is asked for.
_unions: WeakKeyDictionary[Segmentation, dict[tuple[tuple[int, ...], bytes], Segment]] = WeakKeyDictionary()


def pair_segments(
    reference: Segmentation,
    test: Segmentation,
    labels: object = None,
    segments: Sequence[Member] | None = None,
    *,
    run: Run | None = None,
    sources: tuple[object, object] = (None, None),
) -> list[Pair]:
    """One pair per structure.

    In a batch or a study, `run` from `survey` stands in for `labels` and `segments`. `sources` are what the two
    inputs were read from, so that a dataset.json beside a link is found.
    """
    first, second = describe(reference, sources[0]), describe(test, sources[1])
    run = run or survey([[first], [second]], labels, segments)
    try:
        matches = match(first, second, run)
    except MappingNeededError:
        raise refusal_with_guess(reference, test) from None
    pairs = [_pair(reference, test, each) for each in matches]
    return with_ignored(pairs, ignored_by(reference, first, run), None)


def refusal_with_guess(reference: Segmentation, test: Segmentation) -> MappingNeededError:
    """The refusal of names against label values, with the mapping that their overlap suggests."""
    guess = overlapping_segments(reference, test, range(len(reference.segments)), range(len(test.segments)))
    return mapping_needed(describe(reference), describe(test), guess)


def pair_chosen(
    reference: Segmentation,
    test: Segmentation,
    reference_segment: Member | None,
    test_segment: Member | None,
    labels: object = None,
    *,
    sources: tuple[object, object] = (None, None),
) -> list[Pair]:
    """The pair that the user chose by name, ID or label value. With one side None, its partner is found as usual."""
    first, second = describe(reference, sources[0]), describe(test, sources[1])
    run = survey([[first], [second]], labels, complete=reference_segment is None or test_segment is None)
    try:
        if reference_segment is not None and test_segment is not None:
            chosen = _both_chosen(first, second, reference_segment, test_segment, run)
        elif reference_segment is not None:
            chosen = _one_chosen(first, second, reference_segment, 0, run)
        else:
            assert test_segment is not None
            chosen = _one_chosen(first, second, test_segment, 1, run)
    except MappingNeededError:
        raise refusal_with_guess(reference, test) from None
    pair, ignored = _pair(reference, test, chosen), ignored_by(reference, first, run)
    return with_ignored([pair], None if ignored is pair.reference else ignored, None)


def ignored_by(owner: Segmentation, listing: Listing, run: Run) -> Segment | None:
    """The voxels that an input marks as not annotated. `listing` describes `owner`."""
    ignored = _joined(owner, tuple(ignored_in(listing, run.label_map_for(listing))), IGNORE, [owner])
    return ignored if ignored and ignored.shape else None


def with_ignored(pairs: Iterable[Pair], first: Segment | None, second: Segment | None) -> list[Pair]:
    """The pairs without the voxels that each side ignores. A prediction gets None, so that it cannot hide errors."""
    if first is None and second is None:
        return list(pairs)
    note = "Voxels with the label 'ignore' are left out of both segments, and faces cut by them are not surface."
    return [replace(pair, ignored=(first, second), notes=(*pair.notes, note)) for pair in pairs]


def structures_of(segmentation: Segmentation, run: Run) -> dict[str, Segment]:
    """The input's segments by the run's names for them, without those that are absent or ambiguous."""
    found = parts_by_structure(describe(segmentation), run, True)
    single = {
        run.structures[key].name: parts[0] for key, parts in found.items() if key in run.structures and not parts[1:]
    }
    joined = {name: _joined(segmentation, part.members, name, [segmentation]) for name, part in single.items()}
    return {name: segment for name, segment in joined.items() if segment}


def _both_chosen(first: Listing, second: Listing, one: Member, other: Member, run: Run) -> Match:
    reference = _choose(first, one, run.label_map_for(first), True)
    test = _choose(second, other, run.label_map_for(second), False)
    # A label value that only one of two label images uses is a missed structure, not a mistyped one.
    is_same = str(one) == str(other) and bool(reference or test)
    for listing, wanted, found in ((first, one, reference), (second, other, test)):
        is_unused_value = is_same and not listing.has_names and str(wanted).isdigit()
        if found is None and listing.entries and not is_unused_value:
            raise _unknown_segment(listing, wanted, run.label_map_for(listing))
    return Match(reference[0] if reference else str(one), reference[1] if reference else (), test[1] if test else ())


def _one_chosen(first: Listing, second: Listing, wanted: Member, side: int, run: Run) -> Match:
    own, other = (first, second) if side == 0 else (second, first)
    found = _choose(own, wanted, run.label_map_for(own), side == 0)
    if found is None:
        raise _unknown_segment(own, wanted, run.label_map_for(own))
    title, members = found
    try:
        matches = match(first, second, run)
    except MappingNeededError:
        if len(other.entries) > 1:
            raise
        note = f"{title!r} is paired with the only segment of {other.source}."
        return (
            Match(title, members, (0,), notes=(note,))
            if side == 0
            else Match(other.entries[0].title, (0,), members, notes=(note,))
        )
    holding = [each for each in matches if (each.reference, each.test)[side] == members]
    candidates = [each for each in holding if name_key(each.name) == name_key(title)] or (holding if members else [])
    if not candidates and members:
        raise InputError(
            f"{title!r} of {own.source} has no partner of its own: choose a segment of {other.source} too."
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
        f"The parts of the union in {owner.source} were rasterised before they were joined."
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
    known, color = _unions.setdefault(owner, {}), owner.segments[members[0]].color
    if (members, b"") not in known and (contours := combined(shapes)):
        known[members, b""] = Segment(contours, name, color=color)
    if (members, b"") in known:
        return known[members, b""]
    # Meshes go straight onto the lattice of the comparison, so that they are sampled once only.
    are_masks = all(isinstance(shape, Mask) for shape in shapes)
    frame = None if are_masks else align(inputs, "physical")
    key = members, b"" if frame is None else frame.affine.tobytes()
    if key not in known:
        parts = Segmentation(owner.source, tuple(Segment(shape) for shape in shapes))
        frame = frame or align([parts], "physical")
        runs = union([frame.voxels(shape)[0] for shape in shapes])
        known[key] = Segment(Mask(runs, frame.affine), name, color=color)
    return known[key]
