import math
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segment_comparison import InputError, batch, compare
from segment_comparison.evaluation import read_case as case_module
from segment_comparison.outputs.folder import OutputFolder
from segment_comparison.samples import Labelmap
from support import meshes
from support.cohorts import boxes, only, read_rows, save_batch, source


def summary(result, measure, **wanted):
    return only(result.tables["summary"].rows(), measure=measure, **wanted)


def statuses(result):
    return [(row["case"], row["segment"], row["status"]) for row in result.rows()]


def test_a_row_is_that_of_compare(tmp_path):
    manual, auto = save_batch(tmp_path, 3)
    row = only(batch(manual, {"net": auto}).rows(), case="p2", method="net")
    assert (row["dice"], row["hausdorff_mm"]) == (0.8, 2)
    assert compare(manual / "p2.nii.gz", auto / "p2.nii.gz").rows()[0].items() <= row.items()


def test_a_miss_lowers_the_mean_and_is_counted_beside_every_distance():
    result = batch({"a": source(0), "b": source(0)}, {"a": source(2), "b": source(None)})
    assert summary(result, "dice")["mean"] == 0.4
    row = summary(result, "hausdorff_mm")
    assert (row["n"], row["missed"], row["n_found"], row["mean_found"]) == (2, 1, 1, 2)
    assert row["mean"] == row["median"] == math.inf


def test_bad_cases_become_error_rows_and_the_other_method_goes_on(tmp_path):
    manual, auto = save_batch(tmp_path, 4)
    (auto / "p0.nii.gz").unlink()
    (auto / "p1.nii.gz").write_bytes((auto / "p1.nii.gz").read_bytes()[:80])
    Labelmap(boxes(0).array, (2.0, 1.0, 1.0)).save(auto / "p2.nii.gz")
    result = batch(
        manual, {"net": auto, "copy": save_batch(tmp_path / "again", 4)[0]}, out=tmp_path / "out", report=False
    )
    assert [(row["case"], row["method"]) for row in result.errors()] == [("p0", "net"), ("p1", "net"), ("p2", "net")]
    assert "--align" in result.errors()[2]["notes"]
    counts = [(row["n"], row["failed"]) for row in (summary(result, "dice", method=name) for name in result.methods)]
    assert counts == [(1, 3), (4, 0)]
    assert not any(str(tmp_path) in path.read_text("utf-8") for path in (tmp_path / "out").glob("*.csv"))


def test_names_are_settled_over_the_whole_run():
    result = batch(
        {"a": source(0, 0, names=["Liver", "Spleen"]), "b": source(0, 0, names=["liver", "spleen"])},
        {"a": source(0, 0, names=["LIVER", "Splen"]), "b": source(0, 0, names=["liver", "spleen"])},
    )
    assert statuses(result) == [
        ("a", "Liver", "ok"),
        ("a", "Spleen", "missing"),
        ("a", "Splen", "unpaired"),
        ("b", "Liver", "ok"),
        ("b", "Spleen", "ok"),
    ]


def test_each_file_is_read_once_even_if_the_last_case_brings_a_new_label(monkeypatch):
    reads, read = Counter(), case_module.read_segmentation
    monkeypatch.setattr(case_module, "read_segmentation", lambda *given: reads.update(given[:1]) or read(*given))
    sides = [{f"p{n}": source(0, 1 if n == 19 else None) for n in range(20)} for _ in range(2)]
    result = batch(*sides, workers=1)
    assert set(reads.values()) == {1}
    assert (summary(result, "dice", segment="2")["both_empty"], summary(result, "dice", segment="2")["n"]) == (19, 1)


_OUTLINES = st.lists(st.sampled_from([None, "Liver", "Spleen", "Aorta"]), min_size=3, max_size=3, unique=True)


@settings(max_examples=12)
@given(st.lists(st.tuples(_OUTLINES, _OUTLINES), min_size=2, max_size=6))
def test_statuses_do_not_depend_on_what_was_known_when_a_case_ran(cases):
    def side(index):
        drawn = ([0 if name else None for name in case[index]] for case in cases)
        return {n: source(*shifts, names=cases[n][index]) for n, shifts in enumerate(drawn)}

    shared = set.intersection(*({name for case in cases for name in case[index]} for index in (0, 1)))
    expected = set()
    for number, (reference, test) in enumerate(cases):
        for name in {*shared, *reference, *test} - {None}:
            status = [["both_empty", "extra"], ["missing", "ok"]][name in reference][name in test]
            expected.add((str(number), name, status if name in shared else "unpaired"))
    assert set(statuses(batch(side(0), side(1), workers=1))) == expected


def test_names_against_values_stop_the_run_after_its_first_cases(monkeypatch):
    reads, read = [], case_module.read_segmentation
    monkeypatch.setattr(case_module, "read_segmentation", lambda *given: reads.append(1) or read(*given))
    named, unnamed = ({n: source(0, 0, names=names) for n in range(40)} for names in (["Liver", "Spleen"], None))
    with pytest.raises(InputError, match="--labels"):
        batch(named, unnamed, workers=1)
    assert len(reads) < 20
    assert not batch(named, unnamed, labels={1: "Liver", 2: "Spleen"}, segments="spleen").has_errors


def test_a_structure_that_is_not_annotated_is_not_scored():
    names = ["Liver", "Spleen"]
    manifest = [
        {"case": "a", "reference": source(0, 0, names=names), "test": source(0, 0, names=names)},
        {
            "case": "b",
            "reference": source(0, names=names),
            "test": source(0, 0, names=names),
            "not_annotated": "spleen",
        },
    ]
    row = summary(batch(manifest), "dice", segment="Spleen")
    assert (row["n"], row["extra"], row["unpaired"], row["mean"]) == (1, 0, 1, 1)
    manifest[1]["not_annotated"] = "splen"
    with pytest.raises(InputError, match="write 'Spleen'"):
        batch(manifest)


