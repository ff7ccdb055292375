import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segment_comparison import compare
from segment_comparison.errors import Cancelled
from segment_comparison.geometry.segmentation import Pair
from segment_comparison.geometry.surfaces.corners import cell_areas_mm2
from segment_comparison.inputs.sources import from_label_array
from segment_comparison.measures.aligned import Aligned
from segment_comparison.measures.catalogue import measures_for
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.protocol.protocol import Protocol
from support import oracle
from support.boxes import CUBE, EMPTY, GROWN, WITH_ISLAND, compared, filled, only_row
from support.random_masks import affine, labels, seeds, shapes, solid_shapes, spacings


def test_hd95_differs_between_tools():
    rows = compared(CUBE, WITH_ISLAND, convention="all").rows()
    assert [row["convention"] for row in rows] == list(CONVENTIONS)
    assert [row["hausdorff95_mm"] for row in rows[:3]] == [17, 8.5, 0]
    assert [row["hausdorff_mm"] for row in rows] == pytest.approx([18] * 5)


def test_conventions_with_the_same_surfaces_share_their_distances():
    standard, slicerrt, medpy, deepmind, _ = compared(CUBE, GROWN, convention="all").comparisons
    assert standard.directed["test"] is slicerrt.directed["test"] is medpy.directed["test"]
    assert deepmind.directed["test"] is not standard.directed["test"]


def test_no_convention_rewards_an_empty_mask():
    for reference, test, status in ((CUBE, EMPTY, "missing"), (EMPTY, CUBE, "extra")):
        for row in compared(reference, test, convention="all").rows():
            assert (row["status"], row["dice"], row["surface_dice"]) == (status, 0, 0)
            assert row["hausdorff_mm"] == row["hausdorff95_mm"] == row["mean_distance_mm"] == math.inf


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(("part", "border"), [(np.s_[:], "closed"), (np.s_[6:9], "open"), (8, "closed")])
def test_over_segmentation_is_positive_on_both_surfaces(convention, part, border):
    for reference, test, sign in ((CUBE, GROWN, 1), (GROWN, CUBE, -1)):
        comparison = compared(reference[part], test[part], convention=convention, border=border).comparison()
        for side in ("reference", "test"):
            assert (sign * comparison.signed_mm(side)).min() == pytest.approx(2)


