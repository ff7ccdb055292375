import bz2
import gzip

import numpy as np
import pytest
import SimpleITK as sitk

from support.reading import assert_like_itk, assert_same_points, centres, counts, read, refusal, two_labels

DIRECTIONS = "(0,0.5,0) (-0.75,0,0) (0,0,2.5)"
PLACED = f"space: left-posterior-superior\nspace directions: {DIRECTIONS}\nspace origin: (10,-20,30)"


def nrrd(folder, lines, payload=None, sizes="11 9 6", encoding="raw", kind="uchar", newline="\n"):
    header = (
        f"NRRD0005\ntype: {kind}\ndimension: {len(sizes.split())}\nsizes: {sizes}\nencoding: {encoding}\n{lines}\n\n"
    )
    path = folder / "a.nrrd"
    path.write_bytes(header.replace("\n", newline).encode() + (two_labels().tobytes() if payload is None else payload))
    return path


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (PLACED, {"newline": "\r\n"}),
        (PLACED.replace("left-posterior-superior", "RAS"), {}),
        (PLACED.replace("space: left-posterior-superior", "space dimension: 3"), {}),
        ("spacings: 0.5 0.75 2.5", {}),
        (f"{PLACED}\nendian: big", {"kind": "int", "payload": two_labels(">i4").tobytes()}),
        (PLACED, {"encoding": "ascii", "payload": " ".join(map(str, two_labels().ravel())).encode() + b"\n"}),
        (PLACED, {"encoding": "hex", "payload": two_labels().tobytes().hex().encode()}),
        (f"{PLACED}\nbyte skip: -1", {"payload": b"skipped" + two_labels().tobytes()}),
    ],
)
def test_spaces_and_encodings_agree_with_simpleitk(tmp_path, lines, options):
    path = nrrd(tmp_path, lines, **options)
    assert_like_itk(read(path), sitk.ReadImage(path))


def test_bzip2_units_and_an_axis_of_length_one(tmp_path):
    expected = centres(read(nrrd(tmp_path, PLACED)).segments[0])
    lines = PLACED.replace("2.5)", "2.5) none") + '\nspace units: "cm" "cm" "cm"'
    path = nrrd(tmp_path, lines, bz2.compress(two_labels().tobytes()), "11 9 6 1", "bzip2")
    assert_same_points(centres(read(path).segments[0]), expected * 10)


def test_left_anterior_superior_flips_only_the_first_axis(tmp_path):
    grid = read(nrrd(tmp_path, PLACED.replace("posterior", "anterior"))).grid
    assert grid.affine[:3].tolist() == [[0, 0.75, 0, -10], [0, 0, 0.5, -20], [2.5, 0, 0, 30]]


def test_several_volumes_without_segments_are_refused(tmp_path):
    assert "time series" in refusal(nrrd(tmp_path, "kinds: list domain domain domain", sizes="2 11 9 3"))
    assert "several channels" in refusal(nrrd(tmp_path, "kinds: RGB-color domain domain", sizes="3 11 18"))


@pytest.mark.parametrize("layers_first", [True, False])
@pytest.mark.parametrize("encoding", ["gzip", "hex"])
def test_layers_may_overlap_and_repeat_label_values(tmp_path, layers_first, encoding):
    layers = np.stack([two_labels(), np.roll(two_labels(), 1, axis=1)])
    stored = (np.moveaxis(layers, 0, -1) if layers_first else layers).tobytes()
    layout = ("none {}", "list {}", "2 {}") if layers_first else ("{} none", "{} list", "{} 2")
    lines = PLACED.replace(DIRECTIONS, layout[0].format(DIRECTIONS)) + "\nkinds: " + layout[1].format("domain " * 3)
    for number, (name, layer, label) in enumerate([("Rein é: 1", 0, 1), ("b", 1, 1), ("c", 0, 7), ("Segment_3", 1, 3)]):
        keys = {"ID": f"id{number}", "Name": name, "Layer": layer, "LabelValue": label, "Color": "1 0.5 0"}
        lines += "".join(f"\nSegment{number}_{key}:={value}" for key, value in keys.items())
    payload = gzip.compress(stored) if encoding == "gzip" else stored.hex().encode()
    segmentation = read(nrrd(tmp_path, lines, payload, layout[2].format("11 9 6"), encoding))
    assert counts(segmentation) == {"Rein é: 1": 90, "b": 90, "c": 8, "Segment_3": 0}
    first, second = segmentation.segments[:2]
    assert_same_points(centres(second), centres(first) + np.array([0.75, 0, 0]))
    assert (second.id, second.label, second.color) == ("id1", 1, (1, 0.5, 0))
    assert (segmentation.grid, np.array(first.shape.stored).tolist()) == (None, [[0, 0, 0], [5, 8, 10]])
    assert segmentation.notes == ("a.nrrd has voxel values that belong to no segment and were left out: 7.",)


