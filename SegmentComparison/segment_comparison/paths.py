"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise for a file named like ~name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
