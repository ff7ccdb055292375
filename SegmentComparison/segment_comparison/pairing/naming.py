"""What a whole run shows about its structures. One comparison is a run with one input on each side."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.inputs.colours import is_colour, number_in
from segment_comparison.inputs.sources import label_names
from segment_comparison.names import (
    listed,
    name_key,
    name_words,
    spelling_groups,
    spelling_keys,
    state_other_sides,
    tell_apart,
)
from segment_comparison.pairing.labels import Definition, LabelMap, Member, distinct_tables, label_map_of, members_of
from segment_comparison.pairing.listing import Key, Listing, Part, ignored_in, parts_of

# SNOMED CT's mass, lesion, nodule, cyst, lymph node and neoplasms. A patient can have several of each.
_CODES_OF_KINDS = {
    f"SCT:{value}" for value in (4147007, 52988006, 27925004, 367643001, 59441001, 108369006, 372087000, 14799000)
}
INSTANCES = "instances"
"""The name of the structure that all instances form."""
_MOST_NEAR_MATCH_TRIALS = 40_000

_Sides = list[list[tuple[Listing, list[Part]]]]


@dataclass(frozen=True)
class Structure:
    name: str
    is_shared: bool
    """False if only one side of the run has it."""
    near_matches: tuple[str, ...] = ()


@dataclass(frozen=True)
class Naming:
    label_map: LabelMap | None = None
    """From `labels=`."""
    tables: Sequence[LabelMap] = ()
    """That one, or else every dataset.json that applies."""
    shared_table: LabelMap | None = None
    """The dataset.json for the label maps that have none of their own."""
    uses_header_names: bool = False
    """Label maps pair with each other by value, and by the names in their headers only with named segments."""
    header_names: dict[str | None, Mapping[int, str]] = field(default_factory=dict)
    """By a file's path, all the names in its header, so that an organ that it lacks counts as missed."""
    exact_names: frozenset[Key] = frozenset()
    """Names such as CTVn and CTV_N that one input tells apart, so that their spelling counts."""
    aliases: dict[Key, tuple[Key, str]] = field(default_factory=dict)
    """Keys that stand for another structure, with the reason."""
    structures: dict[Key, Structure] = field(default_factory=dict)
    """Those that get rows, in the rows' order."""
    lone_names: frozenset[Key] = frozenset()
    """The names that only one side has, whether or not they get rows."""
    tells_binary_apart: bool = False
    """Whether an input or the user has shown that 1, 255 and colours are different structures."""

    declared: Sequence[Definition] = ()
    """The protocol's structures."""
    joins_instances: bool = False
    """Whether all segments of an input are instances of one structure."""

    @property
    def names(self) -> list[str]:
        return [structure.name for structure in self.structures.values()]

    @cached_property
    def guessed(self) -> set[Key]:
        """The structures whose segments are paired by something else than their names or values."""
        return {key for key, _ in self.aliases.values()}

    def label_map_for(self, listing: Listing) -> LabelMap | None:
        table = self.label_map or listing.table or self.shared_table
        if table is None and self.uses_header_names:
            table = _header_table(listing, self.header_names.get(listing.identity, {}))
        if unions := {name_key(each.name): self._in_own_words(each, listing) for each in self.declared if each.members}:
            others = (each for each in (table.definitions if table else ()) if name_key(each.name) not in unions)
            return replace(table or LabelMap(), definitions=(*unions.values(), *others))
        return table

    def _in_own_words(self, union: Definition, listing: Listing) -> Definition:
        """A member that is a structure of the protocol is found under its synonyms too."""
        names = {name_key(each.name): (each.name, *each.synonyms) for each in self.declared if each is not union}
        members = (next(filter(listing.named, names.get(name_key(str(each)), ())), each) for each in union.members)
        return replace(union, members=tuple(members))

    @cached_property
    def declared_names(self) -> dict[Key, tuple[int, str]]:
        """For each name and synonym in the protocol: its place among the structure's names, and the structure."""
        return {
            ("name", name_key(name)): (rank, each.name)
            for each in self.declared
            for rank, name in enumerate((each.name, *each.synonyms))
        }

    def parts(self, listing: Listing, is_reference: bool) -> list[Part]:
        if self.joins_instances:
            ignored = ignored_in(listing, self.label_map_for(listing))
            members = tuple(index for index in range(len(listing.entries)) if index not in ignored)
            return [Part(("name", INSTANCES), INSTANCES, members)]
        wanted = [name for each in self.declared for name in (each.name, *each.synonyms)]
        parts = parts_of(listing, self.label_map_for(listing), is_reference, wanted)
        if self.declared:
            parts = _under_declared_names(parts, self._other_spellings(parts) | self.declared_names)
        if self.exact_names:
            return [each._replace(key=("name", each.title)) if each.key in self.exact_names else each for each in parts]
        return parts

    def _other_spellings(self, parts: list[Part]) -> dict[Key, tuple[int, str]]:
        """As `declared_names`, for the `parts` that spell a name of just one structure in another way."""
        found = {}
        for part in (each for each in parts if each.key[0] == "name"):
            meant = {name for key in spelling_keys(part.title) for name in self._declared_spellings.get(key, ())}
            if len(meant) == 1:
                found[part.key] = len(self.declared_names), meant.pop()
        return found

    @cached_property
    def _declared_spellings(self) -> dict[object, set[str]]:
        found: dict[object, set[str]] = {}
        for each in self.declared:
            for key in (key for name in (each.name, *each.synonyms) for key in spelling_keys(name)):
                found.setdefault(key, set()).add(each.name)
        return found

    def key(self, part: Part) -> Key:
        return self.aliases[part.key][0] if part.key in self.aliases else part.key


