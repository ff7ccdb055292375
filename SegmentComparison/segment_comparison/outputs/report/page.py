"""What all reports share, and the report of one pair. Each extends `base.html` and draws with `macros.html`."""

import base64
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.measures.catalogue import LEADING
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.notes import grouped_notes
from segment_comparison.outputs.figures.canvas import rendered
from segment_comparison.outputs.figures.pair import dose_figure, histogram_figure, map_figure, slice_figure
from segment_comparison.outputs.figures.rows import Points, scatter_matrix_figure, three_axis_figure
from segment_comparison.outputs.tables import Origin
from segment_comparison.progress import Heartbeat, no_heartbeat
from segment_comparison.statistics.summary import worst_in_turn
from segment_comparison.storage import replacing
from segment_comparison.table import Column, Table, cell_text, segment_title
from segment_comparison.version import __version__
from segment_comparison.views.distance_map import distance_map
from segment_comparison.views.dose_histogram import dose_histogram
from segment_comparison.views.histogram import histogram
from segment_comparison.views.hot_spots import HotSpot, hot_spots, worst_slice

_LONGEST_FILE_STEM = 80
Rows = Sequence[Mapping[str, object]]
WORST_STRUCTURES = 4
_MOST_DOSE_PICTURES = 12
_FIRST_MEASURES = 10
_MEASURES_PER_TABLE = 8


@dataclass(frozen=True)
class Picture:
    """A figure inside the page."""

    draw: Callable[[], Figure]
    """Called only when the figure is needed, so that no more than one is in memory."""
    name: str
    caption: str

    @property
    def file_stem(self) -> str:
        """The name under which the reader saves it."""
        # The end says which figure it is.
        return re.sub(r"\W+", "-", self.name)[-_LONGEST_FILE_STEM:].strip("-")


def write_page(path: str | Path, template: str, heartbeat: Heartbeat = no_heartbeat, **context: object) -> None:
    """`heartbeat` is called before each figure is drawn, and may cancel by raising."""

    def source(picture: Picture) -> str:
        heartbeat()
        return f"data:image/svg+xml;base64,{base64.b64encode(rendered(picture.draw(), 'svg')).decode()}"

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=cell_text, sort_key=_sort_key, source=source)
    page = environment.get_template(template).render(version=__version__, **context)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _sort_key(value: object) -> str:
    """The full-precision number, as JavaScript reads it."""
    return str(value).lstrip("<").replace("inf", "Infinity")


@dataclass(frozen=True)
class Where:
    """Where one pair differs, for the macro `where`."""

    title: str
    map: Picture
    curve: Picture
    slice: Picture
    spot_columns: list[Column]
    spot_rows: Rows


def overview(table: Table, rows: Rows, name: str, group: str | None = None, counted: str = "") -> list[Picture]:
    """The first three measures as a three-axis view and a scatter matrix, or nothing for fewer than two points."""
    points = Points.of(overview_measures(table), rows, name, group)
    if len(points.values) < 2:
        return []
    counted = counted or f"{len(points.values):,} rows"
    if points.left_out:
        counted += f"; {points.left_out:,} without finite values cannot be drawn"
    return [
        Picture(partial(three_axis_figure, points), "three axes", f"The worst by each measure is named. {counted}."),
        Picture(
            partial(scatter_matrix_figure, points), "scatter matrix", f"Each measure against the others. {counted}."
        ),
    ]


def overview_measures(table: Table) -> list[Column]:
    """The leading measures of `table`, filled up to three."""
    return list(dict.fromkeys([*table.headline, *map(table.column, LEADING)]))[:3]


def where(title: str, comparison: Comparison) -> Where:
    """The views of `comparison`. They hold none of its voxels, so a report can keep many."""
    flat, cut = distance_map(comparison), worst_slice(comparison)
    is_2d = cut.plane is None
    toward = "at each angle" if is_2d else "in each direction"
    map_caption = f"The largest distance of the {flat.side} surface {toward} from its centroid."
    if not is_2d:
        map_caption += " Equal-area view from the front. The circle marks the largest; grey means no surface."
    curve_caption = "For each distance, the share of the surface that lies farther from the other surface."
    slice_caption = "The circle marks the point with the Hausdorff distance."
    return Where(
        title,
        Picture(partial(map_figure, flat), f"{title} map", map_caption),
        Picture(partial(histogram_figure, histogram(comparison)), f"{title} histogram", curve_caption),
        Picture(partial(slice_figure, cut), f"{title} worst slice", slice_caption),
        *_hot_spot_table(hot_spots(comparison), flat.unit, is_2d),
    )


