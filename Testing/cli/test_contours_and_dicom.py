"""Structure sets and DICOM segmentations as planning systems write them, through the command line."""

import csv
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from segment_comparison.cli.main import main
from support.contours import UNEVEN, circle, square
from support.dicom_files import ct_series, dicom_object, item, rtstruct, save, save_series, seg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:highdicom")
TEN_SLICES = range(0, 30, 3)
AROUND = range(-6, 60, 3)
CENTRE = (40, 20)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row_of(*words):
    Path("rows.csv").unlink(missing_ok=True)
    assert main(["compare", *map(str, words), "--csv", "rows.csv"]) == 0
    with Path("rows.csv").open(encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    return {
        name: float(value) if value[:1].isdigit() and name.endswith(("dice", "_mm", "_mm3")) else value
        for name, value in row.items()
    }


def ct(heights):
    """60 mm wide and 90 mm high, from x = 10 and y = -20."""
    return ct_series((len(heights), 120, 120), heights=heights)


def mask(array, spacing, origin, name="mask.nii.gz"):
    image = sitk.GetImageFromArray(array.astype(np.uint8))
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    sitk.WriteImage(image, name)
    return name


def solid_square():
    """From 19.75 to 49.75 in x, 19.375 to 49.375 in y, and 1.5 to 52.5 in z."""
    return mask(np.pad(np.ones((51, 30, 30)), 2), (1, 1, 1), (18.25, 17.875, 0))


@pytest.mark.parametrize("ct_in", [None, "case/ct", "elsewhere"])
@pytest.mark.parametrize("kind", ["RTSTRUCT", "listing RTSTRUCT", "SEG", "whole SEG"])
def test_uneven_slices_give_a_solid(kind, ct_in):
    series = ct(UNEVEN)
    if "SEG" in kind:
        frames = np.zeros((len(UNEVEN), 120, 120), np.uint8)
        frames[1:-1, 53:93, 20:80] = 1
        dataset = seg(series, frames, names=["Square"], omit_empty_frames=kind == "SEG")
    else:
        outlines = [square(0, 30, z) + np.array([19.75, 19.375, 0]) for z in UNEVEN[1:-1]]
        dataset = rtstruct(series, {"Square": outlines}, lists_images=kind != "RTSTRUCT")
    if ct_in:
        save_series(series, Path(ct_in))
    image = ["--image", ct_in] if ct_in == "elsewhere" else []
    row = row_of(save(dataset, Path("case/a.dcm")), solid_square(), *image)
    assert (row["dice"], row["hausdorff_mm"]) == (1, 0)
    assert row["reference_volume_mm3"] == pytest.approx(45_900)


@pytest.mark.parametrize("evidence", ["ct", "body", "list"])
def test_a_slice_that_exists_and_was_not_drawn_on_stays_empty(evidence):
    series, structures = ct(AROUND), {"Nodes": [square(20, 30, z) for z in (0, 3, 6, 12, 15)]}
    if evidence == "ct":
        save_series(series, Path("ct"))
    elif evidence == "body":
        structures["Body"] = [square(15, 40, z) for z in AROUND]
    path = save(rtstruct(series, structures, lists_images=evidence == "list"), Path("a.dcm"))
    row = row_of(path, path)
    assert row["reference_volume_mm3"] == pytest.approx(5 * 300)
    assert "gap" not in row["notes"]


def test_omitted_frames_stay_empty_without_a_stated_spacing():
    frames = np.zeros((6, 9, 11), np.uint8)
    frames[[0, 1, 3, 4], 2:4, 2:4] = 1
    dataset = seg(ct_series(), frames, names=["Nodes"])
    dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].pop("SpacingBetweenSlices", None)
    path = save(dataset, Path("a.dcm"))
    assert row_of(path, path)["reference_volume_mm3"] == pytest.approx(16 * 0.5 * 0.75 * 2.5)


def test_a_finer_volume_as_the_image_does_not_thin_the_contours(data):
    reference = data / "rtstruct/mask.nii.gz"
    original = sitk.ReadImage(reference)
    fine = mask(np.zeros((180, 200, 200)), (1, 1, 1), original.GetOrigin(), "fine.nii.gz")
    row = row_of(data / "rtstruct/structures.dcm", reference, "--image", fine)
    assert row["reference_volume_mm3"] == pytest.approx(358_700, abs=50)
    assert row["dice"] > 0.99


