"""Label tables: Slicer, FreeSurfer and ITK-SNAP colour tables, nnU-Net's dataset.json, CSV and xlsx."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.inputs.structures.label_map import (
    Definition,
    LabelMap,
    Link,
    from_dict,
    label_map_of,
    members_of,
    without_zero,
)
from segment_comparison.inputs.tables import Table, TableRow, read_table, read_text
from segment_comparison.names import listed, name_key
from segment_comparison.paths import expanded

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


def read_label_map(labels: object) -> LabelMap | None:
    """Parse the `labels=` option: a path, a dict, or the result of an earlier call."""
    if labels is None or isinstance(labels, LabelMap):
        return labels
    if isinstance(labels, Mapping):
        return from_dict(labels) if labels else None
    if not isinstance(labels, str | os.PathLike):
        raise InputError(
            f"labels is {labels!r}: give the path of a label table or a dict such as {{1: 'liver'}}. "
            "To compare only some structures, use segments=."
        )
    label_map = _read_file(expanded(labels))
    if not label_map.definitions and not label_map.links and label_map.ignored is None:
        raise InputError(f"{Path(labels).name} names no label: add rows with a label value and a name.")
    return label_map


def _read_file(path: Path) -> LabelMap:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _from_json(path.name, _json(path))
    if suffix not in (".xlsx", ".xlsm"):
        lines = [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1)]
        lines = [(number, line) for number, line in lines if line.strip("\x1a") and not line.startswith("#")]
        if not lines or _parse_line(lines[0][1]) or suffix in (".ctbl", ".label"):
            return _from_lines(path.name, lines)
    return _from_table(read_table(path, _HEADERS))


def read_dataset_json(path: Path) -> LabelMap | None:
    """The labels of an nnU-Net dataset. Other tools write files of that name too, which give None."""
    document = _json(path)
    has_labels = isinstance(document, dict) and isinstance(document.get("labels"), dict)
    return _from_json(path.name, document) if has_labels else None


def _json(path: Path) -> object:
    try:
        return json.loads(read_text(path), object_pairs_hook=lambda pairs: _without_repeats(path.name, pairs))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}): correct it.") from error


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


def _without_repeats(source: str, pairs: list[tuple[str, object]]) -> dict[str, object]:
    entries = dict(pairs)
    for key, value in pairs:
        if entries[key] is not value and entries[key] != value:
            raise InputError(f"{source} gives {key!r} twice, with different values: keep one.")
    return entries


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


def _from_table(table: Table) -> LabelMap:
    if "reference" in table.columns or "test" in table.columns:
        table.require("reference", "test")
        cells = (row.cells for row in table.rows)
        links = (
            Link(members_of(each["reference"]), members_of(each["test"]), each.get("name") or None) for each in cells
        )
        return label_map_of((), links)
    return (_colour_table if "Color_R" in table.columns else label_map_of)(_definitions(table))


def _definitions(table: Table) -> Iterator[Definition]:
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


def _name_and_value_columns(table: Table) -> tuple[str, str]:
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


def _code(row: TableRow) -> str | None:
    parts = [(row.cells.get(scheme), row.cells.get(value)) for scheme, value in _CODE_COLUMNS]
    return "+".join(f"{scheme}:{value}" for scheme, value in parts if scheme and value) or None
