"""The views of one structure as nodes."""

import numpy as np
import pytest

pytest.importorskip("slicer")

import slicer

from segment_comparison import InputError
from support import nodes
from support.nodes import ISLAND, A, S, box, column, distances, segmentation, voxel_count

CYST, GONE = box(*np.s_[20:24, 25:29, 25:29]), box(*np.s_[2:5, 30:33, 30:33])
NAMES = {1: "Liver", 2: "Cyst", 3: "Gone"}


@pytest.fixture
def result(logic, scene):
    """The test segmentation lacks the liver's island and all of Gone, and has the cyst one voxel too high."""
    reference = segmentation(scene, ISLAND + 2 * CYST + 3 * GONE, NAMES, name="manual")
    return logic.compare(reference, segmentation(scene, A + 2 * np.roll(CYST, 1, axis=0), NAMES, name="auto"))


def series_of(chart):
    found = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
    return {each.GetName(): [column(each.GetTableNode(), axis) for axis in "xy"] for each in found}


def test_the_model_switches_between_structures(logic, result):
    model = result.modelNode
    assert logic.showModel(result, "cyst", model) is model
    assert (distances(model).min(), distances(model).max()) == (-1, 1)
    assert "Cyst" in nodes.legend(model).GetTitleText()
    logic.showModel(result, result.comparisons[2], model)
    assert model.GetPolyData().GetNumberOfPoints() == 0


def test_the_histogram_marks_the_rows_values(logic, result):
    series = series_of(logic.showHistogram(result))
    assert series["Hausdorff 18.00 mm"] == [[18, 18], [0, 100]]
    assert series["HD95 17.00 mm"][0] == [17, 17]
    distance, share = series["Reference to test"]
    # The island has 44 surface voxels, and the cube 488.
    assert np.interp(8, distance, share) == pytest.approx(100 * 44 / (44 + 488))
    assert len(series) == 6


def test_hot_spots_and_the_hausdorff_line_lie_on_the_island(logic, result):
    points, line = logic.showHotSpots(result), logic.showHausdorffLine(result)
    assert points.GetNumberOfControlPoints() == 1
    assert points.GetNthControlPointPosition(0)[2] == 32
    assert points.GetNthControlPointLabel(0) == "1"
    assert points.GetNthControlPointDescription(0).startswith("Under-segmentation")
    assert line.GetLineLengthWorld() == 18
    assert logic.showHotSpots(result, "Cyst", points).GetNumberOfControlPoints() == 0
    assert logic.showHotSpots(result, "Cyst", points, count=1, threshold=0.5).GetNumberOfControlPoints() == 1


def test_the_difference_has_agreed_missed_and_extra_voxels(logic, result):
    node = logic.showDifference(result, "Cyst")
    assert [voxel_count(node, part) for part in ("agreed", "missed", "extra")] == [48, 16, 16]
    assert node.GetSegmentation().GetNumberOfLayers() == 1
    logic.showDifference(result, "Gone", node)
    assert [voxel_count(node, part) for part in ("agreed", "missed", "extra")] == [0, 27, 0]


def test_outlines_lie_where_the_inputs_are_shown_and_leave_them_alone(logic, scene):
    oblique = nodes.turn(20) @ np.diag([0.7, -0.8, 2.5, 1])
    inputs = [segmentation(scene, each, None, oblique, cropped=True) for each in (A, S)]
    for node in inputs:
        node.CreateDefaultDisplayNodes()
        nodes.put_under(node, nodes.shift(x=30))
    result = logic.compare(*inputs)
    before = nodes.state(scene)
    outlines = logic.showOutlines(result)
    assert {key for key, time in before.items() if nodes.state(scene)[key] != time} <= {
        scene.GetSubjectHierarchyNode().GetID()
    }
    for side, node in zip(("reference", "test"), inputs, strict=True):
        assert logic.measure(outlines, node, side, "Liver")[0]["hausdorff_mm"] == 0
    display = outlines.GetDisplayNode()
    assert (display.GetVisibility2DOutline(), display.GetVisibility2DFill(), display.GetVisibility3D()) == (1, 0, 0)


def test_outlines_of_meshes_stay_meshes(logic, scene, result):
    outlines = logic.showOutlines(result)
    meshes = logic.compare(nodes.model(scene, nodes.cube()), nodes.model(scene, nodes.cube(4, 16)))
    logic.showOutlines(meshes, None, outlines)
    assert outlines.GetClosedSurfaceInternalRepresentation("test").GetBounds() == (4, 16) * 3
    assert voxel_count(logic.showOutlines(result, "Gone", outlines), "reference") == 27


def test_a_click_on_the_map_moves_the_slices(logic, scene, result):
    flat = logic.distanceMap(result)
    picture = flat.image_mm()
    row, place = np.unravel_index(np.nanargmin(picture), picture.shape)
    ras, distance = flat.look_up((place + 0.5) / picture.shape[1], (row + 0.5) / picture.shape[0])
    logic.jumpSlices(ras)
    assert distance == -18
    assert scene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceOffset() == 32
    assert logic.distanceMap(result, "Gone") is None


def test_the_layout_gains_a_table_and_a_plot(logic, scene, result):
    chart = logic.showHistogram(result)
    logic.showInLayout(result.tableNode)
    logic.showInLayout(chart)
    arrangement = scene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement()
    assert arrangement == slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpPlotTableView
    assert scene.GetFirstNodeByClass("vtkMRMLTableViewNode").GetTableNode() is result.tableNode
    assert scene.GetFirstNodeByClass("vtkMRMLPlotViewNode").GetPlotChartNode() is chart


VIEWS = ["showModel", "showOutlines", "showDifference", "showHistogram", "showHotSpots", "showHausdorffLine"]


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_updated_in_place_and_refuses_bad_input(logic, scene, result, view):
    show = getattr(logic, view)
    node = show(result)
    count = scene.GetNumberOfNodes()
    for name in ("Cyst", "Gone", "Liver"):
        assert show(result, name, node) is node
    assert scene.GetNumberOfNodes() == count
    before = nodes.state(scene)
    with pytest.raises(InputError, match="Liver, Cyst, Gone"):
        show(result, "Livr", node)
    with pytest.raises(InputError, match=r"manual is (one of the inputs|a vtkMRMLSegmentationNode)"):
        show(result, "Liver", scene.GetFirstNodeByName("manual"))
    assert nodes.state(scene) == before


def test_views_survive_saving_and_are_still_updated_in_place(logic, result, tmp_path):
    names = [getattr(logic, view)(result).GetName() for view in VIEWS]
    other = nodes.reopened(logic, tmp_path)
    views = model, outlines, _, chart, points, line = [other.scene.GetFirstNodeByName(name) for name in names]
    assert distances(model).min() == -18
    assert voxel_count(outlines, "reference") == 1048
    assert series_of(chart)["Hausdorff 18.00 mm"] == [[18, 18], [0, 100]]
    assert (points.GetNthControlPointLabel(0), line.GetLineLengthWorld()) == ("1", 18)
    again = other.compare(*map(other.scene.GetFirstNodeByName, ("manual", "auto")))
    count = other.scene.GetNumberOfNodes()
    for view, node in zip(VIEWS, views, strict=True):
        getattr(other, view)(again, "Cyst", node)
    assert other.scene.GetNumberOfNodes() == count
