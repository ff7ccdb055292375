"""Every input and output under names that Windows' code pages lack, in long paths, and while others have it open."""

import ctypes
import shutil
import sys
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from vtkmodules import vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCubeSource

from segment_comparison import batch, compare
from segment_comparison.cli.main import main
from segment_comparison.paths import unlimited
from support import dicom_files
from support.cohorts import boxes, only, read_rows, save_batch

NAME = "Müller 肝 Ж😀"
VOLUMES = [".nii", ".nii.gz", ".nrrd", ".mha", ".gipl"]
WITH_DATA_FILES = [".hdr", ".nhdr", ".mhd", ".seg.vtm"]
PICTURES = [".png", ".tif", ".bmp", ".gif", ".jpg"]
MESH_WRITERS = {
    ".stl": vtkIOGeometry.vtkSTLWriter,
    ".obj": vtkIOGeometry.vtkOBJWriter,
    ".ply": vtkIOPLY.vtkPLYWriter,
    ".vtk": vtkIOLegacy.vtkPolyDataWriter,
    ".vtp": vtkIOXML.vtkXMLPolyDataWriter,
    ".vtu": vtkIOXML.vtkXMLUnstructuredGridWriter,
}
ENDINGS = [*VOLUMES, ".mgz", *WITH_DATA_FILES, *PICTURES, *MESH_WRITERS, ".rtstruct.dcm", ".seg.dcm"]
SERIES = dicom_files.ct_series(shape=(16, 12, 20))

windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows keeps others from an open file")


@pytest.fixture(params=["short", "long"])
def place(request, tmp_path):
    """Unless an administrator has lifted its limit, Windows takes a long path only in the spelling of `unlimited`."""
    folder = tmp_path / NAME if request.param == "short" else unlimited(tmp_path.joinpath(*[NAME * 6] * 5))
    folder.mkdir(parents=True)
    yield folder
    shutil.rmtree(folder)  # fails on Windows if the product has left a file open


def write_box(path, ending, shift):
    """Ten slices long. Against the unmoved one, Dice is 1 − shift / 10."""
    array = boxes(shift).array
    if ending in PICTURES:
        Image.fromarray(255 * array[:, :, 2]).save(path, quality=100)
    elif ending in MESH_WRITERS:
        write_mesh(path, MESH_WRITERS[ending](), shift)
    elif ending == ".seg.vtm":
        piece = path.with_suffix("") / "piece.vtp"
        piece.parent.mkdir()
        write_mesh(piece, MESH_WRITERS[".vtp"](), shift, Segmentation_SourceRepresentation="Closed surface")
        path.write_text(f'<VTKFile><DataSet file="{piece.parent.name}/{piece.name}"/></VTKFile>')
    elif ending == ".mgz":
        nibabel = pytest.importorskip("nibabel")
        nibabel.save(nibabel.MGHImage(array, np.eye(4)), path)
    elif ending == ".seg.dcm":
        dicom_files.save(dicom_files.seg(SERIES, array, names=["Liver"]), path)
    elif ending == ".rtstruct.dcm":
        corners = [(10.25, -17.375), (12.25, -17.375), (12.25, -14.375), (10.25, -14.375)]
        outlines = [[(x, y, 30 + 2.5 * (1 + shift + k)) for x, y in corners] for k in range(10)]
        dicom_files.save(dicom_files.rtstruct(SERIES, {"Liver": outlines}), path)
    else:
        sitk.WriteImage(sitk.GetImageFromArray(array), str(path))


def write_mesh(path, writer, shift, **texts):
    cube, triangles, grid = vtkCubeSource(), vtkTriangleFilter(), vtkAppendFilter()
    cube.SetBounds(0, 4, 0, 4, shift, 10 + shift)
    triangles.SetInputConnection(cube.GetOutputPort())
    grid.SetInputConnection(triangles.GetOutputPort())
    grid.Update()
    data = (grid if path.suffix == ".vtu" else triangles).GetOutput()
    for name, text in texts.items():
        field = vtkStringArray()
        field.SetName(name)
        field.InsertNextValue(text)
        data.GetFieldData().AddArray(field)
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()


def pair_in(place, tmp_path, ending):
    """Written under plain names, since not all the libraries that write them could do otherwise."""
    paths = []
    for side, shift in (("a", 0), ("b", 2)):
        (tmp_path / side).mkdir()
        write_box(tmp_path / side / f"p{ending}", ending, shift)
        path = shutil.move(tmp_path / side, place / side) / f"p{ending}"
        paths.append(path if ending in WITH_DATA_FILES else path.rename(path.with_name(NAME + ending)))
    return paths


def run(*words):
    return main(list(map(str, words)))


def dice(path):
    return [float(row["dice"]) for row in read_rows(path)]


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_is_read(place, tmp_path, ending):
    options = ["--threshold", 128] if ending == ".jpg" else []
    if ending.endswith(".dcm"):
        options = ["--image", dicom_files.save_series(SERIES, place / "images")]
    assert run("compare", *pair_in(place, tmp_path, ending), *options, "--csv", place / "rows.csv") == 0
    assert dice(place / "rows.csv") == pytest.approx([0.8], abs=0.01)


