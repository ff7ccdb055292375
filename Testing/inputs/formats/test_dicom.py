import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from segment_comparison import compare
from segment_comparison.inputs.sources import files_of
from support.contours import square
from support.dicom_files import ct_series, rtstruct, save, save_series, seg
from support.reading import assert_same_points, centres, counts, itk_centres, itk_image, read, refusal, two_labels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:highdicom")
LABELS = np.minimum(two_labels(), 2)
IMAGE = itk_image(LABELS, oblique=False)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("omit", [True, False])
def test_every_kind_of_seg_lies_on_its_ct(tmp_path, kind, omit):
    series = ct_series()
    segmentation = read(save(seg(series, LABELS, kind, omit_empty_frames=omit), tmp_path / "1.2.3"))
    assert [(s.name, s.label, s.code) for s in segmentation.segments] == [
        ("Liver", 1, "SCT:10200004"),
        ("Lesion", 2, None),
    ]
    for segment in segmentation.segments:
        assert_same_points(centres(segment), itk_centres(IMAGE, segment.label))
    assert segmentation.frame_of_reference == series[0].FrameOfReferenceUID
    assert (segmentation.grid and segmentation.grid.shape) == (None if omit else (6, 9, 11))


def test_overlapping_far_apart_and_compressed_frames(tmp_path):
    masks = np.zeros((6, 9, 11, 2), np.uint8)
    masks[[0, 5], 1:3, 1:4] = 1
    dataset = seg(ct_series(), masks, "FRACTIONAL", transfer_syntax_uid=pydicom.uid.RLELossless)
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.pop("SpacingBetweenSlices", None)
    segmentation = read(save(dataset, tmp_path / "a.dcm"))
    assert counts(segmentation) == {"Liver": 12, "Lesion": 12}
    assert abs(np.linalg.det(segmentation.segments[0].shape.affine)) == pytest.approx(0.5 * 0.75 * 2.5)


def test_a_fractional_seg_needs_a_threshold(tmp_path):
    probabilities = np.choose(LABELS, [0, 0.8, 0.3])
    path = save(seg(ct_series(), probabilities, "FRACTIONAL", names=["Liver"]), tmp_path / "a.dcm")
    assert "--threshold" in refusal(path)
    assert [counts(read(path, threshold=threshold)) for threshold in (0.5, 0.25)] == [{"Liver": 90}, {"Liver": 98}]


def test_nifti_cropped_seg_nrrd_and_dicom_seg_give_the_same_measures(tmp_path):
    series = ct_series()
    save_series(series, tmp_path / "ct")
    geometry = "-0.5;0;0;-10;0;-0.75;0;20;0;0;2.5;30;0;0;0;1;0;10;0;8;0;5;"
    for name, mask in (("a", LABELS == 1), ("b", np.roll(LABELS, (1, 1), (0, 2)) == 1)):
        image = itk_image(mask.astype(np.uint8), oblique=False)
        sitk.WriteImage(image, tmp_path / f"{name}.nii.gz")
        save(seg(series, mask, names=["Liver"]), tmp_path / f"{name}.dcm")
        cropped = image[3:10, 2:7, 1:5]
        for key, value in {"ID": "Segment_1", "Name": "Liver", "LabelValue": "1", "Layer": "0"}.items():
            cropped.SetMetaData(f"Segment0_{key}", value)
        cropped.SetMetaData("Segmentation_ConversionParameters", f"Reference image geometry|{geometry}|")
        sitk.WriteImage(cropped, tmp_path / f"{name}.seg.nrrd")
    pairs = [(".nii.gz", ".nii.gz"), (".seg.nrrd", ".seg.nrrd"), (".dcm", ".dcm"), (".dcm", ".seg.nrrd")]
    rows = [compare(tmp_path / f"a{first}", tmp_path / f"b{second}").rows()[0] for first, second in pairs]
    # 90 voxels each, of which 2 × 5 × 5 are shared, among 594.
    chance = (90**2 + 504**2) / 594**2
    assert (rows[0]["dice"], rows[0]["kappa"]) == pytest.approx((50 / 90, (514 / 594 - chance) / (1 - chance)))
    measures = {name: value for name, value in rows[0].items() if isinstance(value, float)}
    for row in rows[1:]:
        assert {name: row[name] for name in measures} == pytest.approx(measures, nan_ok=True)


def ring(series):
    outlines = [
        square(low, high, z) + np.array([10, -20, 0]) for z in (32.5, 35) for low, high in ((0.3, 4.1), (1.3, 2.8))
    ]
    return rtstruct(series, {"Ring": outlines, "Isocentre": [[(0, 0, 0)]], "Not drawn": []})


def test_an_rtstruct_gives_contours_in_ras(tmp_path):
    series = ct_series()
    segmentation = read(save(ring(series), tmp_path / "rs.dcm"))
    drawn, empty = segmentation.segments
    assert (drawn.name, drawn.color, empty.name, bool(empty.shape)) == ("Ring", (1, 0, 0.2), "Not drawn", False)
    assert drawn.shape.slices.faces_mm.tolist() == [[31.25, 33.75]] * 2 + [[33.75, 36.25]] * 2
    assert drawn.shape.polygons_mm[0][0] == pytest.approx([-10.3, 19.7, 32.5])
    assert (segmentation.grid, segmentation.frame_of_reference) == (None, series[0].FrameOfReferenceUID)


