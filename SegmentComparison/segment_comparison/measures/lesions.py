"""One row per lesion: a connected component with its match, or without one."""

from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.measures.catalogue import Column, Row, row_of
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.parts import compare_parts, part_measures

_LESION = Column("lesion", "Lesion", "", "From 1: the reference's lesions by falling size, then the extra ones.")
_CENTRE = [
    Column(f"center_{axis.lower()}_mm", f"Centre, {axis}", "mm", f"The {axis} coordinate of the lesion's centre.")
    for axis in "RAS"
]


def lesion_rows(comparison: Comparison) -> tuple[list[Column], list[Row]]:
    """The status is `ok` for a match, `missing` for a missed lesion and `extra` for one in the test input only."""
    segment, *measures = part_measures(comparison.settings, left_out="lesions")
    columns = [segment.column, _LESION, *(measure.column for measure in measures), *_CENTRE]
    if comparison.has_open_mesh or comparison.pair.unpaired:
        return columns, []
    matching = comparison.lesions
    unmatched = dict(matching.test.parts)
    parts = [
        (voxels, unmatched.pop(matching.matches[number]) if number in matching.matches else Runs.empty())
        for number, voxels in matching.reference.parts.items()
    ]
    parts += [(Runs.empty(), voxels) for voxels in unmatched.values()]
    rows: list[Row] = []
    for number, part in enumerate(compare_parts(comparison, parts, comparison.frame.flat_axis), 1):
        centre_mm = (part.reference if part.reference.voxels else part.test).centroid_mm.tolist()
        place = {column.name: coordinate for column, coordinate in zip(_CENTRE, centre_mm, strict=True)}
        rows.append({"segment": part.name, "lesion": number, **row_of(part, measures), **place})
    return columns, rows
