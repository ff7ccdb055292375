"""The dose, and the image's values, under both outlines, with their differences."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.volume import Sample
from segment_comparison.measures.comparison import SCORED, SIDES, Comparison
from segment_comparison.measures.measure import Measure
from segment_comparison.measures.notes import Note, note
from segment_comparison.table import MM3_PER_ML

DOSE, INTENSITY = "dose", "intensity"
"""Their names in `measures=`."""
ROLES = {DOSE: "dose", INTENSITY: "image"}
"""The volume that each reads."""
_POINT = re.compile(r"([dv]) ?(\d+(?:\.\d+)?) ?(%|cc|ml|gy|) ?\[?(cc|ml|%|gy|)\]?", re.IGNORECASE)
_COLUMN = re.compile(r"dose_([dv][\d.]+(?:cc|gy)?)_(?:reference|test|difference)_(gy|percent|cc)", re.IGNORECASE)
_ENDINGS = {"Gy": "_gy", "%": "_percent", "mL": "_cc", "": ""}
_TIE_GY = 1e-4


class Statistic(NamedTuple):
    """One number that sums up the values under an outline."""

    name: str
    title: str
    unit: str
    words: str
    formula: Callable[[Sample], float]


def dose_point(text: str, key: str = "dose_points") -> Statistic:
    """Such as D95, D0.03cc, V40Gy or V40Gy[cc]. `key` names the option in an error."""
    found = _POINT.fullmatch(text.strip())
    kind, given, wanted = (found[n].lower().replace("ml", "cc") for n in (1, 3, 4)) if found else ("", "", "")
    amount = float(found[2]) if found else 0.0
    if kind == "d" and given == "cc" and wanted in ("", "gy") and amount:
        words = f"The lowest dose in the hottest {amount:g} mL"
        return Statistic(f"d{amount:g}cc", f"D{amount:g}cc", "Gy", words, partial(_dose_to_cc, amount))
    if kind == "d" and given in ("", "%") and wanted in ("", "gy") and amount <= 100:
        words = f"The lowest dose in the hottest {amount:g} %"
        return Statistic(f"d{amount:g}", f"D{amount:g}", "Gy", words, partial(_dose_to_share, amount / 100))
    if kind == "v" and given in ("", "gy") and wanted != "gy":
        is_cc = wanted == "cc"
        words = f"The {'volume' if is_cc else 'share'} that gets {amount:g} Gy or more"
        title, unit = f"V{amount:g}Gy{'[cc]' * is_cc}", "mL" if is_cc else "%"
        return Statistic(f"v{amount:g}gy", title, unit, words, partial(_volume_above, amount, is_cc))
    raise InputError(
        f"In {key}, {text!r} is not a point of a dose-volume histogram: write D50, D2cc, V40Gy or V40Gy[cc]."
    )


def point_in_column(name: str) -> str | None:
    """The dose point that has a column of this `name`."""
    found = _COLUMN.fullmatch(name.strip())
    return found and dose_point(found[1] + "[cc]" * (found[2].lower() == "cc"), name).title


def _dose_to_share(share: float, sample: Sample) -> float:
    place = (1 - share) * len(sample.values) - 0.5
    below = int(np.clip(math.floor(place), 0, len(sample.values) - 1))
    neighbours = sample.values[below : below + 2]
    return float(np.interp(place - below, range(len(neighbours)), neighbours))


def _dose_to_cc(volume_cc: float, sample: Sample) -> float:
    share = volume_cc * MM3_PER_ML / sample.volume_mm3
    return _dose_to_share(share, sample) if share <= 1 else math.nan


def _volume_above(dose_gy: float, is_cc: bool, sample: Sample) -> float:
    count = len(sample.values) - int(sample.values.searchsorted(np.float32(dose_gy - _TIE_GY)))
    return count * sample.point_mm3 / MM3_PER_ML if is_cc else 100 * count / len(sample.values)


def sample_of(c: Comparison, side: str, role: str = "dose") -> Sample | None:
    """The case's dose or image under the outline of one `side`. None if either is lacking."""
    if role not in c.volumes or c.status not in SCORED or c.has_open_mesh:
        return None
    sample = c.volumes[role].under(getattr(c, side), is_smooth=role == "dose")
    return sample if len(sample.values) or sample.outside_share else None


def _value(role: str, statistic: Statistic, side: str, c: Comparison) -> float:
    if side == "difference":
        return _value(role, statistic, "test", c) - _value(role, statistic, "reference", c)
    sample = sample_of(c, side, role)
    return statistic.formula(sample) if sample and len(sample.values) else math.nan


def _measures(request: str, statistic: Statistic) -> Iterator[Measure]:
    for side in (*SIDES, "difference"):
        name, title = f"{request}_{statistic.name}_{side}{_ENDINGS[statistic.unit]}", f"{statistic.title}, {side}"
        formula = partial(_value, ROLES[request], statistic, side)
        if side in SIDES:
            words = f"{statistic.words} of the {side} outline."
            yield Measure(
                name, formula, title, statistic.unit, words, needs="volumes", if_missed="formula", is_detail=True
            )
        else:
            words = f"{statistic.words} of the test outline, minus that of the reference."
            yield Measure(name, formula, title, statistic.unit, words, "zero", needs="volumes")


_USUAL_POINTS = ("D2", "D95", "D0.03cc")
DOSE_MEASURES = tuple(
    measure
    for statistic in (
        Statistic("mean", "Mean dose", "Gy", "The mean dose", attrgetter("mean")),
        *map(dose_point, _USUAL_POINTS),
    )
    for measure in _measures(DOSE, statistic)
)
INTENSITY_MEASURES = (
    *_measures(INTENSITY, Statistic("mean", "Mean value", "", "The mean image value", attrgetter("mean"))),
    *_measures(
        INTENSITY, Statistic("max", "Highest value", "", "The highest image value", lambda s: float(s.values[-1]))
    ),
)


@cache
def point_measures(point: str) -> tuple[Measure, ...]:
    """The columns of one of the protocol's `dose_points`, unless every dose has them."""
    return () if point in _USUAL_POINTS else tuple(_measures(DOSE, dose_point(point)))


def notes_on_volumes(c: Comparison) -> Iterator[Note]:
    """That the case lacks a volume which the protocol needs, or by how much an outline reaches beyond it."""
    for role in (role for request, role in ROLES.items() if request in c.protocol.measures and c.status in SCORED):
        if role not in c.volumes:
            yield note("no_volume", role=role)
        for side in SIDES:
            if (sample := sample_of(c, side, role)) and (share := sample.outside_share):
                yield note(
                    f"outside_{role}", side=side, percent=100 * share, volume_cc=share * sample.volume_mm3 / MM3_PER_ML
                )
