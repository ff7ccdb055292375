"""The methods of the logic class for batches and observer studies."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from segment_comparison.api.batch import batch
from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.options import Options
from segment_comparison.api.study import StudyResult, study
from segment_comparison.errors import InputError
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml import steps
from segment_comparison.mrml.cohort.cases import OpenedCase, RowKey, chosen_row, show_worst_place, write_input
from segment_comparison.mrml.cohort.inputs import Copier
from segment_comparison.mrml.cohort.results import (
    Prepared,
    SceneBatchResult,
    SceneStudyResult,
    node_name,
    record_of,
    scatter_chart,
)
from segment_comparison.mrml.cohort.waiting import waited_for
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.models import ModelStyle
from segment_comparison.mrml.writing.outputs import OUTPUT_ATTRIBUTE, check_output
from segment_comparison.mrml.writing.plots import CHART, write_chart
from segment_comparison.mrml.writing.segmentations import SEGMENTATION, write_segmentation
from segment_comparison.mrml.writing.tables import TABLE, write_table
from segment_comparison.outputs.text import readable
from segment_comparison.progress import Progress

_log = logging.getLogger("segment_comparison")


class RunOptions(Options, total=False):
    out: str | Path | None
    report: bool
    title: str | None
    executor: Executor | None
    scheduler: str | None


class CohortLogic:
    """A part of `SegmentCompareLogic`."""

    scene: Scene

    def batch(
        self,
        reference: Any,
        test: Any = None,
        *,
        tableNode: Node | None = None,
        summaryNode: Node | None = None,
        chartNode: Node | None = None,
        progress: Progress | None = None,
        **options: Unpack[RunOptions],
    ) -> SceneBatchResult:
        """As `segment_comparison.batch`, into two tables and a chart. No case is loaded into the scene.

        A node may stand for any file. Lists of nodes pair by name, and one reference node is one case, whose test
        nodes are the methods. The application stays responsive, and shows a dialog unless `progress` is given.
        """
        nodes = self._checkedOutputs(tableNode, summaryNode, chartNode)
        copier = Copier(self.scene, options)
        reference, test = copier.batch_inputs(reference, test)
        run = partial(batch, reference, test, **copier.options)
        prepared = _prepared(run, copier.options, progress, "The batch")
        return SceneBatchResult(prepared.result, *prepared.nodes(self.scene, *nodes))

    def study(
        self,
        manifest: Any,
        *,
        consensus: str = "majority",
        tableNode: Node | None = None,
        summaryNode: Node | None = None,
        chartNode: Node | None = None,
        progress: Progress | None = None,
        **options: Unpack[RunOptions],
    ) -> SceneStudyResult:
        """As `segment_comparison.study`, and otherwise like `batch`. A list of nodes is the raters of one case."""
        nodes = self._checkedOutputs(tableNode, summaryNode, chartNode)
        copier = Copier(self.scene, options)
        run = partial(study, copier.study_inputs(manifest), consensus=consensus, **copier.options)
        prepared = _prepared(run, {**copier.options, "consensus": consensus}, progress, "The study")
        return SceneStudyResult(prepared.result, *prepared.nodes(self.scene, *nodes))

    def showTable(self, result: CohortResult, name: str, tableNode: Node | None = None) -> Node:
        """One of `result.tables`, such as "worst" or "correlations"."""
        check_output(self.scene, tableNode, TABLE)
        return write_table(self.scene, record_of(result, name, {}), tableNode, node_name(result, name))

    def showScatter(
        self,
        result: CohortResult,
        segment: str | int | None = None,
        chartNode: Node | None = None,
        *,
        x: str = "tanimoto",
        y: str = "hausdorff_mm",
    ) -> Node:
        """Two measures against each other, for one structure or for all."""
        check_output(self.scene, chartNode, CHART)
        chart = scatter_chart(result, segment, x, y)
        return write_chart(self.scene, chart, chartNode, node_name(result, "scatter plot"))

    def showConsensus(
        self, result: StudyResult, case: str, segmentationNode: Node | None = None, *, method: str | None = None
    ) -> Node:
        """The consensus of a case's human raters, by "majority" or "staple". It can be the reference of a batch."""
        if not isinstance(result, StudyResult):
            raise InputError("Only a study has a consensus: give the result of study().")
        self._checkNotInputs(result, segmentationNode)
        consensus = result.consensus(case, method)
        is_new = segmentationNode is None
        node = write_segmentation(self.scene, consensus, segmentationNode, readable(f"{case} consensus"))
        if is_new:
            node.RemoveAttribute(OUTPUT_ATTRIBUTE)  # so that selectors offer it as an input
        return node

    def openCase(
        self,
        result: CohortResult,
        row: RowKey = None,
        *,
        referenceNode: Node | None = None,
        testNode: Node | None = None,
        tableNode: Node | None = None,
        modelNode: Node | None = None,
        side: str | None = None,
        signed: bool = True,
        colorRange: float | None = None,
    ) -> OpenedCase:
        """A row's two inputs, numbers and coloured surface, on the case's grid and with the run's options.

        `row` is one of `rows()` or `worst_cases()`, or an index into `rows()`. By default it is the worst.
        """
        style, chosen = ModelStyle(side, signed, colorRange), chosen_row(result, row)
        if referenceNode is testNode and referenceNode is not None:
            raise InputError(f"{referenceNode.GetName()} cannot hold both inputs: give two nodes, or None.")
        self._checkNotInputs(result, referenceNode, testNode)
        steps.check_outputs(self.scene, _input_ids(result), tableNode, modelNode)
        compared = result.recompute(chosen)
        shown = steps.published(self.scene, steps.prepared(compared, style), tableNode, modelNode)
        inputs = [
            write_input(self.scene, compared, each, chosen["case"], node)
            for each, node in zip(SIDES, (referenceNode, testNode), strict=True)
        ]
        show_worst_place(self.scene, shown)
        return OpenedCase(shown, *inputs)

    def _checkedOutputs(self, table: Node | None, summary: Node | None, chart: Node | None) -> list[Node | None]:
        for node, className in ((table, TABLE), (summary, TABLE), (chart, CHART)):
            check_output(self.scene, node, className)
        if table is summary and table is not None:
            raise InputError(f"{table.GetName()} cannot hold the comparisons and the summary: give two table nodes.")
        return [table, summary, chart]

    def _checkNotInputs(self, result: CohortResult, *nodes: Node | None) -> None:
        for node in nodes:
            check_output(self.scene, node, SEGMENTATION, _input_ids(result))


def _prepared(run: Callable[..., Any], options: Mapping[str, Any], progress: Progress | None, title: str) -> Any:
    shaping = (name for name in (*Options.__annotations__, "consensus") if options.get(name) is not None)
    recorded = {name: steps.plain(name, options[name]) for name in shaping}

    def work(report: Progress) -> Any:
        result = run(progress=report)
        result.compute_tables(partial(report, 1, 1))
        return Prepared.of(result, recorded)

    prepared = waited_for(work, progress, title)
    for name, error in prepared.result.skipped.items():
        _log.warning('%s was skipped. To get it, run slicer.util.pip_install("%s").', name, " ".join(error.packages))
    return prepared


def _input_ids(result: CohortResult) -> list[str | None]:
    inputs = (*(item.source for item in result.design.items), result.settings.region, result.settings.within)
    return [getattr(each, "identity", None) for each in inputs]
