"""One comparison of a batch or a study, opened in the scene."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.result import Result
from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import apply
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml.scene_file import as_compared
from segment_comparison.mrml.steps import SceneResult
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing import layout
from segment_comparison.mrml.writing.segmentations import show_in_slices, write_segmentation
from segment_comparison.outputs.text import readable
from segment_comparison.views.colours import SIDE_COLOURS
from segment_comparison.views.hot_spots import hausdorff_pair

_GIVEN_NAME = "SegmentCompare.GivenName"

RowKey = Mapping[str, object] | int | None
"""One of `rows()` or `worst_cases()`, an index into `rows()`, or None for the worst comparison."""


class OpenedCase(SceneResult):
    """A `SceneResult` with its two inputs as `referenceNode` and `testNode`."""

    def __init__(self, shown: SceneResult, referenceNode: Node, testNode: Node) -> None:
        super().__init__(shown, shown.tableNode, shown.modelNode)
        self.referenceNode, self.testNode = referenceNode, testNode


def chosen_row(result: CohortResult, row: RowKey) -> Mapping[str, object]:
    if isinstance(row, Mapping):
        return row
    rows = result.worst_cases() if row is None else result.rows()
    if row is None and not rows:
        raise InputError("No comparison was scored, so none is the worst: see the rows' status and notes.")
    if row is not None and not (isinstance(row, Integral) and -len(rows) <= row < len(rows)):
        raise InputError(f"There is no row {row!r}: give one of the result's rows, or its index below {len(rows)}.")
    return rows[row or 0]


def write_input(scene: Scene, result: Result, side: str, case: object, node: Node | None) -> Node:
    """All of the input's segments, where the comparison put them. Only the one that was compared is visible."""
    segmentation = getattr(result, side)
    placed = as_compared(segmentation, result)
    segments = tuple(replace(segment, color=SIDE_COLOURS[side]) for segment in placed.segments)
    name = readable(f"{case} {side}: {segmentation.source}")
    is_ours = node is None or node.GetName() == node.GetAttribute(_GIVEN_NAME)
    node = write_segmentation(scene, replace(placed, segments=segments), node, name)
    if is_ours:  # The name of the last case would mislead. A name that the user chose stays.
        node.SetName(name)
        node.SetAttribute(_GIVEN_NAME, name)
    show_in_slices(node, filled=False)
    compared = getattr(result.comparisons[0].pair, side)
    is_union = compared is not None and compared not in segmentation.segments
    for number, segment in enumerate(segmentation.segments):
        segment_id = node.GetSegmentation().GetNthSegmentID(number)
        node.GetDisplayNode().SetSegmentVisibility(segment_id, is_union or segment is compared)
    return node


def show_worst_place(scene: Scene, shown: SceneResult) -> None:
    """Or, where one side is empty, the middle of the other."""
    comparison = shown.comparisons[0]
    if comparison.directed:
        layout.look_at(scene, shown.modelNode)
        layout.jump_slices(scene, hausdorff_pair(comparison).from_mm)
    elif not comparison.has_open_mesh:
        for voxels in filter(None, (getattr(comparison, side).voxels for side in SIDES)):
            layout.jump_slices(
                scene, apply(comparison.frame.affine, (voxels.bounds[0] + voxels.bounds[1])[None] / 2)[0]
            )
