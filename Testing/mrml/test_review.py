"""A review from the console: seeing, rating and correcting cases on real MRML."""

import shutil

import numpy as np
import pytest

pytest.importorskip("slicer")

from PIL import Image

from segment_comparison import InputError, batch, compare, study
from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.mrml.reading import copy_for, voxel_view
from segment_comparison.mrml.writing.outputs import nodes_of
from segment_comparison.samples import Labelmap
from support import dicom_files, nodes
from support.cohorts import all_files, boxes, only, read_rows
from support.reviews import NAMES, paint, run_project, save_project
from support.saved_scenes import differences, xml_of

LIVER, SPLEEN = boxes(0).array == 1, boxes(0, 0).array == 2


@pytest.fixture
def project(tmp_path):
    run_project(save_project(tmp_path))
    return tmp_path


@pytest.fixture
def review(logic, project):
    made = logic.review(project / "out", reviewer="AB")
    yield made
    made.close()


def show(review, case, method, segment="Liver"):
    review.open({"case": case, "method": method, "segment": segment})


def counts(node):
    return {each.title: each.shape.runs.count for each in copy_for("test", node).local.segments}


def captions(review):
    return [text for text, _colour in review._stage.captions.lines]


def test_a_row_opens_on_its_own_image_at_its_worst_spot(review, scene):
    layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    show(review, "p2", "A")
    display = review.imageNode.GetDisplayNode()
    assert voxel_view(review.imageNode.GetImageData()).max() == 102
    assert (layers.GetBackgroundVolumeID(), display.GetWindow(), display.GetLevel()) == (
        review.imageNode.GetID(),
        400,
        40,
    )
    assert (counts(review.testNode), captions(review)) == ({"Liver": 160}, ["p2 · Liver", "reference", "A"])
    assert (
        compare(*(copy_for("test", each).local for each in (review.referenceNode, review.testNode)), 1, 1).rows()[0][
            "dice"
        ]
        == 0.8
    )
    # The boxes span -6.5 to 2.5 and -4.5 to 4.5 mm.
    assert scene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceOffset() in (-6.5, 4.5)
    display.SetWindowLevel(50, 100)
    show(review, "p2", "B")
    assert display.GetWindow() == 50


def test_next_follows_the_list_and_reads_the_next_case_ahead(review, project):
    review.filter(segment="Liver", method="A", unrated=True)
    assert review.next()["case"] == "p0"
    review.rate(5)
    while review.reader.is_reading:
        pass
    for folder in ("images", "A", "manual"):
        shutil.rmtree(project / folder)
    assert (review.next()["case"], review.previous()) == ("p1", None)
    assert voxel_view(review.imageNode.GetImageData()).max() == 101
    with pytest.raises(InputError, match="does not exist"):
        review.next()
    assert (review.row, review.imageNode, review.testNode, review.next()) == (None, None, None, None)


@pytest.mark.parametrize("fault", ["absent", "damaged", "elsewhere", "not given"])
def test_without_its_image_a_case_says_so_and_shows_no_other(logic, scene, project, fault):
    layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    layers.SetBackgroundVolumeID(nodes.volume(scene, nodes.A, kind="vtkMRMLScalarVolumeNode").GetID())
    path = project / "images" / "p1_0000.nii.gz"
    path.unlink()
    if fault == "damaged":
        path.write_bytes(b"no image")
    elif fault == "elsewhere":
        Labelmap(boxes(0).array, (3, 3, 3)).save(path)
    elif fault == "not given":
        run_project(project)
    review = logic.review(project / "out", "AB")
    show(review, "p0", "A")
    show(review, "p1", "A")
    cause = {"absent": "does not exist", "damaged": "damaged", "elsewhere": "does not fit", "not given": "has no image"}
    assert cause[fault] in review.remark and review.imageNode is None and captions(review)[-1] == "No image"
    assert not voxel_view(scene.GetNodeByID(layers.GetBackgroundVolumeID()).GetImageData()).any()
    review.close()