def survey(
    sides: Sequence[Iterable[Listing]],
    label_map: LabelMap | None = None,
    segments: Sequence[Member] | None = None,
    *,
    symmetric: bool = False,
    complete: bool = True,
    lent_table: LabelMap | None = None,
    declared: Sequence[Definition] = (),
    selects: bool = True,
    instances: bool = False,
) -> Naming:
    """Settle the structures of a run. The first side is the reference, and each further one a method.

    With `symmetric`, the sides are raters, and any two that use a name make it a structure. Without `complete`,
    more inputs are to come, so a name in `segments` that is not yet known is no error. `lent_table` is the
    dataset.json of other inputs, for label maps that have none. `declared` are the protocol's structures. Without
    `selects`, neither they nor `segments` leave any structure out. With `instances`, and unless other structures
    are declared, all segments form one structure.
    """
    listings = [list(side) for side in sides]
    if symmetric and label_map and label_map.links:
        raise InputError(
            "The label table pairs reference segments with test segments, but a study has no reference: give a table "
            "with the columns name and value, in which several names or values may stand for one structure."
        )
    inputs = [each for side in listings for each in side]
    unnamed = [entry for each in inputs if not each.has_names for entry in each.entries[:1]]
    needs_names = (
        any(not each.members for each in declared)
        or any(each.has_names for each in inputs)
        or _headers_disagree(inputs)
    )
    uses_header_names = needs_names and all(entry.header_name for entry in unnamed)
    paths = {each.identity for each in inputs if uses_header_names and each.identity and not each.has_names}
    header_names: dict[str | None, Mapping[int, str]] = {path: label_names(Path(path)) for path in paths}
    shared_table = None if label_map else _shared_table(listings, symmetric, lent_table)
    tables = distinct_tables([label_map, shared_table, *(each.table for each in inputs)])
    naming = Naming(label_map, tables, shared_table, uses_header_names, header_names, declared=declared)
    if instances and all(each.name == INSTANCES and not each.members for each in declared):
        if others := [each for each in segments or () if name_key(str(each)) != INSTANCES]:
            raise InputError(
                f"With instances=, label numbers differ between inputs, so the segment {others[0]!r} cannot be "
                "selected: leave out segments=."
            )
        return replace(naming, joins_instances=True, structures={("name", INSTANCES): Structure(INSTANCES, True)})
    found = _parts(naming, listings)
    if exact_names := _names_told_apart(found):
        naming = replace(naming, exact_names=exact_names)
        found = _parts(naming, listings)
    aliases = _straight(_same_codes(found, symmetric) | _single_structure(found) | _same_spellings(found))
    own = naming.declared_names
    # No guess joins two structures that the protocol tells apart.
    joined = Counter(target for key, (target, _) in aliases.items() if key in own)
    naming = replace(naming, aliases={key: to for key, to in aliases.items() if joined[to[0]] + (to[0] in own) < 2})
    structures = _structures(naming, found, symmetric)
    if complete:
        _check_unions_apply(label_map or LabelMap(), structures)
        _check_unions_apply(LabelMap(tuple(declared)), structures)
    of_protocol = _declared_structures(naming, found, structures, complete)
    structures = of_protocol | {key: each for key, each in structures.items() if key not in of_protocol}
    if segments and selects:
        wanted = _selected(naming, found, structures, segments, complete)
    elif declared and selects:
        wanted = set(of_protocol)
    else:
        wanted = {naming.key(part) for side in found for _, parts in side for part in parts if part.members}
        wanted |= _asked_for(naming) | of_protocol.keys()
    kept = {key: structure for key, structure in structures.items() if key in wanted}
    return replace(
        naming,
        structures=_with_near_matches(kept, structures, naming, found),
        lone_names=frozenset(key for key, each in structures.items() if key[0] != "value" and not each.is_shared),
        tells_binary_apart=any(255 in table.values for table in naming.tables)
        or any(len(binary_forms(each.values)) > 1 for each in inputs),
    )


