"""The panel leaves the user's scene as it was: in whatever is saved meanwhile, and after leaving."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("slicer")

import slicer
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.mrml.writing.outputs import nodes_of
from segment_comparison.panel.state import inputs as watch
from segment_comparison.panel.state.session import Session
from segment_comparison.samples import Labelmap
from support import nodes
from support.saved_scenes import differences, xml_in, xml_of
from support.sessions import compared, outputs, reopened, settle


def furnished(scene):
    """A user at work: an image in one view, two inputs, a table and a chart, and points that are being placed."""
    own = SimpleNamespace(manual=nodes.segmentation(scene, nodes.A, name="manual"))
    own.auto = nodes.volume(scene, nodes.ISLAND, name="auto")
    own.image = nodes.volume(scene, nodes.A, name="ct", kind="vtkMRMLScalarVolumeNode")
    own.manual.CreateDefaultDisplayNodes()
    own.layers, own.bare = (scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode") for _ in range(2))
    own.layers.SetBackgroundVolumeID(own.image.GetID())
    own.layers.SetLabelVolumeID(own.auto.GetID())
    own.layers.SetLabelOpacity(0.6)
    own.camera, own.red = scene.AddNewNodeByClass("vtkMRMLCameraNode"), scene.GetNodeByID("vtkMRMLSliceNodeRed")
    own.red.SetSliceOffset(-7)
    own.red.SetSliceOrigin(3, 4, 0)
    own.layout, own.selection, own.mouse = (
        scene.GetFirstNodeByClass(f"vtkMRML{name}Node") for name in ("Layout", "Selection", "Interaction")
    )
    table, chart, plot = (scene.AddNewNodeByClass(f"vtkMRML{name}Node") for name in ("Table", "PlotChart", "PlotView"))
    own.selection.SetActiveTableID(table.GetID())
    own.selection.SetActivePlotChartID(chart.GetID())
    plot.SetPlotChartNodeID(chart.GetID())
    own.points = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", "mine")
    own.mouse.SwitchToPersistentPlaceMode()
    assert own.selection.GetActivePlaceNodeID() == own.points.GetID()
    return own


@pytest.fixture
def own(scene):
    return furnished(scene)


@pytest.fixture(scope="module")
def batch_choices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Doe_Jane")
    for name, array in (("truth", nodes.A), ("method", nodes.S)):
        Labelmap(array, (1, 1, 1)).save(folder / name / "other-patient.nrrd")
    places = {"reference": str(folder / "truth"), "folders": [str(folder / "method")], "out": str(folder / "out")}
    return {f"batch_{name}": place for name, place in places.items()}


@pytest.fixture(autouse=True)
def _without_report(monkeypatch):
    monkeypatch.setattr(CohortResult, "save_report", lambda *arguments, **options: None)
    monkeypatch.setattr(watch, "QUIET_S", 0.0)


def show_everything(session):
    session.choose(show_difference=True, show_histogram=True, show_line=True)
    assert compared(session)


def open_a_case(session, batch_choices):
    session.choose(tab="batch", **batch_choices)
    session.cohorts["batch"].run()
    session.review.change(reviewer="AB")
    settle(session).review_run("batch")
    assert settle(session).viewer.shown.is_from_files


def on_screen(own):
    """Read from the nodes, since writing the XML would put the user's values back."""
    return (
        own.manual.GetDisplayVisibility(),
        own.layers.GetLabelOpacity(),
        own.layers.GetBackgroundVolumeID(),
        own.bare.GetBackgroundVolumeID() is None,
        own.layout.GetViewArrangement(),
        own.red.GetSliceOffset(),
        own.red.GetFieldOfView(),
        own.camera.GetFocalPoint(),
    )


def saved_as(kind, scene, folder):
    path = folder / f"scene.{kind}"
    assert scene.WriteToMRB(str(path)) if kind == "mrb" else scene.Commit(str(path))
    return xml_in(path)


