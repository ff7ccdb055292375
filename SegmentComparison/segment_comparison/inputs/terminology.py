"""Terminology codes that identify a structure, in one spelling for Slicer's tags and for DICOM."""

from collections.abc import Sequence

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


def code_from_slicer_entry(text: str) -> str | None:
    """`Segment.code` from the value of a TerminologyEntry tag.

    Its fields are context~category~type~modifier~region context~region~region modifier, each scheme^value^meaning.
    """
    fields = [*text.split("~"), *[""] * 7]
    category, kind, *qualifiers = (_slicer_code(fields[number]) for number in (1, 2, 3, 5, 6))
    return structure_code(category, kind, qualifiers)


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
