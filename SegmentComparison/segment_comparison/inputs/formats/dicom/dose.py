"""DICOM RT Dose."""

from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.volume import Volume
from segment_comparison.inputs.formats.dicom.datasets import numbers, parsing, read_dataset
from segment_comparison.inputs.formats.dicom.exports import Export
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.image import grid_from_header

_ROUNDING_MM = 0.02
_MOST_PARTS = 10


def read_rtdose(given: Path) -> Volume:
    """In Gy. `given` is the file, or a folder that holds the dose of just one plan."""
    paths = [each.path for each in Export(given).plan_doses] if given.is_dir() else [given]
    if len(paths) != 1:
        raise InputError(f"{given} holds the doses of {len(paths)} whole plans: name one RTDOSE file.")
    with parsing(path := paths[0]):
        dataset = read_dataset(path)
        if dataset.Modality != "RTDOSE" or "PixelData" not in dataset:
            raise InputError(f"{path} holds no dose grid: give an RTDOSE file that was exported with its dose.")
        if str(dataset.DoseUnits).upper() != "GY" or dataset.get("DoseType") == "ERROR":
            raise InputError(f"{path} holds a relative dose or a difference of doses: export the absolute dose in Gy.")
        position = np.array(numbers(dataset, "ImagePositionPatient"))
        offsets_mm = np.atleast_1d(np.array(dataset.get("GridFrameOffsetVector") or 0, float))
        values = dataset.pixel_array.reshape(len(offsets_mm), dataset.Rows, dataset.Columns)
        values = (values * float(dataset.DoseGridScaling)).astype(np.float32)
        axes = np.reshape(numbers(dataset, "ImageOrientationPatient"), (2, 3))
        pixel_mm = numbers(dataset, "PixelSpacing")[::-1]
    # The standard has two forms: distances from the first plane, or, for axial planes, their z coordinates.
    is_absolute = abs(offsets_mm[0] - position[2]) < _ROUNDING_MM and np.allclose(axes, np.eye(3)[:2], atol=1e-3)
    steps_mm = np.diff(offsets_mm)
    if not len(steps_mm):
        raise InputError(f"{path} holds one plane of dose: export the dose of the whole volume.")
    if not (abs(offsets_mm[0]) < _ROUNDING_MM or is_absolute) or not ((steps_mm > 0).all() or (steps_mm < 0).all()):
        raise damaged(path, "its Grid Frame Offset Vector does not say where its planes lie")
    count = len(offsets_mm)
    if np.abs(offsets_mm - np.linspace(offsets_mm[0], offsets_mm[-1], count)).max() > _ROUNDING_MM:
        from scipy.interpolate import interp1d

        count = min(_MOST_PARTS * count, round(steps_mm.sum() / steps_mm[np.abs(steps_mm).argmin()]) + 1)
        values = interp1d(offsets_mm, values, axis=0)(np.linspace(offsets_mm[0], offsets_mm[-1], count)).astype(
            np.float32
        )
    to_lps = np.eye(4)
    to_lps[:3] = np.column_stack([axes.T * pixel_mm, np.cross(*axes) * steps_mm.sum() / (count - 1), position])
    grid = grid_from_header(values.shape[::-1], LPS_TO_RAS @ to_lps, path)
    return Volume(values, grid, str(dataset.get("FrameOfReferenceUID") or "") or None)