def test_helper_processes_read_them_too_and_the_run_is_resumed(place, tmp_path):
    first, second = pair_in(place, tmp_path, ".vtp")
    (place / f"{NAME}.csv").write_text(f"case,reference,test\n{NAME},a/{first.name},b/{second.name}\n", "utf-8")
    results = [batch(place / f"{NAME}.csv", out=place / NAME, report=False, workers=1) for _ in range(2)]
    assert [each.resumed_cases for each in results] == [0, 1]
    assert float(only(read_rows(place / NAME / "results.csv"), case=NAME)["dice"]) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("option", "ending", "beginning", "package"),
    [
        ("--json", ".json", b"{", "json"),
        ("--slices", ".csv", b"segment", "csv"),
        ("--xlsx", ".xlsx", b"PK", "openpyxl"),
        ("--report", ".html", b"<!doctype", "jinja2"),
        ("--surface", ".vtp", b"<", "vtkmodules"),
        ("--map", ".png", b"\x89PNG", "matplotlib"),
        ("--histogram", ".png", b"\x89PNG", "matplotlib"),
        ("--scene", ".mrb", b"PK", "slicer"),
    ],
)
def test_every_output_is_written(place, tmp_path, option, ending, beginning, package):
    pytest.importorskip(package)
    output = place / f"{NAME}{ending}"
    assert run("compare", *pair_in(place, tmp_path, ".nii"), option, output) == 0
    assert output.read_bytes().lower().startswith(beginning.lower())
    assert {path.name for path in place.iterdir()} == {"a", "b", output.name}


def test_a_scene_is_written_where_the_users_own_name_is_in_the_temporary_folder(tmp_path, monkeypatch):
    pytest.importorskip("slicer")
    (tmp_path / NAME).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / NAME))
    assert run("compare", *pair_in(tmp_path / NAME, tmp_path, ".nii"), "--scene", tmp_path / "scene.mrb") == 0
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        assert sum(each.filename.endswith(".seg.nrrd") and each.file_size > 0 for each in bundle.infolist()) == 2


def test_a_studys_folder_and_consensus_are_written(place, tmp_path):
    raters = [place / rater for rater in ("Müller", "肝", "Ж")]
    for shift, folder in enumerate(raters):
        folder.mkdir()
        shutil.move(boxes(shift).save(tmp_path / "box.nii"), folder / f"{NAME}.nii")
    assert run("study", *raters, "--out", place / "out", "--save-consensus", "--no-report") == 0
    assert dice(place / "out" / "comparisons.csv") == [0.9, 0.8, 0.9]
    # The middle box is the majority.
    assert compare(place / "out" / "consensus" / f"{NAME}.seg.nrrd", raters[1] / f"{NAME}.nii").rows()[0]["dice"] == 1


@contextmanager
def held(path, lets_others_read):
    """As Excel holds a file, or as a program does that is still writing it."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateFileW.restype = ctypes.c_void_p
    read_and_write, open_existing = 0xC0000000, 3
    handle = kernel.CreateFileW(str(path), read_and_write, int(lets_others_read), None, open_existing, 0, None)
    try:
        yield
    finally:
        assert kernel.CloseHandle(ctypes.c_void_p(handle))


@windows
@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha", ".png", ".stl", ".vtp", ".seg.vtm", ".rtstruct.dcm"])
def test_an_input_that_is_locked_is_not_called_damaged(tmp_path, capsys, ending):
    (tmp_path / "in").mkdir()
    paths = pair_in(tmp_path / "in", tmp_path, ending)
    with held(paths[1], lets_others_read=True):
        assert run("compare", *paths) == 0
    with held(paths[1], lets_others_read=False):
        assert run("compare", *paths) == 2
    message = capsys.readouterr().err
    assert "cannot be read" in message and "damaged" not in message


@windows
def test_a_locked_input_costs_one_row_until_it_is_free(tmp_path):
    manual, auto = save_batch(tmp_path, 3)
    with held(auto / "p1.nii.gz", lets_others_read=False):
        result = batch(manual, auto, out=tmp_path / "out", report=False)
    assert [row["status"] for row in result.rows()] == ["ok", "error", "ok"]
    result = batch(manual, auto, out=tmp_path / "out", report=False)
    assert (result.resumed_cases, dice(tmp_path / "out" / "results.csv")) == (2, [1, 0.9, 0.8])


@windows
def test_results_that_are_open_in_excel_are_named_and_no_case_is_lost(tmp_path, capsys):
    manual, auto = save_batch(tmp_path, 2)
    batch(manual, auto, out=tmp_path / "out", report=False)
    boxes(3).save(auto / "p0.nii.gz")
    with held(tmp_path / "out" / "results.csv", lets_others_read=True):
        assert run("batch", manual, auto, "--out", tmp_path / "out", "--no-report") == 2
    message = capsys.readouterr().err
    assert "results.csv" in message and "close the program" in message
    assert batch(manual, auto, out=tmp_path / "out", report=False).resumed_cases == 2
    assert dice(tmp_path / "out" / "results.csv") == [0.7, 0.9]
