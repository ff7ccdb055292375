"""What the panel hides, covers, aims and rearranges to show a result. None of it is saved, or outlasts the module."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkCommand
from vtkmodules.vtkCommonDataModel import vtkImageData

from segment_comparison.geometry.grid import Floats, apply, translated
from segment_comparison.geometry.voxels.runs import to_indices
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.types import Node, Scene, VtkObject, array_of, ijk_to_ras
from segment_comparison.mrml.writing.outputs import jump_slices, keep_out_of_saves, modifying, nodes_of, remove_output
from segment_comparison.panel.state.choices import _
from segment_comparison.panel.state.loans import Loans, Setting, viewpoints

_SWITCHES = {
    "vtkMRMLViewNode": ("BoxVisible", "AxisLabelsVisible"),
    "vtkMRMLSliceCompositeNode": ("LabelOpacity", "ForegroundOpacity"),
    "vtkMRMLDisplayNode": ("Visibility",),
}
_MARGIN_VOXELS = 3
_MOST_VOXELS_PER_AXIS = 400
_NODE_CLASS = "vtkMRMLTextStorageNode"
_NAME = "SegmentCompare.SaveNotice"
_MARGIN = 1.35
_FAR_MM = 1e6
_LEAST_FIELD_MM = 80.0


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


class Backdrop:
    """It is neither listed nor saved."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._comparison: Comparison | None = None
        self._volume: Node | None = None

    def around(self, comparison: Comparison) -> Node | None:
        """The volume, which is made or resized to hold both segments. Two empty ones leave it as it is."""
        if comparison is not self._comparison and len(hull_mm := hull_of(comparison)):
            self._volume = self._volume or self._added()
            _fit(self._volume, comparison.lattice.affine, hull_mm)
        self._comparison = comparison
        return self._volume

    def remove(self) -> None:
        volume, self._volume, self._comparison = self._volume, None, None
        if volume is not None:
            remove_output(volume)

    def _added(self) -> Node:
        volume, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
        volume.SetName(_("No image"))
        display.SetAutoWindowLevel(False)
        for node in (display, volume):
            keep_out_of_saves(node)
            self._scene.AddNode(node)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        display.SetWindowLevelMinMax(0, 1)
        volume.SetAndObserveDisplayNodeID(display.GetID())
        return volume


def _fit(volume: Node, affine: Floats, hull_mm: Floats) -> None:
    indices = apply(np.linalg.inv(affine).astype(float), hull_mm)
    low = np.floor(indices.min(axis=0)).astype(np.int64) - _MARGIN_VOXELS
    size = np.ceil(indices.max(axis=0)) + _MARGIN_VOXELS - low + 1
    steps = np.ceil(size / _MOST_VOXELS_PER_AXIS)
    shape = np.ceil(size / steps).astype(int)
    image = vtkImageData()
    image.SetDimensions(shape[::-1].tolist())
    image.GetPointData().SetScalars(numpy_to_vtk(np.zeros(shape.prod(), np.uint8)))
    with modifying(volume):
        volume.SetIJKToRASMatrix(ijk_to_ras(translated(affine, low) @ np.diag([*steps, 1.0])))
        volume.SetAndObserveImageData(image)