def test_lone_contours_are_as_thick_as_the_slices_of_the_mask(capsys):
    path = save(rtstruct(ct(AROUND), {"Lesions": [circle(8, z) for z in (3, 48)]}), Path("a.dcm"))
    y, x = np.mgrid[-20:21, -20:21] / 2
    array = np.zeros((18, 41, 41))
    array[[1, 16]] = np.hypot(x, y) < 8
    row = row_of(path, mask(array, (0.5, 0.5, 3), (-10, -10, 0)))
    assert row["dice"] > 0.99
    assert row["reference_volume_mm3"] == pytest.approx(2 * 3 * np.pi * 64, rel=1e-3)
    assert main(["compare", str(path), str(path)]) == 2
    assert "--image" in capsys.readouterr().err
    assert row_of(path, path, "--image", "mask.nii.gz")["test_volume_mm3"] == row["reference_volume_mm3"]


@pytest.mark.parametrize("attribute", ["ContourSlabThickness", "SpacingBetweenSlices"])
def test_a_stated_thickness_is_used(attribute):
    dataset = rtstruct(ct(AROUND), {"Lesion": [square(0, 10, 3)]})
    drawing = dataset.ROIContourSequence[0]
    if attribute == "ContourSlabThickness":
        drawing.ContourSequence[0].ContourSlabThickness = 2
    else:
        drawing.SourcePixelPlanesCharacteristicsSequence = [item(SpacingBetweenSlices=2)]
    path = save(dataset, Path("a.dcm"))
    assert row_of(path, path)["test_volume_mm3"] == pytest.approx(200)


def cylinders(folder, series, further=None):
    structures = (
        {"Cylinder": [circle(radius, z, CENTRE) for z in TEN_SLICES], **(further or {})} for radius in (20, 23)
    )
    return [save(rtstruct(series, each), Path(folder, name)) for each, name in zip(structures, "ab", strict=True)]


def test_two_structure_sets_are_measured_by_area_whatever_lies_beside_them():
    series = ct(AROUND)
    save_series(series, Path("with ct"))
    speck = {"Speck": [circle(1.5, z, (15, -15)) for z in (3, 6)]}
    options = ["--segments", "Cylinder", "--measures", "added_path_length"]
    alone, *others = (
        row_of(*cylinders(folder, series, further), *options)
        for folder, further in (("alone", None), ("with ct", None), ("with speck", speck))
    )
    # Walls of 3,770 and 4,335 mm² lie 2.7 and 3 mm apart on average, 811 mm² of rim 1.53 mm, and the rest 0 mm.
    assert alone["mean_distance_mm"] == pytest.approx(1.752, rel=0.01)
    assert alone["surface_dice"] == pytest.approx(0.434, rel=0.03)
    assert (alone["convention"], alone["dice"]) == ("mesh", pytest.approx(2 * 400 / (400 + 529)))
    assert alone["hausdorff_mm"] == pytest.approx(3, abs=1e-3)
    numbers = {name: value for name, value in alone.items() if isinstance(value, float)}
    for row in others:
        assert {name: row[name] for name in numbers} == pytest.approx(numbers, rel=1e-9)


def test_a_named_convention_counts_the_voxels_of_the_ct():
    series = ct(AROUND)
    save_series(series, Path("case"))
    y, x = np.mgrid[:120, :120]
    distances = np.hypot(10 + 0.5 * x - CENTRE[0], -20 + 0.75 * y - CENTRE[1])
    masks = [
        mask(
            np.isin(AROUND, TEN_SLICES)[:, None, None] & (distances < radius - 1e-3),
            (0.5, 0.75, 3),
            (10, -20, -6),
            name,
        )
        for radius, name in ((20, "a.nii"), (23, "b.nii"))
    ]
    row, expected = (row_of(*inputs, "--convention", "medpy") for inputs in (cylinders("case", series), masks))
    for name in ("dice", "mean_distance_mm", "hausdorff95_mm"):
        assert row[name] == pytest.approx(expected[name], rel=5e-3)


