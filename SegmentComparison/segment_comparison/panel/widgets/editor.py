"""Segment Editor's tools, inside the panel."""

import qt
import slicer

from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import keep_out_of_saves
from segment_comparison.panel.widgets.controls import Widget

_EFFECTS = (
    *("Paint", "Erase", "Draw", "Scissors", "Level tracing", "Threshold", "Fill between slices"),
    *("Islands", "Smoothing", "Margin", "Hollow"),
)
_EFFECT_COLUMNS = 4
_UNDO_STEPS = 20
_HIDDEN = ("AddSegmentButton", "RemoveSegmentButton", "Show3DButton", "SwitchToSegmentationsButton")


class Editor:
    """It is made when it is first needed, and has a node in the scene only while it is shown."""

    def __init__(self, slot: Widget, scene: Scene) -> None:
        self._slot, self._scene = slot, scene
        self.widget: Widget = None
        self._settings: Node | None = None
        self._edited: Node | None = None

    def show(self, segmentation: Node | None, source: Node | None) -> None:
        """For `segmentation` on the image `source`, or with None for nothing."""
        self._slot.setVisible(segmentation is not None)
        if segmentation is self._edited:
            return
        self._edited = segmentation
        if segmentation is None:
            self._stop()
            return
        isNew, editor = self.widget is None, self.widget or slicer.qMRMLSegmentEditorWidget()
        if self._settings is None or self._settings.GetScene() is None:
            self._settings = slicer.vtkMRMLSegmentEditorNode()
            keep_out_of_saves(self._settings)
            self._scene.AddNode(self._settings)
            editor.setMRMLSegmentEditorNode(self._settings)
            editor.installKeyboardShortcuts()
        if isNew:
            self._setUp(editor)
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(source)
        held = segmentation.GetSegmentation()
        editor.setCurrentSegmentID(held.GetNthSegmentID(0))
        editor.findChild(qt.QWidget, "SegmentsTableResizableFrame").setVisible(held.GetNumberOfSegments() > 1)
        editor.setActiveEffectByName(_EFFECTS[0])

    def _stop(self) -> None:
        editor = self.widget
        editor.setActiveEffect(None)
        editor.removeViewObservations()
        editor.uninstallKeyboardShortcuts()
        editor.setSegmentationNode(None)
        editor.setSourceVolumeNode(None)
        editor.setMRMLSegmentEditorNode(None)
        if self._settings is not None and self._settings.GetScene() is not None:
            self._scene.RemoveNode(self._settings)
        self._settings = None

    def _setUp(self, editor: Widget) -> None:
        self.widget = editor
        editor.effectColumnCount = _EFFECT_COLUMNS
        editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
        editor.autoShowSourceVolumeNode = editor.maskingSectionVisible = editor.unorderedEffectsVisible = False
        editor.setEffectNameOrder(list(_EFFECTS))
        editor.maximumNumberOfUndoStates = _UNDO_STEPS
        editor.setMRMLScene(self._scene)
        for name in _HIDDEN:
            editor.findChild(qt.QWidget, name).hide()
        self._slot.layout().addWidget(editor)
