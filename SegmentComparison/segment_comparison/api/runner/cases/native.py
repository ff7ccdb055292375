"""Which inputs go through compiled libraries, which can end the process instead of raising an error."""

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.formats.folder import format_of, structure_files

_READ_BY_PYTHON = ("nifti", "nrrd", "metaimage", "gipl", "mgh")


def needs_native_code(item: Item) -> bool:
    """True unless the input is known to take only Python and NumPy, so that a new format is safe from the start."""
    if isinstance(item.source, Segmentation):
        return not all(isinstance(segment.shape, Mask | None) for segment in item.source.segments)
    if item.path is None or item.problem:
        return False
    try:
        files = structure_files(item.path).values() if item.path.is_dir() else [item.path]
    except (InputError, OSError):
        return True
    return not files or any(format_of(file) not in _READ_BY_PYTHON for file in files)
