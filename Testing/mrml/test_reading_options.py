"""Backgrounds and volume meshes as nodes, and what a stored result remembers of how its nodes were read."""

from pathlib import Path

import pytest

pytest.importorskip("slicer")

from segment_comparison.errors import InputError
from segment_comparison.mrml.record import RECORD_ATTRIBUTE
from support import nodes
from support.mesh_files import tetrahedra


def inverted(scene, background=255, kind="vtkMRMLLabelMapVolumeNode"):
    return [nodes.volume(scene, (1 - each) * background, kind=kind) for each in (nodes.A, nodes.S)]


@pytest.mark.parametrize("kind", ["vtkMRMLLabelMapVolumeNode", "vtkMRMLScalarVolumeNode"])
@pytest.mark.parametrize("options", [{"background": "white"}, {"background": 255}, {"labels": {"cube": 0}}])
def test_an_inverted_volume_needs_its_background_and_its_result_remembers_it(logic, scene, kind, options):
    reference, test = inverted(scene, kind=kind)
    with pytest.raises(InputError, match="background="):
        logic.compare(reference, test)
    result = logic.compare(reference, test, **options)
    assert [(row["dice"], row["hausdorff_mm"]) for row in result.rows()] == [(0.8, 2)]
    assert not logic.isOutOfDate(result.tableNode)
    test.GetImageData().SetScalarComponentFromDouble(20, 20, 20, 0, 0)
    assert logic.isOutOfDate(result.tableNode)


def test_a_result_that_0_1_0_stored_is_whole_and_up_to_date(logic, scene):
    table = logic.compare(*inverted(scene, 1), background=0).tableNode
    table.SetAttribute(RECORD_ATTRIBUTE, Path(__file__).with_name("record_of_0.1.0.json").read_text("utf-8"))
    assert logic.storedResult(table).rows[0]["dice"] == pytest.approx(62800 / 63000)
    assert not logic.isOutOfDate(table)


def test_a_model_of_tetrahedra_is_its_outer_surface(logic, scene):
    model = scene.AddNewNodeByClass("vtkMRMLModelNode", "solid")
    model.SetAndObserveMesh(tetrahedra())
    (row,) = logic.measure(nodes.volume(scene, nodes.S), model)
    assert (row["dice"], row["test_volume_mm3"]) == (0.8, 1000)