@pytest.mark.parametrize("kind", ["mrb", "mrml"])
@pytest.mark.parametrize("tab", ["pair", "batch"])
def test_a_scene_saved_with_the_panel_open_has_the_users_nodes_as_they_were(
    session, scene, own, batch_choices, tmp_path, tab, kind
):
    before, untouched = saved_as(kind, scene, tmp_path), on_screen(own)
    show_everything(session)
    if tab == "batch":
        open_a_case(session, batch_choices)
    shown = on_screen(own)
    assert [now != then for now, then in zip(shown, untouched, strict=True)] == [1, 1, tab == "batch", 1, 1, 1, 1, 1]
    for _ in range(2):
        assert differences(before, saved_as(kind, scene, tmp_path)) == {}
        settle(session)
        assert on_screen(own) == shown
    session.set_on_screen(False)
    assert on_screen(own) == untouched
    assert differences(before, saved_as(kind, settle(session).scene, tmp_path)) == {}
    assert nodes_of(scene, "vtkMRMLTextStorageNode") == []
    session.set_on_screen(True)
    settle(session)
    assert on_screen(own)[:2] + on_screen(own)[3:] == shown[:2] + shown[3:]


STEPS = {
    "compare": lambda session, batch: (session.choose(tab="pair"), compared(session)),
    "open a case": open_a_case,
    "pair tab": lambda session, batch: session.choose(tab="pair"),
    "histogram": lambda session, batch: session.choose(show_histogram=not session.store.choices.show_histogram),
    "hot spots": lambda session, batch: session.choose(show_hot_spots=not session.store.choices.show_hot_spots),
    "hide": lambda session, batch: session.choose(hide_inputs=not session.store.choices.hide_inputs),
    "update": lambda session, batch: session.choose(
        auto_update=True, tolerance=session.store.choices.value("tolerance") + "0"
    ),
    "clear": lambda session, batch: session.pair.clear(),
    "leave and return": lambda session, batch: (session.set_on_screen(False), session.set_on_screen(True)),
    "save": lambda session, batch: xml_of(session.scene),
}


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(st.sampled_from(list(STEPS)), max_size=6))
@example(steps=["histogram", "open a case", "save", "leave and return", "pair tab", "update", "clear"])
def test_no_sequence_of_steps_changes_the_users_nodes(batch_choices, steps):
    with closing(Session(SegmentCompareLogic())) as session:
        furnished(session.scene)
        before = xml_of(session.scene)
        session.set_on_screen(True)
        for step in ["compare", *steps]:
            STEPS[step](session, batch_choices)
            settle(session)
        assert differences(before, xml_of(session.scene)) == {}
        settle(session)
    assert differences(before, xml_of(session.scene)) == {}


def test_a_scene_view_holds_the_users_settings_and_nothing_of_the_backdrop(logic, session, scene, own):
    logics = {"Sequences": slicer.vtkSlicerSequencesLogic(), "SceneViews": slicer.vtkSlicerSceneViewsModuleLogic()}
    for name, each in logics.items():
        each.SetMRMLApplicationLogic(logic.applicationLogic)
        each.SetMRMLScene(scene)
        logic.applicationLogic.SetModuleLogic(name, each)
    untouched = on_screen(own)
    show_everything(session)
    shown = on_screen(own)
    for name in ("first", "second"):
        logics["SceneViews"].CreateSceneView(name)
        assert on_screen(own) == untouched
        settle(session)
        assert on_screen(own) == shown
    session.set_on_screen(False)
    own.manual.SetDisplayVisibility(False)
    for index in range(2):
        assert logics["SceneViews"].RestoreSceneView(index)
        assert on_screen(own) == untouched
    assert "vtkMRMLScalarVolumeDisplayNode" not in [node.GetClassName() for node in scene.GetNodes()]


