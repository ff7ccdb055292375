"""Reads damaged files of every format under a cap on memory: `python -m support.damage FOLDER COPIES SEED`.

It prints each file that is neither read nor refused as it should be. A crash or a hang ends the process.
"""

import gzip
import importlib.util
import io
import os
import random
import re
import resource
import signal
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image
from vtkmodules.vtkFiltersSources import vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from segment_comparison.errors import InputError
from segment_comparison.inputs.sources import files_of
from segment_comparison.inputs.spreadsheets import read_table
from support.contours import square
from support.dicom_files import ct_series, rtstruct, save, seg
from support.mesh_files import output, tetrahedra, write
from support.reading import itk_image, read, two_labels

NUMBERS = [b"0", b"-1", b"99999", b"2000000000", b"9" * 30, b"nan", b"1e308", b"", b"1.5"]
BYTES = [b"\xff\xff\xff\x7f", b"\0\0\x80\x7f", b"\0\0", b"\xff", b"\n", b"\x7f\xff"]
CPU_SECONDS_PER_FILE = 30


def samples(folder):
    for extension in ("nii", "hdr", "nrrd", "nhdr", "mha", "mhd", "gipl"):
        for name in ("plain", "packed"):
            sitk.WriteImage(itk_image(two_labels(), False), folder / f"{name}.{extension}", name == "packed")
            yield folder / f"{name}.{extension}"
    colours = Image.fromarray(np.stack([two_labels()[3] * 30, two_labels()[1] * 255, two_labels()[0]], axis=-1))
    for extension in ("png", "tif", "bmp", "gif", "jpg"):
        for mode in ("RGB", "L" if extension == "jpg" else "P"):
            colours.convert(mode).save(folder / f"{mode}.{extension}")
            yield folder / f"{mode}.{extension}"
    sphere = output(vtkSphereSource())
    yield write(vtkOBJWriter(), sphere, folder / "a.obj")
    for kind in (1, 2):
        yield write(vtkSTLWriter(file_type=kind), sphere, folder / f"{kind}.stl")
        yield write(vtkPLYWriter(file_type=kind), sphere, folder / f"{kind}.ply")
        yield write(vtkDataSetWriter(file_type=kind), sphere, folder / f"{kind}.vtk")
        yield write(vtkDataSetWriter(file_type=kind, file_version=42), tetrahedra(), folder / f"solid{kind}.vtk")
    for mode in range(3):
        yield write(vtkXMLPolyDataWriter(data_mode=mode, encode_appended_data=0), sphere, folder / f"{mode}.vtp")
        yield write(vtkXMLUnstructuredGridWriter(data_mode=mode), tetrahedra(), folder / f"{mode}.vtu")
    series = ct_series()
    yield save(
        rtstruct(series, {"a": [square(0, 9, z) for z in (30, 32.5, 37.5)]}, lists_images=True), folder / "rs.dcm"
    )
    if importlib.util.find_spec("highdicom"):
        for kind in ("BINARY", "LABELMAP"):
            yield save(seg(series, np.minimum(two_labels(), 2), kind), folder / f"{kind}.dcm")
    (folder / "a.csv").write_text('name,value\n"a, b",1\nc,2\n')
    yield folder / "a.csv"
    if importlib.util.find_spec("nibabel"):
        import nibabel

        nibabel.save(nibabel.MGHImage(two_labels(), np.eye(4)), folder / "a.mgh")
        yield folder / "a.mgh"
    if importlib.util.find_spec("openpyxl"):
        import openpyxl

        book = openpyxl.Workbook()
        for row in (("name", "value"), ("a", 1)):
            book.active.append(row)
        book.save(folder / "a.xlsx")
        yield folder / "a.xlsx"


def oversized(folder):
    nrrd = "NRRD0005\ntype: uchar\ndimension: 3\nsizes: {0} {0} {0}\nencoding: {1}\n{2}\n"
    os.mkfifo(folder / "pipe.raw")
    os.mkfifo(folder / "pipe.nii")
    yield folder / "pipe.nii"
    files = {
        "rank.mha": b"NDims = 99999\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n12345678",
        "skip.nrrd": nrrd.format(1600, "raw", "byte skip: 1\n").encode() + b"12",
        "text.nrrd": nrrd.format(1600, "text", "").encode() + b"1 2",
        "pipe.nhdr": nrrd.format(4, "raw", "data file: pipe.raw\n").encode(),
        "many.nhdr": nrrd.format(4, "raw", "data file: %d.raw 1 999999999 1\n").encode(),
        "stripes.nrrd": nrrd.format(512, "gzip", "").encode() + gzip.compress(b"\0\1" * 2**19) * 128,
        "counts.vtp": re.sub(rb'(NumberOf(Points|Polys))="\d+', rb'\1="900000000', (folder / "1.vtp").read_bytes()),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
        yield folder / name


def mutated(content, chance):
    if content.startswith(b"PK") and chance.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            chosen = chance.choice(old.namelist())
            for name in old.namelist():
                new.writestr(name, mutated(old.read(name), chance) if name == chosen else old.read(name))
        return packed.getvalue()
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(min(len(content), chance.choice([64, 400, 10**6])) or 1)
        numbers = list(re.finditer(rb"\d+", content))
        if numbers and chance.random() < 0.4:
            number = chance.choice(numbers[: chance.choice([12, 40, None])])
            content = content[: number.start()] + chance.choice(NUMBERS) + content[number.end() :]
        elif chance.random() < 0.1:
            content = content[:place]
        else:
            piece = chance.choice([*BYTES, chance.randbytes(1), chance.randbytes(4)])
            content = content[:place] + piece + content[place + len(piece) :]
    return content


def outcome(path):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_FILE)
    try:
        files_of(path)
        read_table(path, ["name", "value"]) if path.suffix in (".csv", ".xlsx") else read(path)
    except InputError:
        return "refused"
    except Exception as error:
        return ascii(error)[:200]
    return "read"


def main(folder, copies, seed):
    whole = list(samples(folder))
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    warnings.simplefilter("error")
    chance = random.Random(seed)
    for path in oversized(folder):
        if (found := outcome(path)) != "refused":
            print(path.name, found)
    for path in whole:
        content = path.read_bytes()
        for copy in range(copies):
            path.write_bytes(mutated(content, chance))
            if (found := outcome(path)) not in ("read", "refused"):
                print(path.name, copy, found, flush=True)
        path.write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
