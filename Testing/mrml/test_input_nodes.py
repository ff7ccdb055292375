"""Every kind of node gives the numbers that its voxels imply."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("slicer")

import slicer
import vtk

from segment_comparison import InputError, compare
from segment_comparison.mrml import SegmentCompareLogic
from segment_comparison.mrml import reading as segmentations
from support import nodes
from support.nodes import ISLAND, A, N, S, box, segmentation, shift, turn, volume

SCALAR = "vtkMRMLScalarVolumeNode"


def test_an_outline_that_erased_the_other_is_explained(logic, scene):
    node = segmentation(scene, np.where(S, 2, A).astype(np.uint8), {1: "first", 2: "second"})
    (row,) = logic.measure(node, node, "first", "second")
    assert (row["dice"], row["hausdorff_mm"]) == (0, 10)
    assert "allow overlap" in row["notes"].lower()


def test_segments_that_share_a_layer_stay_apart(logic, scene):
    node = segmentation(scene, A + 2 * box(*np.s_[15:25, 5:15, 5:15]), {1: "a", 2: "b"})
    (row,) = logic.measure(node, node, "a", "b")
    assert (row["dice"], row["hausdorff_mm"]) == (0, 10)


def test_label_values_may_repeat_across_layers(logic, scene):
    node = segmentation(scene, A)
    nodes.add_layer(node, nodes.image(S[7:17, 5:15, 5:15].copy(), start=(5, 5, 7)), {1: "other"})
    assert logic.measure(node, node, "Liver", "other")[0]["dice"] == pytest.approx(0.8)


def test_each_needed_layer_is_encoded_once(logic, scene, monkeypatch):
    first, second = (segmentation(scene, A + 2 * (ISLAND - A), {1: "a", 2: "b"}) for _ in range(2))
    nodes.add_layer(first, nodes.image(N), {1: "c"})
    seen, encode = [], segmentations.encode_array
    monkeypatch.setattr(segmentations, "encode_array", lambda array: seen.append(array) or encode(array))
    logic.measure(first, second)
    assert len(seen) == 3
    assert np.shares_memory(seen[0], nodes.layer_of(first))
    logic.measure(first, second, "c", "a")
    assert len(seen) == 5


@pytest.mark.parametrize("put_under", [nodes.put_under, nodes.put_under_spline])
def test_a_parent_transform_counts_and_no_input_changes(logic, scene, put_under):
    reference, test = segmentation(scene, A), segmentation(scene, S)
    put_under(test, shift(z=-2))
    before = nodes.state(scene)
    (row,) = logic.measure(reference, test)
    assert (row["dice"], row["hausdorff_mm"]) == (1, 0)
    assert nodes.state(scene) == before
    assert np.array_equal(nodes.layer_of(test), S)


def test_nested_transforms_are_applied_in_order(logic, scene):
    test = segmentation(scene, A)
    nodes.put_under(nodes.put_under_spline(test, shift(x=3)), turn(90))
    reference = segmentation(scene, A, ijk_to_ras=turn(90) @ shift(x=3))
    assert logic.measure(reference, test)[0]["dice"] == 1


@pytest.mark.parametrize("degrees", [30, 45])
def test_a_warp_does_not_clip_an_oblique_grid(logic, scene, degrees):
    full = np.ones((20, 20, 20), np.uint8)
    reference, test = (segmentation(scene, full, ijk_to_ras=turn(degrees)) for _ in range(2))
    nodes.put_under_spline(test, np.eye(4))
    (row,) = logic.measure(reference, test)
    assert (row["dice"], row["test_volume_mm3"]) == (1, pytest.approx(8000))


def test_a_displacement_field_stored_from_the_parent_is_inverted(logic, scene):
    field = vtk.vtkImageData()
    field.SetDimensions(5, 5, 5)
    field.SetSpacing(10, 10, 10)
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    nodes.vtk_to_numpy(field.GetPointData().GetScalars())[:] = (0, 0, 2)
    grid = slicer.vtkOrientedGridTransform()
    grid.SetDisplacementGridData(field)
    transform, test = scene.AddNewNodeByClass("vtkMRMLTransformNode"), volume(scene, S)
    transform.SetAndObserveTransformFromParent(grid)
    test.SetAndObserveTransformNodeID(transform.GetID())
    assert logic.measure(volume(scene, A), test)[0]["dice"] == 1


def test_a_closed_surface_is_compared_without_converting_the_node(logic, scene):
    surface = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "surface")
    surface.SetSourceRepresentationToClosedSurface()
    surface.AddSegmentFromClosedSurfaceRepresentation(nodes.cube(), "Liver")
    (row,) = logic.measure(segmentation(scene, A), surface)
    assert row["dice"] == 1
    assert "1 × 1 × 1" in row["grid"]
    assert not surface.GetSegmentation().ContainsRepresentation(nodes.LABELMAP)
    assert surface.GetSegmentation().GetConversionParameter("Reference image geometry") == ""


def test_a_model_follows_its_transform(logic, scene):
    cube = nodes.model(scene, nodes.cube())
    nodes.put_under(cube, shift(z=2))
    assert logic.measure(segmentation(scene, S), cube)[0]["dice"] == 1


def test_models_take_the_grid_of_an_image(logic, scene):
    first, second = nodes.model(scene, nodes.cube()), nodes.model(scene, nodes.cube())
    nodes.put_under(second, shift(z=2))
    grey = volume(scene, np.random.default_rng(0).random(A.shape), kind=SCALAR)
    assert logic.measure(first, second, image=grey)[0]["kappa"] == pytest.approx(0.7968, abs=5e-5)


def test_planar_contours_need_no_slicerrt(logic, scene):
    square = [(4.5, 4.5), (14.5, 4.5), (14.5, 14.5), (4.5, 14.5)]
    points, lines, contours = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    for z in range(5, 15):
        ids = [points.InsertNextPoint(x, y, z) for x, y in square]
        lines.InsertNextCell(5, [*ids, ids[0]])
    contours.SetPoints(points)
    contours.SetLines(lines)
    node, segment = scene.AddNewNodeByClass("vtkMRMLSegmentationNode"), slicer.vtkSegment()
    segment.SetName("Liver")
    segment.AddRepresentation("Planar contour", contours)
    node.GetSegmentation().SetSourceRepresentationName("Planar contour")
    node.GetSegmentation().AddSegment(segment)
    assert logic.measure(segmentation(scene, S), node)[0]["dice"] == pytest.approx(0.8)


@pytest.mark.parametrize("cropped", [False, True])
def test_kappa_counts_in_the_reference_geometry(logic, scene, cropped):
    (row,) = logic.measure(segmentation(scene, A, cropped=cropped), segmentation(scene, S, cropped=cropped))
    assert row["kappa"] == pytest.approx(0.7968, abs=5e-5)


def test_without_a_reference_geometry_kappa_is_unknown(logic, scene):
    both = [segmentation(scene, each, cropped=True) for each in (A, S)]
    for node in both:
        node.GetSegmentation().SetConversionParameter("Reference image geometry", "")
    (row,) = logic.measure(*both)
    assert math.isnan(row["kappa"])
    assert row["dice"] == pytest.approx(0.8)


def test_a_segment_on_one_slice_of_a_volume_is_not_a_2d_image(logic, scene):
    def mean_mm(shape):
        small, large = (box(0, each, each, shape=shape) for each in (np.s_[5:15], np.s_[3:17]))
        both = [segmentation(scene, each, cropped=True) for each in (small, large)]
        return logic.measure(*both)[0]["mean_distance_mm"]

    assert mean_mm((1, 20, 20)) == pytest.approx(2.0591, abs=5e-5)
    assert mean_mm((3, 20, 20)) == pytest.approx(0.5232, abs=5e-5)


@pytest.mark.parametrize("value", [np.uint8(1), np.uint8(255), np.float32(0.99995)])
def test_masks_may_be_scalar_volumes(logic, scene, value):
    (row,) = logic.measure(volume(scene, A, kind=SCALAR), volume(scene, S * value, kind=SCALAR))
    assert row["dice"] == pytest.approx(0.8)


def test_a_probability_map_needs_a_threshold(logic, scene):
    soft = volume(scene, S * 0.5 + np.random.default_rng(0).random(A.shape) * 0.4, name="soft", kind=SCALAR)
    with pytest.raises(InputError, match=r"soft.*threshold"):
        logic.measure(volume(scene, A), soft)
    assert logic.measure(volume(scene, A), soft, threshold=0.5)[0]["dice"] == pytest.approx(0.8)


def test_a_lost_header_is_refused_unless_a_transform_put_it_there(logic, scene):
    here, there = segmentation(scene, A), segmentation(scene, A, ijk_to_ras=shift(x=200))
    with pytest.raises(InputError, match="200 mm"):
        logic.measure(here, there)
    assert logic.measure(here, there, align="physical")[0]["dice"] == 0
    moved = segmentation(scene, A)
    nodes.put_under(moved, shift(x=200))
    assert logic.measure(here, moved)[0]["hausdorff_mm"] == 200


def test_spacing_follows_the_right_axis(logic, scene):
    thick = np.diag([1.0, 1, 3, 1])
    assert logic.measure(volume(scene, A, thick), segmentation(scene, S, None, thick))[0]["hausdorff_mm"] == 6


def test_names_and_ids_are_accepted_and_a_miss_lists_the_names(logic, scene):
    first, second = (segmentation(scene, each + 2 * (ISLAND - A), {1: "Liver", 2: "Cyst"}) for each in (A, S))
    assert logic.measure(first, second, "Segment_1", "Liver") == logic.measure(first, second, "Liver")
    with pytest.raises(InputError, match=r"Livr.*Liver, Cyst"):
        logic.measure(first, second, "Livr", "Liver")


def test_segments_pair_by_name_or_terminology_and_not_by_label(logic, scene):
    first = segmentation(scene, A + 2 * (ISLAND - A), {1: "Liver", 2: "Cyst"})
    second = segmentation(scene, 2 * A + (ISLAND - A), {1: "cyst", 2: "Leber"})
    for node, segment_id in ((first, "Segment_1"), (second, "Segment_2")):
        entry = "Terms~SCT^123037004^Anatomical Structure~SCT^10200004^Liver~^^~Regions~^^~^^"
        node.GetSegmentation().GetSegment(segment_id).SetTag("TerminologyEntry", entry)
    assert {row["segment"]: row["dice"] for row in logic.measure(first, second)} == {"Liver": 1, "Cyst": 1}


@pytest.mark.parametrize(
    ("table_name", "expected"), [("Organs", ["Liver", "2"]), ("GenericAnatomyColors", ["1", "2"]), (None, ["1", "2"])]
)
def test_only_a_real_colour_table_names_labels(logic, scene, table_name, expected):
    table = scene.GetNodeByID("vtkMRMLColorTableNodeLabels")
    if table_name:
        table = scene.AddNewNodeByClass("vtkMRMLColorTableNode", table_name)
        table.SetTypeToUser()
        table.SetNumberOfColors(2)
        table.SetColor(1, "Liver", 1, 0, 0, 1)
    labels = volume(scene, A + 2 * (ISLAND - A))
    labels.CreateDefaultDisplayNodes()
    labels.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
    assert [row["segment"] for row in logic.measure(labels, labels)] == expected


def test_every_form_of_an_empty_segment_is_missing(logic, scene):
    never_painted = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    never_painted.GetSegmentation().AddEmptySegment("id", "Liver")
    for empty in (never_painted, segmentation(scene, A, {7: "Liver"})):
        (row,) = logic.measure(segmentation(scene, A), empty)
        assert (row["status"], row["hausdorff_mm"]) == ("missing", math.inf)
        assert logic.measure(empty, empty)[0]["status"] == "both_empty"


def test_an_roi_is_kappas_region(logic, scene):
    first, second = segmentation(scene, A), segmentation(scene, S)
    region = nodes.roi(scene, (9.5, 9.5, 9.5), (20, 20, 20))
    # 8,000 voxels: Po = 7600/8000 and Pe = (1000² + 7000²)/8000².
    assert logic.measure(first, second, region=region)[0]["kappa"] == pytest.approx((0.95 - 50 / 64) / (14 / 64))
    region.SetSize(10, 10, 10)
    with pytest.raises(InputError, match=r"box.* cuts"):
        logic.measure(first, second, region=region)


def test_an_roi_follows_its_transform(logic, scene):
    region, full = nodes.roi(scene, (8.1, 0.3, 5.2), (4.3, 7.1, 5.7)), volume(scene, np.ones((20, 20, 20), np.uint8))
    nodes.put_under(region, turn(35))
    inside = sum(region.IsPointInROIWorld(point) for point in np.ndindex(20, 20, 20))
    assert 150 < inside == logic.measure(full, full, within=region)[0]["reference_volume_mm3"]
    scaled = nodes.roi(scene, (4.75, 4.75, 4.75), (2, 3, 4))
    nodes.put_under(scaled, np.diag([2.0, 2, 2, 1]))
    assert logic.measure(full, full, within=scaled)[0]["reference_volume_mm3"] == 4 * 6 * 8


def test_one_segment_restricts_the_comparison(logic, scene):
    slabs = segmentation(scene, 1 + box(np.s_[20:]), {1: "lower", 2: "upper"})
    first, second = segmentation(scene, A), segmentation(scene, ISLAND)
    assert logic.measure(first, second, within=(slabs, "lower"))[0]["dice"] == 1
    assert logic.measure(first, second, within=slabs)[0]["dice"] == pytest.approx(2000 / 2048)
    with pytest.raises(InputError, match="lower, upper"):
        logic.measure(first, second, within=(slabs, "middle"))


def test_nodes_mix_with_files_and_arrays(logic, scene, tmp_path):
    node, storage = volume(scene, S), scene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    storage.SetFileName(str(tmp_path / "s.nii.gz"))
    assert storage.WriteData(node)
    assert logic.measure(segmentation(scene, A), tmp_path / "s.nii.gz")[0]["dice"] == pytest.approx(0.8)
    assert logic.measure(A, node, spacing=(1, 1, 1))[0]["dice"] == pytest.approx(0.8)


@given(st.integers(0, 2**32), st.tuples(*[st.integers(-30, 30)] * 3), st.floats(0, 360))
def test_extents_and_orientation_do_not_change_the_measures(seed, start, degrees):
    random, logic = np.random.default_rng(seed), SegmentCompareLogic(slicer.vtkMRMLScene())
    arrays, spacing = (random.random((2, 5, 6, 7)) < 0.3).astype(np.uint8), random.uniform(0.5, 3, 3)
    ijk_to_ras, both = shift(3, -7, 11) @ turn(degrees) @ np.diag([*spacing[::-1], 1]), []
    for array, first in zip(arrays, (start, (0, 0, 0)), strict=True):
        both.append(logic.scene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
        geometry = array, ijk_to_ras @ shift(*np.negative(first)), first
        nodes.set_reference_geometry(both[-1], *geometry)
        nodes.add_layer(both[-1], nodes.image(*geometry), {1: "1"})
    (row,), (expected,) = logic.measure(*both), compare(*arrays, spacing=spacing).rows()
    for name in ("dice", "kappa", "hausdorff_mm", "mean_distance_mm", "test_volume_mm3"):
        assert row[name] == pytest.approx(expected[name])


def test_slicers_reader_and_ours_agree_on_real_files(logic, scene, data):
    contours = data / "contours"
    for paths in (
        [data / "slicer" / "Segmentation.seg.nrrd", data / "slicer" / "SegmentationOverlapping.seg.nrrd"],
        [contours / "EclipseProstate_Rectum.seg.vtm", contours / "EclipseProstate_Expanded_5_5_5_Rectum.seg.nrrd"],
    ):
        labels = {"Rectum": "Expanded_5_5_5_Rectum"}
        rows = logic.measure(*(nodes.loaded(scene, path) for path in paths), labels=labels)
        for row, expected in zip(rows, compare(*paths, labels=labels).rows(), strict=True):
            for name in ("segment", "status", "dice", "kappa", "hausdorff_mm"):
                assert row[name] == pytest.approx(expected[name], nan_ok=True)
    assert row["dice"] == pytest.approx(0.542084, rel=1e-3)  # SlicerRT's published figure


def test_slicerrts_percentages_count_in_the_labelmaps_extents(logic, scene):
    both = [segmentation(scene, each, cropped=True) for each in (A, S)]
    assert logic.measure(*both, convention="slicerrt")[0]["true_positives_percent"] == pytest.approx(100 * 800 / 1200)
