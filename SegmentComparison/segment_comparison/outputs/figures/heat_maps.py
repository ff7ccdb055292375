"""Square matrices as heat maps: measure against measure, and rater against rater."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from segment_comparison.geometry.types import Floats
from segment_comparison.outputs.figures.canvas import (
    INK,
    LABEL_POINTS,
    MUTED,
    SMALL_POINTS,
    add_title,
    new_figure,
    short_name,
)
from segment_comparison.views.colours import Scale

_MOST_NUMBERED, _MOST_NAMED = 8, 30


@dataclass(frozen=True, eq=False)
class HeatMap:
    title: str
    values: Floats
    """NaN stays blank."""
    scale: Scale
    ends: tuple[float, float]
    """The values that get the scale's first and last colour."""


def heat_map_figure(title: str, rows: Sequence[str], columns: Sequence[str], maps: Sequence[HeatMap]) -> Figure:
    """Side by side, with the rows named once."""
    figure = new_figure(9.5, 4.6 if len(maps) < 3 else 3.3 + 0.04 * max(len(short_name(each)) for each in columns))
    for number, (axes, each) in enumerate(zip(figure.subplots(1, len(maps), squeeze=False)[0], maps, strict=True)):
        _draw(figure, axes, each)
        step = -(-len(rows) // _MOST_NAMED)
        names = [[short_name(name) for name in side[::step]] for side in (rows, columns)]
        places = np.arange(len(rows))[::step] + 0.5
        axes.set_xticks(places, names[1], rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(*((places, names[0]) if number == 0 else ([],)))
        axes.tick_params(length=0, labelcolor=INK, labelsize=SMALL_POINTS if len(rows) < 16 else 6)
    add_title(figure, title)
    return figure


def _draw(figure: Figure, axes: Axes, view: HeatMap) -> None:
    first, last = view.ends
    colours = LinearSegmentedColormap.from_list("", view.scale.stops[:: 1 if first < last else -1], 255)
    look = {"edgecolors": "white", "linewidth": 0.8} if len(view.values) <= _MOST_NAMED else {"rasterized": True}
    cells = axes.pcolormesh(view.values, cmap=colours, vmin=min(view.ends), vmax=max(view.ends), **look)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.set_title(view.title, color=INK, size=LABEL_POINTS)
    bar = figure.colorbar(cells, ax=axes, shrink=0.9, aspect=25, pad=0.02)
    bar.ax.tick_params(colors=MUTED, labelcolor=INK, labelsize=SMALL_POINTS)
    bar.ax.locator_params(nbins=5)
    bar.ax.yaxis.set_major_formatter("{x:z.4g}")
    bar.ax.spines[:].set_visible(False)
    if len(view.values) > _MOST_NUMBERED:
        return
    digits = 1 if max(view.ends) >= 10 else 3 if max(view.ends) - min(view.ends) < 0.2 else 2
    for row, column in np.argwhere(np.isfinite(view.values)).tolist():
        value = view.values[row, column]
        is_dark = np.dot(colours(cells.norm(value))[:3], (0.3, 0.59, 0.11)) < 0.55
        text = f"{value:z.{digits}f}".replace("-", "−")
        colour = "white" if is_dark else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=SMALL_POINTS)
