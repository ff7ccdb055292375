"""Paths as segmentations: chooses the reader, and gives the result its identity and its image's grid."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.formats import FORMATS, IMAGE_FORMATS, split_extension
from segment_comparison.inputs.formats.folder import read_folder, structure_files

PathLike = str | os.PathLike[str]
PixelSize = float | Sequence[float] | None

_WITH_DATA_FILES = {"nrrd": "nrrd", "metaimage": "metaimage", "seg_vtm": "seg_vtm", "dicom": "dicom.objects"}


def read_path(given: PathLike, threshold: float | None, pixel_size: PixelSize, image: PathLike | None) -> Segmentation:
    try:
        path = _existing(given)
        image_path = None if image is None else _existing(image)
        read_file = partial(_read_file, threshold=threshold, pixel_size=pixel_size, image=image_path)
        if not path.is_dir():
            segmentation = read_file(path)
        elif (single := _dicom_object_in(path)) is not None:
            segmentation = read_file(single)
        elif files := structure_files(path):
            segmentation = read_folder(path, files, read_file)
        else:
            raise InputError(f"{path} holds no segmentation files: name a file, or a folder with one file per organ.")
        if segmentation.grid is None and image_path is not None:
            segmentation = replace(segmentation, grid=_image_grid(image_path))
    except OSError as error:
        raise InputError(
            f"{error.filename or given} cannot be read ({error.strerror or error}): check the path and its permissions."
        ) from None
    return replace(segmentation, identity=str(path.resolve()))


def files_of(path: Path) -> list[Path]:
    """Every file on which the segmentation at `path` depends, found without reading voxels."""
    files = [path]
    try:
        if path.is_dir():
            files = [each for each in sorted(path.iterdir()) if each.is_file() and not each.name.startswith(".")]
            single = _dicom_object_in(path)
            parts = [single] if single else structure_files(path).values()
            files += [each for part in parts for each in files_of(part)]
        elif reader := _WITH_DATA_FILES.get(_format_of(path)):
            files += _module(reader).data_files(path)
    except (InputError, OSError):
        pass  # reading it will say what is wrong
    return list(dict.fromkeys(files))


def _existing(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"{given!r} is not a path: name a file or a folder.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises for a file named like ~name)
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    if not path.is_dir() and not (path.is_file() and path.stat().st_size):
        raise InputError(f"{path} is an empty file: copy or export it again.")
    return path


def _read_file(path: Path, threshold: float | None, pixel_size: PixelSize, image: Path | None) -> Segmentation:
    segmentation: Segmentation
    match _format_of(path):
        case "nrrd":
            segmentation = _module("seg_nrrd").read_nrrd(path, threshold)
        case "seg_vtm":
            segmentation = _module("seg_vtm").read_vtm(path)
        case "mesh":
            segmentation = _module("mesh").read_mesh(path)
        case "picture":
            segmentation = _module("picture").open_picture(path, pixel_size).segmentation(threshold)
        case "dicom":
            other_grid = _image_grid(image) if image and not _is_series(image) else None
            segmentation = _module("dicom.objects").read_dicom(path, threshold, other_grid or image)
        case image_format:
            segmentation = _module(image_format).open_image(path).segmentation(threshold)
    return segmentation


def _format_of(path: Path) -> str:
    if parts := split_extension(path.name):
        return FORMATS[parts[1]]
    if _is_dicom(path):
        return "dicom"
    with path.open("rb") as file:
        is_pointer = file.read(64).startswith(b"version https://git-lfs")
    cause = "is a Git LFS pointer" if is_pointer else "is not in a known segmentation format"
    raise InputError(f"{path} {cause}: give one of {', '.join(FORMATS)}, or a folder with one file per organ.")


def _is_dicom(path: Path) -> bool:
    """DICOM files often have no extension, or a UID for a name."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() == ".dcm"


def _is_series(image: Path) -> bool:
    return image.is_dir() or _format_of(image) == "dicom"


def _dicom_object_in(folder: Path) -> Path | None:
    """The one SEG or RTSTRUCT in a folder of nothing but DICOM."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    if any((parts := split_extension(path.name)) and parts[1] != ".dcm" for path in files):
        return None
    dicom = [path for path in files if _is_dicom(path)]
    single: Path | None = _module("dicom.objects").single_object(folder, dicom) if dicom else None
    return single


def _image_grid(image: Path) -> Grid:
    """From the header alone, so a grey-value image will do."""
    grid: Grid
    if _is_series(image):
        grid = _module("dicom.series").named_series(image).grid
    elif (image_format := _format_of(image)) in IMAGE_FORMATS.values():
        grid = _module(image_format).open_image(image).grid
    else:
        raise InputError(f"{image} has no voxel grid to give to --image: name a DICOM series or a volume file.")
    return grid


def _module(name: str) -> ModuleType:
    return import_module(f"segment_comparison.inputs.formats.{name}")
