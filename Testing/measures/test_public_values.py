import csv
from collections import defaultdict

import pytest

from segment_comparison import compare
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
from support.published import PUBLISHED


def test_every_convention_gives_its_peers_values(data):
    expected = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader((data / "expected.csv").read_text().splitlines()):
        expected[row.pop("reference"), row.pop("test")][row.pop("convention")].append(row)
    checked = 0
    for paths, by_convention in expected.items():
        inputs = [read_segmentation(data / path, ReadOptions()) for path in paths]
        for convention, rows in by_convention.items():
            ours = {row["segment"]: row for row in compare(*inputs, convention=convention).rows()}
            for row in rows:
                segment = row.pop("segment")
                values = {column: float(text) for column, text in row.items() if text}
                close = pytest.approx(values, rel=1e-3 if convention == "slicerrt" else 1e-6)
                assert {column: ours[segment][column] for column in values} == close, (paths, convention, segment)
                checked += 1
    assert checked == 232


@pytest.mark.parametrize("published", PUBLISHED, ids=lambda each: each.case)
def test_published_values(data, published):
    row = published.row(data)
    close = pytest.approx(published.values, rel=published.relative, abs=published.absolute)
    assert {column: row[column] for column in published.values} == close
