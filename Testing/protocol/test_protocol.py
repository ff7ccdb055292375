"""A protocol as Python, a file and the command line give it."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison import InputError, Measure, Protocol, batch, compare, load
from support.cohorts import all_files, boxes, only, read_rows, save_batch, source
from support.commands import run

NAMES = ["Bladder", "Rectum", "Bone"]
PELVIS = {
    "title": "Pelvis",
    "leading": ["dice", "hausdorff95_mm", "surface_dice"],
    "structures": {
        "Rectum": {"names": ["Anorectum"], "tolerance": 3, "limits": {"dice": ">= 0.8", "hausdorff_mm": "<= 2"}},
        "Both": {"values": ["Bladder", "Rectum"]},
    },
}
RATIO = Measure("volume_ratio", lambda c: c.test_volume_mm3 / c.reference_volume_mm3, version="1")
lengths = st.floats(0.1, 50)
limits = st.fixed_dictionaries({}, optional={"dice": st.floats(0, 1), "HD95": lengths.map("< {}".format)})
rules = st.fixed_dictionaries(
    {},
    optional={
        "tolerance": lengths,
        "within": st.sampled_from(["reference-slices", "all"]),
        "if_absent": st.sampled_from(["skip", "score"]),
        "values": st.lists(st.integers(1, 9), min_size=1, max_size=3),
        "limits": limits,
    },
)
protocols = st.fixed_dictionaries(
    {},
    optional={
        "title": st.text(max_size=12) | st.just("[\n a ]"),
        "convention": st.sampled_from(["medpy", "ALL"]),
        "tolerance": lengths | st.lists(lengths, min_size=1, max_size=3) | st.just({"Liver": 1.5}),
        "leading": st.lists(st.sampled_from(["Dice", "hd90", "kappa", "surface_dice"]), max_size=3),
        "miss_distance": lengths | st.sampled_from(["diagonal", math.inf]),
        "region": lengths,
        "limits": limits,
        "labels": st.sampled_from([{"1": "Liver"}, {"tumour": [1, 2]}]),
        "structures": st.dictionaries(st.sampled_from(["Liver", "Dünndarm", "a [b]"]), rules),
    },
)


@given(protocols)
def test_a_saved_protocol_loads_as_it_was(tmp_path_factory, options):
    protocol, path = Protocol(**options), tmp_path_factory.mktemp("protocol") / "p.json"
    protocol.save(path)
    assert Protocol.load(path) == protocol == Protocol.of(protocol.changes())


def test_structures_are_chosen_named_joined_and_judged():
    rows = compare(
        source(0, 0, 0, names=NAMES), source(1, 3, 0, names=["Bladder", "ANORECTUM", "Bone"]), protocol=PELVIS
    ).rows()
    assert [(row["segment"], row["dice"], row["tolerance_mm"], row["verdict"]) for row in rows] == [
        ("Rectum", 0.7, 3, "fail"),
        ("Both", 0.8, 2, ""),
    ]
    assert (rows[0]["surface_dice"], rows[0]["failed_limits"]) == (1, "dice >= 0.8; hausdorff_mm <= 2")


def test_label_values_stand_alone_and_in_unions():
    rows = compare(source(0, 0), source(1, 3), structures={"1": {}, "core": {"values": 2}, "whole": {"values": [1, 2]}})
    assert [(row["segment"], row["dice"]) for row in rows.rows()] == [("1", 0.9), ("core", 0.7), ("whole", 0.8)]


def test_an_option_beside_a_protocol_applies_to_all_its_structures():
    rows = compare(source(0, 0, names=NAMES), source(1, 3, names=NAMES), protocol=PELVIS, tolerance=1).rows()
    assert [row["tolerance_mm"] for row in rows] == [1, 1]


def test_one_structure_is_compared_only_on_the_references_slices():
    structures = {"Bladder": {}, "Rectum": {"within": "reference-slices"}}
    rows = compare(source(0, 0, names=NAMES), source(2, 2, names=NAMES), structures=structures).rows()
    assert [row["dice"] for row in rows] == [0.8, 2 * 8 / (10 + 8)]


@pytest.mark.parametrize(("if_absent", "status"), [("skip", "skipped"), ("score", "extra"), (None, "extra")])
def test_a_structure_that_the_reference_lacks_is_skipped_or_scored(if_absent, status):
    result = batch(
        {"a": source(0, 0, names=NAMES), "b": source(0, names=NAMES)},
        {"a": source(0, 1, names=NAMES), "b": source(0, 1, names=NAMES)},
        structures={"Rectum": {"if_absent": if_absent}},
    )
    assert [row["status"] for row in result.rows()] == ["ok", status]
    assert only(result.tables["summary"].rows(), measure="dice")[status] == 1


def test_pass_rates_count_a_miss_as_failed_and_have_wilsons_interval():
    shifts = [0, 1, 1, 2, 2, 2, 2, 2, 3, None]
    result = batch(dict.fromkeys(range(10), source(0)), dict(enumerate(map(source, shifts))), limits="dice >= 0.8")
    row = only(result.tables["summary"].rows(), measure="dice")
    assert (row["judged"], row["passed"], row["pass_rate"]) == (10, 8, 0.8)
    assert (row["pass_rate_low"], row["pass_rate_high"]) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert "Pass rate" in repr(result)


def test_the_leading_measures_lead_and_dice_and_hd95_stay_in_sight():
    result = batch({"a": source(0)}, {"a": source(1)}, leading=["surface_dice", "hd90"])
    assert [column.name for column in result.headline] == ["surface_dice", "hausdorff90_mm", "hausdorff95_mm", "dice"]
    assert [row["measure"] for row in result.tables["summary"].rows()][:2] == ["surface_dice", "hausdorff90_mm"]
    assert result.worst_cases()[0]["worst_in"] == "surface_dice hausdorff90_mm"


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"tolerence": 2}, "'tolerence' in p.json: use tolerance"),
        ({"tolerance": "1,5"}, "p.json: The tolerance is '1,5'"),
        ({"leading": ["dise"]}, "In leading, there is no measure 'dise': use dice"),
        ({"structures": {"Rectum": {"name": ["x"]}}}, "'name' in structures > Rectum: use names"),
        ({"structures": {"Rectum": {"tolerance": -1}}}, "structures > Rectum > tolerance is -1"),
        ({"structures": {"Rectum": {"limits": {"dice": "<= 0.8"}}}}, "structures > Rectum > limits, dice <= 0.8 would"),
        ({"structures": {"A": {"names": ["x"]}, "B": {"names": ["X"]}}}, "A and B share the name"),
        ({"structures": {"A": {"values": "1-3"}}}, "structures > A > values"),
        ({"limits": {"dice": 80}}, "dice cannot reach 80"),
        ({"miss_distance": 0}, "miss_distance"),
        ({"format_version": 2}, "newer version"),
        ([1], "not a protocol"),
    ],
)
def test_a_mistake_names_its_key_before_any_case_is_read(tmp_path, document, words):
    (tmp_path / "p.json").write_text(json.dumps(document))
    with pytest.raises(InputError) as refusal:
        batch({"a": object()}, {"a": object()}, protocol=tmp_path / "p.json", out=tmp_path / "out")
    assert words in str(refusal.value) and not (tmp_path / "out").exists()


def test_saving_replaces_only_a_protocol(tmp_path):
    (tmp_path / "dataset.json").write_text('{"labels": {"liver": 1}, "numTraining": 3}')
    with pytest.raises(InputError, match="is not a protocol"):
        Protocol().save(tmp_path / "dataset.json")


def test_the_protocol_of_a_run_repeats_it_after_its_files_have_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_batch(project := Path("project"), 3)
    boxes(1).save(project / "mask.nii.gz")
    (project / "names.json").write_text('{"1": "Liver"}')
    options = ["--labels", "project/names.json", "--within", "project/mask.nii.gz", "--limits", "dice>=0.9"]
    options += ["--tolerance", "Liver=1", "--convention", "medpy", "--leading", "dice", "--no-report"]
    assert run("batch", "project/manual", "project/auto", "--out", "project/first", *options) == 0
    project.rename("moved")
    Path("moved/names.json").unlink()
    again = ["--protocol", "moved/first/protocol.json", "--no-report"]
    assert run("batch", "moved/manual", "moved/auto", "--out", "moved/second", *again) == 0
    first, second = (all_files(Path("moved", name)) for name in ("first", "second"))
    assert [name for name in first if first[name] != second[name] and not name.startswith(".")] == []
    assert read_rows(Path("moved/second/results.csv"))[2]["segment"] == "Liver"


def test_a_users_measure_reaches_rows_summary_and_tests_with_several_workers(tmp_path):
    manual, auto = save_batch(tmp_path, 12)
    farthest = Measure("twice_mm", lambda c: 2 * c.value("hausdorff_mm"), unit="mm", better="lower", version="1")
    options = {"measures": [RATIO, farthest], "leading": "twice_mm", "out": tmp_path / "out", "report": False}
    result = batch(manual, {"A": auto, "B": auto}, workers=2, **options)
    assert [(row["volume_ratio"], row["twice_mm"]) for row in result.rows()[:6:2]] == [(1, 0), (1, 2), (1, 4)]
    for each in (result, load(tmp_path / "out")):
        assert only(each.tables["summary"].rows(), measure="volume_ratio", method="A")["mean"] == 1
        assert only(each.tables["tests"].rows(), measure="twice_mm")["p"] == 1
    assert batch(manual, {"A": auto, "B": auto}, **options).resumed_cases == 12


def test_a_users_measure_without_a_version_is_never_resumed(tmp_path):
    manual, auto = save_batch(tmp_path, 1)
    for value in (1, 2):
        own = Measure("own", lambda _, value=value: value)
        assert batch(manual, auto, measures=[own], out=tmp_path / "out", report=False).rows()[0]["own"] == value


def test_a_users_measure_is_named_when_it_fails_or_clashes():
    with pytest.raises(InputError, match=r"measure broken failed .*ZeroDivisionError"):
        compare(source(0), source(1), measures=[Measure("broken", lambda _: 1 / 0)]).rows()
    with pytest.raises(InputError, match="column dice already"):
        Protocol(measures=[Measure("dice", RATIO.formula)])