class SaveNotice:
    """Calls `before_saving` before any of the user's nodes goes into an .mrml, an .mrb or a scene view.

    Slicer writes the nodes in their order, and a storage node makes a relative file name absolute as it is written.
    So a storage node in the first place, which stores nothing, sends a modified event when the writing begins.
    `before_saving` must not remove nodes, since Slicer is going through them.
    """

    def __init__(self, scene: Scene, application: VtkObject | None, before_saving: Callable[[], None]) -> None:
        self._scene, self._application, self._before_saving = scene, application, before_saving
        self._node: Node | None = None
        self._observers: list[tuple[VtkObject, int]] = []

    def listen(self) -> None:
        if self._node is not None and self._node is self._scene.GetNthNode(0):
            return
        self.stop()
        self._node = node = getattr(slicer, _NODE_CLASS)()
        node.SetName(_NAME)
        node.SetFileName(_NAME)
        self._scene.InsertBeforeNode(self._scene.GetNthNode(0), node)
        self._observers = [(node, node.AddObserver(vtkCommand.ModifiedEvent, self._on_written))]
        if (application := self._application) is not None:
            self._observers.append((application, application.AddObserver(application.PauseRenderEvent, self._on_pause)))

    def stop(self) -> None:
        for observed, tag in self._observers:
            observed.RemoveObserver(tag)
        self._node, self._observers = None, []
        for node in nodes_of(self._scene, _NODE_CLASS):  # A reopened scene brings its own.
            if node.GetName() == _NAME:
                self._scene.RemoveNode(node)

    def _on_written(self, node: Node, _event: object) -> None:
        if node.GetFileName() != _NAME:
            node.SetFileName(_NAME)
            self._before_saving()

    def _on_pause(self, *_event: object) -> None:
        """To make or update a scene view, Slicer holds back its browser's events and then pauses the rendering."""
        mark = slicer.vtkSlicerSceneViewsModuleLogic.GetSceneViewNodeAttributeName()
        browsers = nodes_of(self._scene, "vtkMRMLSequenceBrowserNode")
        if any(browser.GetAttribute(mark) and browser.GetDisableModifiedEvent() for browser in browsers):
            self._before_saving()


def hull_of(comparison: Comparison) -> Floats:
    """Points whose convex hull holds both segments. There are none if both are empty."""
    shapes = [outline.shape for outline in (comparison.reference, comparison.test) if outline.shape]
    return np.vstack([np.empty((0, 3)), *(shape.hull_mm for shape in shapes)])


def frame_slices(scene: Scene, comparison: Comparison) -> None:
    """Fit the structure into each slice view, and cut it where both outlines show."""
    hull_mm = hull_of(comparison)
    if not len(hull_mm):
        return
    centre_mm = (hull_mm.min(axis=0) + hull_mm.max(axis=0)) / 2
    jump_slices(scene, centre_mm)
    inner_mm = _inner_point_mm(comparison)
    for view in nodes_of(scene, "vtkMRMLSliceNode"):
        needed_mm = np.ptp(hull_mm @ array_of(view.GetSliceToRAS())[:3, :2], axis=0) * _MARGIN
        pixels = np.array(view.GetDimensions()[:2])
        pixel_mm = (np.maximum(needed_mm, _LEAST_FIELD_MM) / pixels).max()
        view.SetSliceOrigin(0, 0, 0)
        view.SetFieldOfView(*(pixels * pixel_mm), view.GetFieldOfView()[2])
        if inner_mm is not None:
            view.JumpSliceByOffsetting(*inner_mm)


def face(scene: Scene, point_mm: Floats) -> None:
    """Turn each 3D view about its centre until it looks at the point, with superior up."""
    for node in nodes_of(scene, "vtkMRMLCameraNode"):
        camera = node.GetCamera()
        outward = point_mm - camera.GetFocalPoint()
        if length := np.linalg.norm(outward):
            node.SetPosition(camera.GetFocalPoint() + outward / length * camera.GetDistance())
            node.SetViewUp((0, 0, 1) if abs(outward[2]) < 0.95 * length else (0, 1, 0))
            camera.OrthogonalizeViewUp()
            node.ResetClippingRange()


def face_flat_image(scene: Scene, comparison: Comparison) -> None:
    """A 2D contour is seen from the side from which the slice views see it: inferior, anterior or left."""
    lattice = comparison.lattice
    if lattice.flat_axis is not None and len(hull_mm := hull_of(comparison)):
        normal = lattice.affine[:3, lattice.flat_axis]
        face(scene, hull_mm.mean(axis=0) + _FAR_MM * normal * np.copysign(1, normal @ (-1, 1, -1)))


def _inner_point_mm(comparison: Comparison) -> Floats | None:
    """The middle of the longest row of voxels. The centroid of two kidneys lies in neither."""
    if comparison.has_open_mesh or comparison.status == "unpaired":
        return None
    reference, test = comparison.reference.voxels, comparison.test.voxels
    runs = (reference & test) or reference or test
    if not runs:
        return None
    longest = np.flatnonzero((lengths := runs.ends - runs.starts) == lengths.max())
    chosen = longest[[len(longest) // 2]]
    return np.asarray(apply(comparison.lattice.affine, to_indices(runs.starts[chosen] + lengths[chosen] // 2).T)[0])
