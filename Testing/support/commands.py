"""The command line, in this process and in one of its own."""

import os
import sys
from pathlib import Path

import segment_comparison
from segment_comparison.cli.main import main

COMMAND = [sys.executable, "-m", "segment_comparison"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(segment_comparison.__file__).parents[1])}


def run(*words):
    return main([*map(str, words)])


def every_file(folder):
    """With hidden files and those in subfolders."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
