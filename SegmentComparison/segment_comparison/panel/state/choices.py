"""What the user has chosen in the panel, kept in a parameter node so that it is saved with the scene."""

import hashlib
import json
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Protocol

import slicer

from segment_comparison.errors import InputError
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import modifying
from segment_comparison.paths import expanded
from segment_comparison.protocol.protocol import FILE_OPTIONS, OPTIONS
from segment_comparison.storage import stored_object

FORMAT_VERSION = 3
MODULE_NAME = "SegmentCompare"
PARAMETER = "Choices"
NODE = "node"
"""The value of `region` and `within` that stands for a node."""
MARGIN = "margin"
TAB = "pair"
"""The tab whose inputs are nodes."""

TYPED_OPTIONS = {name: option for name, option in OPTIONS.items() if name not in FILE_OPTIONS}
COHORT_OPTIONS = ("consensus", "pixel_size")
"""Those that have no bearing on a pair of nodes."""
OTHER_CHOICES = "Out of date: the inputs or options in the panel are no longer those of this result."
_NODE_CLASS = "vtkMRMLScriptedModuleNode"
_LARGEST_LABELS_BYTES = 10_000_000
_PLACES = (
    "labels_path",
    *("batch_reference", "batch_folders", "batch_manifest", "batch_out"),
    *("study_folders", "study_manifest", "study_out"),
)
"""The choices that are paths. Folders are often named after patients, so a scene holds only a key to them."""
_SIGNATURE_OF_FORMAT_1 = (
    *("reference_segment", "test_segment", "pairs", "convention", "tolerance", "percentiles", "measures", "border"),
    *("region", "region_margin_mm", "region_segment", "within", "within_segment", "align", "labels_path", "threshold"),
)
if hasattr(slicer, "app"):
    from slicer.i18n import tr
else:
    tr = str

_: Callable[[str], str] = tr


class Places(Protocol):
    """Text by key, on this computer."""

    def get(self, key: str, /) -> str | None: ...

    def __setitem__(self, key: str, text: str, /) -> None: ...


def _shapes_numbers(default: Any) -> Any:
    """A choice that changes the result, unlike those that only change how it is shown."""
    return field(default=default, metadata={"shapes_numbers": True})


@dataclass(frozen=True)
class Choices:
    """Text is kept as it was typed, and empty text leaves an option at its default."""

    tab: str = TAB
    has_chosen_inputs: bool = False
    reference_segment: str | int | None = _shapes_numbers(None)
    test_segment: str | int | None = _shapes_numbers(None)
    pairs: tuple[Any, ...] | None = _shapes_numbers(None)
    """Made by hand, each a reference and a test segment."""
    auto_update: bool = False
    compared_with: str = ""
    """The `signature` of the result."""
    row: int = 0

    options: Mapping[str, Any] = field(default_factory=dict)
    """The protocol's options that need no more than one editor, by their names."""
    region: str = _shapes_numbers("")
    region_margin_mm: float = _shapes_numbers(10.0)
    region_segment: str | int | None = _shapes_numbers(None)
    within: str = _shapes_numbers("")
    within_segment: str | int | None = _shapes_numbers(None)
    labels_path: str = _shapes_numbers("")

    show_surface: bool = True
    show_outlines: bool = True
    show_hot_spots: bool = True
    show_line: bool = False
    show_difference: bool = False
    show_histogram: bool = False
    hide_inputs: bool = True
    side: str = ""
    signed: bool = True
    colour_limit_mm: float = 0.0
    """0 ends the colours at the largest distance."""

    batch_source: str = "folders"
    batch_reference: str = ""
    batch_folders: tuple[str, ...] | None = None
    batch_manifest: str = ""
    batch_out: str = ""
    study_source: str = "folders"
    study_folders: tuple[str, ...] | None = None
    study_manifest: str = ""
    study_out: str = ""
    save_consensus: bool = False

    def value(self, name: str) -> Any:
        """A choice, or one of the `options`."""
        return self.options.get(name, "") if name in TYPED_OPTIONS else getattr(self, name)

    def changed(self, **changes: Any) -> "Choices":
        """With these choices or `options` in place of the present ones."""
        options = {**self.options, **{name: changes.pop(name) for name in changes.keys() & TYPED_OPTIONS.keys()}}
        return replace(self, options={name: value for name, value in options.items() if value}, **changes)

    @property
    def signature(self) -> str:
        """Equal for choices that give the same numbers from the same nodes."""
        values = asdict(self) | {"labels_path": labels_digest(self)}
        shaping = {
            each.name: values[each.name] for each in fields(self) if each.metadata and values[each.name] != each.default
        }
        typed = {name: value for name, value in self.options.items() if name not in COHORT_OPTIONS}
        typed = {name: value for name, value in typed.items() if value != default_text(name)}
        return json.dumps(shaping | typed, sort_keys=True)


