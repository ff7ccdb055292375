"""What `labels=` says, as a dict or as a colour table, an ITK-SNAP file, nnU-Net's dataset.json, CSV or xlsx."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar, cast

from segment_comparison.errors import InputError
from segment_comparison.inputs.colours import colour_in, number_in
from segment_comparison.inputs.spreadsheets import Spreadsheet, SpreadsheetRow, read_json, read_table, read_text
from segment_comparison.names import listed, name_key
from segment_comparison.paths import expanded, resolved

Member = str | int
"""A segment's name or ID, or a label value."""

HandMadePair = tuple[Member | None, Member | None]

IGNORE = "ignore"
"""The name, as nnU-Net writes it, of the label for voxels that nobody annotated."""
MISSED = "missed"
"""In a mapping, it stands for a segment that one side should have drawn and did not."""

_BACKGROUND_NAMES = {"background", "bg", "clearlabel", "none", "unlabeled", "unlabelled", "unknown"}
_VALUE = r"[0-9]{1,18}(?:\.0*)?"
_VALUES = re.compile(rf"[\[(]?\s*-?{_VALUE}(?:[\s+,;&|]+{_VALUE})*[\s,]*[\])]?")
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+[0-9]{2}")
_CODE_COLUMNS = (("Type_CodingScheme", "Type_CodeValue"), ("TypeModifier_CodingScheme", "TypeModifier_CodeValue"))
_HEADERS = {
    "name": ("structure", "structure name", "segment", "segment name", "label name", "organ", "class name", "roi"),
    "value": ("values", "label value", "label values", "label id", "label number", "pixel value", "voxel value"),
    "label": ("labels", "class"),
    "id": ("index", "idx", "number", "class id"),
    "reference": ("ref", "reference label", "reference name", "reference segment", "ground truth", "gt"),
    "test": ("test label", "test name", "test segment", "prediction", "pred"),
    "Color_R": (),
    **{column: () for columns in _CODE_COLUMNS for column in columns},
}
_NUMBER = r"\s+[0-9]+(?:[.,][0-9]*)?"
_LINE_FORMATS = (
    re.compile(rf'([0-9]+)(?:{_NUMBER}){{6}}\s+"(.*)"'),  # ITK-SNAP
    re.compile(rf"([0-9]+)\s+(\S.*?)(?:{_NUMBER}){{4}}(?:\s+#.*)?"),  # Slicer and FreeSurfer
    # A value and a name without a header, but not a colour table's line that lacks some numbers.
    re.compile(r'([0-9]+)\s*[\s,;:=]\s*"?((?!.*\s[0-9]+\s+[0-9]+)[^\W\d_][^",;\t]*)"?'),
)
_FRACTION = re.compile(r"[0-9]*[.,][0-9]*[1-9][0-9]*")
_ITK_SNAP_DEFAULT_NAME = re.compile(r"Label [0-9]+")
Read = TypeVar("Read")
_LARGEST_REMEMBERED_BYTES = 1 << 22
_ONE_BELOW = ("labelsTr", "labelsTs", "gt_segmentations", "postprocessed")


@dataclass(frozen=True)
class Definition:
    """A structure that is the same labels, or the same union of named segments, in every input."""

    name: str
    members: tuple[Member, ...]
    code: str | None = None
    synonyms: tuple[str, ...] = ()
    """Other names for it, the preferred ones first. Only a protocol gives these."""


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

    def document(self) -> dict[str, Any]:
        """As JSON can hold it, so that a protocol needs no labels file. `read_label_map` takes it back."""
        return {
            "definitions": [
                {"name": each.name, "values": each.members, "code": each.code} for each in self.definitions
            ],
            "pairs": [asdict(link) for link in self.links],
            "ignore": self.ignored,
            "colour_table": self.is_colour_table,
        }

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


