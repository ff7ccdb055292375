"""The image series on which a SEG or an RTSTRUCT was drawn. Only headers are read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid
from segment_comparison.inputs.formats import split_extension
from segment_comparison.inputs.formats.dicom.datasets import Summary, summary_of
from segment_comparison.inputs.formats.dicom.planes import stack

_PROBED_FILES = 3


@dataclass(frozen=True, eq=False)
class Series:
    grid: Grid
    frame_of_reference: str | None = None


def named_series(image: Path, wanted_uid: str = "") -> Series:
    """The series of a slice file, or the one in a folder and its sub-folders; of several, the wanted one."""
    if image.is_dir():
        found = _by_series([path for folder in _with_subfolders(image) for path in _candidates(folder)])
    else:
        found = _by_series(_candidates(image.parent))
        found = {uid: found[uid] for uid in _by_series([image])}
    if not found:
        raise InputError(f"{image} holds no single-frame DICOM slices: give --image a series or a volume file.")
    if wanted_uid not in found and len(found) > 1:
        raise InputError(f"{image} holds {len(found)} DICOM series: give --image one slice of the right one.")
    return stacked(found.get(wanted_uid) or next(iter(found.values())), image)


def slices_beside(path: Path, study_uid: str, series_uid: str) -> dict[Path, Summary]:
    """The slices of a series in the folder of `path`, or else in one of its sub-folders."""
    for folder in _with_subfolders(path.parent) if series_uid else ():
        files = _candidates(folder)
        # A few files tell whether a sub-folder is another patient's, of which there may be hundreds.
        probes = (summary_of(file) for file in files[:: len(files) // _PROBED_FILES + 1])
        is_related = folder == path.parent or any(probe and probe.study == study_uid for probe in probes)
        if is_related and (slices := _by_series(files).get(series_uid)):
            return slices
    return {}


def stacked(slices: dict[Path, Summary], origin: Path | str) -> Series:
    first = next(iter(slices.values()))
    layout = (*first.orientation, *first.pixel_spacing, *first.size)
    if not np.allclose([(*s.orientation, *s.pixel_spacing, *s.size) for s in slices.values()], layout, atol=1e-3):
        raise InputError(f"{origin} has slices of different sizes or orientations: give one regular series.")
    positions = np.array([each.position for each in slices.values()])
    thickness_mm = first.thickness if len(slices) == 1 else 0
    grid, _ = stack(positions, first.orientation, first.pixel_spacing, first.size, origin, 0, thickness_mm)
    return Series(grid, first.frame_of_reference or None)


def _with_subfolders(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (path for path in _listed(folder) if path.is_dir())


def _candidates(folder: Path) -> list[Path]:
    known = ((path, split_extension(path.name)) for path in _listed(folder))
    return [path for path, parts in known if (parts is None or parts[1] == ".dcm") and path.is_file()]


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except PermissionError:
        return []


def _by_series(paths: list[Path]) -> dict[str, dict[Path, Summary]]:
    series: dict[str, dict[Path, Summary]] = defaultdict(dict)
    for path in paths:
        each = summary_of(path)
        is_slice = each and (len(each.position), len(each.orientation), len(each.pixel_spacing)) == (3, 6, 2)
        if each and is_slice and each.modality not in ("RTDOSE", "SEG"):
            series[each.series][path] = each
    return series
