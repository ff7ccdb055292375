"""What a table node remembers of its result. Slicer's table files keep six digits, so the scene holds the rows too."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.measures.catalogue import Column, Row
from segment_comparison.mrml.reading.fingerprint import Fingerprint, fingerprint_of
from segment_comparison.mrml.reading.nodes import INPUT_ROLES, copy_for, is_node
from segment_comparison.mrml.types import Node

FORMAT_VERSION = 2
RECORD_ATTRIBUTE = "SegmentCompare.Result"


@dataclass(frozen=True)
class RecordedInput:
    node_id: str | None
    """None once the node has been deleted."""
    only: str | int | None
    """The ID or label of the one segment that was read, or None for all."""
    fingerprint: Fingerprint
    named_values: frozenset[int] = frozenset()
    """Those of the label table, which may be a file that is gone by the time the node is read again."""


@dataclass(frozen=True)
class Record:
    columns: Sequence[Column]
    rows: Sequence[Row]
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that were given. Nodes and files are recorded by name."""
    inputs: Mapping[str, RecordedInput] = field(default_factory=dict)
    """Those of the `INPUT_ROLES` that were nodes."""
    methods: str = ""
    """A paragraph for a paper's methods section."""


def store_record(node: Node, record: Record) -> None:
    document = {
        "format_version": FORMAT_VERSION,
        "columns": [asdict(column) for column in record.columns],
        "rows": [[row.get(column.name) for column in record.columns] for row in record.rows],
        "options": record.options,
        "inputs": {
            role: {"only": each.only, "named_values": sorted(each.named_values), **asdict(each.fingerprint)}
            for role, each in record.inputs.items()
        },
        "methods": record.methods,
    }
    node.SetAttribute(RECORD_ATTRIBUTE, json.dumps(document, separators=(",", ":"), default=np.generic.item))
    # As references, because importing a scene may change the IDs.
    for role in INPUT_ROLES:
        node.SetNodeReferenceID(_reference_role(role), record.inputs[role].node_id if role in record.inputs else None)


def has_record(node: Node) -> bool:
    return is_node(node) and bool(node.GetAttribute(RECORD_ATTRIBUTE))


def stored_record(node: Node) -> Record:
    if not has_record(node):
        name = node.GetName() if is_node(node) else repr(node)
        raise InputError(f"{name} holds no result: give a table node that a comparison filled.")
    try:
        document = json.loads(node.GetAttribute(RECORD_ATTRIBUTE))
        if document["format_version"] <= FORMAT_VERSION:
            return _parsed(document, node)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The result stored with {node.GetName()} is damaged: compare again.") from error
    raise InputError(
        f"{node.GetName()} was saved by a newer version of SegmentComparison (format {document['format_version']}): "
        "update it, or compare again."
    )


def is_out_of_date(node: Node) -> bool:
    record = stored_record(node)
    for role, recorded in record.inputs.items():
        source = recorded.node_id and node.GetScene() and node.GetScene().GetNodeByID(recorded.node_id)
        if not source:
            return True
        try:
            now = copy_for(role, source, recorded.only, _reading(record.options, recorded.named_values))
        except InputError:  # It could be read when the result was made.
            return True
        if not fingerprint_of(now).matches(recorded.fingerprint):
            return True
    return False


def _reading(options: Mapping[str, Any], named_values: frozenset[int]) -> ReadOptions:
    # The node was accepted then, perhaps by an earlier version, so its background is not questioned now.
    background = options.get("background", None if 0 in named_values else 0)
    return ReadOptions(threshold=options.get("threshold"), background=background, named_values=named_values)


def _parsed(document: dict[str, Any], node: Node) -> Record:
    columns = [Column(**column) for column in document["columns"]]
    rows = [
        {column.name: value for column, value in zip(columns, values, strict=True) if value is not None}
        for values in document["rows"]
    ]
    inputs = {
        role: RecordedInput(
            node.GetNodeReferenceID(_reference_role(role)),
            each["only"],
            Fingerprint(each["content"], tuple(each["position_mm"])),
            frozenset(each.get("named_values", ())),
        )
        for role, each in document["inputs"].items()
    }
    return Record(columns, rows, document["options"], inputs, document["methods"])


def _reference_role(role: str) -> str:
    return f"SegmentCompare{role.capitalize()}"
