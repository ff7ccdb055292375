import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from segment_comparison.inputs.read_options import ReadOptions
from support.reading import assert_like_itk, assert_same_points, centres, counts, itk_image, read, refusal, two_labels


@given(
    arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=5), elements=st.integers(0, 3)),
    st.sampled_from(["u1", "i1", ">i2", "u8", "f2", "f4", ">f8"]),
    st.permutations(range(3)),
    st.sampled_from([1, -1, 2]),
)
def test_any_type_order_and_stride_gives_the_same_voxels(base, dtype, order, step):
    array = base.astype(dtype).transpose(order)[:, ::step]
    segmentation = read(array, spacing=(3, 2, 1))
    assert segmentation.grid.shape == array.shape
    assert [segment.label for segment in segmentation.segments] == sorted(set(array.ravel().tolist()) - {0})
    for segment in segmentation.segments:
        assert_same_points(centres(segment), (np.argwhere(array == segment.label) * (3, 2, 1))[:, ::-1])


def test_a_2d_array_is_one_slice():
    segmentation = read(np.eye(3, 4, dtype=bool), spacing=(2, 0.5))
    assert segmentation.grid.shape == (1, 3, 4)
    assert_same_points(centres(segmentation.segments[0]), [(0, 0, 0), (-0.5, -2, 0), (-1, -4, 0)])


@pytest.mark.parametrize("spacing", [None, (1, 1), (1, 0, 1), (1, -1, 1), (1, np.nan, 1), "wide", (1, 1, None)])
def test_spacing_is_required_and_checked(spacing):
    assert "spacing" in refusal(two_labels(), spacing=spacing)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((2, 2, 2, 2)), "2D or 3D"),
        (np.zeros((0, 2, 2)), "no voxels"),
        (np.zeros((2, 2, 2), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (2048, 2048, 2048)), "past the limit"),
        (sitk.Image((2, 2, 2), sitk.sitkVectorUInt8, 3), "several channels"),
        (None, "NoneType"),
        ("", "not a path"),
    ],
)
def test_what_is_no_label_image_is_refused(source, cause):
    assert cause in refusal(source, spacing=(1, 1, 1))


@pytest.mark.parametrize("threshold", [0, -1, np.nan, "half", 300])
def test_a_bad_threshold_is_refused(threshold):
    with pytest.raises(ValueError, match="threshold"):
        ReadOptions(threshold=threshold)


def test_simpleitk_and_nibabel_images_keep_their_geometry(tmp_path):
    image = itk_image(two_labels())
    assert_like_itk(read(image), image)
    assert counts(read(image[:, :, 1])) == {1: 30}
    sitk.WriteImage(image, tmp_path / "a.nii")
    assert_like_itk(read(pytest.importorskip("nibabel").load(tmp_path / "a.nii")), image)
