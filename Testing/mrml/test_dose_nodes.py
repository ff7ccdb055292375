"""A volume node as the dose."""

import numpy as np
import pytest

pytest.importorskip("slicer")

from segment_comparison.mrml.writing.volumes import fill_volume
from segment_comparison.samples.phantom import Labelmap


def test_a_dose_node_gives_doses_and_a_chart_and_its_edit_outdates_the_table(logic, scene, tmp_path):
    labels = np.zeros((2, 10, 4, 4), np.uint8)
    labels[0, 2:6] = labels[1, 2:8] = 1
    paths = [Labelmap(each, (2, 2, 2)).save(tmp_path / f"{n}.nrrd") for n, each in enumerate(labels)]
    dose, values = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), np.repeat(np.arange(10.0), 16).reshape(10, 4, 4)
    fill_volume(dose, values, Labelmap(values, (2, 2, 2)).affine)
    result = logic.compare(*paths, dose=dose, image=dose, measures="intensity")
    (row,) = result.rows()
    assert (row["dose_mean_reference_gy"], row["dose_mean_test_gy"], row["intensity_max_test"]) == pytest.approx(
        (3.5, 4.5, 7)
    )
    assert (logic.showDoseHistogram(result).GetNumberOfPlotSeriesNodes(), logic.isOutOfDate(result.tableNode)) == (
        2,
        False,
    )
    values *= 2
    assert logic.isOutOfDate(result.tableNode)
