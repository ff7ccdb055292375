import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison import compare
from segment_comparison.errors import InputError
from segment_comparison.names import name_key
from segment_comparison.pairing.labels import read_label_map


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    return read_label_map(tmp_path / name)


def values_by_name(label_map):
    return {name_key(each.name): each.members for each in label_map.definitions}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ctbl", "# Color table file\n0 Background 0 0 0 0\n1 liver 221 130 101 255\n12 rib_1 1 2 3 255\n"),
        ("a.txt", "#No. Label Name: R G B A\n\n1\tliver\t221 130 101 0\n12  rib 1  1 2 3 0\n13 (none) 0 0 0 0\n"),
        (
            "a.label",
            '0 0 0 0 0 0 0 "Clear Label"\n1 255 0 0 1.00 1 1 "liver"\n3 0 0 9 1 1 1 "Label 3"\n12 0 9 0 1 1 1 "rib 1"',
        ),
        ("dataset.json", '{"labels": {"0": "background", "1": "liver", "12": "rib 1"}, "modality": {"0": "CT"}}'),
        ("dataset.JSON", '{"labels": {"background": 0, "liver": 1, "rib 1": "12", "ignore": 13}}'),
        ("a.json", '{"1": "liver", "12": "rib 1"}'),
        ("a.csv", "LabelValue,Name,Color_R\n0,Background,0\n1,liver,221\n12,rib 1,1\n"),
        ("a.csv", "Organs\nStructure;Label\nliver;1\nrib 1;12.0\n"),
        ("a.tsv", "index\tlabel\n1\tliver\n12\trib 1\n"),
        ("a.csv", "1,liver\n12,rib 1\n"),
        ("a.txt", "1: liver\n12 = rib 1\n"),
    ],
)
def test_every_format_names_the_same_values(tmp_path, name, text):
    assert values_by_name(read(tmp_path, name, text)) == {"liver": (1,), "rib1": (12,)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dataset.json", '{"labels": {"background": 0, "whole": [1, 2, 4], "core": [4]}, "regions_class_order": [1]}'),
        ("a.csv", "name,value\nwhole,1 + 2 + 4\ncore,4\n"),
        ("a.csv", 'name,value\nwhole,"1, 2, 4"\ncore,4\n'),
        ("a.csv", "name,value\nwhole,1\nWhole,2\ncore,4\nwhole,4\n"),
    ],
)
def test_unions(tmp_path, name, text):
    assert values_by_name(read(tmp_path, name, text)) == {"whole": (1, 2, 4), "core": (4,)}


@pytest.mark.parametrize(
    ("name", "text", "is_structure"),
    [
        ("a.csv", "name,value\ncup,0\nrim,1\n", True),
        ("a.csv", "name,value\ndisc,0 + 1\n", True),
        ("a.txt", "0 cup\n1 rim\n", True),
        ("a.json", '{"cup": 0, "rim": 1}', True),
        ("a.csv", "name,reference,test\ncup,0,0\nrim,1,1\n", True),
        ("a.csv", "reference,test\n0,0\n1,1\n", False),
        ("a.csv", "name,value\nBackground,0\nrim,1\n", False),
        ("a.csv", "LabelValue,Name,Color_R\n0,Black,0\n1,rim,221\n", False),
        ("a.ctbl", "0 Black 0 0 0 0\n1 rim 1 2 3 255\n", False),
        ("dataset.json", '{"labels": {"0": "air", "1": "rim"}}', False),
    ],
)
def test_zero_is_kept_where_a_table_names_it_as_a_structure(tmp_path, name, text, is_structure):
    assert read(tmp_path, name, text).values == ({0, 1} if is_structure else {1})


def test_a_mapping_from_one_side_to_the_other(tmp_path):
    links = read(tmp_path, "a.csv", "name,reference,test\nkidneys,2+3,1\n,Liver,5\n,Note,\n").links
    expected = [("kidneys", (2, 3), (1,)), (None, ("Liver",), (5,)), (None, ("Note",), ())]
    assert [(link.name, link.reference, link.test) for link in links] == expected


def test_published_tables(data):
    assert values_by_name(read_label_map(data / "label-tables/ColorTest.ctbl")) == {"one": (1,), "two": (2,)}
    assert values_by_name(read_label_map(data / "label-tables/nnunet_v2_dataset.json"))["liver"] == (3,)
    assert values_by_name(read_label_map(data / "itk-snap/MRIcrop-seg.label"))["hippol"] == (5,)
    with_codes = read_label_map(data / "label-tables/ColorTestWithTerminology.csv")
    assert with_codes.by_value[5].code == "SCT:64033007+SCT:24028007"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ctbl", "1 liver 1 2 3 255\nspleen\n", "line 2, is not a label"),
        ("a.ctbl", "1 liver 1 2 3 255\n2 spleen 1 2\n", "line 2, is not a label"),
        ("a.ctbl", "# nothing\n", "names no label"),
        ("a.csv", "name,colour\nliver,red\n", "needs name and value"),
        ("a.csv", "name,value\nliver,\n", "line 2, has no label value"),
        ("a.csv", "name,value\nliver,1.5\n", "line 2, .* whole number"),
        ("a.csv", "name;value\nliver;1,5\n", "line 2, .* whole number"),
        ("a.csv", "name,value\nliver,1\nribs,2-5\n", "line 3, .* whole number"),
        ("a.csv", "name,value\nliver,1\nribs,n/a\n", "line 3, .* whole number"),
        ("a.json", '{"labels": {"liver": null}}', "no label value for 'liver'"),
        ("a.csv", "reference,value\nliver,1\n", "no column 'test'"),
        ("a.json", "{'liver': 1}", "not valid JSON"),
        ("a.json", "[1]", "has no labels"),
        ("a.json", '{"liver": 1, "liver": 2}', "'liver' twice"),
        ("a.json", '{"liver": 1.5}', "neither a whole label value"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, name, text)


def test_a_missing_file_and_a_list_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_label_map(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="use segments="):
        read_label_map([1, 2])


PIECES = ["name,value\n", "reference;test\n", "1", "liver", '"', " 0 0 0 0", *"\n,;+ {}[]:#-.²"]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["a.csv", "a.ctbl", "a.json"]))
def test_any_text_is_read_or_refused(tmp_path, pieces, name):
    with contextlib.suppress(InputError):
        label_map = read(tmp_path, name, "".join(pieces))
        assert label_map.definitions or label_map.links


@pytest.mark.parametrize("twelve", ["1.2E+01", "1.200000000000000000e+01", "\uff11\uff12"])
def test_a_value_with_an_exponent_or_in_wide_digits_is_that_value(tmp_path, twelve):
    reference, test = np.zeros((2, 8, 8, 8), np.uint8)
    reference[2:6, 2:6, 2:6], test[2:6, 2:6, 4:6] = 12, 5
    (tmp_path / "labels.csv").write_text(f"name,reference,test\nliver,{twelve},5\n", "utf-8")
    rows = compare(reference, test, spacing=(1, 1, 1), labels=tmp_path / "labels.csv").rows()
    assert [(row["segment"], row["tanimoto"]) for row in rows] == [("liver", 0.5)]
