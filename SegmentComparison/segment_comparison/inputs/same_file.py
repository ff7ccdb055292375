"""Whether two inputs read the same file, under whatever names and links."""

from pathlib import Path
from weakref import WeakKeyDictionary

from segment_comparison.errors import InputError
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.formats.dicom import dicom_object_in
from segment_comparison.inputs.formats.folder import format_of, structure_files
from segment_comparison.paths import resolved

_files: WeakKeyDictionary[Item, dict[object, Path]] = WeakKeyDictionary()


def shared_file(first: Item, second: Item) -> str | None:
    """The first input's name for a segmentation file that the second reads too. Both may have the same DICOM images."""
    if first.path is None or second.path is None:
        return None
    try:
        own, others = _files_of(first, first.path), _files_of(second, second.path)
        shared = [path for key, path in own.items() if key in others]
        if shared and format_of(shared[0]) in ("dicom", None) and first.path.is_dir():
            single = dicom_object_in(first.path)
            shared = [path for path in shared if single in (None, path)]
    except (InputError, OSError):
        return None  # reading it will say what is wrong
    return shared[0].name if shared else None


def _files_of(item: Item, path: Path) -> dict[object, Path]:
    """Kept, since a study asks about each outline once for every other one."""
    if item not in _files:
        files = list(structure_files(path).values()) if path.is_dir() else []
        _files[item] = {_key(file): file for file in files or [path]}
    return _files[item]


def _key(path: Path) -> object:
    status = path.stat()
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else resolved(path)
