"""The panel on segmentations that hold contours or closed surfaces."""

import pytest

pytest.importorskip("slicer")

from support import nodes
from support.contours import square
from support.sessions import compared, settle


def closed_surface(scene, low):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.GetSegmentation().SetSourceRepresentationName("Closed surface")
    node.AddSegmentFromClosedSurfaceRepresentation(nodes.cube(low, low + 10), "Box")
    return node


def contours(scene, low):
    return nodes.contours(scene, Box=[square(low, low + 10, low + z + 0.5) for z in range(10)])


@pytest.mark.parametrize("drawn", [closed_surface, contours])
def test_they_are_compared_and_watched(session, scene, drawn):
    _, test = (drawn(scene, low) for low in (0, 2))
    (row,) = compared(session)
    assert (row["convention"], row["dice"]) == ("mesh", pytest.approx(0.8**3))
    held = test.GetSegmentation()
    data = held.GetNthSegment(0).GetRepresentation(held.GetSourceRepresentationName())
    data.GetPoints().SetPoint(0, 1, 1, data.GetPoint(0)[2])
    data.Modified()
    assert "Out of date" in settle(session).pair.staleness
