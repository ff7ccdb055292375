"""Keeps a file that is asked for by name from replacing an input, or anything else that is the user's."""

import os
from collections.abc import Iterable
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.inputs.formats import split_extension
from segment_comparison.outputs.files import check_not_an_input, check_writable, explaining, is_stream, patiently
from segment_comparison.paths import expanded, resolved, unlimited

_ALSO_OF_RESULTS = (".png", ".vtp")


def check_output(path: str | Path, inputs: Iterable[object]) -> None:
    """Refuse a file that cannot be written, or that holds or is named like anything but a result.

    Parameters
    ----------
    path
        The file that is about to be written.
    inputs
        What was compared. Those that are paths are not replaced, even if they were once results.
    """
    target = expanded(path)
    sources = [expanded(each) for each in inputs if isinstance(each, str | os.PathLike)]
    check_writable(path)
    if is_stream(target):
        return
    check_not_an_input(target, sources)
    if parts := split_extension(target.name):
        for source in sources:
            if os.path.isdir(source) and resolved(target.parent) == resolved(source):  # noqa: PTH112
                raise InputError(f"{target} would be read as a structure of the input {source}: choose another folder.")
        if parts[1] not in _ALSO_OF_RESULTS:
            raise InputError(f"{target} is named like a segmentation, not like a result: choose another ending.")
    if unlimited(target).exists():
        from segment_comparison.outputs.recognition import is_earlier_result

        with explaining(target):
            if not patiently(lambda: is_earlier_result(unlimited(target))):
                raise InputError(
                    f"{target} is not a result as SegmentComparison left it, and would be overwritten: choose another "
                    "name, or delete it first."
                )