def test_the_users_patient_is_hidden_never_saved_with_the_case_and_given_back(review, scene):
    own, image = nodes.segmentation(scene, nodes.A), nodes.volume(scene, nodes.A, kind="vtkMRMLScalarVolumeNode")
    own.CreateDefaultDisplayNodes()
    layers, red = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode"), scene.GetNodeByID("vtkMRMLSliceNodeRed")
    layers.SetBackgroundVolumeID(image.GetID())
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutOneUp3DView)
    before, count = xml_of(scene), scene.GetNumberOfNodes()
    show(review, "p2", "A")
    red.SetSliceOffset(123)
    assert (own.GetDisplayVisibility(), layout.GetViewArrangement()) == (0, layout.SlicerLayoutFourUpView)
    assert differences(before, saved := xml_of(scene)) == {} and "p2" not in saved
    assert not review.testNode.GetDisplayNode().GetVisibility2D()  # The user's image is back until the next step.
    review.next()
    review.showAll()
    assert (own.GetDisplayVisibility(), review.isCovered) == (0, False)
    review.close()
    assert (scene.GetNumberOfNodes(), differences(before, xml_of(scene))) == (count, {})


def test_outlines_never_lie_on_an_image_that_the_user_puts_behind_them(review, scene):
    layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    show(review, "p2", "A")
    other = nodes.volume(scene, nodes.A, kind="vtkMRMLScalarVolumeNode")
    layers.SetBackgroundVolumeID(other.GetID())
    assert (review.isCovered, review.testNode.GetDisplayNode().GetVisibility2D(), captions(review)) == (True, False, [])
    review.next()
    assert (
        layers.GetBackgroundVolumeID() == review.imageNode.GetID()
        and review.testNode.GetDisplayNode().GetVisibility2D()
    )
    review.close()
    assert layers.GetBackgroundVolumeID() == other.GetID()


def test_a_second_review_takes_the_views_from_the_first(review, logic, scene, project):
    count = scene.GetNumberOfNodes()
    show(review, "p2", "A")
    second = SegmentCompareLogic(scene).review(project / "out", "CD", blind=True)
    second.open(0)
    assert (review.testNode, second.referenceNode) == (None, None)
    second.close()
    assert scene.GetNumberOfNodes() == count


def test_a_blind_case_names_nothing(logic, scene, project):
    review = logic.review(project / "out", "AB", blind=True)
    while review.next():
        words = " ".join([*captions(review), *(node.GetName() for node in nodes_of(scene, "vtkMRMLDisplayableNode"))])
        assert not {"A", "B", "reference", "p0", "p1", "p2"} & {*words.split()}
        review.rate(5 if review.item.outline.method == "reference" else 2)
    with pytest.raises(InputError, match="blind"):
        review.result.rows()
    review.close()
    shares = {(row["method"], row["rated"], row["acceptable"]) for row in review.run.tables["acceptance"].rows()}
    assert shares == {("reference", 3, 1), ("A", 3, 0), ("B", 3, 0)}


def test_the_numbers_follow_an_edit_and_saving_writes_a_new_file(review, project):
    inputs = all_files(project / "A")
    show(review, "p2", "A")
    assert not review.isEdited
    paint(review.testNode, boxes(1).array)
    assert (review.isEdited, review.result.rows()[0]["dice"], review.row["correction"]) == (True, 0.9, "unsaved")
    assert captions(review)[-2:] == ["A", "corrected"]
    path = review.saveCorrection()
    assert path == project / "out" / "corrections" / "AB" / "A" / "p2.seg.nrrd" and all_files(project / "A") == inputs
    assert [row["dice"] for row in compare(project / "manual" / "p2.seg.nrrd", path).rows()] == [0.9, 1]
    row = only(read_rows(path.parents[1] / "corrections.csv"))
    # One slice of 4 × 4 pixels is new, and 12 of them are its contour.
    assert (row["case"], float(row["added_path_length_mm"])) == ("p2", 12) and float(row["editing_seconds"]) < 60
    review.rate(3)
    assert only(review.run.tables["acceptance"].rows())["added_path_length_mm"] == 12

    show(review, "p2", "A", "Spleen")
    paint(review.testNode, boxes(0, 2).array == 2)
    review.saveCorrection()
    assert [row["dice"] for row in compare(project / "manual" / "p2.seg.nrrd", path).rows()] == [0.9, 0.8]
    show(review, "p2", "A")
    assert (review.isEdited, review.result.rows()[0]["dice"], review.row["dice"]) == (False, 0.9, 0.8)


