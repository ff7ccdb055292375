import pytest

pytest.importorskip("slicer")

from support import crashes, nodes


def test_a_crash_on_a_model_node_costs_one_row_and_not_the_application(logic, scene, tmp_path, monkeypatch):
    crashes.provoke(monkeypatch, tmp_path)
    reference = nodes.model(scene, nodes.cube(0, 10), "manual")
    tests = [nodes.model(scene, nodes.cube(0, 8), name) for name in ("late", "smaller")]
    result = logic.batch(reference, tests, workers=1)
    assert nodes.column(result.tableNode, "status") == ["error", "ok"]
    # The far corners lie 2 mm apart on each axis.
    assert result.rows()[1]["hausdorff_mm"] == pytest.approx(12**0.5, rel=0.02)
