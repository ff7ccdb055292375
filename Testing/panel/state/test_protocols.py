"""A protocol in the panel, and the same rows through every interface."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("slicer")

from segment_comparison import InputError, Protocol, batch, compare
from segment_comparison.panel.state.options import structure_rows, structures_from
from segment_comparison.panel.state.session import Session, protocol_export
from support import nodes
from support.cohorts import boxes
from support.sessions import compared, reopened, settle, shifted_boxes

PELVIS = Protocol(
    title="Pelvis",
    convention="deepmind",
    leading=["dice", "hd90", "surface_dice"],
    measures=["lesions"],
    miss_distance=40,
    region=5,
    limits="hausdorff_mm <= 2",
    structures={
        "Rectum": {"names": ["Anorectum"], "tolerance": 3, "within": "reference-slices", "limits": {"dice": 0.9}},
        "Both": {"values": ["Bladder", "Bone"]},
        "Bone": {"if_absent": "score"},
    },
)


@pytest.fixture
def pelvis(tmp_path):
    PELVIS.save(tmp_path / "pelvis.json")
    return str(tmp_path / "pelvis.json")


def test_every_interface_gives_the_same_rows(session, logic, scene, tmp_path, pelvis):
    files = [
        boxes(0, 0, 0, names=["Bladder", "Rectum", "Bone"]).save(tmp_path / "manual/p.seg.nrrd"),
        boxes(1, 3, 2, names=["Bladder", "Anorectum", "Bone"]).save(tmp_path / "auto/p.seg.nrrd"),
    ]
    expected = compare(*files, protocol=pelvis).rows()
    assert [(row["dice"], row["verdict"]) for row in expected] == [(14 / 17, "fail"), (0.85, "pass"), (0.8, "pass")]
    inputs = [nodes.loaded(scene, path) for path in files]
    session.load_protocol(pelvis)
    for role, node in zip(("reference", "test"), inputs, strict=True):
        session.choose_input(role, node)
    for rows in (
        batch(tmp_path / "manual", tmp_path / "auto", protocol=pelvis).rows(),
        logic.measure(*inputs, protocol=pelvis),
        compared(session),
    ):
        np.testing.assert_equal([{name: row[name] for name in expected[0]} for row in rows], expected)


def test_a_loaded_protocol_outlasts_the_scene_and_is_saved_as_it_was(session, scene, tmp_path, pelvis):
    session.load_protocol(pelvis)
    scene.Clear()
    protocol_export(settle(session).store.choices).write(tmp_path / "saved.json")
    assert Protocol.load(tmp_path / "saved.json") == PELVIS
    session.choose(show_line=True)
    with reopened(session, tmp_path) as other:
        assert other.store.choices.options == session.store.choices.options
    session.load_protocol(None)
    assert session.store.choices.options == {}


def test_a_mistake_in_the_file_changes_nothing(session, tmp_path):
    session.choose(tolerance="5")
    (tmp_path / "p.json").write_text('{"tolerence": 1}')
    session.load_protocol(str(tmp_path / "p.json"))
    assert "'tolerence'" in session.exporter.failure.message and session.store.choices.value("tolerance") == "5"


def test_the_table_of_structures_gives_back_what_it_shows(session, pelvis):
    session.load_protocol(pelvis)
    rows = structure_rows(choices := session.store.choices)
    assert rows[0] == ["Rectum", "Anorectum", "", "3", "reference-slices", "", "dice >= 0.9"]
    assert structures_from([*rows, [""] * 7], choices) == PELVIS.document()["structures"]
    with pytest.raises(InputError, match="Rectum > tolerance is 'three'"):
        structures_from([["Rectum", "", "", "three", "", "", ""]], choices)


def test_the_next_patient_is_scored_alike(session, scene):
    session.choose(limits="dice >= 0.9")
    for _ in range(2):
        shifted_boxes(scene)
        assert compared(session)[0]["verdict"] == "fail"
        scene.Clear()


def test_a_scene_with_choices_and_a_result_of_format_2_opens_up_to_date(logic, scene):
    assert scene.ReadFromMRB(str(Path(__file__).parent / "data" / "panel-format-2.mrb"), True)
    with closing(Session(logic)) as session:
        session.set_on_screen(True)
        options = settle(session).store.choices.options
        assert options == {"tolerance": "1", "convention": "medpy", "measures": ("lesions",)}
        session.pair.check_for_edits()
        assert (session.pair.record.rows[0]["dice"], session.pair.origin.staleness) == (0.8, "")