def binary_forms(values: Iterable[int]) -> set[int | str]:
    """Which of the ways to store a binary mask occur among the label values: as 1, as 255, or in a colour."""
    return {"colour" if is_colour(value) else value for value in values if value in (1, 255) or is_colour(value)}


def _shared_table(sides: list[list[Listing]], symmetric: bool, lent_table: LabelMap | None) -> LabelMap | None:
    """The table for inputs that have none. Label maps are paired by value, so one's table describes the others too."""
    tables = [[each.table for each in side if not each.has_names] for side in sides]
    if all(map(all, tables)) or (not symmetric and any(each.has_names for each in sides[0])):
        return None
    distinct = distinct_tables(tables[0] if any(tables[0]) and not symmetric else chain(*tables))
    if len(distinct) > 1:
        raise InputError(
            "The inputs have dataset.json files with different labels, and some inputs have none: give the one that "
            "applies as --labels (labels=)."
        )
    return distinct[0] if distinct else lent_table


def _under_declared_names(parts: list[Part], declared: Mapping[Key, tuple[int, str]]) -> list[Part]:
    """Of a structure's names that one input has, the first in the protocol counts."""
    chosen: dict[str, Key] = {}
    for part in sorted(
        (each for each in parts if each.key in declared), key=lambda p: (not p.members, declared[p.key])
    ):
        chosen.setdefault(declared[part.key][1], part.key)
    names = {key: name for name, key in chosen.items()}
    return [
        part._replace(key=("name", name_key(names[part.key])), title=names[part.key]) if part.key in names else part
        for part in parts
        if part.key in names or part.key not in declared
    ]


def _declared_structures(
    naming: Naming, found: _Sides, structures: dict[Key, Structure], complete: bool
) -> dict[Key, Structure]:
    """In the protocol's order and spelling, also those that no input has."""
    keys: dict[str, Key] = {}
    parts = [part for side in found for _, parts in side for part in parts] if naming.declared else []
    for part in sorted(parts, key=lambda part: part.key[0] != "link"):
        if named := naming.declared_names.get(("name", name_key(part.title))):
            keys.setdefault(named[1], naming.key(part))
    if complete and parts and not keys:
        raise InputError(
            f"No input has any structure of the protocol ({listed((each.name for each in naming.declared), 8)}). They "
            f"have {listed((part.title for part in parts), 12)}: give these as the structures' names or values."
        )
    return {
        key: replace(structures.get(key, Structure("", True)), name=each.name)
        for each in naming.declared
        for key in [keys.get(each.name, ("name", name_key(each.name)))]
    }


def _header_table(listing: Listing, all_names: Mapping[int, str]) -> LabelMap | None:
    names = {value: each.header_name for value, each in listing.values.items() if each.header_name} | {**all_names}
    return label_map_of(Definition(name, (value,)) for value, name in names.items() if value) if names else None


def _headers_disagree(inputs: list[Listing]) -> bool:
    """Whether headers give one name two values or one value two names, as TotalSegmentator's versions and tasks do."""
    meanings = {(name_key(e.header_name), e.label) for each in inputs for e in each.entries if e.header_name}
    return len(meanings) > min(len({name for name, _ in meanings}), len({label for _, label in meanings}))


def _asked_for(naming: Naming) -> set[Key]:
    """The structures that have a row even if no input has them."""
    return {("name", key) for table in naming.tables if not table.is_colour_table for key in table.by_name}


def _parts(naming: Naming, listings: list[list[Listing]]) -> _Sides:
    return [[(each, naming.parts(each, number == 0)) for each in side] for number, side in enumerate(listings)]


def _names_told_apart(found: _Sides) -> frozenset[Key]:
    told_apart: set[Key] = set()
    for _, parts in (each for side in found for each in side):
        spellings: dict[Key, str] = {}
        told_apart.update(part.key for part in parts if spellings.setdefault(part.key, part.title) != part.title)
    return frozenset(key for key in told_apart if key[0] == "name")


