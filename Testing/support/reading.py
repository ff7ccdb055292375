"""Reading inputs in tests, and what was read in a form that does not depend on the axis order."""

import numpy as np
import pytest
import SimpleITK as sitk

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import apply
from segment_comparison.geometry.voxels.runs import to_indices
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation


def read(source, **options):
    return read_segmentation(source, ReadOptions(**options))


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        read(source, **options)
    return str(caught.value)


def two_labels(dtype=np.uint8):
    """A [k, j, i] array with no symmetry."""
    array = np.zeros((6, 9, 11), dtype)
    array[1:4, 2:7, 3:9] = 1
    array[3:5, 1:3, 0:2] = 7
    return array


def itk_image(array, oblique=True):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing((0.5, 0.75, 2.5))
    image.SetOrigin((10, -20, 30))
    if oblique:
        image.SetDirection(sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix())
    return image


def centres(segment):
    """Where a segment's voxels lie, in RAS."""
    return apply(segment.shape.affine, to_indices(segment.shape.runs.keys()).T)


def itk_centres(image, label):
    indices = np.argwhere(sitk.GetArrayViewFromImage(image) == label)[:, ::-1]
    return np.array([image.TransformIndexToPhysicalPoint(index.tolist()) for index in indices]) * (-1, -1, 1)


def assert_same_points(first, second, atol=1e-3):
    from scipy.spatial import KDTree

    assert len(first) == len(second)
    assert KDTree(first).query(second)[0].max() < atol


def assert_like_itk(segmentation, image):
    array = sitk.GetArrayViewFromImage(image)
    assert segmentation.grid.shape == array.shape
    assert [segment.label for segment in segmentation.segments] == np.unique(array[array != 0]).tolist()
    for segment in segmentation.segments:
        assert_same_points(centres(segment), itk_centres(image, segment.label))


def counts(segmentation):
    return {segment.name or segment.label: segment.shape.runs.count for segment in segmentation.segments}


def with_caret_names(path, names, array=None):
    """A NIfTI file whose extension names its labels, as TotalSegmentator's single file does."""
    nibabel = pytest.importorskip("nibabel")
    labels = "".join(f'<Label Key="{key}" Alpha="1"><![CDATA[{name}]]></Label>\n' for key, name in names.items())
    xml = f"<CaretExtension><VolumeInformation><LabelTable>{labels}</LabelTable></VolumeInformation></CaretExtension>"
    image = nibabel.Nifti1Image((two_labels() if array is None else array).T, np.eye(4))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml.encode()))
    nibabel.save(image, path)
    return path
