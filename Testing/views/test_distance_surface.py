import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import cdist

from segment_comparison import compare
from segment_comparison.errors import InputError
from segment_comparison.views.colours import DIVERGING
from segment_comparison.views.distance_surface import distance_surface
from support.view_cases import SHEARED, TURNED, ball, box, bump_and_notch, comparison_of, comparisons, octahedron


def enclosed_volume(surface):
    first, second, third = (surface.vertices_mm - surface.vertices_mm[0])[surface.faces.T]
    return np.vdot(first, np.cross(second, third)) / 6


@given(comparisons())
def test_vertices_show_the_tables_distances_and_its_extreme(comparison):
    for side, distribution in (("reference", comparison.from_reference), ("test", comparison.from_test)):
        surface = distance_surface(comparison, side)
        assert np.abs(surface.distances_mm).max() == distribution.max_mm
        assert np.isin(surface.distances_mm, comparison.signed_mm(side)).all()
        assert np.isfinite(surface.vertices_mm).all() and np.isfinite(surface.normals).all()
        assert np.array_equal(np.unique(surface.faces), np.arange(len(surface.vertices_mm)))


@given(comparisons(("standard", "deepmind")))
def test_each_vertex_lies_beside_a_sample_with_its_distance(comparison):
    surface, to_index = distance_surface(comparison, "test"), np.linalg.inv(comparison.lattice.affine[:3, :3]).T
    gaps = cdist(surface.vertices_mm @ to_index, comparison.directed["test"].points_mm @ to_index, "chebyshev")
    same = surface.distances_mm[:, None] == comparison.signed_mm("test")
    assert np.where(same, gaps, np.inf).min(axis=1).max() < (1 if comparison.lattice.flat_axis is None else 2)


def test_a_missed_lobe_shows_by_default_and_is_negative():
    cube, changed = bump_and_notch()
    surface = distance_surface(comparison_of(cube | changed, cube))
    assert (surface.side, surface.distances_mm.min(), surface.range_mm) == ("reference", -6, (-6, 6))
    assert surface.vertices_mm[surface.distances_mm == -6, 2].min() > 28
    unsigned = distance_surface(comparison_of(cube | changed, cube), signed=False)
    assert (unsigned.distances_mm.min(), unsigned.range_mm, unsigned.legend) == (0, (0, 6), "Distance (mm)")


@pytest.mark.parametrize("affine", [np.eye(4), TURNED, SHEARED])
def test_a_ball_keeps_its_volume_and_faces_outwards(affine):
    mask = ball((24, 24, 24), 10)
    surface = distance_surface(comparison_of(mask, mask, affine))
    assert enclosed_volume(surface) == pytest.approx(mask.sum() * abs(np.linalg.det(affine)), rel=0.01)
    assert (np.einsum("ij,ij->i", surface.normals, surface.vertices_mm - surface.vertices_mm.mean(axis=0)) > 0).all()


def test_a_ball_is_round_and_no_staircase():
    mask = ball((24, 24, 24), 10)
    surface = distance_surface(comparison_of(mask, mask))
    first, second, third = surface.vertices_mm[surface.faces.T]
    assert np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2 == pytest.approx(400 * np.pi, 0.03)


@pytest.mark.parametrize("part", [np.s_[3, 3, 3], np.s_[3, 1:15, 1:15], np.s_[3, 3, 1:15], np.s_[2:4, 2:4, 2:4]])
def test_small_and_thin_parts_stay_visible(part):
    mask = box((8, 16, 16), *part)
    surface = distance_surface(comparison_of(mask, mask))
    assert enclosed_volume(surface) == pytest.approx(mask.sum(), rel=0.25)
    assert (np.einsum("ij,ij->i", surface.normals, surface.vertices_mm - surface.vertices_mm.mean(axis=0)) > 0).all()


def test_a_contour_is_a_band_that_faces_the_viewer():
    surface = distance_surface(comparison_of(ball((20, 20, 1), 6), ball((20, 20, 1), 8)))
    assert np.array_equal(surface.normals, surface.vertices_mm * (0, 0, 2))


def test_an_open_border_has_no_cap():
    slabs = [box((3, 8, 8), *np.s_[:, 2:end, 2:6]) for end in (6, 7)]
    closed, opened = (distance_surface(comparison_of(*slabs, border=b), "reference") for b in ("closed", "open"))
    assert (len(opened.faces), len(closed.faces)) == (2 * 3 * 16, 2 * (3 * 16 + 2 * 16))


def test_a_mesh_shows_its_farthest_point_and_faces_outwards_whatever_its_winding():
    inside_out = octahedron((-8, 8, 13))
    surface = distance_surface(compare(octahedron((8, 8, 8)), inside_out).comparison())
    assert surface.distances_mm.max() == pytest.approx(5, abs=2e-3)
    assert np.abs(surface.vertices_mm[surface.distances_mm.argmax()]) == pytest.approx((0, 0, 13))
    assert enclosed_volume(surface) == pytest.approx(4 / 3 * 8 * 8 * 13)


def test_refusals_name_the_cause():
    cube, changed = bump_and_notch()
    with pytest.raises(InputError, match="use reference or test"):
        distance_surface(comparison_of(cube, changed), "left")
    with pytest.raises(InputError, match=r"organ has no surface distances.*missing"):
        distance_surface(comparison_of(cube, np.zeros_like(cube)))


def test_under_segmentation_is_blue_and_over_segmentation_red():
    under, none, over, beyond = DIVERGING.rgb(np.array([-2.0, 0, 2, 9]), (-2, 2)).astype(int)
    assert (under.argmax(), over.argmax(), beyond.tolist()) == (2, 0, over.tolist())
    assert none.min() > 220 and np.ptp(none) < 10
