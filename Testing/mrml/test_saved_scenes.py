"""What an .mrb keeps, and when a result is out of date."""

import math

import numpy as np
import pytest

pytest.importorskip("slicer")

import tempfile
import zipfile

from segment_comparison import InputError, compare
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.inputs.formats.vtk_files import read_vtk_xml
from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.mrml.record import StoredResult
from segment_comparison.mrml.scene_file import write_scene
from segment_comparison.mrml.writing.tables import write_table
from segment_comparison.samples import cube_and_sphere
from segment_comparison.table import Column
from support import nodes
from support.nodes import ISLAND, A, N, S, column, distances, legend, segmentation, shift, turn

OBLIQUE = shift(-101.3, 77.7, 12.345) @ turn(17) @ np.diag([0.7, 0.8, 2.5, 1])


def table_in(logic):
    return logic.scene.GetFirstNodeByClass("vtkMRMLTableNode")


def test_a_reopened_scene_has_the_same_rows_model_and_legend(logic, scene, tmp_path):
    names = {1: 'a,"b\\t"; 5%25 <é>', 2: '"gone'}
    reference = segmentation(scene, A + 2 * (ISLAND - A), names, OBLIQUE)
    result = logic.compare(reference, segmentation(scene, N, names, OBLIQUE), tolerance=1.5, colorRange=4)
    other = nodes.reopened(logic, tmp_path)
    table, model = table_in(other), other.scene.GetFirstNodeByClass("vtkMRMLModelNode")
    stored = other.storedResult(table)
    np.testing.assert_equal(stored.rows, result.rows())
    assert stored.rows[1]["hausdorff_mm"] == math.inf
    assert (stored.columns, stored.options["tolerance"], stored.methods) == (result.columns, 1.5, result.methods_text())
    for each in result.columns:
        before, after = column(result.tableNode, each.name), column(table, each.name)
        assert after == (before if each.is_text else pytest.approx(before, rel=1e-5, nan_ok=True))
        assert table.GetColumnDescription(each.name) == result.tableNode.GetColumnDescription(each.name)
    assert np.array_equal(distances(model), distances(result.modelNode))
    assert model.GetDisplayNode().GetScalarRange() == (-4, 4)
    colours = [each.GetDisplayNode().GetColorNode().GetColorTransferFunction() for each in (model, result.modelNode)]
    assert colours[0].GetRedValue(3) == pytest.approx(colours[1].GetRedValue(3), abs=1e-5)
    assert legend(model).GetTitleText() == legend(result.modelNode).GetTitleText()
    assert not legend(model).GetVisibility("vtkMRMLSliceNodeRed")


FORMAT_1 = """<MRML version="Slicer4.4.0">
 <Model id="vtkMRMLModelNode7" name="manual"/>
 <Table id="vtkMRMLTableNode1" name="Segment comparison" references="SegmentCompareReference:vtkMRMLModelNode7;"
  attributes='SegmentCompare.Result:{"format_version":1,
   "columns":[{"name":"segment","title":"Segment","unit":"","definition":"Name.","is_text":true,"better":null},
    {"name":"hausdorff_mm","title":"Hausdorff","unit":"mm","definition":"Largest.","is_text":false,"better":"lower"}],
   "rows":[["Liver",3.4641016151377544],["Cyst",Infinity]],"options":{"tolerance":1.5},
   "inputs":{"reference":{"only":"Segment_1","content":"0f","position_mm":[1.5]}},"methods":"As described."}'/>
</MRML>"""


def imported(logic, description):
    logic.scene.SetLoadFromXMLString(True)
    logic.scene.SetSceneXMLString(description)
    assert logic.scene.Import()
    return table_in(logic)