def slicer_scene():
    slicer = pytest.importorskip("slicer")
    scene, logic = slicer.vtkMRMLScene(), slicer.vtkSlicerSegmentationsModuleLogic()
    logic.SetMRMLScene(scene)
    return scene, logic


def assert_like_slicer(path):
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonMath import vtkMatrix4x4

    _scene, logic = slicer_scene()
    node, ours = logic.LoadSegmentationFromFile(str(path)), read(path)
    assert [segment.id for segment in ours.segments] == list(node.GetSegmentation().GetSegmentIDs())
    for segment in (segment for segment in ours.segments if segment.shape):
        theirs, image = (
            node.GetSegmentation().GetSegment(segment.id),
            node.GetBinaryLabelmapInternalRepresentation(segment.id),
        )
        array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        matrix = vtkMatrix4x4()
        image.GetImageToWorldMatrix(matrix)
        affine = np.reshape(matrix.GetData(), (4, 4))
        indices = np.argwhere(array == theirs.GetLabelValue())[:, ::-1] + image.GetExtent()[::2]
        np.testing.assert_allclose(centres(segment), indices @ affine[:3, :3].T + affine[:3, 3], atol=1e-6)
        assert segment.name == theirs.GetName()
    return ours


def test_public_files_agree_with_slicer(data):
    for path in data.glob("slicer/Segmentation*.seg.nrrd"):
        assert assert_like_slicer(path).grid.shape == (34, 128, 128)


def test_an_early_slicer_4_file_lies_on_the_contours_that_it_was_made_from(data):
    expanded = read(data / "contours/EclipseProstate_Expanded_5_5_5_Rectum.seg.nrrd")
    outline = read(data / "contours/EclipseProstate_Rectum.seg.vtm").segments[0].shape.hull_mm
    points = centres(expanded.segments[0])
    assert expanded.grid is None
    assert outline.min(axis=0) - points.min(axis=0) == pytest.approx([5, 5, 7.5], abs=2.6)
    assert points.max(axis=0) - outline.max(axis=0) == pytest.approx([5, 5, 7.5], abs=5.1)


@pytest.mark.parametrize("emptied", ["nothing", "voxels", "segments"])
def test_a_cropped_file_has_the_reference_geometry_for_its_grid(tmp_path, emptied):
    scene, logic = slicer_scene()
    plain = nrrd(tmp_path, PLACED, np.pad(two_labels(), 3).tobytes(), "17 15 12")
    node = logic.LoadSegmentationFromFile(str(plain))
    for segment_id in node.GetSegmentation().GetSegmentIDs() if emptied != "nothing" else ():
        node.GetSegmentation().RemoveSegment(segment_id)
    if emptied == "voxels":
        node.GetSegmentation().AddEmptySegment("id", "Liver")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetCropToMinimumExtent(True)
    storage.SetFileName(str(tmp_path / "cropped.seg.nrrd"))
    assert storage.WriteData(node)
    ours = assert_like_slicer(tmp_path / "cropped.seg.nrrd")
    expected = {"nothing": {"Segment_1": 90, "Segment_7": 8}, "voxels": {"Liver": 0}, "segments": {}}
    assert counts(ours) == expected[emptied]
    assert ours.grid.shape == (12, 15, 17)
    np.testing.assert_allclose(ours.grid.affine, read(plain).grid.affine, atol=1e-9)
