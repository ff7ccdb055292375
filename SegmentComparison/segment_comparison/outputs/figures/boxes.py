"""Box plots of several measures, with one line for each group of comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from segment_comparison.cohort.statistics.describe import quartiles
from segment_comparison.geometry.types import Floats
from segment_comparison.measures.catalogue import Column
from segment_comparison.outputs.figures.canvas import (
    INK,
    MUTED,
    SMALL_POINTS,
    add_legend,
    new_figure,
    short_name,
    style,
)
from segment_comparison.outputs.figures.measures import dots
from segment_comparison.outputs.headings import heading
from segment_comparison.views.colours import Colour

EVERY_POINT_UP_TO = 30

_HALF_HEIGHT, _GAP = 0.34, 0.6
_LOGARITHMIC_FROM_MEDIANS = 25


@dataclass(frozen=True, eq=False)
class Box:
    structure: str
    group: str
    values: Floats
    """One column per measure. A miss has infinite distances, and NaN is not drawn."""
    counted: str


def box_figure(columns: Sequence[Column], boxes: Sequence[Box], colours: Mapping[str, Colour]) -> Figure:
    """The quartiles are those of the summary, so a box that a miss makes infinite runs off the panel."""
    structures = list(dict.fromkeys(box.structure for box in boxes))
    gap = _GAP if len(boxes) > len(structures) else 0
    places = np.array([number + gap * structures.index(box.structure) for number, box in enumerate(boxes)])
    figure = new_figure(9.5, 1.0 + (0.4 if len(boxes) < 10 else 0.19) * (places[-1] + 1))
    panels = figure.subplots(1, len(columns), squeeze=False, gridspec_kw={"wspace": 0.07})[0]
    for number, (axes, column) in enumerate(zip(panels, columns, strict=True)):
        style(axes, heading(column))
        axes.grid(visible=False, axis="y")
        axes.set(ylim=(places[-1] + 0.7, -0.7), yticks=[])
        values = [box.values[:, number] for box in boxes]
        _draw(axes, values, places, [colours[box.group] for box in boxes], _scale(axes, column, values))
    middles = [places[[box.structure == name for box in boxes]].mean() for name in structures]
    panels[0].set_yticks(middles, map(short_name, structures))
    beside = panels[-1].get_yaxis_transform()
    for place, box in zip(places, boxes, strict=True):
        panels[-1].text(1.04, place, box.counted, transform=beside, va="center", color=MUTED, size=SMALL_POINTS)
    add_legend(figure, colours)
    return figure


def _scale(axes: Axes, column: Column, values: Sequence[Floats]) -> float:
    """Returns where an infinite value is drawn to."""
    every = np.concatenate(values)
    finite = every[np.isfinite(every)]
    if column.better == "higher":
        low = float(finite.min()) if len(finite) else 0.0
        margin = 0.04 * (1 - low) or 0.04
        axes.set_xlim(low - margin, 1 + margin)
        return 2.0
    high = float(finite.max(initial=0)) or 1.0
    if high > 10 and high > _LOGARITHMIC_FROM_MEDIANS * np.median(finite):
        axes.set_xscale("symlog", linthresh=1, linscale=0.6)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.label.set_text(f"{heading(column)},\nlogarithmic above 1")
        axes.set_xlim(-0.1, 1.3 * high)
    else:
        axes.set_xlim(-0.03 * high, 1.06 * high)
    return 2 * high


def _draw(axes: Axes, values: Sequence[Floats], places: Floats, colours: Sequence[Colour], beyond: float) -> None:
    q1, median, q3 = np.minimum(np.array([quartiles(each) for each in values]), beyond).T
    ends, points = [], dict[Colour, list[Floats]]()
    for own, place, colour, low, high in zip(values, places, colours, q1, q3, strict=True):
        finite = own[np.isfinite(own)]
        is_near = (finite >= low - 1.5 * (high - low)) & (finite <= high + 1.5 * (high - low))
        ends.append((finite[is_near].min(initial=low), finite[is_near].max(initial=high)))
        drawn = finite if len(own) <= EVERY_POINT_UP_TO else finite[~is_near]
        # Spread by the golden ratio, which looks random and is the same each time.
        offsets = ((0.5 + 0.618 * np.arange(len(drawn))) % 1 - 0.5) * _HALF_HEIGHT
        points.setdefault(colour, []).append(np.column_stack([drawn, place + offsets]))
    lowest, highest = np.array(ends).T
    axes.hlines(np.tile(places, 2), np.r_[lowest, q3], np.r_[q1, highest], color=MUTED, linewidth=0.8)
    top, bottom = places - _HALF_HEIGHT, places + _HALF_HEIGHT
    corners = np.array([[q1, top], [q3, top], [q3, bottom], [q1, bottom]]).transpose(2, 0, 1)
    fills = [(*colour, 0.3) for colour in colours]
    axes.add_collection(PolyCollection(list(corners), facecolors=fills, edgecolors=list(colours), linewidths=0.8))
    several = np.array([len(each) > 1 for each in values])
    axes.vlines(median[several], top[several], bottom[several], color=INK, linewidth=1.4, zorder=4)
    for place in places[median == beyond]:
        axes.text(1, place, "∞", transform=axes.get_yaxis_transform(), ha="right", va="center", color=INK)
    count = sum(len(each) for own in points.values() for each in own)
    for colour, own_points in points.items():
        axes.plot(*np.concatenate(own_points).T, zorder=3, **dots(2 * count, colour))