def _single_structure(found: _Sides) -> dict[Key, tuple[Key, str]]:
    """If every side has one structure only, they are the same one, unless their sides, values or codes differ."""
    inputs = [each for side in found for each in side]
    if any(len(listing.entries) > 1 and len(parts) > 1 for listing, parts in inputs):
        return {}
    by_side = [dict.fromkeys(part.key for _, parts in side for part in parts) for side in found]
    keys = list({key: None for side in by_side for key in side})
    values = {key for key in keys if key[0] == "value"}
    if any(key[0] == "link" for key in keys) or any(len(side.keys() - values) > 1 for side in by_side):
        return {}
    codes = {part.code for _, parts in inputs for part in parts if part.code}
    if len(values) > max(1, len(binary_forms(int(value) for _, value in values))) or len(codes) > 1:
        return {}
    # A value beside a name from a label table is another structure, unless it is a binary mask's 255.
    if values - {("value", 255)} and any(len(parts) > 1 for _, parts in inputs):
        return {}
    titles = {part.title for _, parts in inputs for part in parts if part.key[0] == "name"}
    # A name that a table gives to a value says what the input holds, and not just what somebody called it.
    is_declared = any(parts and parts[0].key[0] == "name" and not listing.has_names for listing, parts in inputs)
    if len(titles) > 1 and (is_declared or any(state_other_sides(*two) for two in combinations(titles, 2))):
        return {}
    reason = "binary masks" if len(values) == len(keys) else "the only segments"
    return dict.fromkeys(keys[1:], (keys[0], reason)) if keys else {}


def _same_spellings(found: _Sides) -> dict[Key, tuple[Key, str]]:
    """Names that differ only in word order or in how the side is written, unless an input has two of them."""
    inputs = [{part.title: part.key for part in parts if part.key[0] == "name"} for side in found for _, parts in side]
    key_of = {title: key for own in inputs for title, key in own.items()}
    aliases = {}
    for titles in spelling_groups(key_of):
        first, *others = dict.fromkeys(map(key_of.__getitem__, titles))
        if others and all(len(own.keys() & titles) < 2 for own in inputs):
            aliases.update(dict.fromkeys(others, (first, "spellings of one name")))
    return aliases


def _straight(aliases: dict[Key, tuple[Key, str]]) -> dict[Key, tuple[Key, str]]:
    """Where two rules form a chain, each key stands for its end. Every rule points to a key that came earlier."""

    def end(key: Key, steps: int) -> Key:
        return end(aliases[key][0], steps - 1) if steps and key in aliases else key

    return {key: (end(target, len(aliases)), reason) for key, (target, reason) in aliases.items()}


def _same_codes(found: _Sides, symmetric: bool) -> dict[Key, tuple[Key, str]]:
    """Keys that one terminology code unites, if no input has two of them and their names have no other partners."""
    inputs = [parts for side in found for _, parts in side]
    by_code: dict[str, dict[Key, None]] = {}
    for part in (part for parts in inputs for part in parts if part.code):
        by_code.setdefault(part.code or "", {})[part.key] = None
    by_code = {code: keys for code, keys in by_code.items() if len(keys) > 1}
    if not by_code:
        return {}
    held = [{part.key for part in parts} for parts in inputs]
    shared = _shared([{part.key for _, parts in side for part in parts} for side in found], symmetric)
    codes_of_key = Counter(key for keys in by_code.values() for key in keys)
    titles_of = {part.key: part.title for parts in inputs for part in parts}
    aliases = {}
    for code, keys in by_code.items():
        first, *others = keys
        is_specific = all(len(each & keys.keys()) < 2 for each in held) and all(codes_of_key[key] == 1 for key in keys)
        titles = [titles_of[key] for key in keys if key[0] == "name"]
        is_specific &= not any(tell_apart(*two) for two in combinations(titles, 2))
        is_specific &= code not in _CODES_OF_KINDS
        if is_specific and len(shared & keys.keys()) < 2 and titles:
            aliases.update(dict.fromkeys(others, (first, f"segments with the same terminology code ({code})")))
    return aliases


def _shared(by_side: list[set[Key]], symmetric: bool) -> set[Key]:
    counts = Counter(key for keys in by_side for key in keys)
    return {key for key, count in counts.items() if count > 1 and (symmetric or key in by_side[0])}


