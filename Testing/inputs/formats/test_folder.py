import numpy as np
import SimpleITK as sitk

from segment_comparison.inputs.sources import files_of
from support.reading import counts, itk_image, read, refusal, two_labels


def write(path, label, value=1):
    sitk.WriteImage(itk_image((two_labels() == label) * np.uint8(value)), path)


def test_segments_are_named_after_their_files(tmp_path):
    write(tmp_path / "liver.nii.gz", 1)
    write(tmp_path / "kidney_left.seg.nrrd", 7, 255)
    write(tmp_path / "brain.mha", 99)
    (tmp_path / "._liver.nii.gz").write_text("left by macOS")
    (tmp_path / "statistics.json").write_text("{}")
    segmentation = read(tmp_path)
    assert counts(segmentation) == {"brain": 0, "kidney_left": 8, "liver": 90}
    assert (segmentation.source, segmentation.grid.shape) == (tmp_path.name, (6, 9, 11))
    assert tmp_path / "liver.nii.gz" in files_of(tmp_path)


def test_cropped_files_give_no_full_grid(tmp_path):
    image = itk_image(two_labels())
    sitk.WriteImage((image == 1)[3:, :, :4], tmp_path / "a.nrrd")
    sitk.WriteImage((image == 7)[:4], tmp_path / "b.nrrd")
    assert (counts(read(tmp_path)), read(tmp_path).grid) == ({"a": 90, "b": 8}, None)


def test_a_folder_of_cases_or_of_doubles_is_refused(tmp_path):
    write(tmp_path / "case1.nii", 1)
    sitk.WriteImage(itk_image(two_labels()), tmp_path / "case2.nii")
    assert "use batch" in refusal(tmp_path)
    sitk.WriteImage(itk_image(two_labels(), oblique=False) == 1, tmp_path / "case2.nii")
    assert "different grids" in refusal(tmp_path)
    write(tmp_path / "case1.nrrd", 1)
    assert "keep one" in refusal(tmp_path)