def test_methods_are_tested_with_holm_over_structures_and_pairs():
    cases = range(6)
    shifts = {"good": (1, 1), "bad": (3, None), "same": (1, 1)}
    result = batch({n: source(0, 0) for n in cases}, {m: {n: source(*s) for n in cases} for m, s in shifts.items()})
    row = only(result.tables["tests"].rows(), segment="2", measure="hausdorff_mm", method_a="good", method_b="bad")
    assert (row["n"], row["a_better"], row["median_b"], row["p"], row["p_holm"]) == (6, 6, math.inf, 2 / 64, 6 * 2 / 64)
    assert only(result.tables["volumes"].rows(), segment="2", method="bad")["bias"] == -160


def test_the_worst_case_is_recomputed_for_display_unless_its_file_has_changed(tmp_path):
    manual, auto = save_batch(tmp_path, 5)
    result = batch(manual, auto)
    worst = result.worst_cases()[0]
    assert (worst["case"], result.comparison(worst).from_test.max_mm) == ("p4", 4)
    boxes(0).save(auto / "p4.nii.gz")
    with pytest.raises(InputError, match="have changed"):
        result.comparison(worst)


def test_conventions_and_areas_are_summarised_apart():
    flat = Labelmap(boxes(0).array[5:6], (1.0, 1.0, 1.0)).segmentation("slice")
    result = batch({"a": source(0), "b": flat}, {"a": source(2), "b": flat}, convention="all")
    for space, unit, mean in (("3D", "mm³", 160), ("2D", "mm²", 16)):
        row = summary(result, "test_volume_mm3", convention="medpy", space=space)
        assert (row["n"], row["unit"], row["mean"]) == (1, unit, mean)


def test_pixels_are_never_summarised_with_millimetres(tmp_path):
    from PIL import Image

    picture = tmp_path / "slice.png"
    Image.fromarray(boxes(0).array[5] * 255).save(picture)
    assert summary(batch({"a": picture}, {"a": picture}), "hausdorff_px")["unit"] == "px"
    mixed = batch({"a": picture, "b": source(0)}, {"a": picture, "b": source(1)})
    assert "--pixel-size" in only(mixed.errors(), case="a")["notes"]
    assert summary(mixed, "hausdorff_mm")["mean"] == 1


def test_arrays_need_only_a_spacing():
    result = batch({"a": boxes(0).array}, {"a": boxes(2).array}, spacing=(3, 1, 1))
    assert result.rows()[0]["hausdorff_mm"] == 6


def test_no_output_replaces_the_manifest(tmp_path):
    save_batch(tmp_path, 1)
    text = "case,reference,test\np0,manual/p0.nii.gz,auto/p0.nii.gz\n"
    (tmp_path / "summary.csv").write_text(text)
    with pytest.raises(InputError, match="one of the inputs"):
        batch(tmp_path / "summary.csv", out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == text


def test_a_missing_package_skips_its_file_and_leaves_no_stale_one(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    OutputFolder(tmp_path).write("statistics.xlsx", lambda path: path.write_text("from an earlier run"))
    result = batch({"a": source(0)}, {"a": source(1)}, out=tmp_path)
    assert "statistics.xlsx was skipped" in repr(result)
    assert not (tmp_path / "statistics.xlsx").exists()
    assert read_rows(tmp_path / "results.csv")[0]["dice"] == "0.9"


def test_too_many_comparisons_are_refused_before_reading():
    cases = dict.fromkeys(range(1001), np.empty(0))
    with pytest.raises(InputError, match="limit of 1,000,000"):
        batch([{"case": n, "reference": cases[0], "method": n, "test": cases[0]} for n in cases])


def test_a_label_value_that_is_not_annotated_means_the_structure_that_the_labels_name():
    manifest = [
        {"case": "a", "reference": source(0, 0), "test": source(0, 0)},
        {"case": "b", "reference": source(0), "test": source(0, 0), "not_annotated": "2"},
    ]
    row = summary(batch(manifest, labels={1: "Liver", 2: "Spleen"}), "dice", segment="Spleen")
    assert (row["n"], row["extra"], row["unpaired"], row["mean"]) == (1, 0, 1, 1)


def test_the_ignore_label_counts_on_neither_side(tmp_path):
    table = tmp_path / "dataset.json"
    table.write_text('{"labels": {"background": 0, "liver": 1, "ignore": 2}}')
    reference, test = boxes(0).array, boxes(2).array
    reference[11:] = 2
    (row,) = batch({"a": reference}, {"a": test}, spacing=(1, 1, 1), labels=table).rows()
    assert row["dice"] == pytest.approx(2 * 8 / (10 + 8))


def test_a_mesh_is_not_label_1_among_several_labels():
    second_box = {"a": meshes.model(meshes.box((6.5, 3.5, 0.5), (10.5, 7.5, 10.5)))}
    with pytest.raises(InputError, match="labels"):
        batch({"a": source(0, 0)}, second_box)
    row = only(batch({"a": source(0, 0)}, second_box, labels={2: "mesh"}).rows(), status="ok")
    assert (row["segment"], row["test_volume_mm3"]) == ("mesh", pytest.approx(160))
    assert batch({"a": source(None, 0)}, second_box).rows()[0]["status"] == "ok"
