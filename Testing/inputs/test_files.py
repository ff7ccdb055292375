"""What holds for every format: paths, damage, limits and public files."""

import contextlib
import gzip
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import segment_comparison
from segment_comparison.errors import InputError
from segment_comparison.inputs.formats import split_extension
from segment_comparison.inputs.sources import files_of
from support.reading import assert_like_itk, counts, itk_image, read, refusal, two_labels

VOLUMES = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".gipl", ".gipl.gz"]


def written(folder, extension, array=None, compress=True):
    path = folder / f"labels{extension}"
    image = itk_image(two_labels() if array is None else array, oblique="gipl" not in extension)
    sitk.WriteImage(image, path, compress)
    return path


def run_python(code, *arguments):
    root = str(Path(segment_comparison.__file__).parents[1])
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {root!r})\n{code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


@pytest.mark.parametrize(
    ("name", "parts"),
    [("a.b.NII.GZ", ("a.b", ".nii.gz")), ("a.Seg.nrrd", ("a", ".seg.nrrd")), ("a.raw", None), (".nii", None)],
)
def test_split_extension(name, parts):
    assert split_extension(name) == parts


@pytest.mark.parametrize("extension", VOLUMES)
@pytest.mark.parametrize(("dtype", "compress"), [("u1", True), ("i2", False), ("u2", True), ("f4", True)])
def test_volumes_agree_with_simpleitk_under_any_name(tmp_path, tmp_path_factory, extension, dtype, compress, capfd):
    if "gipl" in extension and dtype == "f4":
        dtype = "i1"
    path = written(tmp_path, extension, two_labels(dtype), compress)
    # SimpleITK leaves a .gipl.gz open, which Windows then cannot rename.
    expected = sitk.ReadImage(written(tmp_path_factory.mktemp("peer"), extension, two_labels(dtype), compress))
    path = path.rename(tmp_path / f"Müller 肝 100%{extension.upper()}")
    segmentation = read(path)
    assert_like_itk(segmentation, expected)
    assert (segmentation.source, segmentation.identity, segmentation.notes) == (path.name, str(path.resolve()), ())
    assert set(files_of(path)) == set(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("extension", VOLUMES)
@pytest.mark.parametrize("compress", [True, False])
def test_a_file_cut_anywhere_is_refused_quietly(tmp_path, extension, compress, capfd):
    path = written(tmp_path, extension, compress=compress)
    data_file = files_of(path)[-1]
    whole = data_file.read_bytes()
    for length in (*range(1, len(whole), len(whole) // 12), len(whole) - 1):
        data_file.write_bytes(whole[:length])
        message = refusal(path)
        assert "truncated or damaged" in message
        assert data_file.name in message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd"])
def test_a_wrong_checksum_is_refused(tmp_path, extension):
    path = written(tmp_path, extension)
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    assert "damaged" in refusal(path)


@pytest.fixture(scope="module", params=[".nii", ".nrrd", ".seg.nrrd"])
def fuzzed(request, tmp_path_factory):
    path = written(tmp_path_factory.mktemp("fuzz"), request.param, compress=False)
    content = path.read_bytes()
    if request.param == ".seg.nrrd":
        keys = (
            b"\nSegment0_ID:=a\nSegment0_LabelValue:=1\nSegment0_Layer:=0\nSegment0_Color:=1 0 0"
            b"\nSegmentation_Extent:=0 10 0 8 0 5\nSegmentation_ConversionParameters:="
            b"Reference image geometry|1;0;0;0;0;1;0;0;0;0;1;0;0;0;0;1;0;10;0;8;0;5;|\n\n"
        )
        content = content.replace(b"\n\n", keys, 1)
    return path, content


PIECES = [b"0", b"-1", b"9" * 30, b"nan", b"1e308", b" ", b"\n", b"none", b"\xff\xff\xff\x7f", b"\0\0\x80\x7f", b"\0\0"]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, 800), st.integers(0, 4), st.sampled_from(PIECES) | st.binary(max_size=4)), max_size=4
    )
)
def test_a_corrupted_header_is_read_or_refused_but_never_crashes(fuzzed, edits):
    path, content = fuzzed
    for start, removed, piece in edits:
        start %= len(content) - two_labels().size
        content = content[:start] + piece + content[start + (len(piece) if path.suffix == ".nii" else removed) :]
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        grid = read(path).grid
        assert grid is None or np.isfinite(grid.affine).all()


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_huge_headers_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    for side, folder in ((2048, tmp_path / "past"), (1600, tmp_path / "short")):
        folder.mkdir()
        nifti = bytearray(written(tmp_path, ".nii").read_bytes())
        struct.pack_into("<3h", nifti, 42, side, side, side)
        (folder / "a.nii.gz").write_bytes(gzip.compress(nifti))
        gipl = written(tmp_path, ".gipl").read_bytes()
        (folder / "a.gipl").write_bytes(struct.pack(">3H", side, side, side) + gipl[6:])
        for extension in (".nrrd", ".mha"):
            content = written(tmp_path, extension).read_bytes()
            (folder / f"a{extension}").write_bytes(content.replace(b"11 9 6", b"%d %d %d" % (side, side, side)))
    code = """
import resource, time, SimpleITK
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 2,) * 2)
for path in sys.argv[1:]:
    try:
        read_segmentation(path, ReadOptions())
    except ValueError as error:
        print(ascii(str(error)))
"""
    lines = run_python(code, *sorted(tmp_path.glob("*/a.*"))).splitlines()
    assert ["past the limit" in line for line in lines] == [True] * 4 + [False] * 4
    assert all("truncated" in line for line in lines[4:])