@pytest.mark.parametrize("end", ["next", "close", "scene", "kill", "delete"])
def test_no_way_of_leaving_loses_an_edit(logic, scene, project, end):
    review = logic.review(project / "out", "AB")
    show(review, "p2", "A")
    paint(review.testNode, LIVER)
    ends = {"next": review.next, "close": review.close, "scene": scene.Clear, "kill": lambda: None}
    ends.get(end, lambda: scene.RemoveNode(review.testNode))()
    again = SegmentCompareLogic().review(project / "out", "AB")
    again.open(only(again.rows, correction="unsaved"))
    assert (again.isEdited, again.result.rows()[0]["dice"]) == (True, 1)
    again.discardEdit()
    assert (again.isEdited, again.result.rows()[0]["dice"]) == (False, 0.8)
    again.close()
    assert not any(row["correction"] for row in SegmentCompareLogic().review(project / "out", "AB").rows)
    review.close()


def test_an_edit_without_an_event_is_kept_too(review):
    show(review, "p2", "A")
    nodes.layer_of(review.testNode, "Outline_1")[-2:] = 0
    review.next()
    show(review, "p2", "A")
    assert counts(review.testNode) == {"Liver": 128}


def test_a_segment_that_the_reviewer_adds_is_kept_apart(review, project):
    show(review, "p0", "A")
    review.testNode.GetSegmentation().AddEmptySegment("new", "Segment_2")
    paint(review.testNode, SPLEEN, segment=1)
    rows = compare(project / "manual" / "p0.seg.nrrd", review.saveCorrection()).rows()
    assert [(row["segment"], row["status"]) for row in rows] == [
        ("Liver", "ok"),
        ("Spleen", "ok"),
        ("Segment_2 (added)", "unpaired"),
    ]


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nii.gz"])
def test_corrections_are_a_method_or_a_reference_of_a_later_batch(logic, tmp_path, ending):
    options = {"labels": {"Liver": 1, "Spleen": 2}} if ending == ".nii.gz" else {}
    review = logic.review(run_project(save_project(tmp_path, ending=ending), **options), "AB")
    show(review, "p1", "B", "Spleen")
    assert counts(review.testNode) == {"Spleen": 0} and "B (no outline)" in captions(review)
    paint(review.testNode, SPLEEN)
    assert review.result.rows()[0]["dice"] == 1
    folder = review.saveCorrection().parent
    assert [row["dice"] for row in batch(folder, tmp_path / "manual", **options).rows()] == [0.6, 1]
    assert review.completeCorrections() == [folder]
    assert [row["dice"] for row in batch(tmp_path / "manual", folder, **options).rows()] == [0.6, 0.9, 0.6, 1, 0.6, 0.9]
    review.close()


def test_a_correction_never_replaces_an_input(review, logic, project):
    show(review, "p0", "A")
    folder = review.saveCorrection().parent
    before = all_files(folder)
    again = logic.review(batch(folder, project / "A", out=project / "out", report=False), "AB")
    again.open(0)
    paint(again.testNode, boxes(3).array)
    with pytest.raises(InputError, match="one of the inputs"):
        again.saveCorrection()
    assert all_files(folder) == before and again.isEdited
    again.close()


def test_a_union_is_edited_in_its_members(logic, tmp_path):
    structures = {"Both": {"values": [1, 2]}, "Liver": {"values": [1]}}
    review = logic.review(run_project(save_project(tmp_path, ending=".nii.gz"), structures=structures), "AB")
    show(review, "p2", "A", "Both")
    assert counts(review.testNode) == {"Label 1": 160, "Label 2": 160}
    paint(review.testNode, LIVER)
    review.saveCorrection()
    show(review, "p2", "A", "Liver")
    assert review.result.rows()[0]["dice"] == 1
    review.close()


def test_with_voxel_alignment_a_correction_keeps_its_inputs_header(logic, project):
    Labelmap(boxes(2).array, (2, 2, 2), {1: "Liver"}).save(project / "A" / "p2.seg.nrrd")
    review = logic.review(run_project(project, align="voxels"), "AB")
    show(review, "p2", "A")
    paint(review.testNode, LIVER)
    path = review.saveCorrection()
    assert (
        compare(Labelmap(LIVER.astype(np.uint8), (2, 2, 2), {1: "Liver"}).segmentation("x"), path).rows()[0]["dice"]
        == 1
    )
    review.close()


