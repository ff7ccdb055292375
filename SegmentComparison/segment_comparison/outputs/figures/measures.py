"""Several measures against each other, one point per row."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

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
from segment_comparison.outputs.headings import heading
from segment_comparison.views.colours import Colour, category_colours

_FEW_POINTS = 100
_MOST_VECTOR_POINTS = 500


@dataclass(frozen=True, eq=False)
class Points:
    """The rows in which all the columns are finite."""

    columns: Sequence[Column]
    values: Floats
    """One column per measure."""
    names: list[str]
    groups: list[str]
    colours: Mapping[str, Colour]
    left_out: int
    """How many rows have an infinite or undefined value."""

    @staticmethod
    def of(
        columns: Sequence[Column], rows: Sequence[Mapping[str, object]], name: str, group: str | None = None
    ) -> "Points":
        """`name` and `group` are the keys that label and colour a row's point."""
        values = np.array([[row[column.name] for column in columns] for row in rows], float).reshape(-1, len(columns))
        finite = np.isfinite(values).all(axis=1)
        kept = list(itertools.compress(rows, finite))
        groups = [str(row[group]) if group else "" for row in rows]
        names, kept_groups = [str(row[name]) for row in kept], list(itertools.compress(groups, finite))
        return Points(columns, values[finite], names, kept_groups, category_colours(groups), len(rows) - len(kept))

    def series(self) -> Iterator[tuple[Floats, dict[str, Any]]]:
        """Each group's values, and how to draw them."""
        count, groups = len(self.values), np.array(self.groups)
        for group, colour in self.colours.items():
            yield self.values[groups == group], dots(count, colour)

    def worst(self) -> list[int]:
        """The worst point by each measure, each point once."""
        signs = [-1 if column.better == "higher" else 1 for column in self.columns]
        return list(dict.fromkeys((self.values * signs).argmax(axis=0).tolist()))


def dots(count: int, colour: Colour) -> dict[str, Any]:
    """How `plot` draws some of a figure's `count` points. It is far quicker than `scatter`."""
    size, alpha = (4.7, 0.75) if count <= _FEW_POINTS else (2.5, 0.75) if count <= _MOST_VECTOR_POINTS else (2, 0.4)
    look = {"linestyle": "", "marker": "o", "markersize": size, "markeredgewidth": 0}
    return look | {"color": colour, "alpha": alpha, "rasterized": count > _MOST_VECTOR_POINTS}


def three_axis_figure(points: Points) -> Figure:
    """For three measures. The worst point by each is named."""
    figure = new_figure(5.2, 4.8)
    axes: Any = figure.add_subplot(projection="3d", computed_zorder=False)
    for values, look in points.series():
        axes.plot(*values.T, zorder=3, **look)
    axes.set_zlim(bottom=0)
    if len(points.values) <= _FEW_POINTS:
        for x, y, z in points.values:
            axes.plot([x, x], [y, y], [0, z], color=MUTED, linewidth=0.5, alpha=0.6)
    # The worst points often lie together, where their names would cover each other.
    key = []
    for number, worst in enumerate(points.worst(), 1):
        axes.text(*points.values[worst], f" {number}", size=SMALL_POINTS, color=INK, weight="bold", zorder=4)
        key.append(f"{number}  {short_name(points.names[worst])}")
    figure.text(0.01, 0.97, "\n".join(key), va="top", size=SMALL_POINTS, color=INK, linespacing=1.5)
    for axis, column in zip((axes.xaxis, axes.yaxis, axes.zaxis), points.columns, strict=True):
        axis.set_label_text(heading(column), color=INK, size=SMALL_POINTS)
        axis.set_major_locator(MaxNLocator(4))
        axis.set_pane_color("#f7f8fa")
    axes.tick_params(labelcolor=INK, labelsize=SMALL_POINTS, pad=1)
    axes.view_init(elev=20, azim=-55)
    axes.set_box_aspect(None, zoom=0.86)
    add_legend(figure, points.colours, "upper right")
    return figure


def scatter_matrix_figure(points: Points) -> Figure:
    """Each pair of measures, with each measure's histogram on the diagonal."""
    count = len(points.columns)
    figure = new_figure(5.6, 4.8)
    grid = figure.subplots(count, count, sharex="col", squeeze=False)
    for row, column in itertools.product(range(count), repeat=2):
        axes = grid[row, column]
        titles = [heading(points.columns[each]).replace(" distance", "\ndistance") for each in (column, row)]
        style(axes, titles[0] if row == count - 1 else "", titles[1] if column == 0 < row else "")
        axes.locator_params(nbins=4)
        if column > row:
            axes.set_axis_off()
        elif column == row:
            axes.hist(points.values[:, row], bins=12, color=MUTED, alpha=0.45, edgecolor="white", linewidth=0.5)
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            for values, look in points.series():
                axes.plot(values[:, column], values[:, row], **look)
    add_legend(figure, points.colours, "upper right")
    return figure