def test_what_the_user_changes_by_hand_stays(session, scene, own):
    show_everything(session)
    own.manual.SetDisplayVisibility(True)
    compared(session)
    assert own.manual.GetDisplayVisibility()
    own.manual.SetDisplayVisibility(False)  # The same value as the panel's, but now the user's.
    own.manual.GetDisplayNode().SetOpacity(0.3)
    own.layers.SetLabelOpacity(0.25)
    own.bare.SetBackgroundVolumeID(own.image.GetID())
    own.layout.SetViewArrangement(own.layout.SlicerLayoutOneUp3DView)
    own.camera.SetFocalPoint(1, 2, 3)
    session.viewer.go_to_hot_spot(0)
    xml_of(scene)
    settle(session).set_on_screen(False)
    assert (own.manual.GetDisplayVisibility(), own.manual.GetDisplayNode().GetOpacity()) == (0, 0.3)
    assert (own.layers.GetLabelOpacity(), own.bare.GetBackgroundVolumeID()) == (0.25, own.image.GetID())
    assert own.layout.GetViewArrangement() == own.layout.SlicerLayoutOneUp3DView
    assert (own.camera.GetFocalPoint(), own.red.GetSliceOffset()) == ((1, 2, 3), 32)


def test_a_resized_window_gets_the_users_zoom_back(session, own):
    own.red.SetDimensions(200, 100, 1)
    own.red.SetFieldOfView(500, 250, 1)
    show_everything(session)
    was_modifying = own.red.StartModify()
    own.red.SetDimensions(100, 100, 1)
    own.red.SetFieldOfView(80, 80, 1)
    own.red.EndModify(was_modifying)
    session.set_on_screen(False)
    assert own.red.GetFieldOfView() == (250, 250, 1)


def test_an_update_behind_another_module_moves_nothing(session, scene, own):
    before = xml_of(scene)
    show_everything(session)
    session.set_on_screen(False)
    session.choose(auto_update=True, show_line=False)
    session.choose(show_line=True)
    session.choose_input("test", own.image)
    assert settle(session).pair.record.rows[0]["tanimoto"] == 1
    assert differences(before, xml_of(scene)) == {}


@pytest.mark.parametrize("is_placing", [True, False])
@pytest.mark.parametrize("method", ["showHotSpots", "showHausdorffLine"])
def test_the_logic_leaves_the_users_list_active(logic, scene, method, is_placing):
    if is_placing:
        furnished(scene)
    before = xml_of(scene)
    result = logic.compare(nodes.A, nodes.ISLAND, spacing=(1, 1, 1))
    assert getattr(logic, method)(result).GetNumberOfControlPoints()
    assert differences(before, xml_of(scene)) == {}


def test_a_case_from_files_is_neither_saved_nor_left_over_the_users_image(session, scene, own, batch_choices, tmp_path):
    show_everything(session)
    open_a_case(session, batch_choices)
    tables = ["Batch summary", "Batch tests", "Batch worst", "Segment comparison"]
    saved = nodes.reopened(session.logic, tmp_path)
    assert sorted(outputs(saved.scene)) == tables
    assert "Outlines" not in xml_in(tmp_path / "scene.mrb")
    session.set_on_screen(False)
    assert sorted(outputs(scene)) == tables
    session.set_on_screen(True)
    assert np.abs(nodes.distances(settle(session).store.node("surface"))).max() == 2


def test_a_view_that_the_user_has_edited_becomes_theirs(session, scene, own, tmp_path):
    show_everything(session)
    with reopened(session, tmp_path) as other:
        assert sorted(outputs(other.scene)) == sorted(outputs(scene))
    painted = session.store.node("outlines")
    nodes.layer_of(painted, "reference")[0] = 0
    compared(session)
    session.pair.clear()
    assert (painted.GetScene(), painted.GetName()) == (scene, "Outlines (edited)")
    assert (nodes.voxel_count(painted, "reference"), outputs(scene)) == (900, [])


def test_the_emptied_surface_of_a_reopened_scene_can_be_switched(session, scene, tmp_path):
    nodes.volume(scene, nodes.A + 2 * nodes.box(*np.s_[20:30, 20:30, 20:30]), name="manual")
    nodes.volume(scene, nodes.A, name="auto")
    compared(session)
    session.pair.select(1)
    with closing(Session(nodes.reopened(settle(session).logic, tmp_path))) as other:
        for is_shown in (False, True):
            other.choose(show_surface=is_shown)
        assert not other.store.node("surface").GetDisplayVisibility()
