"""The self-test, which works the real widgets as a user does."""

import math
import time
from typing import TYPE_CHECKING
from unittest import TestCase

import numpy as np
import slicer

from segment_comparison.mrml.writing.outputs import nodes_of
from segment_comparison.panel.state.choices import Choices
from segment_comparison.panel.state.samples import add_cube_and_sphere
from segment_comparison.panel.widgets.controls import Widget

if TYPE_CHECKING:
    from segment_comparison.panel.widgets.panel import Panel

_PATIENCE_S = 120


def checkPanel(test: TestCase) -> None:
    panel = openedOnEmptyScene()
    tab, store = panel.pairTab.ui, panel.session.store
    test.assertFalse(tab.compareButton.enabled)
    test.assertIn("reference", panel.pairTab.status.ui.message.text)

    _cube, sphere = add_cube_and_sphere(slicer.mrmlScene)
    settle(panel)
    choose(tab.referenceSegment, "Cube")
    choose(tab.testSegment, "Sphere")
    tab.compareButton.click()
    settle(panel)
    # The cube's corner voxels lie 23.5 mm from the centre along each axis, and the sphere's outermost at about 29.7.
    test.assertAlmostEqual(float(tab.table.item(0, 2).text()), 23.5 * math.sqrt(3) - 29.7, delta=0.5)
    test.assertTrue(store.node("surface").GetDisplayVisibility())
    test.assertEqual(store.node("outlines").GetSegmentation().GetNumberOfSegments(), 2)

    panel.views.ui.nextButton.click()
    for view in nodes_of(slicer.mrmlScene, "vtkMRMLSliceNode"):
        test.assertAlmostEqual(abs(view.GetSliceOffset()), 23.5, delta=0.01)

    move = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    move.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4) + 5 * np.eye(4, k=3)))
    sphere.SetAndObserveTransformNodeID(move.GetID())
    settle(panel)
    test.assertIn("Out of date", panel.pairTab.status.ui.message.text)
    before = float(tab.table.item(0, 0).text())
    tab.autoUpdate.click()
    settle(panel)
    test.assertLess(float(tab.table.item(0, 0).text()), before)

    slicer.mrmlScene.RemoveNode(sphere)
    settle(panel)
    test.assertIsNone(store.node("surface"))
    test.assertEqual(tab.table.rowCount, 0)


def openedOnEmptyScene() -> "Panel":
    # Slicer itself can log an error when it closes a scene that holds two segmentations.
    for node in nodes_of(slicer.mrmlScene, "vtkMRMLSegmentationNode"):
        slicer.mrmlScene.RemoveNode(node)
    slicer.mrmlScene.Clear()
    if slicer.util.mainWindow():
        slicer.util.selectModule("SegmentCompare")
    panel: Panel = slicer.util.getModuleWidget("SegmentCompare").panel
    panel.session.review.close()
    panel.session.store.change(**vars(Choices()))  # The settings outlast a scene.
    settle(panel)
    return panel


def settle(panel: "Panel") -> None:
    """Run the event loop until the panel has nothing left to do."""
    deadline = time.monotonic() + _PATIENCE_S
    slicer.app.processEvents()
    while panel.session.needs_polling:
        if time.monotonic() > deadline:
            raise TimeoutError("The panel is still busy.")
        slicer.app.processEvents()
        time.sleep(0.001)


def choose(box: Widget, title: str) -> None:
    """Pick an item of a combo box."""
    index = [box.itemText(each) for each in range(box.count)].index(title)
    box.setCurrentIndex(index)
    box.activated(index)
