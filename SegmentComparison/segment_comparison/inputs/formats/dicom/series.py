"""The image series on which a SEG or an RTSTRUCT was drawn. Only headers are read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.slices import Planes
from segment_comparison.geometry.grid import Grid
from segment_comparison.inputs.formats import split_extension
from segment_comparison.inputs.formats.dicom import has_dicomdir
from segment_comparison.inputs.formats.dicom.datasets import Summary, summary_of
from segment_comparison.inputs.formats.dicom.planes import Stack

_PROBED_FILES = 3
_DEEPEST_ON_A_MEDIUM = 8


@dataclass(frozen=True, eq=False)
class Series:
    grid: Grid
    frame_of_reference: str | None = None
    planes: Planes | None = None
    """Where its slices really lie. None for a volume file, which may have been resampled."""


def named_series(image: Path, wanted_uid: str = "") -> Series:
    """The series of a slice file, or the one in a folder and its sub-folders; of several, the wanted one."""
    if image.is_dir():
        found = _by_series([path for folder in _with_subfolders(image) for path in _candidates(folder)])
    else:
        found = _by_series(_candidates(image.parent))
        found = {uid: found[uid] for uid in _by_series([image])}
    if not found:
        raise InputError(f"{image} holds no DICOM slices: give --image a series or a volume file.")
    if wanted_uid not in found and len(found) > 1:
        raise InputError(f"{image} holds {len(found)} DICOM series: give --image one slice of the right one.")
    return stacked(found.get(wanted_uid) or next(iter(found.values())), image)


def slices_beside(path: Path, study_uid: str, series_uid: str) -> dict[Path, Summary]:
    """The slices of a series in the folder of `path`, or else in a sub-folder or elsewhere below its DICOMDIR."""
    medium = next(filter(has_dicomdir, path.absolute().parents[:_DEEPEST_ON_A_MEDIUM]), None)
    for folder in (
        chain(_with_subfolders(path.parent), _with_subfolders(medium) if medium else ()) if series_uid else ()
    ):
        files = _candidates(folder)
        # A few files tell whether a sub-folder is another patient's, of which there may be hundreds.
        probes = (summary_of(file) for file in files[:: len(files) // _PROBED_FILES + 1])
        is_related = folder == path.parent or any(probe and probe.study == study_uid for probe in probes)
        if is_related and (slices := _by_series(files).get(series_uid)):
            return slices
    return {}


def stacked(slices: dict[Path, Summary], origin: Path | str) -> Series:
    first = next(iter(slices.values()))
    layouts = [(*layout, *each.size) for each in slices.values() for layout in each.layouts]
    if not np.allclose(layouts, layouts[0], atol=1e-3):
        raise InputError(f"{origin} has slices of different sizes or orientations: give one regular series.")
    positions = np.array([position for each in slices.values() for position in each.positions])
    stack = Stack(positions, layouts[0][:6], layouts[0][6:8], first.size, origin)
    return Series(stack.image_grid(first.thickness), first.frame_of_reference or None, stack.planes)


def _with_subfolders(folder: Path) -> Iterator[Path]:
    yield folder
    yield from filter(Path.is_dir, sorted(folder.rglob("*")) if has_dicomdir(folder) else _listed(folder))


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
        is_slice = each and {*map(len, each.positions)} == {3} and {*map(len, each.layouts)} == {8}
        if each and is_slice and each.modality not in ("RTDOSE", "SEG"):
            series[each.series][path] = each
    return series
