"""What is hidden, covered, aimed and rearranged to show a result or a case. None of it is saved, or stays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.stage.backdrop import Backdrop
from segment_comparison.mrml.stage.captions import Captions, Line
from segment_comparison.mrml.stage.loans import Loans, Setting, viewpoints
from segment_comparison.mrml.stage.saves import SaveNotice
from segment_comparison.mrml.types import Node, Scene, VtkObject
from segment_comparison.mrml.writing.outputs import OUTPUT_ATTRIBUTE, nodes_of, relist, unlist

_SWITCHES = {
    "vtkMRMLViewNode": ("BoxVisible", "AxisLabelsVisible"),
    "vtkMRMLSliceCompositeNode": ("LabelOpacity", "ForegroundOpacity"),
    "vtkMRMLDisplayNode": ("Visibility",),
}
_LAYERS, _LAYOUT, _DRAWN = "vtkMRMLSliceCompositeNode", "vtkMRMLLayoutNode", "vtkMRMLDisplayableNode"


class _ResultOnStage(NamedTuple):
    hidden: Sequence[Node] | None = None
    comparison: Comparison | None = None
    chart: Node | None = None


@dataclass(frozen=True)
class CaseOnStage:
    """A case of a run. It is another patient than the scene's, of whom nothing may show with it."""

    comparison: Comparison
    image: Node | None
    segmentations: Sequence[Node]
    captions: Sequence[Line]
    close: Callable[[], None]
    """Is called if another review takes the views."""


