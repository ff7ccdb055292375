from collections import Counter

import numpy as np
import pytest

from segment_comparison import InputError, batch, compare, study
from segment_comparison.evaluation.case import study_cohort
from segment_comparison.inputs.cases import CaseInput
from segment_comparison.samples import Labelmap
from segment_comparison.samples.observers import beside_published, simulated_outlines, write_simulated_study
from support.cohorts import boxes, only, source


def manifest(shifts, cases=("a",), **further):
    return [
        {"case": case, "rater": rater, "path": source(shift), **further}
        for case in cases
        for rater, shift in shifts.items()
    ]


def test_the_published_design_has_5280_comparisons_between_raters():
    items = [CaseInput(f"c{c}", f"r{r}", object(), str(run)) for c in range(5) for r in range(12) for run in range(4)]
    kinds = Counter(case.identity(pair)["kind"] for case in study_cohort(items).cases for pair in case.pairs)
    assert kinds == {"between": 5280, "within": 360}


@pytest.mark.parametrize("options", [{"border": "open"}, {"convention": "deepmind"}, {"within": "reference-slices"}])
def test_every_row_is_that_of_compare_though_searches_are_shared(options):
    outlines = {
        (row["rater"], str(row["run"])): each.segmentation("x") for row, each in simulated_outlines(3, 2, 1, 48)
    }
    rows = [{"case": "a", "rater": rater, "run": run, "path": each} for (rater, run), each in outlines.items()]
    found = study(rows, **options).rows()
    assert len(found) == 15
    for row in found:
        sides = outlines[row["rater_a"], row["run_a"]], outlines[row["rater_b"], row["run_b"]]
        expected = {name: value for name, value in compare(*sides, **options).rows()[0].items() if name != "notes"}
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_within_rater_and_algorithm_rows_stay_out_of_between_rater_statistics():
    rows = manifest({"A": 0, "B": 1}) + manifest({"A": 3}, run=2) + manifest({"net": 4}, role="algorithm")
    result = study(rows)
    means = {row["kind"]: row["mean"] for row in result.tables["summary"].rows() if row["measure"] == "hausdorff_mm"}
    assert means == pytest.approx({"between": (1 + 2) / 2, "within": 3, "algorithm": (4 + 1 + 3) / 3})
    assert {row["n"] for row in result.tables["correlations"].rows()} == {2}
    expected = [[3, 1.5, 2.5], [1.5, np.nan, 3], [2.5, 3, np.nan]]
    assert result.agreement_matrix("1", "hausdorff_mm") == pytest.approx(np.array(expected), nan_ok=True)


def test_williams_index_uses_only_the_cases_with_a_second_human():
    both, rest = [f"b{n}" for n in range(3)], [f"r{n}" for n in range(9)]
    rows = manifest({"A": 0, "B": 1}, both) + manifest({"A": 0}, rest)
    rows += manifest({"net": 4}, both, role="algorithm") + manifest({"net": 0}, rest, role="algorithm")
    table = study(rows).tables["williams"].rows()
    dice, distance = only(table, measure="dice"), only(table, measure="hausdorff_mm")
    assert dice["williams_index"] == pytest.approx((0.6 + 0.7) / 2 / 0.9)
    assert distance["williams_index"] == pytest.approx((1 / 4 + 1 / 3) / 2)
    assert (dice["cases"], dice["verdict"], "few cases" in dice["interval"]) == (3, "outside", True)


def test_an_algorithm_cannot_look_human_in_distance_by_missing_the_hard_cases():
    rows = (
        manifest({"A": 0, "B": 2}, "abc") + manifest({"net": 1}, "ab", role="algorithm") + manifest({"net": None}, "c")
    )
    row = only(study(rows).tables["williams"].rows(), measure="hausdorff_mm")
    assert (row["williams_index"], row["left_out"], row["verdict"]) == (0, 0, "undetermined")


def test_raters_are_resampled_from_five_up():
    def interval(raters):
        result = study(manifest({f"r{n}": n for n in range(raters)}, "ab"), consensus="none")
        row = only(result.tables["summary"].rows(), measure="dice")
        return row["interval"].split(";")[0], row["mean_high"] > row["mean_low"] + 1e-9

    assert [interval(4), interval(5)] == [("cases", False), ("cases and raters", True)]


def test_each_rater_is_scored_against_the_others_alone():
    rows = study(manifest({"A": 0, "B": 1, "C": 2, "D": 4})).tables["consensus"].rows()
    # The majority of three moved boxes is the middle one.
    assert {row["rater"]: row["hausdorff_mm"] for row in rows} == {"A": 2, "B": 1, "C": 1, "D": 3}


def test_a_rater_who_did_not_annotate_a_structure_does_not_vote_against_it():
    rows = manifest({"A": 0, "B": 0}) + manifest({"C": None, "D": None}, not_annotated="1")
    assert study(rows).consensus("a").segments[0].shape.runs.count == 160