def test_nifti_and_nrrd_load_no_heavy_library(tmp_path):
    code = """
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation
print([len(read_segmentation(path, ReadOptions()).segments) for path in sys.argv[1:]])
print([name for name in ("SimpleITK", "nibabel", "scipy", "vtkmodules", "pydicom", "PIL") if name in sys.modules])
"""
    assert run_python(code, written(tmp_path, ".nii.gz"), written(tmp_path, ".nrrd")).split("\n") == [
        "[2, 2]",
        "[]",
        "",
    ]


def test_bad_paths_name_the_cause(tmp_path, monkeypatch):
    assert "does not exist" in refusal(tmp_path / "absent.nii")
    assert "holds no segmentation files" in refusal(tmp_path)
    (tmp_path / "empty.nii").touch()
    assert "empty file" in refusal(tmp_path / "empty.nii")
    (tmp_path / "notes.txt").write_text("liver")
    assert "not in a known segmentation format" in refusal(tmp_path / "notes.txt")
    header = written(tmp_path, ".mhd", compress=False)
    (tmp_path / "labels.raw").unlink()
    assert "labels.raw cannot be read" in refusal(header)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert counts(read(f"~/{written(tmp_path, '.nii').name}")) == {1: 90, 7: 8}


def test_freesurfer_files_agree_with_nibabel(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    nifti = nibabel.load(written(tmp_path, ".nii", two_labels("i4")))
    for name in ("aseg.mgz", "aseg.mgh"):
        nibabel.save(nibabel.MGHImage(np.asarray(nifti.dataobj), nifti.affine), tmp_path / name)
        assert_like_itk(read(tmp_path / name), itk_image(two_labels()))
    (tmp_path / "cut.mgh").write_bytes((tmp_path / "aseg.mgh").read_bytes()[:900])
    assert "truncated" in refusal(tmp_path / "cut.mgh")


def test_every_public_file_is_read_rightly_or_refused_for_a_true_reason(data):
    refused = {
        "ct.nii.gz": "grey-value",
        "Dose.nrrd": "grey-value",
        "seg4d_11f.nii.gz": "time series",
        "true_fractional.dcm": "--threshold",
    }
    refused |= {
        "ct": "DICOM CT object",
        "reference": "--threshold",
        "EclipseProstate_Structures.seg": "only points or lines",
    }
    for path in sorted(path for path in data.rglob("*") if path.is_file()):
        cause = next(
            (cause for key, cause in refused.items() if path.name.endswith(key) or path.parent.name == key), ""
        )
        if cause or split_extension(path.name) is None:
            assert (cause or "not in a known segmentation format") in refusal(path)
            continue
        segmentation = read(path)
        assert any(segment.shape for segment in segmentation.segments) or path.name == "brain.nii.gz"
        assert all("--mesh-space" in note for note in segmentation.notes)
        if path.name.endswith((".gz", "_seg.nrrd")):
            image = sitk.ReadImage(path)
            array = sitk.GetArrayViewFromImage(image).ravel()
            for segment in segmentation.segments:
                indices = np.array(np.unravel_index(np.flatnonzero(array == segment.label), image.GetSize()[::-1]))
                assert segment.shape.runs.count == indices.shape[1]
                centre = np.multiply(image.TransformContinuousIndexToPhysicalPoint(indices.mean(1)[::-1]), (-1, -1, 1))
                assert (segment.shape.affine @ [*segment.shape.runs.centroid, 1])[:3] == pytest.approx(centre, abs=1e-3)
            assert sum(counts(segmentation).values()) == np.count_nonzero(array)