@given(shapes, spacings, seeds)
def test_slicerrt_and_medpy_combine_the_directions_in_their_own_ways(shape, spacing, seed):
    masks = [labels(shape, seed + side) > 0 for side in range(2)]
    if not all(mask.any() for mask in masks):
        return
    surfaces = [oracle.surface_indices(mask) for mask in masks]
    both = [np.sort(oracle.nearest_mm(*pair, np.diag(spacing))) for pair in (surfaces, surfaces[::-1])]
    slicerrt, medpy = (only_row(*masks, spacing=spacing, convention=name) for name in ("slicerrt", "medpy"))
    assert slicerrt["hausdorff95_mm"] == pytest.approx(np.mean([d[max(len(d) * 19 // 20 - 1, 0)] for d in both]))
    assert slicerrt["mean_distance_mm"] == pytest.approx(np.mean([d.mean() for d in both]))
    assert medpy["hausdorff95_mm"] == pytest.approx(np.percentile(np.concatenate(both), 95))


def test_slicerrt_resamples_onto_the_test_grid():
    fine = from_label_array(filled(np.s_[3:7, 3:9, 3:9], shape=(12, 12, 12)), np.eye(4), "fine")
    every_third = np.diag([3.0, 3, 3, 1])
    every_third[:3, 3] = 1
    coarse = from_label_array(filled(np.s_[1, 1:3, 1:3], shape=(4, 4, 4)), every_third, "coarse")
    (onto_coarse,), (onto_fine,) = (
        compare(*pair, convention="slicerrt").rows() for pair in ((fine, coarse), (coarse, fine))
    )
    assert (onto_coarse["dice"], onto_fine["dice"]) == (1, pytest.approx(2 * 108 / (108 + 144)))
    assert (onto_coarse["reference_volume_cc"], onto_coarse["reference_volume_mm3"]) == pytest.approx((0.108, 144))


def test_slicerrt_tables():
    row = only_row(CUBE, GROWN, convention="slicerrt")
    shares = [row[f"{truth}_{kind}_percent"] for truth in ("true", "false") for kind in ("positives", "negatives")]
    assert shares == pytest.approx(np.array([1000, 64000 - 2744, 1744, 0]) / 640)
    assert (row["reference_volume_cc"], row["test_volume_cc"]) == pytest.approx((1, 2.744))
    assert [abs(row[f"test_center_{axis}_mm"]) for axis in "ras"] == pytest.approx([9.5] * 3)


def area_mm2(mask, **options):
    return compared(mask, mask, convention="deepmind", **options).comparison().from_reference.weight


def test_corner_areas_are_those_of_a_cube_with_bevelled_edges():
    assert area_mm2(CUBE) == pytest.approx(6 * 81 + 12 * 9 * 0.5**0.5 + 8 * 3**0.5 / 8)
    assert area_mm2(CUBE[10]) == pytest.approx(4 * 9 + 4 * 0.5**0.5)


def test_cut_faces_have_no_corner_area():
    perimeter_mm = 4 * 9 + 4 * 0.5**0.5
    assert area_mm2(CUBE[6:12], border="open") == pytest.approx(6 * perimeter_mm)
    assert area_mm2(CUBE, within=filled(np.s_[8])) == pytest.approx(perimeter_mm)


@given(spacings, seeds)
def test_corner_areas_do_not_depend_on_how_the_image_is_stored(spacing, seed):
    mask, order = labels((7, 8, 9), seed) | filled(np.s_[0, 0, 0], shape=(7, 8, 9)), [2, 0, 1]
    turned = area_mm2(mask.transpose(order)[::-1].copy(), spacing=np.take(spacing, order))
    assert turned == pytest.approx(area_mm2(mask, spacing=spacing))
    assert cell_areas_mm2(affine(spacing, seed)) == pytest.approx(cell_areas_mm2(np.diag([*spacing, 1])))


def test_the_area_table_is_that_of_surface_distance():
    tables = pytest.importorskip("surface_distance.lookup_tables")
    theirs = tables.create_table_neighbour_code_to_surface_area((0.7, 1.3, 2.9))
    bits_reversed = [int(f"{code:08b}"[::-1], 2) for code in range(256)]
    assert cell_areas_mm2(np.diag([0.7, 1.3, 2.9, 1])) == pytest.approx(theirs[bits_reversed], abs=1e-12)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(solid_shapes | st.tuples(st.integers(2, 40), st.integers(2, 40)), spacings, seeds)
def test_deepmind_equals_surface_distance(shape, spacing, seed):
    peer = pytest.importorskip("surface_distance")
    masks = [labels((1, *shape)[-3:], seed + side).reshape(shape) > 0 for side in range(2)]
    if not all(mask.any() for mask in masks):
        return
    spacing = spacing[: len(shape)]
    row, theirs = (
        only_row(*masks, spacing=spacing, convention="deepmind"),
        peer.compute_surface_distances(*masks, spacing),
    )
    assert row["hausdorff95_mm"] == pytest.approx(peer.compute_robust_hausdorff(theirs, 95 - 1e-10))
    assert row["surface_dice"] == pytest.approx(peer.compute_surface_dice_at_tolerance(theirs, 2 + 1e-9))
    means = row["mean_reference_to_test_mm"], row["mean_test_to_reference_mm"]
    assert means == pytest.approx(peer.compute_average_surface_distance(theirs))


def test_many_pairs_report_progress_and_can_be_cancelled():
    many = np.arange(1, 601, dtype=np.uint16).reshape(6, 10, 10)
    reports = []
    compared(many, many, progress=lambda *report: reports.append(report))
    assert reports[0] == (0, 600) and reports[-1] == (600, 600) and len(set(reports)) > 2

    def cancel(done, total):
        if 0 < done < total:
            raise Cancelled

    with pytest.raises(Cancelled):
        compared(many, many, progress=cancel)


def test_a_case_can_be_sent_to_a_worker():
    inputs = [from_label_array(each[2:18:4, :20, :20], np.eye(4), "mask") for each in (CUBE, GROWN)]
    job = *inputs, [Pair("1", *(each.segments[0] for each in inputs))]
    case, measures = Aligned(inputs, Protocol("all")), measures_for(Protocol("all"))
    here = [[measure.value(each) for measure in measures] for each in case.compare(*job)]
    case, job = pickle.loads(pickle.dumps((case, job)))
    assert [[measure.value(each) for measure in measures] for each in case.compare(*job)] == here
