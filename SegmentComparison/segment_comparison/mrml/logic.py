"""The logic class, which the panel, Slicer's Python console and scripts share."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import slicer

from segment_comparison.api.compare import Result
from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import Source
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml import record, steps
from segment_comparison.mrml.cohorts import CohortLogic
from segment_comparison.mrml.reading import copy_for, is_node
from segment_comparison.mrml.record import Fingerprint, fingerprint_of
from segment_comparison.mrml.scene_file import OwnScene, register_node_classes
from segment_comparison.mrml.steps import Computed, SceneResult, SegmentKey, Snapshot
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing import outputs, views
from segment_comparison.mrml.writing.segmentations import SEGMENTATION
from segment_comparison.mrml.writing.tables import CHART, TABLE
from segment_comparison.mrml.writing.views import MODEL, ModelStyle, coloured_surface, write_model
from segment_comparison.progress import Progress, no_progress
from segment_comparison.table import Row
from segment_comparison.views.distance_map import DistanceMap, distance_map
from segment_comparison.views.hot_spots import DEFAULT_COUNT, hot_spots

Structure = str | int | Comparison | None
"""A row's `segment`, or its entry in `result.comparisons`. None is the first pair with distances."""


class SegmentCompareLogic(CohortLogic):
    """Compares nodes, files or arrays, and shows the results as nodes.

        result = SegmentCompareLogic().compare(manual, automatic)
        result.rows(); result.tableNode; result.modelNode

    Inputs are never changed. A method that takes an output node updates it, and makes one if it is given None.
    Bad input raises `InputError` before anything in the scene changes.
    """

    def __init__(self, scene: Scene | None = None) -> None:
        """By default on the application's scene, or outside the application on a new one."""
        self.applicationLogic: VtkObject | None = slicer.app.applicationLogic() if hasattr(slicer, "app") else None
        if scene is None:
            scene = getattr(slicer, "mrmlScene", None)
        if scene is None:
            self._ownScene = OwnScene()
            scene, self.applicationLogic = self._ownScene.scene, self._ownScene.application
        if not isinstance(scene, slicer.vtkMRMLScene):
            raise InputError(f"{type(scene).__name__} is not a scene: give a vtkMRMLScene, or nothing.")
        register_node_classes(scene)
        self.scene: Scene = scene

    def compare(
        self,
        reference: Source,
        test: Source,
        referenceSegment: SegmentKey = None,
        testSegment: SegmentKey = None,
        *,
        tableNode: Node | None = None,
        modelNode: Node | None = None,
        side: str | None = None,
        signed: bool = True,
        colorRange: float | None = None,
        progress: Progress = no_progress,
        **options: Any,
    ) -> SceneResult:
        """Compare every paired segment, or two chosen ones, into a table node and a coloured model.

        Parameters
        ----------
        reference, test
            Each a segmentation, labelmap, mask volume or model node, or any input of `segment_comparison.compare`.
        referenceSegment, testSegment
            One segment of each, by name, ID or label value.
        tableNode, modelNode
            The nodes to update. By default, new ones. The model shows the first pair with distances.
        side, signed, colorRange
            As for `showModel`.
        progress
            Is called with (steps done, steps in all), and stops the work by raising `Cancelled`.
        **options
            `protocol` and the other options of `segment_comparison.compare`. `region` and `within` may be a markups
            ROI, an input node or (node, segment), and `image` and `dose` volume nodes.

        Returns
        -------
        SceneResult
            The result of `segment_comparison.compare`, with `tableNode` and `modelNode`.
        """
        style = ModelStyle(side, signed, colorRange)
        snapshot = self.snapshot(reference, test, referenceSegment, testSegment, **options)
        steps.check_outputs(
            self.scene, [copy.local.identity for copy in snapshot.copies.values()], tableNode, modelNode
        )
        return self.publish(steps.compute_snapshot(snapshot, style, progress), tableNode=tableNode, modelNode=modelNode)

    def measure(
        self,
        reference: Source,
        test: Source,
        referenceSegment: SegmentKey = None,
        testSegment: SegmentKey = None,
        *,
        progress: Progress = no_progress,
        **options: Any,
    ) -> list[Row]:
        """The rows that `compare` gives for the same arguments, adding nothing to the scene."""
        return steps.measure_snapshot(
            self.snapshot(reference, test, referenceSegment, testSegment, **options), progress
        ).rows()

    # compare() in three steps

    def snapshot(
        self,
        reference: Source,
        test: Source,
        referenceSegment: SegmentKey = None,
        testSegment: SegmentKey = None,
        **options: Any,
    ) -> Snapshot:
        """On the main thread: copy the nodes among the arguments of `compare`. They may then be edited or deleted."""
        return steps.take_snapshot(self.scene, reference, test, (referenceSegment, testSegment), options)

    @staticmethod
    def compute(
        snapshot: Snapshot,
        *,
        side: str | None = None,
        signed: bool = True,
        colorRange: float | None = None,
        withModel: bool = True,
        progress: Progress = no_progress,
    ) -> Computed:
        """On any thread: measure, and build the surface.

        Parameters
        ----------
        snapshot
            What `snapshot` returned.
        side, signed, colorRange, progress
            As for `compare`.
        withModel
            False leaves out the surface, so that `publish` fills only the table.
        """
        return steps.compute_snapshot(snapshot, ModelStyle(side, signed, colorRange) if withModel else None, progress)

    def publish(
        self, computed: Computed, *, tableNode: Node | None = None, modelNode: Node | None = None
    ) -> SceneResult:
        """On the main thread: fill `tableNode` and `modelNode`, or new nodes, with what was `computed`."""
        return steps.publish_nodes(self.scene, computed, tableNode, modelNode)

    # Results that a table node holds, also after the scene is reopened

    @staticmethod
    def storedResult(tableNode: Node) -> record.StoredResult:
        """The full-precision `rows` behind a table, with their `columns`, `options`, `inputs` and `methods`."""
        return record.stored_record(tableNode)

    @staticmethod
    def isOutOfDate(tableNode: Node) -> bool:
        """Whether an input node of the table's result has since been edited, moved or deleted."""
        return record.is_out_of_date(tableNode)

    @staticmethod
    def fingerprint(
        node: Node, segment: SegmentKey = None, threshold: float | None = None, background: int | str | None = None
    ) -> Fingerprint:
        """A summary that `matches` an earlier one unless the content or the position has changed, as saving does not.

        Parameters
        ----------
        node, segment
            An input node, and optionally one of its segments.
        threshold, background
            How a volume is read, as in the protocol.
        """
        return fingerprint_of(
            copy_for("region", node, segment, ReadOptions(threshold=threshold, background=background))
        )

    # Views of one structure. For a structure without distances, those that show distances are emptied.

    def showModel(
        self,
        result: Result,
        segment: Structure = None,
        modelNode: Node | None = None,
        *,
        side: str | None = None,
        signed: bool = True,
        colorRange: float | None = None,
    ) -> Node | None:
        """The surface of one structure, coloured by its distance to the other.

        Parameters
        ----------
        result
            What `compare` or `openCase` returned.
        segment
            A row's name. By default, the first pair with distances.
        modelNode
            The node to update. By default, a new one.
        side
            "reference" or "test". By default, the one with the larger directed Hausdorff distance.
        signed
            Whether too large is positive and too small negative.
        colorRange
            The distance in mm at which the colours end. By default, the largest.
        """
        comparison = self._checked(result, segment, modelNode, MODEL)
        return write_model(self.scene, coloured_surface(comparison, ModelStyle(side, signed, colorRange)), modelNode)

    def showOutlines(self, result: Result, segment: Structure = None, segmentationNode: Node | None = None) -> Node:
        """Both outlines in the slice views, in `segmentationNode`. `result` and `segment` are as for `showModel`."""
        comparison = self._checked(result, segment, segmentationNode, SEGMENTATION)
        return views.write_outlines(self.scene, comparison, segmentationNode)

    def showDifference(self, result: Result, segment: Structure = None, segmentationNode: Node | None = None) -> Node:
        """Agreed, missed and extra voxels as three segments. The parameters are those of `showOutlines`."""
        comparison = self._checked(result, segment, segmentationNode, SEGMENTATION)
        return views.write_difference(self.scene, comparison, segmentationNode)

    def showHistogram(self, result: Result, segment: Structure = None, chartNode: Node | None = None) -> Node:
        """The share of the surface beyond each distance, with the mean, HD95 and Hausdorff distance marked.

        `chartNode` is the node to update, and `result` and `segment` are as for `showModel`.
        """
        return views.write_histogram(self.scene, self._checked(result, segment, chartNode, CHART), chartNode)

    def showDoseHistogram(self, result: Result, segment: Structure = None, chartNode: Node | None = None) -> Node:
        """Both dose-volume histograms, for a result with a dose. The parameters are as for `showHistogram`."""
        return views.write_dose_histogram(self.scene, self._checked(result, segment, chartNode, CHART), chartNode)

    def showHotSpots(
        self,
        result: Result,
        segment: Structure = None,
        pointsNode: Node | None = None,
        *,
        count: int = DEFAULT_COUNT,
        threshold: float | None = None,
    ) -> Node:
        """The worst regions as control points, in rank order.

        Parameters
        ----------
        result, segment
            As for `showModel`.
        pointsNode
            The point list to update. By default, a new one.
        count
            How many at most.
        threshold
            The distance in mm beyond which a region counts. By default, the tolerance.
        """
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"The number of hot spots is {count!r}: give a whole number of 1 or more.")
        if threshold is not None and not (isinstance(threshold, Real) and threshold >= 0):
            raise InputError(f"The hot spots' threshold is {threshold!r}: give a distance of 0 or more.")
        comparison = self._checked(result, segment, pointsNode, views.POINTS)
        spots = hot_spots(comparison, count, threshold) if comparison.directed else []
        return views.write_hot_spots(self.scene, comparison, spots, pointsNode)

    def showHausdorffLine(self, result: Result, segment: Structure = None, lineNode: Node | None = None) -> Node:
        """A line between the two points that are the Hausdorff distance apart.

        `lineNode` is the node to update, and `result` and `segment` are as for `showModel`.
        """
        return views.write_hausdorff_line(self.scene, self._checked(result, segment, lineNode, views.LINE), lineNode)

    @staticmethod
    def distanceMap(
        result: Result, segment: Structure = None, *, side: str | None = None, signed: bool = True
    ) -> DistanceMap | None:
        """The map as data: `rgba()` is its picture, and `look_up(x, y)` gives a point for `jumpSlices`.

        The parameters are those of `showModel`. A structure without distances gives None.
        """
        comparison = result.find(segment)
        return distance_map(comparison, side, signed) if comparison.directed else None

    # The layout and the scene

    def jumpSlices(self, ras: Sequence[float] | Floats) -> None:
        """Centre every slice view on the point `ras`, in mm."""
        outputs.jump_slices(self.scene, ras)

    def lookAt(self, modelNode: Node | None) -> None:
        """Centre the 3D views on a coloured model, if there is one."""
        outputs.check_output(self.scene, modelNode, MODEL)
        if modelNode is not None:
            outputs.look_at(self.scene, modelNode)

    def showInLayout(self, node: Node) -> None:
        """Add a table view or a plot view to the layout if it has none, and show the table or the chart there."""
        is_chart = is_node(node) and node.IsA(CHART)
        if node is None:
            raise InputError("There is no node to show: give a table node or a chart node.")
        outputs.check_output(self.scene, node, CHART if is_chart else TABLE)
        (outputs.show_chart if is_chart else outputs.show_table)(self.scene, node)

    @staticmethod
    def removeOutput(node: Node) -> None:
        """Remove an output node with the colour, series, data and display nodes that were made for it."""
        if not is_node(node) or not node.GetAttribute(outputs.OUTPUT_ATTRIBUTE):
            raise InputError("This is not a node that a comparison filled: remove it with scene.RemoveNode.")
        outputs.remove_output(node)

    def _checked(self, result: Result, segment: Structure, node: Node | None, className: str) -> Comparison:
        outputs.check_output(self.scene, node, className, result.inputs)
        return result.find(segment)
