"""Segment Editor's tools, inside the panel."""

import qt
import slicer
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_OBJECT

from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import keep_out_of_saves
from segment_comparison.panel.widgets.controls import Widget

_EFFECTS = (
    *("Paint", "Erase", "Draw", "Scissors", "Level tracing", "Threshold", "Fill between slices"),
    *("Islands", "Smoothing", "Margin", "Hollow"),
)
_EFFECT_COLUMNS = 4
_UNDO_STEPS = 20
_FIRST = 1000.0
"""The priority of an observer that comes before Slicer's."""
_HIDDEN = ("AddSegmentButton", "RemoveSegmentButton", "Show3DButton", "SwitchToSegmentationsButton")


class Editor:
    """It is made when it is first needed, and has a node in the scene only while it is shown."""

    def __init__(self, slot: Widget, scene: Scene) -> None:
        self._slot, self._scene = slot, scene
        self.widget: Widget = None
        self._settings: Node | None = None
        self._edited: Node | None = None
        self._observer = 0

    def show(self, segmentation: Node | None, source: Node | None) -> None:
        """For `segmentation` on the image `source`, or with None for nothing."""
        self._slot.setVisible(segmentation is not None)
        if segmentation is not self._edited:
            self._letGo()
            if segmentation is not None:
                self._take(segmentation, source)
        if segmentation is None and self._settings is not None:
            if self._settings.GetScene() is not None:
                self._scene.RemoveNode(self._settings)
            self._settings = None

    def _take(self, segmentation: Node, source: Node | None) -> None:
        isNew, editor = self.widget is None, self.widget or slicer.qMRMLSegmentEditorWidget()
        if self._settings is None or self._settings.GetScene() is None:
            self._settings = slicer.vtkMRMLSegmentEditorNode()
            keep_out_of_saves(self._settings)
            self._scene.AddNode(self._settings)
        editor.setMRMLSegmentEditorNode(self._settings)
        if isNew:
            self._setUp(editor)
        editor.setMRMLScene(self._scene)
        editor.installKeyboardShortcuts()
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(source)
        held = segmentation.GetSegmentation()
        editor.setCurrentSegmentID(held.GetNthSegmentID(0))
        editor.findChild(qt.QWidget, "SegmentsTableResizableFrame").setVisible(held.GetNumberOfSegments() > 1)
        editor.setActiveEffectByName(_EFFECTS[0])
        self._edited = segmentation

        # Its hidden selector would otherwise turn to one of the user's segmentations.
        @calldata_type(VTK_OBJECT)  # type: ignore[untyped-decorator]
        def onRemoving(scene: Scene, event: str, node: Node) -> None:
            if node is self._edited:
                self._letGo()

        self._observer = self._scene.AddObserver(self._scene.NodeAboutToBeRemovedEvent, onRemoving, _FIRST)

    def _letGo(self) -> None:
        if self._edited is not None:
            self._edited = None
            self._scene.RemoveObserver(self._observer)
            self.widget.setActiveEffect(None)
            self.widget.removeViewObservations()
            self.widget.uninstallKeyboardShortcuts()
            self.widget.setSegmentationNode(None)
            self.widget.setMRMLScene(None)  # Otherwise its selectors go on following the scene.

    def _setUp(self, editor: Widget) -> None:
        self.widget = editor
        editor.effectColumnCount = _EFFECT_COLUMNS
        editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
        editor.autoShowSourceVolumeNode = editor.maskingSectionVisible = editor.unorderedEffectsVisible = False
        editor.setEffectNameOrder(list(_EFFECTS))
        editor.maximumNumberOfUndoStates = _UNDO_STEPS
        for name in _HIDDEN:
            editor.findChild(qt.QWidget, name).hide()
        self._slot.layout().addWidget(editor)
