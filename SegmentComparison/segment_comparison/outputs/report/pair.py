"""The report of one reference against one test segmentation."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from segment_comparison.measures.catalogue import Column
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.reductions import hausdorff_mm
from segment_comparison.outputs.figures.canvas import spoken_name
from segment_comparison.outputs.notes import grouped_notes
from segment_comparison.outputs.origin import Origin
from segment_comparison.outputs.report.page import write_page
from segment_comparison.outputs.report.sections import Rows, leading_columns, overview, where
from segment_comparison.views.pair_views import pair_views

WORST_STRUCTURES = 4
_FIRST_MEASURES = 10
_MEASURES_PER_TABLE = 8


def write_pair_report(
    path: str | Path,
    *,
    origin: Origin,
    columns: Sequence[Column],
    rows: Rows,
    comparisons: Sequence[Comparison],
    methods: str,
) -> None:
    """`comparisons` are those behind the rows."""
    conventions = list(dict.fromkeys(row["convention"] for row in rows))
    keys = ["segment", "convention"] if len(conventions) > 1 else ["segment"]
    key_columns = [column for column in columns if column.name in keys]
    status = [column for column in columns if column.name == "status"]
    measures = [column for column in columns if not column.is_text]
    records = [each for each in columns if each.is_text and each.name not in (*keys, "status", "notes")]
    settings = [column for column in records if len({row[column.name] for row in rows}) == 1]
    further = [*measures[_FIRST_MEASURES:], *(column for column in records if column not in settings)]
    measured = [each for each in comparisons if each.directed and each.convention.name == conventions[0]]
    worst = sorted(measured, key=hausdorff_mm, reverse=True)[:WORST_STRUCTURES]
    write_page(
        path,
        "pair.html",
        origin=origin,
        rows=rows,
        statuses=Counter(row["status"] for row in rows if row["convention"] == conventions[0]),
        leading=leading_columns(columns),
        first_columns=[*key_columns, *status, *measures[:_FIRST_MEASURES]],
        further_tables=[[*key_columns, *part] for part in _even_parts(further)],
        measures=measures,
        settings=settings,
        notes=grouped_notes(comparisons),
        overview=overview(columns, rows, "segment", "convention"),
        measured=len(measured),
        shown_convention=conventions[0] if len(conventions) > 1 else None,
        places=[where(spoken_name(each.name), pair_views(each)) for each in worst],
        methods=methods,
    )


def _even_parts(columns: list[Column]) -> list[list[Column]]:
    """Each narrow enough for a printed page."""
    tables = math.ceil(len(columns) / _MEASURES_PER_TABLE)
    return [columns[part * len(columns) // tables : (part + 1) * len(columns) // tables] for part in range(tables)]