def default_text(option: str) -> str:
    """The default of `option` as one would type it."""
    default = OPTIONS[option].default
    return f"{default:g}" if isinstance(default, float) else default if isinstance(default, str) else ""


def labels_digest(choices: Choices) -> str:
    """Changes with the labels file's content, and not with its place. Empty without a file."""
    if not choices.labels_path:
        return ""
    path = expanded(choices.labels_path)
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _LARGEST_LABELS_BYTES:
            return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    return "unread"


class Store:
    """Choices and nodes by role. The parameter node is made at the first change."""

    def __init__(self, scene: Scene, places: Places | None = None) -> None:
        """`places` keeps the choices that are paths, outside the scene."""
        self.scene = scene
        self._places: Places = {} if places is None else places
        self._current_places: tuple[str, dict[str, Any]] = ("", {})
        self._parsed: tuple[str, Choices, str] = ("", Choices(), "")
        self._unsaved: dict[str, Node] = {}
        """The nodes that a saved scene leaves out, to which the parameter node must therefore not refer."""

    @property
    def choices(self) -> Choices:
        return self._read()[0]

    @property
    def problem(self) -> str:
        """Why the scene's choices could not be used, until the user makes new ones."""
        return self._read()[1]

    def change(self, **changes: Any) -> None:
        document = asdict(self.choices.changed(**changes))
        document |= document.pop("options")
        places = {name: value for name in _PLACES if (value := _frozen(document.pop(name)))}
        if places != self._current_places[1]:
            self._current_places = uuid.uuid4().hex if places else "", places
        # Where the key leads nowhere, the file's name says what to choose again, and keeps it from being left out.
        document |= {"labels_path": Path(places.get("labels_path", "")).name, "places": self._current_places[0]}
        self._made().SetParameter(PARAMETER, json.dumps({"format_version": FORMAT_VERSION, **document}))

    def remember_places(self) -> None:
        """Keep the paths for when the scene is reopened. That is worth it once they have been used."""
        key, places = self._current_places
        if places:
            self._places[key] = json.dumps(places)

    def renew(self) -> None:
        """Take the paths out of a scene that an earlier version saved."""
        if (parameters := self._found()) is not None and not self.problem:
            text = parameters.GetParameter(PARAMETER)
            if text and json.loads(text)["format_version"] < 2:
                self.change()
                self.remember_places()

    def node(self, role: str) -> Node:
        """None if the role has no node."""
        if (node := self._unsaved.get(role)) is not None and node.GetScene() is not None:
            return node
        parameters = self._found()
        return None if parameters is None else parameters.GetNodeReference(role)

    def set_nodes(self, **nodes: Node | None) -> None:
        changed = {role: node for role, node in nodes.items() if node is not self.node(role)}
        if changed:
            with modifying(parameters := self._made()):
                for role, node in changed.items():
                    is_saved = node is not None and node.GetSaveWithScene()
                    self._unsaved[role] = None if is_saved else node
                    parameters.SetNodeReferenceID(role, node.GetID() if node and is_saved else None)

    def _read(self) -> tuple[Choices, str]:
        parameters = self._found()
        text = "" if parameters is None else parameters.GetParameter(PARAMETER)
        if text != self._parsed[0]:
            try:
                self._parsed = text, self._parse(text) if text else Choices(), ""
            except InputError as error:
                self._parsed = text, Choices(), str(error)
        return self._parsed[1:]

    def _found(self) -> Node | None:
        return self.scene.GetSingletonNode(MODULE_NAME, _NODE_CLASS)

    def _made(self) -> Node:
        if self._found() is None:
            node = getattr(slicer, _NODE_CLASS)()
            node.SetSingletonTag(MODULE_NAME)
            node.SetName(MODULE_NAME)
            self.scene.AddNode(node)
        return self._found()

    def _parse(self, text: str) -> Choices:
        document = stored_object(text, FORMAT_VERSION, _("This scene"), _("choose again"))
        try:
            version = document.pop("format_version")
            if (key := document.pop("places", "")) != self._current_places[0]:
                self._current_places = key, _frozen_values(json.loads(self._places.get(key) or "{}"))
            choices = Choices().changed(**_frozen_values(document) | self._current_places[1])
            return _with_new_signature(choices) if version == 1 else choices
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(_("The choices saved with this scene are damaged: choose again.")) from error


def _with_new_signature(choices: Choices) -> Choices:
    if not choices.compared_with:
        return choices
    compared = dict(zip(_SIGNATURE_OF_FORMAT_1, json.loads(choices.compared_with), strict=True))
    return replace(choices, compared_with=Choices().changed(**_frozen_values(compared)).signature)


def _frozen_values(document: dict[str, Any]) -> dict[str, Any]:
    return {name: _frozen(value) for name, value in document.items()}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
