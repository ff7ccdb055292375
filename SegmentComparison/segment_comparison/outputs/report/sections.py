"""The parts that the reports of a pair, a batch and a study have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.measures.catalogue import LEADING, Column
from segment_comparison.outputs.figures.measures import Points, scatter_matrix_figure, three_axis_figure
from segment_comparison.outputs.figures.pair import histogram_figure, map_figure, slice_figure
from segment_comparison.outputs.report.page import Picture
from segment_comparison.views.hot_spots import HotSpot
from segment_comparison.views.pair_views import PairViews

Rows = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Where:
    """Where one pair differs, for the macro `where`."""

    title: str
    map: Picture
    curve: Picture
    slice: Picture
    spot_columns: list[Column]
    spot_rows: Rows


def leading_columns(columns: Sequence[Column]) -> list[Column]:
    """Tanimoto, mean surface distance and Hausdorff distance, in millimetres or in pixels."""
    return [column for column in columns if column.name.replace("_px", "_mm") in LEADING]


def overview(
    columns: Sequence[Column], rows: Rows, name: str, group: str | None = None, counted: str = ""
) -> list[Picture]:
    """The leading measures as a three-axis view and a scatter matrix, or nothing for fewer than two points."""
    points = Points.of(leading_columns(columns), rows, name, group)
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


def where(title: str, views: PairViews) -> Where:
    is_2d = views.slice.plane is None
    toward = "at each angle" if is_2d else "in each direction"
    map_caption = f"The largest distance of the {views.map.side} surface {toward} from its centroid."
    if not is_2d:
        map_caption += " Equal-area view from the front. The circle marks the largest; grey means no surface."
    curve_caption = "For each distance, the share of the surface that lies farther from the other surface."
    slice_caption = "The circle marks the point with the Hausdorff distance."
    return Where(
        title,
        Picture(partial(map_figure, views.map), f"{title} map", map_caption),
        Picture(partial(histogram_figure, views.histogram), f"{title} histogram", curve_caption),
        Picture(partial(slice_figure, views.slice), f"{title} worst slice", slice_caption),
        *_hot_spot_table(views.hot_spots, views.map.unit, is_2d),
    )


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
