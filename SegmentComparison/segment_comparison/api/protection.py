"""Keeps the outputs of a comparison away from everything that its inputs consist of."""

import os
from collections.abc import Iterable
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.inputs.files import files_of
from segment_comparison.inputs.formats import split_extension
from segment_comparison.outputs.files import check_not_an_input
from segment_comparison.paths import expanded

_REPORTS = (".csv", ".json", ".xlsx", ".html", ".htm", ".svg", ".mrb")


def check_output(path: str | Path, inputs: Iterable[object]) -> None:
    """Besides the inputs: their data files, the files in their folders, and the dataset.json beside them."""
    target = expanded(path)
    for given in inputs:
        if not isinstance(given, str | os.PathLike) or not (source := expanded(given)).exists():
            continue
        if source.is_dir() and split_extension(target.name) and target.parent.resolve() == source.resolve():
            raise InputError(f"{target} would be read as a structure of the input {source}: choose another folder.")
        if target.exists():
            # Results of an earlier run may lie in an input's folder, and may be replaced.
            parts = [each for each in files_of(source) if each.suffix.lower() not in _REPORTS]
            check_not_an_input(target, [source, source.with_name("dataset.json") if source.name else None, *parts])
