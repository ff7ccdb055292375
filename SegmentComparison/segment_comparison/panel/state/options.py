"""The panel's choices as the options of `compare`, `batch` and `study`."""

import os
import re
from dataclasses import replace
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.pairing.labels import LabelMap, hand_made, read_label_map
from segment_comparison.panel.state.choices import COHORT_OPTIONS, MARGIN, NODE, Choices, Store, _
from segment_comparison.paths import expanded
from segment_comparison.protocol.protocol import FILE_OPTIONS, OPTIONS, Protocol
from segment_comparison.protocol.values import split_list


def pair_options(store: Store) -> dict[str, Any]:
    choices, options = store.choices, _checked_options(store.choices)
    for role in ("region", "within"):
        if getattr(choices, role) == NODE:
            node, segment = store.node(role), getattr(choices, f"{role}_segment")
            if node is None:
                raise InputError(_("A region in Options has been deleted: choose another."))
            options[role] = node if segment is None else (node, segment)
    if choices.pairs:
        options["labels"] = _labels_by_hand(choices)
    return {name: value for name, value in options.items() if name not in COHORT_OPTIONS}


def cohort_options(choices: Choices) -> dict[str, Any]:
    if NODE in (choices.region, choices.within):
        raise InputError(_("A region from the scene fits one case only: choose another region in Options."))
    return _checked_options(choices)


def reading_of(choices: Choices) -> ReadOptions:
    """How the pair's comparison reads its nodes."""
    options = {name: choices.value(name) for name in ("threshold", "background", "mesh_space")}
    return Protocol.of(**options, labels=_labels_by_hand(choices) if choices.pairs else _labels_path(choices)).reading


def _labels_path(choices: Choices) -> str | None:
    if choices.labels_path and not os.path.isfile(expanded(choices.labels_path)):  # noqa: PTH113
        raise InputError(_("The labels file in Options does not exist: choose another, or clear it."))
    return choices.labels_path or None


def _labels_by_hand(choices: Choices) -> LabelMap:
    """The pairs stand in for the labels file, but what that file says to ignore is still ignored."""
    from_file = read_label_map(_labels_path(choices))
    return replace(hand_made(choices.pairs or ()), ignored=from_file.ignored if from_file else None)


def in_panel_words(message: str) -> str:
    """The core's messages name options as the command line and Python do, so say where they are here."""
    flags = {option.title: name.replace("_", "[-_]") for name, option in OPTIONS.items()}
    named = [title.partition(" (")[0] for title, name in flags.items() if re.search(rf"--{name}\b|\b{name}=", message)]
    return f"{message} {_('See Options: {names}.').format(names=', '.join(named))}" if named else message


def _checked_options(choices: Choices) -> dict[str, Any]:
    given: dict[str, Any] = {
        **choices.options,
        "segments": split_list(choices.value("segments")) or None,
        "region": choices.region_margin_mm if choices.region == MARGIN else None,
        "within": None if choices.within in ("", NODE) else choices.within,
        "labels": _labels_path(choices),
    }
    protocol, chosen = Protocol.of(**given), [name for name, value in given.items() if value is not None]
    return {name: given[name] if name in FILE_OPTIONS else getattr(protocol, name) for name in chosen}