def dose_picture(title: str, comparison: Comparison) -> Picture:
    """Both dose-volume histograms of `comparison`, under this `title`."""
    view = dose_histogram(comparison)
    return Picture(partial(dose_figure, view), f"{title} dose", f"The dose-volume histograms of {title}.")


def _hot_spot_table(spots: list[HotSpot], unit: str, is_2d: bool) -> tuple[list[Column], Rows]:
    axes, to_axes = "R, A, S", np.eye(3)
    if unit == "px":
        axes, to_axes = ("x, y", LPS_TO_RAS[:2, :3]) if is_2d else ("x, y, z", LPS_TO_RAS[:3, :3])
    columns = [
        Column("kind", "Hot spot", "", "Whether the test segment has too much or too little here.", is_text=True),
        Column("distance", "Distance", unit, "The largest distance in the region."),
        Column("area", *(("Length", unit) if is_2d else ("Area", f"{unit}²")), "The part beyond the tolerance."),
        Column("position", f"Position {axes}", unit, "The point with the largest distance.", is_text=True),
    ]
    rows = [
        {
            "kind": f"{rank}. {spot.kind}",
            "distance": spot.distance_mm,
            "area": spot.area_mm2,
            "position": ", ".join(f"{coordinate:z.1f}" for coordinate in to_axes @ spot.position_mm),
        }
        for rank, spot in enumerate(spots, 1)
    ]
    return columns, rows


def write_pair_report(
    path: str | Path, table: Table, comparisons: Sequence[Comparison], origin: Origin, methods: str, title: str
) -> None:
    """`comparisons` are those behind the rows of `table`."""
    columns, rows = table.columns, table.rows()
    conventions = list(dict.fromkeys(row["convention"] for row in rows))
    keys = ["segment", "convention"] if len(conventions) > 1 else ["segment"]
    key_columns = [column for column in columns if column.name in keys]
    status = [column for column in columns if column.name in ("status", "verdict")]
    measures = [column for column in columns if not column.is_text]
    records = [
        each
        for each in columns
        if each.is_text and each.name not in (*keys, "status", "verdict", "failed_limits", "notes")
    ]
    settings = [column for column in records if len({row[column.name] for row in rows}) == 1]
    further = [*measures[_FIRST_MEASURES:], *(column for column in records if column not in settings)]
    behind = {id(row): each for row, each in zip(rows, comparisons, strict=True)}
    measured = [row for row in rows if behind[id(row)].directed and row["convention"] == conventions[0]]
    worst = [behind[id(row)] for row in worst_in_turn(measured, table.leading, WORST_STRUCTURES)]
    with_dose = [behind[id(row)] for row in measured if "dose" in behind[id(row)].volumes]
    failed = [f"{row['segment']} fails {row['failed_limits']}." for row in rows if row.get("failed_limits")]
    write_page(
        path,
        "pair.html",
        origin=origin,
        heading=title or "Comparison of two segmentations",
        rows=rows,
        statuses=Counter(row["status"] for row in rows if row["convention"] == conventions[0]),
        leading=table.leading,
        first_columns=[*key_columns, *status, *measures[:_FIRST_MEASURES]],
        further_tables=[[*key_columns, *part] for part in _even_parts(further)],
        measures=measures,
        settings=settings,
        notes=[*failed, *grouped_notes(comparisons)],
        overview=overview(table, rows, "segment", "convention"),
        measured=len(measured),
        shown_convention=conventions[0] if len(conventions) > 1 else None,
        places=[where(segment_title(each.name), each) for each in worst],
        doses=[dose_picture(segment_title(each.name), each) for each in with_dose[:_MOST_DOSE_PICTURES]],
        more_doses=len(with_dose) > _MOST_DOSE_PICTURES,
        methods=methods,
    )


def _even_parts(columns: list[Column]) -> list[list[Column]]:
    """Each narrow enough for a printed page."""
    tables = math.ceil(len(columns) / _MEASURES_PER_TABLE)
    return [columns[part * len(columns) // tables : (part + 1) * len(columns) // tables] for part in range(tables)]
