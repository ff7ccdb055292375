"""What an input's header or file names tell of its segments, without reading a voxel."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.formats import IMAGE_FORMATS
from segment_comparison.inputs.formats.folder import format_of, structure_files
from segment_comparison.inputs.formats.nrrd import open_nrrd
from segment_comparison.inputs.formats.slicer_metadata import described_segment
from segment_comparison.inputs.pairing import Listing, describe

_UNREAD = Mask(Runs.box(np.zeros(3, np.int64), np.zeros(3, np.int64)), np.eye(4))


def preview(item: Item) -> Listing | None:
    """No entries mean no names, but perhaps label values. None means that only reading the input would tell."""
    if isinstance(item.source, Segmentation):
        return describe(item.source)
    try:
        segments = _segments(item.path) if item.path else [] if isinstance(item.source, np.ndarray) else None
    except (InputError, OSError):
        segments = []  # It will be an error row, which brings no names.
    if segments is None:
        return None
    return replace(describe(Segmentation(item.case, tuple(segments), None)), identity=item.identity)


def _segments(path: Path) -> list[Segment] | None:
    if path.is_dir():
        files = structure_files(path)
        may_be_dicom = not files or any(format_of(file) in ("dicom", None) for file in files.values())
        return None if may_be_dicom else [Segment(_UNREAD, name) for name in files]
    if format_of(path) != "nrrd":
        return [] if format_of(path) in (*IMAGE_FORMATS.values(), "picture") else None
    keys = open_nrrd(path).keys
    prefixes = dict.fromkeys(found[1] for key in keys if (found := re.fullmatch(r"(Segment\d+_)(ID|Name)", key)))
    return [described_segment(_UNREAD, keys, prefix) for prefix in prefixes]
