"""Names that differ only in word order, or in how the side is written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison.names import spelling_groups
from segment_comparison.pairing.draft import is_helper


@given(
    st.permutations(["optic", "nerve", "SIDE"]), st.sampled_from(" _-"), st.sampled_from(["L", "Lt", "left", "LEFT"])
)
def test_any_order_and_any_word_for_left_is_one_name_and_never_the_right_one(words, separator, side):
    name = separator.join(words).replace("SIDE", side)
    assert spelling_groups(["OpticNerve_R", "OpticNerve_L", name]) == [["OpticNerve_R"], ["OpticNerve_L", name]]


@pytest.mark.parametrize(
    "names",
    [("PTV 70_35", "PTV 35_70"), ("Lung_L", "Lung_L~"), ("Cord+3", "Cord 3"), ("L1", "Left 1"), ("Lung", "Lung_L")],
)
def test_numbers_signs_and_a_side_tell_names_apart(names):
    assert len(spelling_groups(names)) == 2


def test_an_organ_with_a_helpers_word_is_no_helper():
    assert list(filter(is_helper, ["Vertebral body", "External iliac", "BODY", "zRing2", "Lung"])) == ["BODY", "zRing2"]
