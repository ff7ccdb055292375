"""Paths as segmentations: chooses the reader, and gives the result its identity and its image's grid."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.formats import FORMATS, IMAGE_FORMATS, split_extension
from segment_comparison.inputs.formats.dicom import dicom_object_in, is_dicom
from segment_comparison.inputs.formats.folder import read_folder, structure_files
from segment_comparison.inputs.formats.streams import check_is_file
from segment_comparison.inputs.image import Image
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.paths import expanded, resolved

PathLike = str | os.PathLike[str]

_WITH_DATA_FILES = {name: name for name in ("nifti", "nrrd", "metaimage", "seg_vtm")} | {"dicom": "dicom.objects"}


@contextmanager
def _naming_unreadable_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name, cause = error.filename or "A file", error.strerror or error
        raise InputError(f"{name} cannot be read ({cause}): check the path and its permissions.") from None


@_naming_unreadable_files()
def read_path(given: PathLike, options: ReadOptions) -> Segmentation:
    path = _existing(given)
    image_path = None if options.image is None else _existing(options.image)
    read_file = partial(_read_file, options=options, image=image_path)
    if not path.is_dir():
        segmentation = read_file(path)
    elif (single := dicom_object_in(path)) is not None:
        segmentation = read_file(single)
    elif files := structure_files(path):
        segmentation = read_folder(path, files, read_file)
    else:
        raise InputError(f"{path} holds no segmentation files: name a file, or a folder with one file per organ.")
    if segmentation.grid is None and image_path is not None:
        segmentation = replace(segmentation, grid=image_grid(image_path))
    return replace(segmentation, identity=str(resolved(path)))


def files_of(path: Path) -> list[Path]:
    """Every file on which the segmentation at `path` depends, found without reading voxels."""
    files = [path]
    try:
        if path.is_dir():
            files = [each for each in sorted(path.iterdir()) if each.is_file() and not each.name.startswith(".")]
            single = dicom_object_in(path)
            parts = [single] if single else structure_files(path).values()
            files += [each for part in parts for each in files_of(part)]
        elif reader := _WITH_DATA_FILES.get(_format_of(header := _header_of(path))):
            files += [header, *_module(reader).data_files(header)]
    except (InputError, OSError):
        pass  # reading it will say what is wrong
    return list(dict.fromkeys(files))


def label_names(path: Path) -> Mapping[int, str]:
    """What the header of the NIfTI file at `path` calls its label values, used or not. Anything else names none."""
    try:
        return _open_image(path, "nifti").label_names if _format_of(path) == "nifti" else {}
    except (InputError, OSError):
        return {}  # reading it will say what is wrong


def _existing(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"{given!r} is not a path: name a file or a folder.")
    path = expanded(given)
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is an empty file: copy or export it again.")
    return _header_of(path)


def _header_of(path: Path) -> Path:
    """An `.img` is read through its `.hdr`. Only the header counts as a format, so that a folder lists a pair once."""
    if not path.name.lower().endswith((".img", ".img.gz")) or path.is_dir():
        return path
    header: Path = _module("nifti").partner_of(path, "hdr")
    return header if header.exists() else path


def _read_file(path: Path, options: ReadOptions, image: Path | None) -> Segmentation:
    match _format_of(path):
        case "nrrd":
            from segment_comparison.inputs.formats.seg_nrrd import read_nrrd

            return read_nrrd(path, options)
        case "seg_vtm":
            from segment_comparison.inputs.formats.seg_vtm import read_vtm

            return read_vtm(path)
        case "mesh":
            from segment_comparison.inputs.formats.mesh import read_mesh

            return read_mesh(path, options.mesh_space)
        case "picture":
            from segment_comparison.inputs.formats.picture import read_picture

            return read_picture(path, options)
        case "dicom":
            from segment_comparison.inputs.formats.dicom.objects import read_dicom

            return read_dicom(
                path, options.threshold, image if image is None or _is_series(image) else image_grid(image)
            )
        case image_format:
            return _open_image(path, image_format).segmentation(options)


def _format_of(path: Path) -> str:
    check_is_file(path)
    if parts := split_extension(path.name):
        return FORMATS[parts[1]]
    if is_dicom(path):
        return "dicom"
    raise InputError(
        f"{path} is not in a known segmentation format: give NIfTI, .hdr with .img, NRRD, MHA, GIPL, MGZ, .seg.vtm, "
        "DICOM SEG or RTSTRUCT, a mesh or a picture."
    )


def _is_series(image: Path) -> bool:
    return image.is_dir() or _format_of(image) == "dicom"


@_naming_unreadable_files()
def image_grid(given: PathLike) -> Grid:
    """The grid of a volume file or a DICOM series. Only headers are read, so a grey-value image will do."""
    image = _existing(given)
    if _is_series(image):
        from segment_comparison.inputs.formats.dicom.series import named_series

        return named_series(image).grid
    if (image_format := _format_of(image)) not in IMAGE_FORMATS.values():
        raise InputError(f"{image} has no voxel grid to give to --image: name a DICOM series or a volume file.")
    if not (opened := _open_image(image, image_format)).has_voxel_size:
        raise InputError(f"{image} has no voxel size in its header, so it cannot serve as --image: export it again.")
    return opened.grid


def _open_image(path: Path, image_format: str) -> Image:
    opener: Callable[[Path], Image] = _module(image_format).open_image
    return opener(path)


def _module(name: str) -> ModuleType:
    return import_module(f"segment_comparison.inputs.formats.{name}")
