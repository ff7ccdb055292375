"""A folder with one file per structure, as TotalSegmentator writes it."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import same_space
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.lattice import index_map
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.inputs.formats import FORMATS, split_extension
from segment_comparison.inputs.values import check_segment_count

_USE_BATCH = "name one file, or use batch if the folder holds one file per case"


def structure_files(folder: Path) -> dict[str, Path]:
    """The segmentation files in a folder, by the name of their structure."""
    files: dict[str, Path] = {}
    slices = []
    for path in sorted(folder.iterdir()):
        parts = split_extension(path.name)
        if parts is None or path.name.startswith(".") or path.is_dir():
            continue
        if parts[0] in files:
            raise InputError(f"{folder} holds both {files[parts[0]].name} and {path.name}: keep one of them.")
        files[parts[0]] = path
        if FORMATS[parts[1]] == "picture":
            slices.append(re.sub(r"\d+", "", parts[0]))
    if len(slices) > 2 and len(set(slices)) == 1:
        raise InputError(f"{folder} holds numbered pictures, not structures: stack them into a volume, or use batch.")
    return files


def read_folder(folder: Path, files: dict[str, Path], read_file: Callable[[Path], Segmentation]) -> Segmentation:
    check_segment_count(len(files), str(folder))
    parts: list[Segmentation] = []
    for path in files.values():
        parts.append(read_file(path))
        _check_part(folder, parts[0], parts[-1])
    grids = [part.grid for part in parts if part.grid]
    frames = {part.frame_of_reference for part in parts} - {None}
    if len(frames) > 1:
        raise InputError(f"The files in {folder} belong to different DICOM frames of reference: {_USE_BATCH}.")
    return Segmentation(
        folder.resolve().name,
        tuple(_named(part, name) for name, part in zip(files, parts, strict=True)),
        # Files that were cropped to their structures tell nothing of the whole image.
        grids[0] if grids and all(same_space(grids[0], grid) for grid in grids) else None,
        parts[0].calibrated,
        frames.pop() if frames else None,
        notes=_shared_notes(parts, folder.resolve().name),
        is_located=parts[0].is_located,
    )


def _check_part(folder: Path, first: Segmentation, part: Segmentation) -> None:
    if len(part.segments) > 1:
        raise InputError(
            f"{folder / part.source} holds {len(part.segments)} segments, but each file in a folder of structures "
            f"must hold one: {_USE_BATCH}."
        )
    if part.calibrated != first.calibrated or (first.grid and part.grid and not _share_lattice(first.grid, part.grid)):
        raise InputError(f"{first.source} and {part.source} in {folder} lie on different grids: {_USE_BATCH}.")


def _share_lattice(first: Grid, second: Grid) -> bool:
    last = np.array(second.shape) - 1
    return index_map(second.affine, first.affine, last * 0, last) is not None


def _named(part: Segmentation, name: str) -> Segment:
    if part.segments:
        return replace(part.segments[0], name=name, label=None, id=None)
    return Segment(Mask(Runs.empty(), part.grid.affine if part.grid else np.eye(4)), name)


def _shared_notes(parts: list[Segmentation], folder_name: str) -> tuple[str, ...]:
    """Each kind of note once, however many files it applies to."""
    notes = (note.replace(part.source, f"A file in {folder_name}", 1) for part in parts for note in part.notes)
    return tuple(dict.fromkeys(notes))