def read_label_map(labels: object) -> LabelMap | None:
    """Parse the `labels=` option: a path, a dict, or the result of an earlier call."""
    if labels is None or isinstance(labels, LabelMap):
        return labels
    if isinstance(labels, Mapping) and labels.keys() == LabelMap().document().keys():
        return _from_document(labels)
    if isinstance(labels, Mapping):
        return from_dict(labels) if labels else None
    if not isinstance(labels, str | os.PathLike):
        raise InputError(
            f"labels is {labels!r}: give the path of a label table or a dict such as {{1: 'liver'}}. "
            "To compare only some structures, use segments=."
        )
    label_map = _remembered(_read_file, expanded(labels))
    if not label_map.definitions and not label_map.links and label_map.ignored is None:
        raise InputError(f"{Path(labels).name} names no label: add rows with a label value and a name.")
    return label_map


def _from_document(document: Mapping[str, Any]) -> LabelMap:
    try:
        definitions = [
            Definition(str(each["name"]), members_of(each["values"]), each.get("code"))
            for each in document["definitions"]
        ]
        links = [
            Link(members_of(each["reference"]), members_of(each["test"]), each.get("name"))
            for each in document["pairs"]
        ]
        ignored = None if document["ignore"] is None else int(document["ignore"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The labels are not as a run wrote them ({error!r}): give a labels file instead.") from None
    return LabelMap(tuple(definitions), tuple(links), ignored, bool(document["colour_table"]))


def _read_file(path: Path) -> LabelMap:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _from_json(path.name, read_json(path))
    if suffix not in (".xlsx", ".xlsm"):
        lines = [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1)]
        lines = [(number, line) for number, line in lines if line.strip("\x1a") and not line.startswith("#")]
        if not lines or _parse_line(lines[0][1]) or suffix in (".ctbl", ".label"):
            return _from_lines(path.name, lines)
    return _from_table(read_table(path, _HEADERS))


def _from_json(source: str, document: object) -> LabelMap:
    labels = document.get("labels", document) if isinstance(document, dict) else None
    if not isinstance(labels, dict) or (labels is document and labels.keys() & {"channel_names", "modality"}):
        raise InputError(f'{source} has no labels: it needs an entry such as "labels": {{"liver": 1}}.')
    try:
        label_map = from_dict(labels)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    if labels is document:
        return label_map
    if stray := next((link for link in label_map.links if link.reference != link.test), None):
        raise InputError(f"{source} has no label value for {listed(map(repr, stray.reference))}: give a whole number.")
    return replace(without_zero(label_map.definitions), ignored=label_map.ignored or None)


def _parse_line(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in _LINE_FORMATS)), None)


def _from_lines(source: str, lines: list[tuple[int, str]]) -> LabelMap:
    definitions, has_colours = [], False
    for number, line in lines:
        parsed = _parse_line(line)
        if parsed is None:
            raise InputError(
                f"{source}, line {number}, is not a label ({line[:60]!r}): write a value, a name and, in a colour "
                "table, four colour numbers, or begin the line with #."
            )
        has_colours |= parsed.re is not _LINE_FORMATS[-1]
        name = parsed[2].strip(" '")
        if name and name != "(none)" and not _ITK_SNAP_DEFAULT_NAME.fullmatch(name):
            definitions.append(Definition(name, (int(parsed[1]),)))
    return _colour_table(definitions) if has_colours else label_map_of(definitions)


def _colour_table(definitions: Iterable[Definition]) -> LabelMap:
    return replace(without_zero(definitions), is_colour_table=True)


def _from_table(table: Spreadsheet) -> LabelMap:
    if "reference" in table.columns or "test" in table.columns:
        table.require("reference", "test")
        cells = (row.cells for row in table.rows)
        links = (
            Link(members_of(each["reference"]), members_of(each["test"]), each.get("name") or None) for each in cells
        )
        return label_map_of((), links)
    return (_colour_table if "Color_R" in table.columns else label_map_of)(_definitions(table))


