import re
from pathlib import Path

import numpy as np
import pytest

from segment_comparison import compare
from segment_comparison.inputs.sources import from_label_array
from segment_comparison.measures.catalogue import measures_for
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.methods import methods_text
from segment_comparison.measures.on_request import ON_REQUEST
from segment_comparison.protocol.protocol import Protocol
from support.boxes import CUBE, EMPTY, GROWN, compared
from support.meshes import box, model


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({}, "the larger of the two directed percentiles (linearly interpolated)"),
        ({}, "image border counted as surface"),
        ({"convention": "slicerrt"}, "the average of the two directed means"),
        ({"convention": "medpy"}, "both directions together"),
        ({"convention": "deepmind"}, "marching-cubes"),
        ({"border": "open"}, "did not count as surface"),
        ({"tolerance": [1, 2.5]}, "tolerances of 1 and 2.5 mm"),
        ({"tolerance": {1: 3}}, "3 mm for 1"),
        ({"percentiles": 99}, "HD95 and HD99"),
        ({"region": 5}, "joint box + 5 mm"),
        ({"within": "reference-slices"}, "restricted to the slices"),
        ({"measures": list(ON_REQUEST.keys() - {"dose", "intensity"})}, "matched one to one"),
    ],
)
def test_the_text_states_each_option(options, phrase):
    assert phrase in compared(CUBE, GROWN, **options).methods_text()


def test_the_text_claims_nothing_that_was_not_done():
    text = compared(CUBE, GROWN).methods_text()
    assert not re.search("resampled|rasterised|empty|Lesions|restricted|mesh", text)


def test_the_text_follows_the_rows():
    assert "1 had no test segment" in compared(CUBE, EMPTY, convention="all").methods_text()
    meshes = compare(model(box(0, 4)), model(box(0, 5))).methods_text()
    assert "mesh convention" in meshes and "rasterised" in meshes
    coarse = from_label_array(CUBE[::2], np.diag([2.0, 1, 1, 1]), "coarse")
    assert "nearest neighbour onto the finer" in compare(from_label_array(CUBE, np.eye(4), "a"), coarse).methods_text()
    in_pixels = methods_text(Protocol(), [{"status": "ok", "convention": "standard", "dice": 1, "hausdorff_px": 0}])
    assert "2 px" in in_pixels and not re.search(r"\bmm\b|millimetres", in_pixels)


def test_the_docs_list_exactly_the_catalogue():
    page = (Path(__file__).parents[2] / "docs" / "measures.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"[\w.]+", " ".join(re.findall(r"^\| ((?:`[\w.]+`(?:, )?)+) \|", page, re.MULTILINE))))
    columns = {measure.column.name for measure in measures_for(Protocol("all", measures=list(ON_REQUEST)))} | {"notes"}
    assert documented == columns | set(CONVENTIONS)
    assert all(f"`{name}`" in page for name in ON_REQUEST)
