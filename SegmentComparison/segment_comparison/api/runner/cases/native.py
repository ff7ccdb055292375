"""Which inputs go through compiled libraries, which can end the process instead of raising an error."""

from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.formats import FORMATS, split_extension

_TEXT_BESIDE_MASKS = (".json", ".csv", ".txt")


def needs_native_code(item: Item) -> bool:
    """True unless the input is known to take only Python and NumPy, so that a new format is safe from the start."""
    if isinstance(item.source, Segmentation):
        return not all(isinstance(segment.shape, Mask | None) for segment in item.source.segments)
    if item.path is None or item.problem:
        return False
    try:
        if not item.path.is_dir():
            return item.path.is_file() and not _is_plain(item.path)
        files = (each for each in item.path.iterdir() if not each.name.startswith("."))
        return not all(each.suffix.lower() in _TEXT_BESIDE_MASKS or _is_plain(each) for each in files)
    except (InputError, OSError):
        return True


def _is_plain(path: Path) -> bool:
    parts = split_extension(path.name)
    file_format = parts and FORMATS[parts[1]]
    if file_format != "nrrd" or not path.is_file():
        return file_format == "nifti"
    from segment_comparison.inputs.formats.nrrd import open_nrrd

    # SimpleITK reads the rare NRRD files: text, skipped bytes, and lists of data files.
    fields = open_nrrd(path).fields
    return fields["encoding"] in ("raw", "gz", "gzip") and not fields.keys() & {"lineskip", "byteskip", "datafile"}