@pytest.mark.parametrize(("kind", "lenses"), [("CLOSED_PLANAR", 1), ("CLOSEDPLANAR_XOR", 2)])
def test_crossing_and_repeated_contours(kind, lenses):
    left, right = ([circle(10, z, (x, 0)) for z in (0, 3)] for x in (0, 10))
    again = [np.roll(each, 7, axis=0)[::-1] for each in left]
    path = save(rtstruct(ct(AROUND), {"Both": left + right + again}, kind), Path("a.dcm"))
    single = save(rtstruct(ct(AROUND), {"Both": left + again}, kind), Path("b.dcm"))
    disc, lens = np.pi * 100, 100 * (2 * np.pi / 3 - np.sqrt(3) / 2)
    row = row_of(path, single, "--align", "physical")
    assert row["reference_volume_mm3"] == pytest.approx(6 * (2 * disc - lenses * lens), rel=1e-3)
    assert row["test_volume_mm3"] == pytest.approx(6 * disc, rel=1e-3)


def test_a_union_of_structures_is_measured_by_area_too():
    series = ct(AROUND)
    halves = {"Lower": [square(20, 30, z) for z in (0, 3, 6)], "Upper": [square(20, 30, z) for z in (6, 9)]}
    whole = {"Whole": [square(20, 30, z) for z in (0, 3, 6, 9)]}
    Path("labels.csv").write_text("name,value\nWhole,Lower + Upper\n")
    paths = save(rtstruct(series, halves), Path("a.dcm")), save(rtstruct(series, whole), Path("b.dcm"))
    row = row_of(*paths, "--labels", "labels.csv")
    assert (row["segment"], row["dice"], row["hausdorff_mm"]) == ("Whole", 1, 0)


@pytest.mark.parametrize("has_ct", [False, True])
@pytest.mark.parametrize("heights", [(np.arange(20) * 0.625).round(2), [0, 5, 10, 15, 17.5, 20, 22.5, 25, 27.5, 30]])
def test_reference_slices_end_where_the_reference_does(heights, has_ct):
    series = ct_series((len(heights), 120, 120), heights=heights)
    for image in series:
        image.PixelSpacing = [0.977, 0.977]
    if has_ct:
        save_series(series, Path("ct"))
    paths = [
        save(rtstruct(series, {"Cord": [square(20, 40, z) for z in own]}), Path(name))
        for name, own in (("a.dcm", heights[3:8]), ("b.dcm", heights))
    ]
    row = row_of(*paths, "--within", "reference-slices")
    assert (row["dice"], row["hausdorff_mm"]) == pytest.approx((1, 0), abs=0.01 if has_ct else 0.1)


def test_the_slices_of_a_mask_may_be_thinner_than_its_pixels():
    long = np.pad(np.ones((20, 8, 8)), 2)
    short = long * (np.arange(24) < 7)[:, None, None]
    paths = (mask(each, (0.977, 0.977, 0.625), (0, 0, 0), name) for each, name in ((short, "a.nii"), (long, "b.nii")))
    assert row_of(*paths, "--within", "reference-slices")["dice"] == 1


