"""A DICOM file as a segmentation, on the grid of its image if that can be found."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid, apply
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.formats.dicom.datasets import first_item, parsing, read_dataset, summary_of
from segment_comparison.inputs.formats.dicom.rtstruct import read_rtstruct
from segment_comparison.inputs.formats.dicom.seg import read_seg
from segment_comparison.inputs.formats.dicom.series import Series, named_series, slices_beside, stacked

_READERS = ("SEG", "RTSTRUCT")


def read_dicom(path: Path, threshold: float | None, image: Grid | Path | None) -> Segmentation:
    """`image` is a volume's grid, the path of a DICOM series, or None to look for the series beside the file."""
    with parsing(path):
        dataset = read_dataset(path)
        modality = dataset.Modality
        if modality not in _READERS:
            raise InputError(f"{path} is a DICOM {modality} object, not a segmentation: give the SEG or RTSTRUCT file.")
        if image is None:
            series, notes = _series_beside(path, dataset)
        else:
            series, notes = Series(image) if isinstance(image, Grid) else named_series(image, _drawn_on(dataset)[0]), ()
        grid = series.grid if series else None
        read = read_seg(dataset, path, threshold, grid) if modality == "SEG" else read_rtstruct(dataset, path, grid)
    frames = {read.frame_of_reference, series.frame_of_reference if series else None} - {None}
    if image is not None and len(frames) > 1:
        raise InputError(
            f"{path} and {image} belong to different DICOM frames of reference: give --image the series that it "
            "was drawn on."
        )
    if image is None and grid is not None and not _spans(grid, read):
        # Part of the series would cut the segments at a border that the image does not have.
        with parsing(path):
            read = read_seg(dataset, path, threshold, None) if modality == "SEG" else read_rtstruct(dataset, path, None)
        notes = (_unused_series(path),)
    return replace(read, notes=(*read.notes, *notes))


def single_object(folder: Path, files: list[Path]) -> Path | None:
    """The segmentation among a folder's DICOM files. None if it has several and nothing else: one per structure."""
    objects = [path for path in files if (summary := summary_of(path)) is None or summary.modality in _READERS]
    if len(objects) == 1:
        return objects[0]
    if not objects:
        raise InputError(f"{folder} holds DICOM images, but no segmentation: give the SEG or RTSTRUCT file.")
    if len(objects) < len(files):
        raise InputError(f"{folder} holds {len(objects)} DICOM segmentations: name one, such as {objects[0].name}.")
    return None


def data_files(path: Path) -> list[Path]:
    with parsing(path):
        return list(_slices_beside(path, read_dataset(path)))


def _drawn_on(dataset: Any) -> tuple[str, int]:
    """The UID of the referenced series, and how many of its slices are referenced."""
    if dataset.get("Modality") == "SEG":
        series = first_item(dataset, "ReferencedSeriesSequence")
        return str(series.get("SeriesInstanceUID", "")), len(series.get("ReferencedInstanceSequence") or ())
    study = first_item(first_item(dataset, "ReferencedFrameOfReferenceSequence"), "RTReferencedStudySequence")
    series = first_item(study, "RTReferencedSeriesSequence")
    return str(series.get("SeriesInstanceUID", "")), len(series.get("ContourImageSequence") or ())


def _slices_beside(path: Path, dataset: Any) -> dict[Path, Any]:
    return slices_beside(path, str(dataset.get("StudyInstanceUID", "")), _drawn_on(dataset)[0])


def _series_beside(path: Path, dataset: Any) -> tuple[Series | None, tuple[str, ...]]:
    slices = _slices_beside(path, dataset)
    if not slices:
        return None, ()
    try:
        series = stacked(slices, path)
    except InputError:
        return None, (_unused_series(path),)
    return (series, ()) if series.grid.shape[0] >= _drawn_on(dataset)[1] else (None, (_unused_series(path),))


def _spans(grid: Grid, segmentation: Segmentation) -> bool:
    """Whether the segments lie between the first and the last slice."""
    to_index = np.linalg.inv(grid.affine)
    slices = [apply(to_index, segment.shape.hull_mm)[:, 0] for segment in segmentation.segments if segment.shape]
    return all(each.min() > -0.75 and each.max() < grid.shape[0] - 0.25 for each in slices)


def _unused_series(path: Path) -> str:
    return f"The image series beside {path.name} is incomplete or unevenly spaced, so its grid was not used."
