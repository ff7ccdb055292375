"""A DICOM file as a segmentation, on the grid of its image if that can be found."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, apply
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.formats.dicom.datasets import listed_images, parsing, read_dataset, summary_of
from segment_comparison.inputs.formats.dicom.rtstruct import read_rtstruct
from segment_comparison.inputs.formats.dicom.seg import read_seg
from segment_comparison.inputs.formats.dicom.series import Series, named_series, slices_beside, stacked

_MODALITIES = ("SEG", "RTSTRUCT")
_Reader = Callable[[Any, Path, Series | None], Segmentation]


def read_dicom(path: Path, threshold: float | None, image: Grid | Path | None) -> Segmentation:
    """`image` is a volume's grid, the path of a DICOM series, or None to look for the series beside the file."""
    with parsing(path):
        dataset = read_dataset(path)
        if dataset.Modality not in _MODALITIES:
            raise InputError(f"{path} is a DICOM {dataset.Modality} object: give the SEG or RTSTRUCT file instead.")
        read: _Reader = partial(read_seg, threshold=threshold) if dataset.Modality == "SEG" else read_rtstruct
        if isinstance(image, Grid):
            return read(dataset, path, Series(image))
        if image is None:
            return _on_series_beside(read, dataset, path)
        series = named_series(image, listed_images(dataset)[0])
        segmentation = read(dataset, path, series)
    if len({segmentation.frame_of_reference, series.frame_of_reference} - {None}) > 1:
        raise InputError(
            f"{path} and {image} belong to different DICOM frames of reference: give --image the series that it "
            "was drawn on."
        )
    return segmentation


def single_object(folder: Path, files: list[Path]) -> Path | None:
    """The segmentation among a folder's DICOM files. None if it has several and nothing else: one per structure."""
    objects = [path for path in files if (summary := summary_of(path)) is None or summary.modality in _MODALITIES]
    if len(objects) == 1:
        return objects[0]
    if not objects:
        raise InputError(f"{folder} holds DICOM images, but no segmentation: give the SEG or RTSTRUCT file.")
    if len(objects) < len(files) or any(path.parent != folder for path in objects):
        raise InputError(
            f"{folder} holds {len(objects)} DICOM segmentations: name one, such as {objects[0].relative_to(folder)}."
        )
    return None


def data_files(path: Path) -> list[Path]:
    with parsing(path):
        return list(_slices_beside(path, read_dataset(path)))


def _slices_beside(path: Path, dataset: Any) -> dict[Path, Any]:
    return slices_beside(path, str(dataset.get("StudyInstanceUID", "")), listed_images(dataset)[0])


def _on_series_beside(read: _Reader, dataset: Any, path: Path) -> Segmentation:
    """Part of a series is not used: it would cut the segments at a border that the image does not have."""
    slices = _slices_beside(path, dataset)
    if not slices:
        return read(dataset, path, None)
    series = None
    with suppress(InputError):
        series = stacked(slices, path)
    if series is not None and len(slices) >= len(set(listed_images(dataset)[1])):
        segmentation = read(dataset, path, series)
        if _spans(series.grid, segmentation):
            return segmentation
    segmentation = read(dataset, path, None)
    note = f"The image series beside {path.name} is incomplete or irregular, so it was not used."
    return replace(segmentation, notes=(*segmentation.notes, note))


def _spans(grid: Grid, segmentation: Segmentation) -> bool:
    """Whether the segments lie between the first and the last slice."""
    to_index = np.linalg.inv(grid.affine).astype(float)
    slices = [apply(to_index, segment.shape.hull_mm)[:, 0] for segment in segmentation.segments if segment.shape]
    return all(each.min() > -0.75 and each.max() < grid.shape[0] - 0.25 for each in slices)
