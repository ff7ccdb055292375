import numpy as np
import pytest

pytest.importorskip("slicer")


from support import nodes
from support.contours import UNEVEN, circle, square


@pytest.mark.parametrize("slice_mm", [None, 1, 3])
def test_uneven_slices_give_a_solid_whatever_the_reference_geometry(logic, scene, slice_mm):
    node = nodes.contours(scene, Square=[square(4.5, 34.5, z) for z in UNEVEN[1:-1]])
    if slice_mm:
        nodes.set_reference_geometry(node, np.zeros((60, 40, 40), np.uint8), np.diag([1, 1, slice_mm, 1]))
    solid = nodes.volume(scene, nodes.box(*np.s_[2:53, 5:35, 5:35], shape=(56, 40, 40)))
    (row,) = logic.measure(node, solid, align="physical")
    assert (row["dice"], row["reference_volume_mm3"]) == (1, pytest.approx(45_900))


def test_one_chosen_segment_is_as_thick_as_among_all(logic, scene):
    node = nodes.contours(scene, Lesion=[square(0, 10, 6)], Body=[square(-9, 19, z) for z in range(0, 12, 3)])
    assert logic.measure(node, node, "Lesion", "Lesion")[0]["test_volume_mm3"] == pytest.approx(300)


def test_lone_contours_take_the_slices_of_the_other_input(logic, scene):
    node = nodes.contours(scene, Lesions=[square(4.5, 14.5, z) for z in (3, 48)])
    lesions = nodes.volume(scene, nodes.box(*np.s_[[1, 16], 5:15, 5:15]), np.diag([1, 1, 3, 1]))
    assert logic.measure(node, lesions)[0]["dice"] == 1


def test_two_nodes_of_contours_are_measured_by_area_and_can_be_shown(logic, scene):
    inner, outer = ([circle(radius, z) for z in range(0, 30, 3)] for radius in (20, 23))
    result = logic.compare(
        nodes.contours(scene, Cylinder=inner + inner), nodes.contours(scene, Cylinder=outer), side="test"
    )
    (row,) = result.rows()
    assert (row["mean_distance_mm"], row["surface_dice"]) == pytest.approx((1.752, 0.434), rel=0.03)
    shown = nodes.distances(result.modelNode)
    assert (shown.min(), shown.max()) == pytest.approx((0, 3), abs=1e-3)
    difference = logic.showDifference(result)
    agreed, missed, extra = (
        nodes.voxel_count(difference, each) for each in difference.GetSegmentation().GetSegmentIDs()
    )
    assert (missed, extra / agreed) == (0, pytest.approx(129 / 400, rel=0.01))