def _structures(naming: Naming, found: _Sides, symmetric: bool) -> dict[Key, Structure]:
    titles: dict[Key, str] = {}
    for part in (part for side in found for _, parts in side for part in parts):
        titles.setdefault(naming.key(part), part.title)
    by_side = [{naming.key(part) for _, parts in side for part in parts} for side in found]
    shared = _shared(by_side, symmetric)
    is_blank = [not any(listing.entries for listing, _ in side) for side in found]
    if is_blank.count(False) < 2 or (is_blank[0] and not symmetric):
        shared = set(titles)  # nothing is there to pair with, so everything is missing or extra
    if naming.label_map and naming.label_map.renumbers:
        shared = {key for key in shared if key[0] != "value"}
    else:
        have_numbers = sum(any(listing.has_numbers and listing.entries for listing, _ in side) for side in found) > 1
        numbered = (parts for side in found for listing, parts in side if have_numbers or not listing.has_names)
        shared |= {key for parts in numbered for part in parts if (key := naming.key(part))[0] == "value"}
    keys = sorted(titles, key=lambda key: (key[0] == "value", key[1] if key[0] == "value" else 0))
    uses: Counter[str] = Counter()
    structures = {}
    for key in sorted(keys, key=lambda key: key not in shared):
        uses[titles[key]] += 1
        name = titles[key] + (f" ({uses[titles[key]]})" if uses[titles[key]] > 1 else "")
        structures[key] = Structure(name, key in shared)
    return {key: structures[key] for key in keys}


def _check_unions_apply(label_map: LabelMap, structures: dict[Key, Structure]) -> None:
    for definition in label_map.definitions:
        has_bare_value = any(isinstance(each, int) and each not in label_map.by_value for each in definition.members)
        if has_bare_value and ("name", name_key(definition.name)) not in structures:
            raise InputError(
                f"{definition.name!r} is given by label values, but the inputs have named segments, whose "
                "values only follow the order of drawing: give the union by the segments' names."
            )


def _selected(
    naming: Naming, found: _Sides, structures: dict[Key, Structure], segments: Sequence[Member], complete: bool
) -> set[Key]:
    by_name: dict[str, set[Key]] = {}
    for key, structure in structures.items():
        by_name.setdefault(structure.name, {key})
        by_name.setdefault(name_key(structure.name), set()).add(key)
    wanted: set[Key] = set()
    for member in members_of(segments):
        keys = by_name.get(str(member)) or by_name.get(name_key(str(member))) or _keys_of_segment(naming, found, member)
        if not keys and complete and structures:
            names = listed(structure.name for structure in structures.values())
            raise InputError(f"No input has the segment {member!r}: choose from {names}.")
        wanted |= keys
    return wanted


def _keys_of_segment(naming: Naming, found: _Sides, member: Member) -> set[Key]:
    """By an ID, another side's name, or a label value that a table has named. The first side that knows it decides."""
    is_value = isinstance(member, int) or number_in(member) is not None
    for side in found:
        keys: set[Key] = set()
        for listing, parts in side:
            positions = [n for n in listing.find(member) if not (is_value and listing.entries[n].name)] or [
                n for n, entry in enumerate(listing.entries) if entry.id == member
            ]
            table = naming.label_map_for(listing)
            unions = {("name", key) for key, each in table.by_name.items() if each.members[1:]} if table else set()
            single = (part for part in parts if len(part.members) == 1 and part.key not in unions)
            keys.update(naming.key(part) for part in single if part.members[0] in positions)
        if keys:
            return keys
    return set()


def _with_near_matches(
    kept: dict[Key, Structure], structures: dict[Key, Structure], naming: Naming, found: _Sides
) -> dict[Key, Structure]:
    lone = [key for key, structure in structures.items() if not structure.is_shared and key[0] != "value"]
    if not lone:
        return kept
    side_of = {naming.key(part): number for number, side in enumerate(found) for _, parts in side for part in parts}
    if len(lone) ** 2 - sum(count**2 for count in Counter(map(side_of.get, lone)).values()) > _MOST_NEAR_MATCH_TRIALS:
        return kept
    elsewhere = [[structures[key].name for key in lone if side_of[key] != side] for side in range(len(found))]
    for key in kept.keys() & lone:
        kept[key] = replace(kept[key], near_matches=near_matches(kept[key].name, elsewhere[side_of[key]]))
    return kept


def near_matches(name: str, candidates: Iterable[str]) -> tuple[str, ...]:
    """Up to three, best first: those with the same words, those that contain it or that it contains, and typos."""
    key, words = name_key(name), name_words(name)
    by_key = {name_key(each): each for each in candidates}
    same_words = [each for each in by_key.values() if name_words(each) == words]
    nested = [
        each for other, each in by_key.items() if min(len(key), len(other)) > 2 and (key in other or other in key)
    ]
    alike = [by_key[other] for other in difflib.get_close_matches(key, by_key, cutoff=0.65)]
    return tuple(dict.fromkeys([*same_words, *sorted(nested, key=len), *alike]))[:3]