def test_an_rtstruct_keeps_its_hole_on_the_other_grid(tmp_path):
    mask = np.zeros((6, 9, 11), np.uint8)
    mask[1:3, 1:6, 1:9] = 1
    mask[1:3, 2:4, 3:6] = 0
    path = save(ring(ct_series()), tmp_path / "rs.dcm")
    assert compare(path, itk_image(mask, oblique=False), "Ring", 1).rows()[0]["dice"] == 1


@pytest.mark.parametrize("place", ["case", "case/ct", "elsewhere"])
def test_the_ct_is_found_beside_the_file_or_named(tmp_path, place):
    series = ct_series(tilt_mm=0.5)
    path, folder = save(ring(series), tmp_path / "case/rs.dcm"), save_series(series, tmp_path / place)
    save(ct_series()[0], folder / "other series.dcm")
    expected = read(IMAGE).grid.affine + np.outer([0, -0.5, 0, 0], [1, 0, 0, 0])
    for image in [folder, folder / "IM0.0"] if place == "elsewhere" else [None]:
        grid = read(path, image=image).grid
        assert grid.shape == (6, 9, 11)
        np.testing.assert_allclose(grid.affine, expected, atol=1e-9)
    if place != "elsewhere":
        assert read(path.parent).grid.shape == (6, 9, 11)
        assert len(files_of(path)) == 7


def test_part_of_a_ct_is_not_taken_for_the_image(tmp_path):
    series = ct_series()
    path = save(ring(series), tmp_path / "rs.dcm")
    save_series(series[2:], tmp_path / "ct")
    assert read(path).grid is None
    assert "incomplete" in read(path).notes[0]


def test_other_frames_of_reference_and_images_are_refused(tmp_path):
    first, second = (save(ring(ct_series()), tmp_path / name) for name in ("a.dcm", "b.dcm"))
    folder = save_series(ct_series(), tmp_path / "ct")
    assert "frames of reference" in refusal(first, image=folder)
    with pytest.raises(ValueError, match="frames of reference"):
        compare(first, second)
    assert "no segmentation" in refusal(folder)
    assert "CT object" in refusal(folder / "IM0.0")


def test_shifted_slices_and_huge_frames_are_refused(tmp_path):
    dataset = seg(ct_series(), LABELS)
    dataset.PerFrameFunctionalGroupsSequence[1].PlanePositionSequence[0].ImagePositionPatient[0] += 0.9
    assert "shifted against each other" in refusal(save(dataset, tmp_path / "a.dcm"))
    dataset = seg(ct_series(), LABELS)
    dataset.Rows = dataset.Columns = 60000
    assert "past the limit" in refusal(save(dataset, tmp_path / "a.dcm"))


@pytest.mark.parametrize("kind", ["RTSTRUCT", "undefined lengths", "BINARY", "LABELMAP"])
def test_a_cut_object_is_refused_quietly(tmp_path, kind, capfd, recwarn):
    dataset = seg(ct_series(), LABELS, kind) if kind in ("BINARY", "LABELMAP") else ring(ct_series())
    for element in dataset.iterall() if kind == "undefined lengths" else ():
        element.is_undefined_length = element.VR == "SQ"
    path = save(dataset, tmp_path / "a.dcm")
    whole = path.read_bytes()
    recwarn.clear()
    for length in range(1, len(whole) - 8, len(whole) // 60):
        path.write_bytes(whole[:length])
        assert "truncated or damaged" in refusal(path)
    assert (capfd.readouterr(), recwarn.list) == (("", ""), [])


@pytest.mark.parametrize(
    ("dicom", "twin"), [("liver.dcm", "liver_seg.nrrd"), ("sparse-labelmap-ppv5.dcm", "sparse_labelmap_ppv5_seg.nrrd")]
)
def test_public_segs_equal_their_twins(data, dicom, twin):
    row = compare(data / "dicom-seg" / dicom, data / "dicom-seg" / twin, "Liver", 1).rows()[0]
    assert (row["dice"], row["hausdorff_mm"]) == (1, 0)


@pytest.mark.parametrize("name", ["seg_image_ct_binary_overlap.dcm", "seg_image_ct_true_fractional.dcm"])
def test_public_segs_agree_with_highdicom(data, name):
    path = data / "dicom-seg" / name
    volume = pytest.importorskip("highdicom").seg.segread(path).get_volume()
    for number, segment in enumerate(read(path, threshold=0.5).segments):
        expected = volume.map_indices_to_reference(np.argwhere(volume.array[..., number] >= 0.5))
        assert_same_points(centres(segment), expected * (-1, -1, 1))


def test_the_public_rtstruct_matches_its_mask(data):
    assert read(data / "rtstruct/structures.dcm").grid.shape == (60, 201, 204)
    assert compare(data / "rtstruct/structures.dcm", data / "rtstruct/mask.nii.gz").rows()[0]["dice"] >= 0.99


def test_an_rtstruct_and_slicers_copy_hold_the_same_contours(data):
    ours = {segment.name: segment for segment in read(data / "contours/EclipseProstate_RTSTRUCT.dcm").segments}
    for theirs in read(data / "contours/EclipseProstate_Structures.seg.vtm").segments:
        assert_same_points(ours[theirs.name].shape.hull_mm, theirs.shape.hull_mm)
