"""What a table node remembers of its result. Slicer's table files keep six digits, so the scene holds the rows too."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.segmentation import Mask, Segment, Shape, content_of
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.measures.catalogue import LEADING
from segment_comparison.measures.dose import INTENSITY
from segment_comparison.mrml.reading import INPUT_ROLES, NodeCopy, copy_for, is_node
from segment_comparison.mrml.types import Node
from segment_comparison.storage import stored_object
from segment_comparison.table import Column, Row, Table, name_in_pixels

_TOLERANCE_MM = 1e-5
_PROBES = np.indices((7, 7, 7)).reshape(3, -1).T / 6
# Irregular weights, so that displacements of the probes do not cancel.
_WEIGHTS = np.cos(np.arange(2 * len(_PROBES)) ** 2).reshape(2, -1) / np.sqrt(len(_PROBES))
FORMAT_VERSION = 3
RECORD_ATTRIBUTE = "SegmentCompare.Result"


@dataclass(frozen=True)
class Fingerprint:
    """Saving crops, renumbers and rounds, so voxels are hashed within their own box, and positions have a tolerance."""

    content: str
    position_mm: tuple[float, ...]

    def matches(self, other: "Fingerprint") -> bool:
        return self.content == other.content and np.allclose(self.position_mm, other.position_mm, 0, _TOLERANCE_MM)


def fingerprint_of(copy: NodeCopy) -> Fingerprint:
    digest, grid = hashlib.sha256(), copy.local.grid
    digest.update(repr(grid and grid.shape).encode())
    if copy.local.grey_values is not None:
        digest.update(np.ascontiguousarray(copy.local.grey_values).data)
    boxes = [] if grid is None else [apply(grid.affine, _PROBES * grid.shape)]
    for segment in copy.local.segments:
        digest.update(_identity(segment).encode())
        if segment.shape:
            for array in content_of(segment.shape):
                digest.update(array.data)
            boxes.append(_probes_mm(segment.shape))
    position = [value for box in boxes for value in (_WEIGHTS @ copy.placement.to_world(box)).ravel().tolist()]
    return Fingerprint(digest.hexdigest()[:32], tuple(position))


def _identity(segment: Segment) -> str:
    return repr((segment.name, segment.id or segment.label, segment.code))


def _probes_mm(shape: Shape) -> NDArray[np.float64]:
    if isinstance(shape, Mask):
        low, high = shape.runs.bounds
        return apply(shape.affine, low - 0.5 + _PROBES * (high - low + 1))
    return np.asarray(shape.hull_mm.min(axis=0) + _PROBES * np.ptp(shape.hull_mm, axis=0))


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
class StoredResult:
    columns: Sequence[Column]
    rows: Sequence[Row]
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that were given. Nodes and files are recorded by name."""
    inputs: Mapping[str, RecordedInput] = field(default_factory=dict)
    """Those of the `INPUT_ROLES` that were nodes."""
    methods: str = ""
    """A paragraph for a paper's methods section."""

    @property
    def table(self) -> Table:
        return Table(self.columns, self.rows)


def store_record(node: Node, record: StoredResult) -> None:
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


def stored_record(node: Node) -> StoredResult:
    if not has_record(node):
        name = node.GetName() if is_node(node) else repr(node)
        raise InputError(f"{name} holds no result: give a table node that a comparison filled.")
    try:
        return _parsed(
            stored_object(node.GetAttribute(RECORD_ATTRIBUTE), FORMAT_VERSION, node.GetName(), "compare again"), node
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The result stored with {node.GetName()} is damaged: compare again.") from error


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
    return ReadOptions(
        threshold=options.get("threshold"),
        background=background,
        named_values=named_values,
        needs_image_values=INTENSITY in options.get("measures", ()),
    )


def _parsed(document: dict[str, Any], node: Node) -> StoredResult:
    columns = [Column(**column) for column in document["columns"]]
    if document["format_version"] < 3:  # The leading measures were always the same.
        leading = {*LEADING, *map(name_in_pixels, LEADING)}
        columns = [replace(each, prominence="leading") if each.name in leading else each for each in columns]
    rows = [
        {column.name: value for column, value in zip(columns, values, strict=False) if value is not None}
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
    return StoredResult(columns, rows, document["options"], inputs, document["methods"])


def _reference_role(role: str) -> str:
    return f"SegmentCompare{role.capitalize()}"
