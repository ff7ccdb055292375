"""What Slicer stores about a segmentation and its segments, in `.seg.nrrd` and `.seg.vtm` alike."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from segment_comparison.geometry.grid import Grid, translated
from segment_comparison.geometry.segmentation import Segment
from segment_comparison.geometry.shapes import Shape
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.image import grid_from_header
from segment_comparison.inputs.terminology import code_from_slicer_entry


def described_segment(shape: Shape, keys: Mapping[str, str], prefix: str, label: int | None = None) -> Segment:
    """A segment with the name, ID, code and colour in the keys that begin with `prefix`, such as `Segment0_`."""
    tags = dict(tag.partition(":")[::2] for tag in keys.get(prefix + "Tags", "").split("|"))
    segment_id = keys.get(prefix + "ID")
    return Segment(
        shape,
        name=keys.get(prefix + "Name") or segment_id,
        label=label,
        id=segment_id,
        code=code_from_slicer_entry(tags.get("TerminologyEntry", "")),
        color=_color(keys.get(prefix + "Color") or keys.get(prefix + "DefaultColor", "")),
    )


def reference_grid(keys: Mapping[str, str], path: Path) -> Grid | None:
    """The reference image geometry. Without it, the stored extent may be a crop and tells nothing of the image."""
    parameters = (entry.split("|") for entry in keys.get("Segmentation_ConversionParameters", "").split("&"))
    text = next((entry[1] for entry in parameters if entry[0] == "Reference image geometry" and entry[1:]), "")
    if not text:
        return None
    try:
        numbers = text.rstrip(";").split(";")
        ijk_to_ras = np.array(numbers[:16], float).reshape(4, 4)
        first, last = np.array(numbers[16:], np.int32).reshape(3, 2).T.astype(np.int64)
    except (ValueError, OverflowError):
        raise damaged(path, "its reference image geometry cannot be read") from None
    if (last < first).any():
        return None
    return grid_from_header((last - first + 1).tolist(), translated(ijk_to_ras, first), path)


def source_representation(keys: Mapping[str, str]) -> str:
    return keys.get("Segmentation_SourceRepresentation") or keys.get("Segmentation_MasterRepresentation", "")


def _color(text: str) -> tuple[float, float, float] | None:
    try:
        red, green, blue = map(float, text.split())
    except ValueError:
        return None
    return red, green, blue
