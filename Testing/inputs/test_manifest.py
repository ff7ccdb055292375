import math

import pytest

from segment_comparison import InputError
from segment_comparison.inputs.manifest import batch_items, study_items


def written(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, "utf-8")
    return tmp_path / "m.csv"


@pytest.mark.parametrize(
    "text",
    [
        "case,reference,method,test\n01,r/1.nii,A,a/1.nii\n01,r/1.nii,B,b/1.nii\n",
        "\ufeffMy study;;\n\nCase ID;Ground truth;Method;Prediction\n01;r\\1.nii;A;a\\1.nii\n;;;\n01;;B; b/1.nii\n",
        "case,age,reference,A,B\n01,63,r/1.nii,a/1.nii,b/1.nii\n",
        "case,Image path,reference,A,B\n01,ct/1.nii,r/1.nii,a/1.nii,b/1.nii\n",
    ],
)
def test_long_messy_and_wide_manifests_give_the_same_batch(tmp_path, text):
    assert [(item.case, item.side, item.source) for item in batch_items(written(tmp_path, text))[0]] == [
        ("01", "", tmp_path / "r/1.nii"),
        ("01", "A", tmp_path / "a/1.nii"),
        ("01", "B", tmp_path / "b/1.nii"),
    ]


def test_letter_case_makes_no_new_rater_and_a_role_holds_for_all_rows(tmp_path):
    items, *_ = study_items(
        written(tmp_path, "case,rater,path,role\np1,Net,a.nii,\np2,net ,b.nii,Algorithm\nP1,Al,c.nii,")
    )
    assert [(item.case, item.side, item.run, item.is_algorithm) for item in items] == [
        ("p1", "Net", "1", True),
        ("p2", "Net", "1", True),
        ("p1", "Al", "1", False),
    ]


def test_a_number_with_a_point_is_the_same_run_or_label(tmp_path):
    (item,), *_ = study_items(written(tmp_path, 'case,rater,path,run,not_annotated\n1.10,A,a.nii,2.0,"3.0, Segment_4"'))
    assert (item.case, item.run, item.not_annotated) == ("1.10", "2", ("3", "4"))


def test_dicts_may_hold_objects_numbers_and_pandas_blanks():
    outline = object()
    (item,), *_ = study_items(
        [{"Case": 7, "rater": "A", "path": outline, "run": math.nan, "not annotated": ["Liver", 2.0]}]
    )
    assert (item.case, item.source, item.run, item.not_annotated) == ("7", outline, "1", ("Liver", "2"))


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (study_items, "case,rater,path\np1,A,a.nii\np1,a,b.nii", "line 3, repeats the case p1"),
        (study_items, "case,rater,path\n,A,a.nii", "line 2, has no case"),
        (study_items, "case,rater,path,role\np1,A,a.nii,robot", "write human or algorithm"),
        (study_items, "case,rater,path,role\np1,A,a.nii,human\np2,A,b.nii,algorithm", "second role"),
        (study_items, "case,path\np1,a.nii", "no column 'rater'"),
        (study_items, "case,rater,path\n", "lists no cases"),
        (batch_items, "case,reference,test\np1,r.nii,a.nii\np1,r.nii,b.nii", "column named method"),
        (batch_items, "case,reference,method,test\np1,r.nii,A,a.nii\np1,s.nii,B,b.nii", "second reference"),
        (batch_items, "case,reference,age\np1,r.nii,60", "no column 'test'"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_its_cause(tmp_path, read, text, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, text))


def test_a_data_frame_is_a_manifest():
    pandas = pytest.importorskip("pandas")
    items, *_ = study_items(pandas.DataFrame({"case": [7, 7], "rater": ["A", "B"], "path": ["a.nii", None]}))
    assert [(item.case, item.side, item.path and item.path.name) for item in items] == [
        ("7", "A", "a.nii"),
        ("7", "B", None),
    ]
