"""The panel's choices as the options of `compare`, `batch` and `study`."""

import os
import re
from dataclasses import replace
from typing import Any, cast

from segment_comparison.api.options import Options, read_options, settings_from
from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import LabelMap, hand_made, read_label_map
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.mrml.session.choices import MARGIN, NODE, Choices, Store
from segment_comparison.mrml.session.translation import _
from segment_comparison.paths import expanded


def pair_options(store: Store) -> Options:
    choices, options = store.choices, _shared_options(store.choices)
    for role in ("region", "within"):
        if getattr(choices, role) == NODE:
            node, segment = store.node(role), getattr(choices, f"{role}_segment")
            if node is None:
                raise InputError(_("A region in Options has been deleted: choose another."))
            options[role] = node if segment is None else (node, segment)
    if choices.pairs:
        options["labels"] = _labels_by_hand(choices)
    return cast(Options, options)


def cohort_options(choices: Choices) -> Options:
    if NODE in (choices.region, choices.within):
        raise InputError(_("A region from the scene fits one case only: choose another region in Options."))
    options = _shared_options(choices)
    if sizes := _numbers(choices.pixel_size, _("pixel size")):
        options["pixel_size"] = sizes[0] if len(sizes) == 1 else sizes
    return cast(Options, options)


def reading_of(choices: Choices) -> ReadOptions:
    """How the pair's comparison reads its nodes."""
    options = _reading_options(choices)
    return read_options(cast(Options, options | {"labels": _labels_by_hand(choices)} if choices.pairs else options))


def _labels_by_hand(choices: Choices) -> LabelMap:
    """The pairs stand in for the labels file, but what that file says to ignore is still ignored."""
    from_file = read_label_map(choices.labels_path or None)
    return replace(hand_made(choices.pairs or ()), ignored=from_file.ignored if from_file else None)


def _reading_options(choices: Choices) -> dict[str, Any]:
    if choices.labels_path and not os.path.isfile(expanded(choices.labels_path)):  # noqa: PTH113
        raise InputError(_("The labels file in Options does not exist: choose another, or clear it."))
    return {
        "labels": choices.labels_path or None,
        "threshold": _number(choices.threshold, _("threshold")) if choices.threshold.strip() else None,
        "background": _background(choices.background.strip()),
        "mesh_space": choices.mesh_space or None,
    }


def _background(text: str) -> int | str | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,16}", text) else text or None


def in_panel_words(message: str) -> str:
    """The core's messages name options as the command line and Python do, so say where they are here."""
    places = {
        "align": _("Alignment"),
        "border": _("Image border"),
        "convention": _("Convention"),
        "labels": _("Labels file"),
        "threshold": _("Threshold"),
        "region": _("Kappa's region"),
        "within": _("Only within"),
        "pixel[-_]size": _("Pixel size"),
        "background": _("Background"),
        "mesh[-_]space": _("Mesh space"),
    }
    named = [title for option, title in places.items() if re.search(rf"--{option}\b|\b{option}=", message)]
    return f"{message} {_('See Options: {names}.').format(names=', '.join(named))}" if named else message


def _shared_options(choices: Choices) -> dict[str, Any]:
    given: dict[str, Any] = {
        "convention": choices.convention or None,
        "tolerance": _tolerance(choices.tolerance),
        "percentiles": _numbers(choices.percentiles, _("percentile")) or None,
        "measures": choices.measures or None,
        "border": choices.border,
        "region": choices.region_margin_mm if choices.region == MARGIN else None,
        "within": None if choices.within in ("", NODE) else choices.within,
        "align": choices.align or None,
        **_reading_options(choices),
    }
    settings_from(cast(Options, given))  # Refuses values that are out of range.
    read_options(cast(Options, given | {"labels": None}))
    return {name: value for name, value in given.items() if value is not None}


def _tolerance(text: str) -> float | list[float] | dict[str, float] | None:
    if "=" not in text:
        values = _numbers(text, _("tolerance"))
        return values[0] if len(values) == 1 else values or None
    named = [part.rpartition("=") for part in re.split(r";|(?<=\d),\s", text) if part.strip()]
    if not all(name.strip() and "=" not in name for name, _sign, _value in named):
        raise InputError(_("Tolerances per structure each need a name: write them as Liver=3; Spleen=1.5."))
    tolerances = {name.strip(): _number(value, _("tolerance")) for name, _sign, value in named}
    if len(tolerances) < len(named):
        raise InputError(_("A structure is given two tolerances: keep one."))
    return tolerances


def _numbers(text: str, what: str) -> list[float]:
    # A comma separates only before a space: 1,5 could be meant as one and a half.
    return [_number(word, what) for word in re.split(r"[;\s]+|,(?:\s+|$)", text) if word]


def _number(word: str, what: str) -> float:
    try:
        return float(word)
    except ValueError:
        message = _("The {what} {word} is not a number: write it as 1.5, with spaces between several.")
        raise InputError(message.format(what=what, word=repr(word.strip()))) from None
