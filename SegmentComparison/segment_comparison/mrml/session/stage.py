"""What the panel hides, covers and rearranges to show a result. None of it is saved, or outlasts the module."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import slicer

from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.session.backdrop import Backdrop
from segment_comparison.mrml.session.loans import Loans, Setting, viewpoints
from segment_comparison.mrml.session.saving import SaveNotice
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.layout import nodes_of

_SWITCHES = {
    "vtkMRMLViewNode": ("BoxVisible", "AxisLabelsVisible"),
    "vtkMRMLSliceCompositeNode": ("LabelOpacity", "ForegroundOpacity"),
    "vtkMRMLDisplayNode": ("Visibility",),
}


class Stage:
    """Every change that the panel makes to the user's nodes for its own display goes through here."""

    def __init__(self, logic: SegmentCompareLogic, on_saving: Callable[[], None]) -> None:
        """After `on_saving`, the user's settings are in place until the next call of `arrange`."""
        self._scene, self._on_saving = logic.scene, on_saving
        self._loans, self._backdrop = Loans(), Backdrop(logic.scene)
        self._notice = SaveNotice(logic.scene, logic.applicationLogic, self._before_saving)
        self._plot_layout: int | None = None
        self.is_on_screen = False

    def arrange(
        self, hidden: Sequence[Node] | None, comparison: Comparison | None, chart: Node | None, *, covers_images: bool
    ) -> None:
        """Hide these nodes and the 3D views' boxes, put a backdrop behind the comparison, and show the chart.

        None hides nothing. The backdrop covers images for a case from a file, which is another patient's.
        """
        self._notice.listen()
        values = {} if hidden is None else dict.fromkeys(self._covering(hidden), 0)
        values |= self._backgrounds(comparison, covers_images) | self._layout_for(chart)
        self._loans.hold(values)
        if chart is not None:  # The layout has only now made its plot view.
            self._loans.hold(values | self._plots_of(chart))

    @contextmanager
    def aiming(self) -> Iterator[None]:
        """For a block that moves the slices and the cameras."""
        self._notice.listen()
        with self._loans.borrowing(viewpoints(self._scene)):
            yield

    def withdraw(self) -> None:
        """Give everything back. The next `arrange` aims those views again that the user has not moved since."""
        self._loans.suspend()
        self._loans.forget_held()
        self._backdrop.remove()
        self._notice.stop()
        self._plot_layout = None

    def clear(self) -> None:
        """Give everything back for good."""
        self.withdraw()
        self._loans.forget()

    def _before_saving(self) -> None:
        self._loans.suspend()
        self._on_saving()

    def _covering(self, inputs: Sequence[Node]) -> list[Setting]:
        scene, ids = self._scene, [node.GetID() for node in inputs]
        views = nodes_of(scene, "vtkMRMLViewNode")
        found = [Setting(view, name) for view in views for name in _SWITCHES["vtkMRMLViewNode"]]
        for layers in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
            shown = {"LabelOpacity": layers.GetLabelVolumeID(), "ForegroundOpacity": layers.GetForegroundVolumeID()}
            found += [Setting(layers, name) for name, volume_id in shown.items() if volume_id in ids]
        displays = [node.GetDisplayNode() for node in inputs if not node.IsA("vtkMRMLVolumeNode")]
        return found + [Setting(display, "Visibility") for display in displays if display is not None]

    def _backgrounds(self, comparison: Comparison | None, covers_images: bool) -> dict[Setting, Any]:
        views = [Setting(each, "BackgroundVolumeID") for each in nodes_of(self._scene, "vtkMRMLSliceCompositeNode")]
        images = {view: self._scene.GetNodeByID(self._loans.own_value(view) or "") for view in views}
        bare = [view for view, image in images.items() if covers_images or image is None]
        backdrop = self._backdrop.around(comparison) if bare and comparison is not None else None
        return {} if backdrop is None else dict.fromkeys(bare, backdrop.GetID())

    def _layout_for(self, chart: Node | None) -> dict[Setting, Any]:
        layout = self._scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        if chart is None or layout is None:
            self._plot_layout = None
            return {}
        if self._plot_layout is None:
            own = layout.GetViewArrangement()
            is_four_up = own == layout.SlicerLayoutFourUpView  # Slicer would give up the 3D view for the plot.
            with_plot = slicer.vtkSlicerPlotsLogic.GetLayoutWithPlot(own)
            self._plot_layout = layout.SlicerLayoutConventionalPlotView if is_four_up else with_plot
        return {Setting(layout, "ViewArrangement"): self._plot_layout} | self._plots_of(chart)

    def _plots_of(self, chart: Node) -> dict[Setting, Any]:
        plots = nodes_of(self._scene, "vtkMRMLPlotViewNode")
        views = [view for view in plots if view.GetDoPropagatePlotChartSelection()]
        return {Setting(view, "PlotChartNodeID"): chart.GetID() for view in views}


def show_what_was_saved_hidden(scene: Scene) -> None:
    """Release 0.1.0 saved the nodes as it had hidden them, with the user's values in attributes."""
    for class_name, names in _SWITCHES.items():
        for node in nodes_of(scene, class_name):
            for name in names:
                if former := node.GetAttribute(attribute := f"SegmentCompare.Former{name}"):
                    node.RemoveAttribute(attribute)
                    setting = Setting(node, name)
                    setting.write(setting.read() or type(setting.read())(float(former)))
