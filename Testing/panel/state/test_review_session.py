"""The Review tab, without its widgets."""

from contextlib import closing

import pytest

pytest.importorskip("slicer")

from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.panel.state.session import Session
from support import nodes
from support.cohorts import boxes
from support.reviews import paint, run_project, save_project
from support.sessions import compared, outputs, settle, shifted_boxes


@pytest.fixture
def project(tmp_path):
    run_project(save_project(tmp_path), limits="dice >= 0.75")
    return tmp_path


def started(session, project, **settings):
    session.review.change(folder=str(project / "out"), reviewer="AB", **settings)
    session.choose(tab="review")
    session.start_review()
    assert settle(session).review.worker.failure is None
    return session.review


def title(state):
    return state.sheet.name(state.index)


def test_rating_goes_on_where_it_was_after_slicer_has_ended(session, project):
    state = started(session, project)
    state.sample(0, True, 0)
    assert title(settle(session).review) == "p0 · Liver (FAIL)"
    assert state.rate(2, "short")
    state.comment("too short")
    assert state.message == ("1 of 4 rated. This is a sample.", False)
    with closing(Session(SegmentCompareLogic(), places=session.store.places)) as other:
        other.set_on_screen(True)
        other.choose(tab="review")
        other.start_review()
        assert title(settle(other).review) == "p1 · Liver (FAIL)"
        assert (other.review.sheet.rows[0]["rating"], other.review.sheet.rows[0]["comment"]) == (2, "too short")


def test_no_key_rates_a_row_that_is_not_yet_in_the_views(session, project):
    state = started(session, project)
    state.step(1)
    assert not state.rate(5, "")
    assert not (project / "out" / "reviews").exists()


def test_a_filter_that_drops_the_open_row_opens_one_that_it_lists(session, project):
    state = started(session, project)
    state.narrow(method="B")
    assert settle(session).review.rate(5, "")
    assert [(row["case"], row["rating"]) for row in state.sheet.rows if row["rating"] == 5] == [("p0", 5)]


def test_the_numbers_and_the_surface_follow_an_edit_that_outlasts_the_module(session, project):
    state = started(session, project)
    state.narrow(segment="Liver", method="B")
    settle(session).review.correct(True)
    paint(state.review.testNode, boxes(1).array)
    assert "Dice 0.600 → 0.900" in settle(session).review.numbers
    assert abs(nodes.distances(session.store.node("surface"))).max() == 1
    session.set_on_screen(False)
    assert outputs(settle(session).scene) == []
    session.set_on_screen(True)
    assert settle(session).review.message[0].endswith("not yet saved as a correction.")
    assert state.save() and "corrections/AB/B/p0.seg.nrrd" in state.message[0]
    assert title(state) == "p0 · Liver (FAIL, corrected)"


def test_a_case_that_cannot_be_opened_takes_the_last_one_out_of_the_views(session, project):
    (project / "B" / "p2.seg.nrrd").unlink()
    state = started(session, project)
    state.open(state.items[-1])
    assert "does not exist" in settle(session).review.worker.failure.message
    assert outputs(session.scene) == []


def test_closing_the_scene_keeps_the_review_and_its_edit(session, project):
    state = started(session, project)
    paint(state.review.testNode, boxes(1).array)
    session.scene.Clear()
    assert outputs(settle(session).scene) == []
    session.choose(tab="review")
    assert settle(session).review.current.is_edited


def test_a_blind_review_shows_no_surface_and_no_number(session, project):
    state = started(session, project, blind=True)
    paint(state.review.testNode, boxes(1).array)
    assert (settle(session).viewer.shown, state.numbers, list(state.kinds)) == (None, "", ["", "unrated"])
    assert [column.name for column in state.sheet.columns] == ["rating", "comment"]


def test_a_review_from_the_console_takes_the_views_from_the_panel_and_gives_them_back(session, scene, project):
    manual, _ = shifted_boxes(scene)
    compared(session)
    surface, review = session.store.node("surface"), SegmentCompareLogic(scene).review(project / "out", "AB")
    review.open(0)
    settle(session)
    assert (manual.GetDisplayVisibility(), surface.GetDisplayVisibility()) == (0, 0)
    review.close()
    settle(session)
    assert (manual.GetDisplayVisibility(), surface.GetDisplayVisibility()) == (0, 1)
    session.set_on_screen(False)
    assert manual.GetDisplayVisibility()


def test_a_suggested_limit_goes_into_the_options(session, project):
    started(session, project)
    session.use_limit({"segment": "Spleen", "limit": "dice >= 0.8"})
    assert session.store.choices.value("structures") == {"Liver": {}, "Spleen": {"limits": {"dice": ">= 0.8"}}}


def test_other_segmentations_are_hidden_and_volumes_are_in_millilitres(session, scene):
    shifted_boxes(scene)
    other = nodes.segmentation(scene, nodes.N, name="body")
    other.CreateDefaultDisplayNodes()
    compared(session)
    sheet = session.pair.sheet
    (column,) = [each for each in sheet.columns if each.name == "reference_volume_mm3"]
    assert (column.heading, sheet.cell(0, column), other.GetDisplayVisibility()) == ("Reference volume (mL)", "1.00", 0)


def test_a_slices_row_moves_the_views_there(session, scene):
    shifted_boxes(scene)
    compared(session)
    result = session.pair.result
    session.pair.go_to(result, result.slices("axial").stored_rows[-1])
    assert scene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceOffset() == 16


def test_the_histogram_keeps_the_3d_view_of_slicers_first_layout(session, scene):
    layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutInitialView)
    shifted_boxes(scene)
    session.choose(show_histogram=True)
    compared(session)
    description = layout.GetLayoutDescription(layout.GetViewArrangement())
    assert "vtkMRMLViewNode" in description and "vtkMRMLPlotViewNode" in description