def test_format_version_1_stays_readable(logic):
    stored = logic.storedResult(imported(logic, FORMAT_1))
    assert stored.rows == [{"segment": "Liver", "hausdorff_mm": 12**0.5}, {"segment": "Cyst", "hausdorff_mm": math.inf}]
    assert stored.columns[1] == Column(
        "hausdorff_mm", "Hausdorff", "mm", "Largest.", better="lower", prominence="leading"
    )
    assert (stored.options, stored.methods) == ({"tolerance": 1.5}, "As described.")
    assert logic.scene.GetNodeByID(stored.inputs["reference"].node_id).GetName() == "manual"
    assert stored.inputs["reference"].only == "Segment_1"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(":1,", ":99,", "newer version"), ('"rows"', '"r"', "damaged"), ("Compare.Result", "Other", "holds no result")],
)
def test_a_newer_or_damaged_record_is_refused(logic, old, new, message):
    with pytest.raises(InputError, match=message):
        logic.storedResult(imported(logic, FORMAT_1.replace(old, new)))


def test_any_rows_become_a_table(logic, scene):
    columns = [Column("case", "Case", "", "", is_text=True), Column("n", "n", "", ""), Column("r", "r", "", "")]
    rows = [{"case": "007", "n": np.int64(12345678), "r": 0.1}, {"case": "b", "n": 2}]
    table = write_table(scene, StoredResult(columns, rows), None, "Summary")
    assert table.GetTable().GetColumnByName("n").IsA("vtkIntArray")
    assert math.isnan(column(table, "r")[1])
    assert logic.storedResult(table).rows == rows


def layered(scene):
    """Saving merges its two layers and renumbers a label."""
    node = segmentation(scene, A, None, OBLIQUE)
    nodes.add_layer(node, nodes.image(ISLAND - A, OBLIQUE), {1: "Cyst"})
    nodes.put_under(node, turn(3) @ shift(0.1, 0.2, 0.3))
    return node


def warped(scene):
    node = segmentation(scene, A, None, OBLIQUE, cropped=True)
    nodes.put_under_spline(node, shift(x=1.1))
    return node


def surface(scene):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "surface")
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(nodes.cube(0.1, 7.3), "Liver")
    return node


@pytest.mark.parametrize(
    "make",
    [layered, warped, surface, lambda s: nodes.volume(s, A, OBLIQUE), lambda s: nodes.model(s, nodes.cube(0.1, 7.3))],
)
def test_saving_does_not_put_a_result_out_of_date_but_moving_does(logic, scene, tmp_path, make):
    node, region = make(scene), nodes.roi(scene, (0.1, 0.2, 0.3), (400, 400, 400))
    result = logic.compare(node, node, region=region if make is layered else None)
    other = nodes.reopened(logic, tmp_path)
    assert not logic.isOutOfDate(result.tableNode)
    assert not other.isOutOfDate(table_in(other))
    moved = other.scene.GetFirstNodeByName(node.GetName())
    nodes.put_under(moved.GetParentTransformNode() or moved, shift(y=0.01))
    assert other.isOutOfDate(table_in(other))


def test_a_result_finds_its_inputs_when_an_import_changes_their_ids(logic, scene, tmp_path):
    logic.compare(segmentation(scene, A, name="manual"), segmentation(scene, S))
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    other = SegmentCompareLogic()
    segmentation(other.scene, N)
    assert other.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    reference_id = other.storedResult(table_in(other)).inputs["reference"].node_id
    assert other.scene.GetNodeByID(reference_id).GetName() == "manual"
    assert not other.isOutOfDate(table_in(other))


def test_only_edits_that_matter_put_a_result_out_of_date(logic, scene):
    reference, test = (segmentation(scene, each + 2 * (ISLAND - A), {1: "Liver", 2: "Cyst"}) for each in (A, S))
    region = nodes.roi(scene, (20, 20, 20), (50, 50, 50))
    both, liver = logic.compare(reference, test), logic.compare(reference, test, "Liver", "Liver", region=region)
    before = logic.fingerprint(test)
    test.SetName("renamed")
    test.GetSegmentation().GetSegment("Segment_1").SetColor(1, 0, 1)
    assert logic.fingerprint(test).matches(before)
    nodes.layer_of(test)[31, 9, 9] = 0
    assert (logic.isOutOfDate(both.tableNode), logic.isOutOfDate(liver.tableNode)) == (True, False)
    region.SetSize(51, 50, 50)
    assert logic.isOutOfDate(liver.tableNode)
    region.SetSize(50, 50, 50)
    assert not logic.isOutOfDate(liver.tableNode)
    test.GetSegmentation().RemoveSegment("Segment_1")
    assert logic.isOutOfDate(liver.tableNode)