@pytest.mark.parametrize("method", ["majority", "staple"])
def test_contours_meet_their_consensus_as_they_meet_each_other(method):
    series = ct(AROUND)
    for rater, high in (("a", 30), ("b", 32), ("c", 32)):
        save(rtstruct(series, {"Block": [square(20, high, z) for z in (3, 6)]}), Path(f"{rater}.dcm"))
    words = ["study", "a.dcm", "b.dcm", "c.dcm", "--out", "out", "--no-report", "--save-consensus", "--workers", "1"]
    assert main([*words, "--consensus", method]) == 0
    with Path("out/consensus.csv").open(encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert (row["convention"], float(row["dice"])) == ("mesh", pytest.approx(200 / 244))
    assert float(row["hausdorff_mm"]) == pytest.approx(np.hypot(2, 2), abs=1e-3)
    assert row_of("out/consensus/case.seg.nrrd", "b.dcm")["dice"] == 1


def block(series):
    return rtstruct(series, {"Block": [square(20, 30, z) for z in (3, 6)], "Isocentre": [[(0, 0, 3)]]})


def has_its_ct(*words):
    row = row_of(*words)
    assert row["reference_volume_mm3"] == pytest.approx(600)
    return row["kappa_region"] == "full grid"


@pytest.mark.parametrize("is_implicit", [True, False])
def test_files_without_a_preamble_or_an_extension(is_implicit):
    series = ct(TEN_SLICES)
    Path("case").mkdir()
    for number, dataset in enumerate([block(series), *series]):
        stream = pydicom.filebase.DicomBytesIO()
        stream.is_little_endian, stream.is_implicit_VR = True, is_implicit
        pydicom.filewriter.write_dataset(stream, dataset)
        Path(f"case/1.2.840.{number}").write_bytes(stream.getvalue())
    PIL.Image.new("L", (4, 4)).save("case/screenshot.png")
    assert has_its_ct("case", "case/1.2.840.0")


@pytest.mark.parametrize(("structures", "images"), [(".", "."), ("DICOM/P1/S1/RS", "DICOM/P1/S1/CT")])
def test_a_folder_with_a_dicomdir(structures, images):
    series = ct(TEN_SLICES)
    save_series(series, Path("cd", images))
    path = save(block(series), Path("cd", structures, "RS0001"))
    save(dicom_object(uid.MediaStorageDirectoryStorage, FileSetID="CD"), Path("cd/DICOMDIR"))
    assert has_its_ct("cd", path)
    assert has_its_ct(*[save(block(series), Path("apart/a.dcm"))] * 2, "--image", "cd")


def test_a_point_in_another_frame_of_reference_is_no_obstacle():
    dataset = block(ct(TEN_SLICES))
    dataset.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = uid.generate_uid()
    assert not has_its_ct(*[save(dataset, Path("a.dcm"))] * 2)


def test_an_enhanced_multi_frame_image():
    series = ct(UNEVEN)
    first = series[0]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=3)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
    )
    kept = ("Modality", "Rows", "Columns", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    enhanced = dicom_object(
        uid.EnhancedCTImageStorage,
        **{name: first.get(name) for name in kept},
        NumberOfFrames=len(series),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=each.ImagePositionPatient)]) for each in series
        ],
    )
    path = save(rtstruct(series, {"Lesion": [square(20, 30, 12)]}), Path("rs/a.dcm"))
    row = row_of(path, path, "--image", save(enhanced, Path("ct/enhanced.dcm")))
    assert (row["reference_volume_mm3"], row["kappa_region"]) == (pytest.approx(450), "full grid")


def run_length_encoded(data):
    """One segment, of literal runs only."""
    runs = b"".join(
        bytes([len(run) - 1]) + run for start in range(0, len(data), 50) if (run := data[start : start + 50])
    )
    return np.array([1, 64] + [0] * 14, "<u4").tobytes() + runs + b"\0" * (len(runs) % 2)


def packed(frame):
    return np.packbits(frame, bitorder="little").tobytes()


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.DeflatedExplicitVRLittleEndian, None),
        ("1.2.840.10008.1.2.8.1", lambda frame: zlib.compress(packed(frame), wbits=-15)),
        (uid.RLELossless, lambda frame: run_length_encoded(frame.tobytes())),
        (uid.RLELossless, lambda frame: run_length_encoded(packed(frame))),
    ],
)
def test_compressed_binary_segmentations(syntax, encode):
    array = (np.random.default_rng(0).random((6, 9, 11)) < 0.4).astype(np.uint8)
    dataset = seg(ct_series(), array, names=["Liver"])
    frames = dataset.pixel_array
    # pydicom writes only the transfer syntaxes that it knows, so the right one is put in afterwards.
    dataset.file_meta.TransferSyntaxUID = uid.RLELossless if encode else syntax
    if encode:
        dataset.PixelData = encapsulate([encode(frame.ravel()) for frame in frames])
        dataset["PixelData"].is_undefined_length = True
    path = save(dataset, Path("a.dcm"))
    if encode and syntax != uid.RLELossless:
        content = path.read_bytes().replace(b"UI\x14\x00" + uid.RLELossless.encode(), b"UI\x16\x00" + syntax.encode())
        path.write_bytes(content)
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax
    assert row_of(path, mask(array, (0.5, 0.75, 2.5), (10, -20, 30)))["dice"] == 1