def test_contours_open_on_their_series_and_are_corrected_as_its_voxels(logic, tmp_path):
    series = dicom_files.with_pixels(dicom_files.ct_series(), np.full((6, 9, 11), 30, np.int16))
    dicom_files.save_series(series, tmp_path / "ct" / "p0")
    for name, left in (("manual", 10.75), ("auto", 11.25)):
        square = [(left, -19.625), (left + 2, -19.625), (left + 2, -16.625), (left, -16.625)]
        outlines = [[(x, y, z) for x, y in square] for z in (32.5, 35)]
        dicom_files.save(dicom_files.rtstruct(series, {"Box": outlines}), tmp_path / name / "p0.dcm")
    result = batch(tmp_path / "manual", tmp_path / "auto", image=tmp_path / "ct", out=tmp_path / "out", report=False)
    review = logic.review(result, "AB")
    review.open(0)
    assert (review.remark, counts(review.testNode)) == ("", {"Box": 4 * 4 * 2})
    assert voxel_view(review.imageNode.GetImageData()).mean() == 30
    assert compare(tmp_path / "manual" / "p0.dcm", review.saveCorrection()).rows()[0]["dice"] == 0.75
    review.close()


def test_a_picture_is_reviewed_on_its_photograph(logic, tmp_path):
    for name, array in (
        ("manual", LIVER[:, 5] * 255),
        ("auto", boxes(2).array[:, 5] * 255),
        ("photos", LIVER[:, 5] * 90),
    ):
        (tmp_path / name).mkdir()
        Image.fromarray(array.astype(np.uint8)).save(tmp_path / name / "eye.png")
    options = {"image": tmp_path / "photos", "out": tmp_path / "out", "report": False, "pixel_size": 0.5}
    review = logic.review(batch(tmp_path / "manual", tmp_path / "auto", **options), "AB")
    review.open(0)
    assert (review.remark, review.imageNode.GetSpacing()[:2]) == ("", (0.5, 0.5))
    folder = review.saveCorrection().parent
    assert batch(tmp_path / "manual", folder, pixel_size=0.5).rows()[0]["dice"] == 0.8
    review.close()


def test_a_changed_input_is_refused(review, project):
    boxes(0, 0, names=NAMES).save(project / "A" / "p2.seg.nrrd")
    with pytest.raises(InputError, match="have changed"):
        show(review, "p2", "A")


def test_a_raters_runs_share_a_colour_and_one_line_of_the_legend(logic, project):
    rows = [
        f"p1,{rater},{run},{folder}/p1.seg.nrrd"
        for rater, run, folder in (("X", 1, "A"), ("X", 2, "B"), ("Y", 1, "manual"))
    ]
    (project / "raters.csv").write_text("\n".join(["case,rater,run,path", *rows]))
    review = logic.review(study(project / "raters.csv", out=project / "s", report=False), "AB")
    review.open(0)
    review.showAll()
    assert captions(review)[1:4] == ["X", "Y", "Majority of 2"]
    assert len({each.color for each in review.current.together.outlines.segments}) == 3


def test_all_raters_show_with_their_consensus_and_how_many_agree(logic, scene, project):
    review = logic.review(
        study([project / each for each in ("manual", "A", "B")], out=project / "s", report=False), "AB"
    )
    review.open(
        {
            "case": "p2",
            "segment": "Liver",
            "rater_a": "manual",
            "run_a": "1",
            "rater_b": "A",
            "run_b": "1",
            "kind": "between",
        }
    )
    review.showAll()
    outlines, agreement = (scene.GetFirstNodeByName(name) for name in ("All outlines", "How many agree"))
    # The livers cover the slices 1 to 10, 3 to 12 and 5 to 14, with 16 voxels in each.
    assert counts(outlines) == {"manual": 160, "A": 160, "B": 160, "Majority of 3": 160}
    assert counts(agreement) == {"1 of 3": 64, "2 of 3": 64, "3 of 3": 96}
    assert captions(review)[1:5] == list(counts(outlines)) and not review.testNode.GetDisplayVisibility()
    assert len({colour for _text, colour in review._stage.captions.lines[1:5]}) == 4
    review.showAll(False)
    assert outlines.GetScene() is None and review.testNode.GetDisplayVisibility()
    review.close()


def test_in_a_batch_the_methods_vote_and_a_miss_votes_against(review, scene):
    show(review, "p1", "A", "Spleen")
    review.showAll()
    assert counts(scene.GetFirstNodeByName("All outlines")) == {
        "reference": 160,
        "A": 160,
        "B (none)": 0,
        "Majority of 2": 0,
    }