def opened(path):
    logic = SegmentCompareLogic()
    assert logic.scene.ReadFromMRB(str(path), True)
    return logic, [logic.scene.GetNthNodeByClass(n, "vtkMRMLSegmentationNode") for n in range(2)]


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_scene_file_holds_inputs_that_give_its_table(tmp_path, capfd, order):
    result = compare(np.asarray(A + 3 * (ISLAND - A), order=order), S, spacing=(2.5, 0.8, 0.7))
    write_scene(result, tmp_path / "é f.MRB")
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["é f.MRB"]
    # On Windows, only the application can open a scene under such a name.
    logic, inputs = opened((tmp_path / "é f.MRB").rename(tmp_path / "plain.mrb"))
    np.testing.assert_equal(logic.storedResult(table_in(logic)).rows, result.rows())
    for row, expected in zip(logic.measure(*inputs), result.rows(), strict=True):
        for name in ("segment", "status", "dice", "kappa", "mean_distance_mm"):
            assert row[name] == pytest.approx(expected[name], nan_ok=True)
    assert abs(distances(logic.scene.GetFirstNodeByClass("vtkMRMLModelNode"))).max() == pytest.approx(5)


def test_a_scene_file_keeps_overlapping_and_one_voxel_segments(tmp_path, capfd):
    def made(source, **corners):
        masks = {name: Mask(Runs.box(*np.array(ends)), np.eye(4)) for name, ends in corners.items()}
        return Segmentation(source, tuple(Segment(mask, name) for name, mask in masks.items()))

    reference = made("a/b", dot=[(0, 0, 0), (0, 0, 0)], block=[(-1, -1, -1), (2, 2, 2)])
    write_scene(compare(reference, made("c", dot=[(0, 0, 0), (0, 0, 0)])), tmp_path / "scene.mrb")
    _, (first, second) = opened(tmp_path / "scene.mrb")
    assert [nodes.voxel_count(first, each) for each in first.GetSegmentation().GetSegmentIDs()] == [1, 64]
    assert nodes.voxel_count(second, "Segment_1") == 1


def test_a_scene_file_may_have_an_empty_input(tmp_path, capfd):
    write_scene(compare(A, 0 * A, spacing=(1, 1, 1)), tmp_path / "scene.mrb")
    logic, _ = opened(tmp_path / "scene.mrb")
    assert column(table_in(logic), "status") == ["missing"]
    assert capfd.readouterr() == ("", "")


def test_a_scene_that_cannot_be_written_says_why(tmp_path):
    result = compare(A, S, spacing=(1, 1, 1))
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_scene(result, tmp_path / "file" / "scene.mrb")
    with pytest.raises(InputError, match=r"ends in \.mrb"):
        write_scene(result, tmp_path / "scene.zip")


def test_a_written_scene_and_surface_name_the_inputs_but_no_folder(tmp_path):
    result = compare(
        *(each.save(tmp_path / name) for each, name in zip(cube_and_sphere(), ("a.nii", "b.nii"), strict=True))
    )
    write_scene(result, tmp_path / "scene.mrb")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        assert [name for name in bundle.namelist() if tempfile.gettempdir().encode() in bundle.read(name)] == []
    result.save_surface(tmp_path / "surface.vtp")
    texts = read_vtk_xml(tmp_path / "surface.vtp").texts
    assert (texts["reference_input"], texts["test_input"]) == ("a.nii", "b.nii")