class Stage:
    """Every change to the user's nodes for the sake of our display goes through here.

    A scene has one, which the panel and the reviews share. A case comes before the panel's result.
    """

    _of_scenes: ClassVar["WeakValueDictionary[int, Stage]"] = WeakValueDictionary()

    @classmethod
    def of(cls, scene: Scene, application: VtkObject | None) -> "Stage":
        return cls._of_scenes.get(id(scene)) or cls._of_scenes.setdefault(id(scene), Stage(scene, application))

    def __init__(self, scene: Scene, application: VtkObject | None) -> None:
        self._scene, self._loans, self.backdrop, self.captions = scene, Loans(), Backdrop(scene), Captions()
        self._notice = SaveNotice(scene, application, self._before_saving)
        self._result, self._layouts = _ResultOnStage(), dict[bool, int]()
        self._watching: dict[Node, int] = {}
        self._background: Node | None = None
        self._before_case: set[Node] = set()
        self._unlisted: list[Node] = []
        self._is_holding = False
        self.case: CaseOnStage | None = None
        self.is_on_screen = False
        """Whether the panel is."""
        self.on_change: Callable[[], None] = lambda: None
        """Is called when a case comes or goes. After a save too, when the user's settings stay until `arrange`."""

    # The panel's result

    def arrange(self, hidden: Sequence[Node] | None, comparison: Comparison | None, chart: Node | None) -> None:
        """Hide these nodes and the 3D views' boxes, put a backdrop behind the comparison, and show the chart.

        None hides nothing.
        """
        self._result = _ResultOnStage(hidden, comparison, chart)
        self._hold()

    @contextmanager
    def aiming(self) -> Iterator[None]:
        """For a block that moves the slices and the cameras."""
        self._notice.listen()
        with self._loans.borrowing(viewpoints(self._scene)):
            yield

    def withdraw(self) -> None:
        """Give everything back. The next `arrange` aims those views again that the user has not moved since."""
        self._result = _ResultOnStage()
        if self.case is not None:
            self._hold()
            return
        self._loans.suspend()
        self._loans.forget_held()
        self.backdrop.remove()
        self._notice.stop()
        self._layouts.clear()

    def clear(self) -> None:
        """Give everything back for good."""
        self.withdraw()
        if self.case is None:
            self._loans.forget()

    # A review's case

    def show_case(self, case: CaseOnStage) -> None:
        """Until `remove_case`, the viewpoints are the case's, however the user moves them."""
        if self.case is not None and self.case.close != case.close:
            self.case.close()
        elif self.is_covered and not self._loans.is_suspended:  # The user's new choice is what to give back later.
            self.remove_case()
        if self.case is None:
            self.clear()
        if self.case is None or self.case.comparison is not case.comparison:
            self._before_case = set(nodes_of(self._scene, _DRAWN))
        self.case = case
        self._hold()
        self.on_change()

    def remove_case(self) -> None:
        for node, tag in self._watching.items():
            node.RemoveObserver(tag)
        self._relist()
        self.case, self._watching, self._before_case = None, {}, set()
        self.captions.show(())
        self.clear()
        self.on_change()

    @property
    def is_covered(self) -> bool:
        """Whether a slice view shows another image than the case's, whose outlines are then hidden."""
        shown = {layers.GetBackgroundVolumeID() for layers in nodes_of(self._scene, _LAYERS)}
        return self.case is not None and bool(shown - {None, self._background and self._background.GetID()})

    def _hold(self) -> None:
        self._notice.listen()
        self._relist()
        self._is_holding = True
        try:
            for _ in range(2):  # The layout has only then made its views.
                if self.case is not None:
                    # Segment Editor empties the label layer.
                    labels = (Setting(each, "LabelVolumeID") for each in nodes_of(self._scene, _LAYERS))
                    self._loans.pledge([*viewpoints(self._scene), *labels])
                self._loans.hold(self._values() | self._layout())
        finally:
            self._is_holding = False
        for node in (*nodes_of(self._scene, _LAYERS), *nodes_of(self._scene, _LAYOUT)) if self.case else ():
            if node not in self._watching:
                self._watching[node] = node.AddObserver(vtkCommand.ModifiedEvent, self._on_view_changed)
        self._follow_background()

    def _on_view_changed(self, node: Node, _event: object) -> None:
        if self._is_holding:
            return
        if node.IsA(_LAYOUT) and not (self._loans.is_writing or self._loans.is_suspended):
            self._hold()  # There may be new views.
        self._follow_background()

    def _follow_background(self) -> None:
        if self.case is not None:
            is_covered, was_shown = self.is_covered, bool(self.captions.lines)
            for display in filter(None, (node.GetDisplayNode() for node in self.case.segmentations)):
                display.SetVisibility2D(not is_covered)
            self.captions.show(() if is_covered else self.case.captions)
            if was_shown == is_covered:
                self.on_change()

    def _relist(self) -> None:
        while self._unlisted:
            if (node := self._unlisted.pop()).GetScene():
                relist(node)

    def _before_saving(self) -> None:
        self._loans.suspend()
        # The Data module's list is saved with the names of all its nodes, even of those that are not saved.
        for node in (self.case.image, *self.case.segmentations) if self.case else ():
            if node and node.GetScene() and not node.GetSaveWithScene():
                unlist(node)
                self._unlisted.append(node)
        self.on_change()

    def _values(self) -> dict[Setting, Any]:
        scene, (hidden, comparison, _chart) = self._scene, self._result
        views = [Setting(each, "BackgroundVolumeID") for each in nodes_of(scene, _LAYERS)]
        if self.case is None:
            views = [view for view in views if scene.GetNodeByID(self._loans.own_value(view) or "") is None]
            self._background = self.backdrop.around(comparison) if views and comparison is not None else None
        else:
            # What the user adds meanwhile, such as a ruler or an editor's preview, belongs to the case.
            saved = (node for node in nodes_of(scene, _DRAWN) if node.GetSaveWithScene())
            hidden = [node for node in saved if node in self._before_case or node.GetAttribute(OUTPUT_ATTRIBUTE)]
            self._background = self.case.image or self.backdrop.around(self.case.comparison)
        values: dict[Setting, Any] = {} if hidden is None else dict.fromkeys(self._covering(hidden), 0)
        for mouse in nodes_of(scene, "vtkMRMLInteractionNode") if self.case else ():
            # A click would otherwise add a point of this patient to a list of the user's.
            values[Setting(mouse, "CurrentInteractionMode")] = mouse.ViewTransform
        is_bare = self._background is None and self.case is None
        return values if is_bare else values | dict.fromkeys(views, self._background and self._background.GetID())

    def _covering(self, nodes: Sequence[Node]) -> list[Setting]:
        scene, ids = self._scene, [node.GetID() for node in nodes]
        views = nodes_of(scene, "vtkMRMLViewNode")
        found = [Setting(view, name) for view in views for name in _SWITCHES["vtkMRMLViewNode"]]
        for layers in nodes_of(scene, _LAYERS):
            shown = {"LabelOpacity": layers.GetLabelVolumeID(), "ForegroundOpacity": layers.GetForegroundVolumeID()}
            found += [Setting(layers, name) for name, volume_id in shown.items() if volume_id in ids]
        displays = [node.GetNthDisplayNode(n) for node in nodes for n in range(node.GetNumberOfDisplayNodes())]
        # A volume shows through the layers, and in 3D through its other display nodes.
        return found + [
            Setting(each, "Visibility") for each in displays if each and not each.IsA("vtkMRMLVolumeDisplayNode")
        ]

    def _layout(self) -> dict[Setting, Any]:
        """The user's, unless it lacks the plot for a chart or the slice views for a case."""
        layout, chart = self._scene.GetFirstNodeByClass(_LAYOUT), self._result.chart
        if layout is None:
            return {}
        setting = Setting(layout, "ViewArrangement")
        # It is chosen once, so that the user can then choose another.
        if (has_chart := chart is not None) not in self._layouts:
            self._layouts = {
                has_chart: _layout_with(layout, self._loans.own_value(setting), has_chart, bool(self.case))
            }
        plots = nodes_of(self._scene, "vtkMRMLPlotViewNode") if chart is not None else []
        values: dict[Setting, Any] = {setting: self._layouts[has_chart]} if has_chart or self.case else {}
        return values | {
            Setting(view, "PlotChartNodeID"): chart and chart.GetID()
            for view in plots
            if view.GetDoPropagatePlotChartSelection()
        }


def _layout_with(layout: Node, own: int, has_chart: bool, has_case: bool) -> int:
    if has_case and "vtkMRMLSliceNode" not in layout.GetLayoutDescription(own):
        own = layout.SlicerLayoutFourUpView
    if not has_chart:
        return own
    with_plot = int(slicer.vtkSlicerPlotsLogic.GetLayoutWithPlot(own))
    has_3d = ["vtkMRMLViewNode" in layout.GetLayoutDescription(each) for each in (own, with_plot)]
    return layout.SlicerLayoutConventionalPlotView if has_3d == [True, False] else with_plot


def show_what_was_saved_hidden(scene: Scene) -> None:
    """Release 0.1.0 saved the nodes as it had hidden them, with the user's values in attributes."""
    for class_name, names in _SWITCHES.items():
        for node in nodes_of(scene, class_name):
            for name in names:
                if former := node.GetAttribute(attribute := f"SegmentCompare.Former{name}"):
                    node.RemoveAttribute(attribute)
                    setting = Setting(node, name)
                    setting.write(setting.read() or type(setting.read())(float(former)))
