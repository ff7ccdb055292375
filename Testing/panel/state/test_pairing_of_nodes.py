"""Renamed segments, and the pairs that the panel proposes."""

import numpy as np
import pytest

pytest.importorskip("slicer")

import SimpleITK as sitk

from segment_comparison import compare
from segment_comparison.panel.state.session import mapping_export, start_export
from support import nodes
from support.cohorts import boxes
from support.sessions import compared, settle


def dices(rows):
    return {row["segment"]: row["dice"] if row["status"] != "unpaired" else "unpaired" for row in rows}


@pytest.fixture
def abdomen(data):
    """The two files, and Dice by label value from counting their voxels."""
    paths = [data / "abdomen-3mm" / f"{name}.nii.gz" for name in ("reference", "test")]
    a, b = (sitk.GetArrayFromImage(sitk.ReadImage(str(path))) for path in paths)
    values = np.unique(a)[1:].tolist()
    return paths, {n: 2 * np.sum((a == n) & (b == n)) / (np.sum(a == n) + np.sum(b == n)) for n in values}


def rename(node, names):
    for segment in map(node.GetSegmentation().GetSegment, node.GetSegmentation().GetSegmentIDs()):
        segment.SetName(names.get(segment.GetName(), segment.GetName()))


@pytest.mark.parametrize("value", [5, 52])
def test_renaming_one_segment_leaves_the_other_rows(logic, scene, abdomen, value):
    paths, by_value = abdomen
    reference, test = (nodes.loaded(scene, path) for path in paths)
    others = {str(n): pytest.approx(dice) for n, dice in by_value.items() if n != value}
    assert len(others) == 40
    rename(reference, {f"Segment_{value}": "Liver"})
    assert dices(logic.measure(reference, test)) == others | {"Liver": "unpaired", str(value): "unpaired"}
    rename(test, {f"Segment_{value}": "Liver"})
    assert dices(logic.measure(reference, test)) == others | {"Liver": pytest.approx(by_value[value])}


def test_the_proposal_for_named_against_unnamed_segments_gives_the_right_rows(session, scene, abdomen, tmp_path):
    paths, by_value = abdomen
    reference, _ = (nodes.loaded(scene, path) for path in paths)
    rename(reference, {f"Segment_{n}": f"Organ {n}" for n in by_value})
    assert compared(session) is None
    pairs = session.pair.pairs_to_edit()
    assert pairs == [(f"Organ {n}", n if dice else "missed") for n, dice in by_value.items()]
    session.choose(pairs=pairs)
    expected = {f"Organ {n}": pytest.approx(dice) for n, dice in by_value.items()}
    assert dices(compared(session)) == expected
    mapping_export(pairs).write(tmp_path / "pairs.csv")
    assert dices(session.logic.measure(reference, paths[1], labels=tmp_path / "pairs.csv")) == expected


def test_segments_that_do_not_overlap_are_not_proposed(session, scene):
    nodes.segmentation(scene, boxes(0, 0).array, {1: "Liver", 2: "Spleen"}, name="manual")
    nodes.volume(scene, boxes(None, 2, 0).array, name="auto")
    compared(session)
    assert session.pair.pairs_to_edit() == [("Liver", None), ("Spleen", 2), (None, 3)]
    pairs = [("Liver", "missed"), ("Spleen", 2), ("missed", 3)]
    session.choose(pairs=pairs)
    assert [(row["segment"], row["status"]) for row in compared(session)] == [
        ("Liver", "missing"),
        ("Spleen", "ok"),
        ("3", "extra"),
    ]
    assert session.pair.pairs_to_edit() == pairs


def test_accepting_the_proposal_keeps_missed_and_extra_labels_scored(session, scene):
    arrays = boxes(0, 0).array, boxes(None, 2, 0).array
    for name, array in zip(("manual", "auto"), arrays, strict=True):
        nodes.volume(scene, array, name=name)
    compared(session)
    session.choose(pairs=session.pair.pairs_to_edit())
    assert dices(compared(session)) == dices(compare(*arrays, spacing=(1, 1, 1)).rows()) == {"1": 0, "2": 0.8, "3": 0}


def test_labels_and_ignore_apply_to_nodes(logic, scene):
    reference = boxes(0).array
    reference[11:] = 2
    both = nodes.segmentation(scene, reference, {1: "Segment_1", 2: "Segment_2"}), nodes.volume(scene, boxes(2).array)
    rows = logic.measure(*both, labels={"liver": 1, "ET": 3, "ignore": 2})
    assert [(row["segment"], row["status"]) for row in rows] == [("liver", "ok"), ("ET", "both_empty")]
    assert rows[0]["dice"] == pytest.approx(16 / 18)


def test_two_models_pair_whatever_they_are_called_and_left_and_right_do_not(logic, scene):
    models = (nodes.model(scene, nodes.cube(), name) for name in ("manual", "auto"))
    assert dices(logic.measure(*models)) == {"manual": 1}
    organs = (nodes.segmentation(scene, nodes.A, {1: name}) for name in ("Lung_L", "Lung_R"))
    assert dices(logic.measure(*organs)) == {"Lung_L": "unpaired", "Lung_R": "unpaired"}


def test_pairs_by_hand_keep_the_ignore_label_and_can_be_saved_twice(session, scene, tmp_path):
    unseen = np.roll(nodes.A, 10, axis=0)
    nodes.volume(scene, nodes.A + 2 * unseen, name="manual")
    nodes.volume(scene, 5 * (nodes.A + unseen), name="auto")
    (tmp_path / "labels.csv").write_text("name,value\nliver,1\nignore,2\n")
    settle(session).choose(labels_path=str(tmp_path / "labels.csv"))
    session.choose(pairs=[(1, 5)])
    assert [row["dice"] for row in compared(session)] == [1]
    for partner in (4, 5):
        start_export(session, mapping_export([(1, partner)]), str(tmp_path / "pairs.csv"))
        settle(session)
    assert (tmp_path / "pairs.csv").read_text() == "reference,test\n1,5\n"
