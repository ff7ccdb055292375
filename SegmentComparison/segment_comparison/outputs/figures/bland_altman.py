"""Bland-Altman plots: the difference of two volumes against their mean."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from segment_comparison.geometry.types import Floats
from segment_comparison.outputs.figures.canvas import (
    INK,
    LABEL_POINTS,
    MUTED,
    SMALL_POINTS,
    new_figure,
    short_name,
    style,
)
from segment_comparison.outputs.figures.measures import dots
from segment_comparison.views.colours import Colour


@dataclass(frozen=True, eq=False)
class VolumePairs:
    structure: str
    group: str
    first: Floats
    second: Floats
    unit: str
    limits: Floats
    """The bias, and the lower and upper limit of agreement."""
    counted: str


def bland_altman_figure(panels: Sequence[VolumePairs], colours: Mapping[str, Colour], difference: str) -> Figure:
    """`difference` says what is subtracted from what. Methods of one structure share their scales."""
    across = 4 if len(colours) in (2, 4) and len(panels) > 3 else 3
    rows = math.ceil(len(panels) / across)
    figure = new_figure(9.5, 2.6 * rows)
    grid = figure.add_gridspec(rows, across)
    first_of: dict[tuple[str, str], Axes] = {}
    for number, panel in enumerate(panels):
        sibling = first_of.get((panel.structure, panel.unit))
        axes = figure.add_subplot(grid[divmod(number, across)], sharex=sibling, sharey=sibling)
        first_of.setdefault((panel.structure, panel.unit), axes)
        style(axes, f"Mean of the two ({panel.unit})", f"{difference} ({panel.unit})")
        axes.axhline(0, color=MUTED, linewidth=0.6)
        look = dots(len(panel.first), colours[panel.group])
        axes.plot((panel.first + panel.second) / 2, panel.second - panel.first, zorder=3, **look)
        for value, dashes in zip(panel.limits, ("-", "--", "--"), strict=True):
            if math.isfinite(value):
                axes.axhline(value, color=INK, linestyle=dashes, linewidth=1)
        axes.margins(0.08)
        axes.locator_params(axis="x", nbins=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.7g}"))
        names = [panel.structure, panel.group] if len(colours) > 1 else [panel.structure]
        title = "\n".join(map(short_name, names)) if len("".join(names)) > 80 / across else short_name(", ".join(names))
        axes.set_title(title, loc="left", color=INK, size=LABEL_POINTS, pad=15)
        axes.text(0, 1.025, panel.counted, transform=axes.transAxes, color=MUTED, size=SMALL_POINTS)
    return figure
