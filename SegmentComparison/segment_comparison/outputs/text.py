"""Rows as a table for people to read."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from segment_comparison.measures.catalogue import Column
from segment_comparison.outputs.headings import heading


def readable(value: object) -> str:
    """Rounded for display."""
    if not isinstance(value, float):
        return "".join(character if character.isprintable() else " " for character in str(value))
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.2f}" if abs(value) >= 10 else f"{value:.4f}"


def text_table(columns: Sequence[Column], rows: Sequence[Mapping[str, object]]) -> str:
    """Aligned columns under their titles and units."""
    bodies = [[readable(row.get(column.name, "")) for row in rows] for column in columns]
    widths = [
        max(8, *map(len, body), *map(len, column.title.split())) for column, body in zip(columns, bodies, strict=True)
    ]
    heads = [textwrap.wrap(heading(column), max(width, 12)) for column, width in zip(columns, widths, strict=True)]
    height = max(map(len, heads))
    printed = []
    for column, head, body in zip(columns, heads, bodies, strict=True):
        width = max(map(len, [*head, *body]))
        cells = [*[""] * (height - len(head)), *head, "-" * width, *body]
        printed.append([cell.ljust(width) if column.is_text else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*printed, strict=True))