def _definitions(table: Spreadsheet) -> Iterator[Definition]:
    name_column, value_column = _name_and_value_columns(table)
    names = {name_key(row.cells[name_column]) for row in table.rows}
    has_numbers = any(row.cells[value_column][:1].isdigit() for row in table.rows)
    for row in table.rows:
        name, value = row.cells[name_column], row.cells[value_column]
        if not name or name == "(none)":
            continue
        if not any(character.isalnum() for character in value):
            raise InputError(f"{table.source}, line {row.line}, has no label value for {name!r}: give one.")
        members = members_of(value)
        # Among numbers, text such as n/a or 1-3 is a slip, unless it is a union or the name of another row.
        is_text = isinstance(members[0], str) and " + " not in value
        is_slip = has_numbers and is_text and not all(name_key(word) in names for word in value.split("+"))
        if is_slip or _FRACTION.fullmatch(value):
            raise InputError(
                f"{table.source}, line {row.line}, has the label value {value!r}: give a whole number, "
                "or a union such as 1 + 2."
            )
        yield Definition(name, members, _code(row))


def _name_and_value_columns(table: Spreadsheet) -> tuple[str, str]:
    """A column called "label" holds names in some tables and values in others."""
    name_column = next((column for column in ("name", "label") if column in table.columns), None)
    values = [column for column in ("value", "label", "id") if column in table.columns and column != name_column]
    if name_column is None or not values:
        raise InputError(
            f"{table.source} has the columns {listed(table.columns)}: a label table needs name and value, "
            "or reference and test."
        )
    if values[0] == "label" and len(values) > 1 and not any(row.cells["label"].isdigit() for row in table.rows):
        return name_column, values[1]
    return name_column, values[0]


def _code(row: SpreadsheetRow) -> str | None:
    parts = [(row.cells.get(scheme), row.cells.get(value)) for scheme, value in _CODE_COLUMNS]
    return "+".join(f"{scheme}:{value}" for scheme, value in parts if scheme and value) or None


def dataset_table(identity: str | None) -> LabelMap | None:
    """The labels of the dataset.json of nnU-Net beside or above the file at `identity`, or its link's target."""
    if not identity or not (path := Path(identity)).is_absolute():
        return None
    for folder in dict.fromkeys((path.parent, resolved(path).parent)):
        is_fold = folder.name.startswith("validation") and folder.parent.name.startswith("fold_")
        for place in (folder, *[folder.parent] * (folder.name in _ONE_BELOW), *[folder.parent.parent] * is_fold):
            file = place / "dataset.json"
            if os.path.isfile(file) and (table := _remembered(_read_dataset_json, file)):  # noqa: PTH113 (never raises)
                return table
    return None


def distinct_tables(tables: Iterable[LabelMap | None]) -> list[LabelMap]:
    """Of `tables`, those that differ in more than their order."""
    by_meaning = {
        (table.ignored, frozenset((key, frozenset(each.members)) for key, each in table.by_name.items())): table
        for table in {id(table): table for table in tables if table}.values()
    }
    return list(by_meaning.values())


def _read_dataset_json(path: Path) -> LabelMap | None:
    """Other tools write files of that name too, which give None."""
    document = read_json(path)
    has_labels = isinstance(document, dict) and isinstance(document.get("labels"), dict)
    return _from_json(path.name, document) if has_labels else None


def _remembered(read: Callable[[Path], Read], path: Path) -> Read:
    """Every input of a batch and every refresh of the panel asks again, so a content is parsed once."""
    with suppress(OSError):
        if path.stat().st_size < _LARGEST_REMEMBERED_BYTES:
            return cast(Read, _parsed(read, path, path.read_bytes()))
    return read(path)


@lru_cache(maxsize=8)
def _parsed(read: Callable[[Path], Any], path: Path, content: bytes) -> Any:
    return read(path)