def test_one_lost_header_fails_only_its_own_comparisons():
    lost = Labelmap(boxes(0).array, (2.0, 1.0, 1.0)).segmentation("lost")
    result = study([{"case": "a", "rater": "X", "path": lost}, *manifest({"A": 0, "B": 1, "C": 2})])
    assert [row["status"] for row in result.rows()] == ["error"] * 3 + ["ok"] * 3
    assert [row["status"] for row in result.tables["consensus"].rows()] == ["error", "ok", "ok", "ok"]


@pytest.mark.parametrize("names", [None, ["Liver", "Spleen"]])
def test_the_saved_consensus_is_a_batchs_reference(tmp_path, names):
    for rater, shift in {"A": 0, "B": 1, "C": 3}.items():
        boxes(shift, 0, names=names).save(tmp_path / rater / ("p1.seg.nrrd" if names else "p1.nii.gz"))
    result = study([tmp_path / rater for rater in "ABC"])
    result.save_consensus(tmp_path / "consensus")
    rows = batch(tmp_path / "consensus", [tmp_path / rater for rater in "ABC"]).rows()
    assert [row["dice"] for row in rows] == [0.9, 1, 1, 1, 0.8, 1]
    assert {row["segment"] for row in rows} == ({"Liver", "Spleen"} if names else {"1", "2"})


def test_a_study_needs_two_outlines_of_a_case():
    with pytest.raises(InputError, match="two outlines"):
        study(manifest({"A": 0}, "ab"))


def test_the_demo_labels_its_correlations_as_simulated(tmp_path):
    result = study(write_simulated_study(tmp_path, raters=3, runs=2, cases=2, pixels=48), border="open")
    between = [row for row in result.rows() if row["kind"] == "between"]
    r = np.corrcoef([[row[name] for row in between] for name in ("tanimoto", "hausdorff_mm")])[0, 1]
    printed = beside_published(result)
    assert all(words in printed for words in ("24 between-rater", "SIMULATED", f"{r:.3f}", "-0.14"))


def test_what_an_algorithm_invents_lowers_its_williams_index_and_its_failures_are_counted():
    rows = manifest({"A": 0, "B": 2}, "abd") + manifest({"A": None, "B": None}, "c")
    rows += [*manifest({"net": 1}, "abc", role="algorithm"), {"case": "d", "rater": "net", "path": "absent.nii"}]
    row = only(study(rows).tables["williams"].rows(), measure="dice")
    assert (row["williams_index"], row["cases"], row["n"], row["left_out"]) == (pytest.approx(0.6 / 0.8), 3, 8, 4)


def test_limits_of_agreement_between_humans_do_not_depend_on_their_order():
    rows = manifest({"A": 0, "B": 0}, "ab") + manifest({"A": 0, "B": None}, "c") + manifest({"A": None, "B": 0}, "d")
    row = only(study(rows).tables["volumes"].rows(), kind="between")
    assert (row["n"], row["bias"], row["upper_limit"]) == (4, 0, pytest.approx(1.96 * 160 / 2**0.5))


def test_a_case_that_a_human_missed_has_no_distance_to_hold_an_algorithm_against():
    rows = manifest({"A": 0, "B": 1}, "ab") + manifest({"A": 0, "B": None}, "c")
    row = only(
        study(rows + manifest({"net": 4}, "abc", role="algorithm")).tables["williams"].rows(), measure="hausdorff_mm"
    )
    assert (row["williams_index"], row["cases"], row["left_out"]) == (pytest.approx((1 / 4 + 1 / 3) / 2), 2, 3)


def test_the_summary_against_the_consensus_accounts_for_every_case():
    rows = manifest({"A": 0, "B": 0, "C": 0}) + manifest({"A": None, "B": None, "C": None}, "b")
    rows += manifest({"A": 0, "B": 0}, "c") + manifest({"C": None}, "c", not_annotated="1")
    row = only(study(rows).tables["consensus_summary"].rows(), rater="A", measure="dice")
    assert (row["n"], row["both_empty"], row["unpaired"]) == (1, 1, 1)


def test_voxels_that_one_rater_ignores_count_in_no_comparison_with_them(tmp_path):
    (tmp_path / "dataset.json").write_text('{"labels": {"background": 0, "liver": 1, "ignore": 2}}')
    arrays = {"A": boxes(0).array, "B": boxes(0).array, "C": boxes(2).array}
    arrays["A"][11:] = 2
    result = study(
        {rater: {"a": each} for rater, each in arrays.items()}, spacing=(1, 1, 1), labels=tmp_path / "dataset.json"
    )
    assert [row["dice"] for row in result.rows()] == pytest.approx([1, 16 / 18, 0.8])
    assert only(result.tables["consensus"].rows(), rater="C")["dice"] == pytest.approx(16 / 18)
