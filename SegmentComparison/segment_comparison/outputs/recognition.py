"""Telling an earlier result, which may be replaced, from a file that holds the user's own work."""

import re
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

_HEAD_BYTES = 1 << 16
_BEGINNINGS = {
    "nothing yet": rb"\Z",
    "CSV": rb"(segment|case)(,[^,\n]+)*,status(,[^,\n]+)*,(test_input|version|notes|center_s_\w+)\r\n",
    "JSON": rb'\{\s*"format": "segment-comparison",',
    "report": rb"<!DOCTYPE html>.*Content-Security-Policy.*<title>.*SegmentComparison",
    "surface": rb'<\?xml version="1.0"\?>\s*<VTKFile.*<PointData Scalars="(signed_)?distance_(mm|px)".*Name="RGB"',
    "PNG figure": rb"\x89PNG.{,64}tEXtSoftware\0Matplotlib",
    "SVG figure": rb"<\?xml [^>]*>\s*<!DOCTYPE svg .*<dc:title>Matplotlib",
}


def is_earlier_result(path: Path) -> bool:
    """Whether the file has the form in which this package writes. Most programs change that form when they save."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if any(re.match(beginning, head, re.DOTALL) for beginning in _BEGINNINGS.values()):
        return True
    try:
        return is_zipfile(path) and _is_own_archive(path)
    except (BadZipFile, zlib.error, RuntimeError, EOFError):
        return False


def _is_own_archive(path: Path) -> bool:
    """Our workbook has no date, and our scene no screenshot. Saving them again adds these."""
    with ZipFile(path) as archive:
        names = archive.namelist()
        if "docProps/core.xml" in names:
            return re.search(rb"<dcterms:modified[^>]*>1980-01-01T", archive.read("docProps/core.xml")) is not None
        is_scene = "scene/scene.mrml" in names and not any(name.endswith(".png") for name in names)
        return is_scene and b'name="Reference: ' in archive.read("scene/scene.mrml")
