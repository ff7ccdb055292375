"""The results of a batch or a study as table and chart nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from segment_comparison.api.batch import BatchResult
from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.study import StudyResult
from segment_comparison.errors import InputError
from segment_comparison.measures.catalogue import Column
from segment_comparison.mrml.record import Record
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.plots import Chart, Series, write_chart
from segment_comparison.mrml.writing.tables import write_table
from segment_comparison.names import listed, name_key
from segment_comparison.outputs.headings import heading
from segment_comparison.outputs.text import readable
from segment_comparison.views.colours import category_colours

R = TypeVar("R", bound=CohortResult)


class _InScene:
    def __init__(self, result: CohortResult, tableNode: Node, summaryNode: Node, chartNode: Node) -> None:
        vars(self).update(vars(result))
        self.tableNode, self.summaryNode, self.chartNode = tableNode, summaryNode, chartNode


class SceneBatchResult(_InScene, BatchResult):
    """A `BatchResult` with `tableNode` (every comparison), `summaryNode` and `chartNode`."""


class SceneStudyResult(_InScene, StudyResult):
    """A `StudyResult` with `tableNode` (every comparison), `summaryNode` and `chartNode`."""


@dataclass(frozen=True, eq=False)
class Prepared(Generic[R]):
    """All that the three nodes need. It is made without MRML, on any thread."""

    result: R
    comparisons: Record
    summary: Record
    chart: Chart

    @staticmethod
    def of(result: R, options: Mapping[str, Any]) -> "Prepared[R]":
        comparisons, summary = (record_of(result, name, options) for name in (result.TABLES[0], "summary"))
        return Prepared(result, comparisons, summary, scatter_chart(result, None, "tanimoto", "hausdorff_mm"))

    def nodes(self, scene: Scene, *given: Node | None) -> tuple[Node, Node, Node]:
        """A given node that was deleted during the run is replaced, so that the run is not lost."""
        table, summary, chart = (node if node is not None and node.GetScene() is scene else None for node in given)
        return (
            write_table(scene, self.comparisons, table, node_name(self.result, "comparisons")),
            write_table(scene, self.summary, summary, node_name(self.result, "summary")),
            write_chart(scene, self.chart, chart, node_name(self.result, "scatter plot")),
        )


def node_name(result: CohortResult, subject: str) -> str:
    return f"{'Study' if result.design.is_study else 'Batch'} {subject.replace('_', ' ')}"


def record_of(result: CohortResult, name: str, options: Mapping[str, Any]) -> Record:
    if name not in result.tables:
        raise InputError(f"There is no table {name!r}: choose from {', '.join(result.tables)}.")
    table = result.tables[name]
    return Record(table.columns, table.rows(), options, methods=result.methods_text())


def scatter_chart(result: CohortResult, segment: str | int | None, x: str, y: str) -> Chart:
    """One point per comparison, in one convention, coloured by method or by kind of comparison."""
    columns = [_measure(result, name) for name in (x, y)]
    rows = result.rows()
    convention = next(row["convention"] for row in rows if row["convention"]) if result.settings.is_all else None
    rows = [row for row in rows if convention is None or row["convention"] in (convention, "")]
    if segment is not None:
        names = {name_key(str(row["segment"])): str(row["segment"]) for row in rows if row["segment"]}
        if name_key(str(segment)) not in names:
            raise InputError(f"The result has no structure {segment!r}: choose from {listed(names.values())}.")
        segment = names[name_key(str(segment))]
        rows = [row for row in rows if row["segment"] in (segment, "")]
    values = np.array([[row[column.name] for column in columns] for row in rows], float)
    finite = np.isfinite(values).all(axis=1)
    groups = np.array([row["kind" if result.design.is_study else "method"] for row in rows])
    series = [
        Series(readable(group), values[own, 0], values[own, 1], colour, "points")
        for group, colour in category_colours(groups.tolist()).items()
        if (own := finite & (groups == group)).any()
    ]
    subject = readable(segment or "All structures") + (f", {convention}" if convention else "")
    left_out = f" ({(~finite).sum():,} of {len(rows):,} missed, failed or not scored)" if not finite.all() else ""
    return Chart(subject + left_out, heading(columns[0]), heading(columns[1]), series)


def _measure(result: CohortResult, name: str) -> Column:
    """Without a pixel size, a name in millimetres stands for the one in pixels."""
    numbers = {column.name: column for column in result.columns if not column.is_text}
    found = numbers.get(name) or numbers.get(Column(name, "", "", "").in_space(False, True).name)
    if found is None:
        raise InputError(f"There is no measure {name!r}: choose from {', '.join(numbers)}.")
    return found
