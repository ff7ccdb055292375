"""What Slicer and DICOM store beside a segment's shape: its name, colour and terminology code."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from segment_comparison.geometry.grid import Grid, translated
from segment_comparison.geometry.segmentation import Segment, Shape
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.image import grid_from_header

Code = tuple[str, str]
"""A coding scheme and a code value."""

# Types that tools fill in by default, under their SNOMED CT and their older SNOMED RT values.
_GENERIC = {
    *("85756007", "T-D0050"),  # tissue
    *("123037004", "91723000", "T-D000A", "T-D0005"),  # anatomical structure
    *("113343008", "91772007", "T-D0060"),  # organ
    *("49755003", "M-01000"),  # morphologically altered structure
    *("260787004", "A-00004"),  # physical object
    *("261665006", "R-41198"),  # unknown
}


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


@lru_cache(maxsize=256)
def code_from_slicer_entry(text: str) -> str | None:
    """`Segment.code` from the value of a TerminologyEntry tag.

    Its fields are context~category~type~modifier~region context~region~region modifier, each scheme^value^meaning.
    """
    fields = [*text.split("~"), *[""] * 7]
    category, kind, *qualifiers = (_slicer_code(fields[number]) for number in (1, 2, 3, 5, 6))
    return structure_code(category, kind, qualifiers)


def slicer_entry(code: str) -> str:
    """A TerminologyEntry tag from which `code_from_slicer_entry` gives `code` again."""
    kind, *qualifiers = (f"{part.replace(':', '^', 1)}^" for part in [*code.split("+"), ":", ":", ":"][:4])
    return "~".join(["", "SCT^123037004^Anatomical Structure", kind, qualifiers[0], "", *qualifiers[1:]])


def structure_code(category: Code | None, kind: Code | None, qualifiers: Sequence[Code | None]) -> str | None:
    """None for a generic type. Qualifiers tell the left lung from the right, and a liver mass from a kidney mass."""
    if kind is None or kind == category or kind[1] in _GENERIC:
        return None
    return "+".join(dict.fromkeys(_spelled(*code) for code in (kind, *qualifiers) if code))


def _slicer_code(field: str) -> Code | None:
    scheme, value = (part.strip() for part in [*field.split("^"), ""][:2])
    return (scheme, value) if scheme and value else None


def _spelled(scheme: str, value: str) -> str:
    if scheme == "SRT":
        from pydicom.sr.coding import snomed_mapping

        if value in snomed_mapping["SRT"]:
            return f"SCT:{snomed_mapping['SRT'][value]}"
    return f"{scheme}:{value}"
