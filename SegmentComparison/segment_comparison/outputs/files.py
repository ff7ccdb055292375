"""Writing a file so that it is either whole or untouched."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.paths import expanded


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which becomes `path` only if the block succeeds."""
    target = expanded(path)
    temporary = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{target} cannot be written ({error.strerror or error}): choose another place, make room, "
            "or close the program that has it open."
        ) from error


def check_not_an_input(path: str | Path, inputs: Iterable[object]) -> None:
    """Refuse to write over any of `inputs` that is the path of a file."""
    target = expanded(path)
    files = (expanded(each) for each in inputs if isinstance(each, str | os.PathLike))
    if target.is_file() and any(os.path.isfile(file) and target.samefile(file) for file in files):  # noqa: PTH113
        raise InputError(f"{target} is one of the inputs, and would be overwritten: choose another name.")
