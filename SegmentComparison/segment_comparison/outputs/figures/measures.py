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
    CATEGORY_COLOURS,
    INK,
    MUTED,
    SMALL_POINTS,
    new_figure,
    short_name,
    style,
)

_FEW_POINTS = 100
_MOST_VECTOR_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Points:
    """The rows in which all the columns are finite."""

    columns: Sequence[Column]
    values: Floats
    """One column per measure."""
    names: list[str]
    groups: list[str]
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
        groups = [str(row[group]) if group else "" for row in kept]
        return Points(columns, values[finite], [str(row[name]) for row in kept], groups, len(rows) - len(kept))

    def series(self) -> Iterator[tuple[Floats, dict[str, Any]]]:
        """Each group's values, and how to draw them."""
        count, groups = len(self.values), np.array(self.groups)
        look = {"s": 22 if count <= _FEW_POINTS else 6, "alpha": 0.75, "linewidths": 0}
        for group, colour in zip(dict.fromkeys(self.groups), itertools.cycle(CATEGORY_COLOURS)):
            own = {"color": colour, "label": short_name(group), "rasterized": count > _MOST_VECTOR_POINTS}
            yield self.values[groups == group], look | own

    def worst(self, *measures: int) -> set[int]:
        """The worst point by each of these measures."""
        signs = [-1 if self.columns[measure].better == "higher" else 1 for measure in measures]
        return set((self.values[:, measures] * signs).argmax(axis=0).tolist())


def axis_title(column: Column) -> str:
    return f"{column.title} ({column.unit})" if column.unit else column.title


def three_axis_figure(points: Points) -> Figure:
    """For three measures. The worst point by each is named."""
    figure = new_figure(5.2, 4.8)
    axes: Any = figure.add_subplot(projection="3d", computed_zorder=False)
    for values, look in points.series():
        axes.scatter(*values.T, depthshade=False, zorder=3, **look)
    axes.set_zlim(bottom=0)
    if len(points.values) <= _FEW_POINTS:
        for x, y, z in points.values:
            axes.plot([x, x], [y, y], [0, z], color=MUTED, linewidth=0.5, alpha=0.6)
    for worst in sorted(points.worst(0, 1, 2)):
        axes.text(*points.values[worst], f"  {short_name(points.names[worst])}", size=SMALL_POINTS, color=INK)
    for axis, column in zip((axes.xaxis, axes.yaxis, axes.zaxis), points.columns, strict=True):
        axis.set_label_text(axis_title(column), color=INK, size=SMALL_POINTS)
        axis.set_major_locator(MaxNLocator(4))
        axis.set_pane_color("#f7f8fa")
    axes.tick_params(labelcolor=INK, labelsize=SMALL_POINTS, pad=1)
    axes.view_init(elev=20, azim=-55)
    axes.set_box_aspect(None, zoom=0.86)
    _legend(figure, axes.collections)
    return figure


def scatter_matrix_figure(points: Points) -> Figure:
    """Each pair of measures, with each measure's histogram on the diagonal."""
    count = len(points.columns)
    figure = new_figure(5.6, 4.8)
    grid = figure.subplots(count, count, sharex="col", squeeze=False)
    for row, column in itertools.product(range(count), repeat=2):
        axes = grid[row, column]
        titles = [axis_title(points.columns[each]).replace(" distance", "\ndistance") for each in (column, row)]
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
                axes.scatter(values[:, column], values[:, row], **look)
    _legend(figure, grid[-1, 0].collections)
    return figure


def _legend(figure: Figure, series: Sequence[Any]) -> None:
    if len(series) > 1:
        labels = [each.get_label() for each in series]
        figure.legend(list(series), labels, loc="upper right", frameon=False, fontsize=SMALL_POINTS)
