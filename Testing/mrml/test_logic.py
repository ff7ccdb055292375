"""The table and the model, running again, errors, and the three steps."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("slicer")

import slicer
import vtk

from segment_comparison import Cancelled, InputError
from segment_comparison.mrml import SegmentCompareLogic
from support import nodes
from support.nodes import ISLAND, A, N, S, column, distances, legend, segmentation


def test_the_table_has_typed_and_described_columns(logic, scene):
    result = logic.compare(segmentation(scene, A), segmentation(scene, N))
    table = result.tableNode
    assert [table.GetColumnName(n) for n in range(table.GetNumberOfColumns())] == list(result.rows()[0])
    assert column(table, "segment") == ["Liver"]
    assert column(table, "tanimoto") == [1000 / 14**3]
    assert column(table, "hausdorff_mm") == [pytest.approx(12**0.5)]
    assert table.GetTable().GetColumnByName("dice").IsA("vtkDoubleArray")
    assert table.GetColumnTitle("hausdorff_mm") == "Hausdorff distance"
    assert table.GetColumnUnitLabel("hausdorff_mm") == "mm"
    assert all(table.GetColumnDescription(name) for name in result.rows()[0])
    assert table.GetLocked()


def test_the_result_has_the_methods_of_the_core(logic, scene, tmp_path):
    result = logic.compare(segmentation(scene, A), segmentation(scene, S))
    result.save_csv(tmp_path / "rows.csv")
    assert "Liver,ok,0.666666666666" in (tmp_path / "rows.csv").read_text("utf-8")
    assert "Liver" in repr(result)


def test_the_model_shows_a_missed_lobe(logic, scene):
    model = logic.compare(segmentation(scene, ISLAND), segmentation(scene, A)).modelNode
    assert (distances(model).min(), distances(model).max()) == (-18, 0)
    assert model.GetDisplayNode().GetScalarRange() == (-18, 18)
    assert model.GetDisplayNode().GetScalarVisibility()
    assert all(words in legend(model).GetTitleText() for words in ("Liver", "reference", "mm", "over-segmentation"))
    assert legend(model).GetVisibility("vtkMRMLViewNode1")
    assert not legend(model).GetVisibility("vtkMRMLSliceNodeRed")


def test_the_side_the_sign_and_the_range_can_be_chosen(logic, scene):
    large, small = segmentation(scene, N), segmentation(scene, A)
    assert distances(logic.compare(large, small, side="test").modelNode).min() == -2
    assert distances(logic.compare(small, large, side="reference").modelNode).max() == 2
    model = logic.compare(large, small, signed=False, colorRange=5).modelNode
    assert (distances(model).min(), distances(model).max()) == (2, pytest.approx(12**0.5))
    assert model.GetDisplayNode().GetScalarRange() == (0, 5)
    assert "over" not in legend(model).GetTitleText()


def test_running_again_updates_the_nodes_and_adds_none(logic, scene):
    a, s, n = (segmentation(scene, each) for each in (A, S, N))
    first = logic.compare(a, s, percentiles=80)
    nodes.put_under(first.modelNode, nodes.shift(x=50))
    before, columns = nodes.state(scene).keys(), first.tableNode.GetNumberOfColumns()
    again = logic.compare(a, n, tableNode=first.tableNode, modelNode=first.modelNode, signed=False)
    assert (again.tableNode, again.modelNode) == (first.tableNode, first.modelNode)
    assert nodes.state(scene).keys() == before
    assert again.tableNode.GetNumberOfColumns() == again.tableNode.GetSchema().GetNumberOfRows() < columns
    assert column(again.tableNode, "tanimoto") == [1000 / 14**3]
    assert distances(again.modelNode).max() == pytest.approx(12**0.5)
    assert again.modelNode.GetParentTransformNode() is None


def test_a_result_without_distances_leaves_no_old_surface(logic, scene, tmp_path):
    a, empty = segmentation(scene, A), segmentation(scene, 0 * A)
    assert logic.compare(a, empty).modelNode is None
    model = logic.compare(a, segmentation(scene, S)).modelNode
    assert logic.compare(a, empty, modelNode=model).modelNode is model
    assert model.GetPolyData().GetNumberOfPoints() == 0
    assert not legend(model).GetVisibility()
    nodes.reopened(logic, tmp_path)
    logic.compare(a, a, modelNode=model)
    assert legend(model).GetVisibility()
    assert not distances(model).any()


def cancel(done, total):
    if done == total:
        raise Cancelled


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda given: {"test": "absent.nii.gz"}, "absent.nii.gz does not exist"),
        (lambda given: {"referenceSegment": "Livr", "testSegment": "Liver"}, "no segment 'Livr'"),
        (lambda given: {"test": given["tableNode"]}, "is a vtkMRMLTableNode"),
        (lambda given: {"test": None}, "test is None"),
        (lambda given: {"test": slicer.vtkMRMLSegmentationNode()}, "not in the logic's scene"),
        (lambda given: {"tolerance": -1}, "tolerance is -1"),
        (lambda given: {"tolerence": 1}, "no option 'tolerence'"),
        (lambda given: {"labels": given["test"]}, "labels cannot be the node"),
        (lambda given: {"side": "left"}, "'left' is not a choice"),
        (lambda given: {"colorRange": (-1, 1)}, "one number above 0"),
        (lambda given: {"modelNode": given["tableNode"]}, "give a vtkMRMLModelNode"),
        (lambda given: {"tableNode": "Table"}, "is not a node"),
        (lambda given: {"tableNode": slicer.vtkMRMLTableNode()}, "not in the scene"),
        (lambda given: {"test": given["modelNode"]}, "is one of the inputs"),
        (lambda given: {"within": given["modelNode"]}, "is one of the inputs"),
        (lambda given: {"progress": cancel}, None),
    ],
)
def test_an_error_is_one_sentence_and_changes_nothing(logic, scene, change, message):
    given = {"reference": segmentation(scene, A), "test": segmentation(scene, S)}
    first = logic.compare(**given)
    given |= {"tableNode": first.tableNode, "modelNode": first.modelNode}
    before = nodes.state(scene)
    with pytest.raises(InputError if message else Cancelled, match=message) as raised:
        logic.compare(**given | change(given))
    assert ". " not in str(raised.value)
    assert nodes.state(scene) == before
    assert column(first.tableNode, "dice") == [0.8]


@pytest.mark.parametrize("kind", ["ScalarVolume", "LabelMapVolume", "Model", "MarkupsROI"])
def test_a_node_that_holds_nothing_is_named(logic, scene, kind):
    a = segmentation(scene, A)
    with pytest.raises(InputError, match=r"blank (holds|has) no"):
        logic.measure(a, a, within=scene.AddNewNodeByClass(f"vtkMRML{kind}Node", "blank"))


def test_computing_needs_neither_the_nodes_nor_the_main_thread(logic, scene):
    reference, test = segmentation(scene, A), segmentation(scene, S)
    spline = nodes.put_under_spline(test, nodes.shift(z=-1)).GetTransformToParent()
    snapshot, reports = logic.snapshot(reference, test), []
    nodes.layer_of(test).fill(0)
    spline.SetTargetLandmarks(spline.GetSourceLandmarks())
    scene.RemoveNode(reference)
    before = nodes.state(scene)
    with ThreadPoolExecutor() as pool:
        computed = pool.submit(logic.compute, snapshot, progress=lambda *report: reports.append(report)).result()
    assert nodes.state(scene) == before
    assert reports[-1][0] == reports[-1][1] > reports[-2][0]
    result = logic.publish(computed)
    assert column(result.tableNode, "dice") == [0.9]
    assert logic.isOutOfDate(result.tableNode)


def test_a_bare_scene_will_do(capfd):
    scene = slicer.vtkMRMLScene()
    logic = SegmentCompareLogic(scene)
    result = logic.compare(segmentation(scene, A), segmentation(scene, S))
    for show in (logic.showOutlines, logic.showDifference, logic.showHotSpots):
        assert show(result).GetScene() is scene
    logic.showInLayout(logic.showHistogram(result))
    logic.jumpSlices((1, 2, 3))
    assert abs(distances(result.modelNode)).max() == 2
    assert not legend(result.modelNode).GetVisibility("vtkMRMLSliceNodeRed")
    assert capfd.readouterr().err == ""


def test_outputs_share_a_folder_and_leave_nothing_when_removed(logic, scene):
    inputs, hierarchy = (segmentation(scene, A), segmentation(scene, S)), scene.GetSubjectHierarchyNode()
    before, items = nodes.state(scene).keys(), hierarchy.GetNumberOfItems()
    result = logic.compare(*inputs)
    made = [result.tableNode, result.modelNode, logic.showHistogram(result), logic.showHotSpots(result)]
    (folder,) = {hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) for node in made}
    assert hierarchy.GetItemName(folder) == "Segment comparison"
    for node in [*made, logic.showOutlines(result)]:
        logic.removeOutput(node)
    assert (nodes.state(scene).keys(), hierarchy.GetNumberOfItems()) == (before, items)
    with pytest.raises(InputError, match="not a node that a comparison filled"):
        logic.removeOutput(inputs[0])


def test_a_scene_of_its_own_is_freed_with_the_logic():
    logic, freed = SegmentCompareLogic(), []
    logic.compare(A, S, spacing=np.ones(3))
    logic.scene.AddObserver(vtk.vtkCommand.DeleteEvent, lambda *_: freed.append(True))
    del logic
    assert freed


def test_the_coloured_model_and_its_legend_are_drawn(tmp_path):
    from PIL import Image

    from support import render

    finished = subprocess.run([sys.executable, render.__file__, tmp_path / "view.png"], capture_output=True)
    if finished.returncode == render.NO_OPENGL:
        pytest.skip("drawing needs Mesa's EGL")
    assert finished.returncode == 0, finished.stderr
    red, _, blue = np.moveaxis(np.asarray(Image.open(tmp_path / "view.png"), int), -1, 0)
    for part in (np.s_[:, :600], np.s_[:, 750:]):  # the model, and the legend
        assert ((red > blue + 80)[part]).sum() > 300
        assert ((blue > red + 90)[part]).sum() > 300
