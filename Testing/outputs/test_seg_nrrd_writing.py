from dataclasses import replace

import pytest

from segment_comparison import compare
from segment_comparison.outputs.seg_nrrd import write_seg_nrrd
from support.cohorts import source


@pytest.fixture
def overlapping():
    first, second = source(0, 0, names=["Liver", "Milz é"]), source(3, names=["Tumour\\n"])
    return replace(first, segments=first.segments + second.segments)


def test_overlapping_segments_and_odd_names_come_back(tmp_path, overlapping):
    write_seg_nrrd(overlapping, tmp_path / "a.seg.nrrd")
    rows = compare(tmp_path / "a.seg.nrrd", overlapping).rows()
    assert [(row["segment"], row["dice"]) for row in rows] == [("Liver", 1), ("Milz é", 1), ("Tumour\\n", 1)]


def test_slicer_loads_it(tmp_path, overlapping):
    slicer = pytest.importorskip("slicer")
    from segment_comparison.mrml import SegmentCompareLogic

    write_seg_nrrd(overlapping, tmp_path / "a.seg.nrrd")
    scene, loader = slicer.vtkMRMLScene(), slicer.vtkSlicerSegmentationsModuleLogic()
    loader.SetMRMLScene(scene)
    node = loader.LoadSegmentationFromFile(str(tmp_path / "a.seg.nrrd"))
    assert [row["dice"] for row in SegmentCompareLogic(scene).measure(node, overlapping)] == [1, 1, 1]
