"""segment-comparison batch"""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from segment_comparison import optional
from segment_comparison.api.batch import batch
from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.protection import check_output
from segment_comparison.cli.options import add_common_options, options_from
from segment_comparison.cli.printing import say
from segment_comparison.errors import InputError
from segment_comparison.inputs.cases import Cases, named_folders
from segment_comparison.outputs.files import check_writable_folder
from segment_comparison.outputs.text import readable

_SOME_CASES_FAILED = 1


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "batch",
        help="compare a reference with one or more methods over many cases",
        description="Compare a folder of references with folders of predictions, or the cases that a manifest lists. "
        "Run it again to go on after a stop.",
    )
    parser.add_argument(
        "reference",
        metavar="REFERENCE_DIR|MANIFEST",
        help="a folder of cases, or a CSV or xlsx file with the columns case, reference, test and optionally method "
        "and not_annotated",
    )
    parser.add_argument("tests", metavar="[NAME=]TEST_DIR", nargs="*", help="one folder per method")
    add_run_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_further_outputs(arguments)
    methods = folders_by_name(arguments.tests) or None
    result = batch(arguments.reference, methods, **run_options_from(arguments))
    return finish(result, arguments)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="the folder for the tables and the report")
    parser.add_argument("--no-report", action="store_true", help="skip report.html and statistics.xlsx")
    parser.add_argument("--title", help="the report's heading")
    parser.add_argument("--figures", metavar="DIR", help="every figure as SVG and PNG")
    parser.add_argument("--xlsx", metavar="FILE.xlsx", type=_workbook, help="all tables, every comparison included")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler (needs the extra 'dask')")
    add_common_options(parser)


def check_further_outputs(arguments: argparse.Namespace) -> None:
    """They are written last, so a mistake would otherwise show only after the whole run."""
    if arguments.xlsx:
        optional.require("--xlsx", "openpyxl")
        check_output(arguments.xlsx, ())
    if arguments.figures:
        optional.require("--figures", "matplotlib", "jinja2")
        check_writable_folder(arguments.figures)


def run_options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    own = {"out": arguments.out, "report": not arguments.no_report, "title": arguments.title}
    return {**own, "scheduler": arguments.scheduler, **options_from(arguments)}


def folders_by_name(words: list[str], naming: Callable[[list[str]], Iterable[str]] = named_folders) -> dict[str, Cases]:
    """Each word is PATH or NAME=PATH. `naming` gives the names of those that have none."""
    parts = [("", word) if os.path.exists(word) or "=" not in word else word.split("=", 1) for word in words]  # noqa: PTH110
    default_names = iter(naming([folder for name, folder in parts if not name]))
    folders: dict[str, Cases] = {name or next(default_names): folder for name, folder in parts}
    if len(folders) < len(words):
        raise InputError("Two inputs have the same name: give each its own, as NAME=PATH.")
    return folders


def finish(result: CohortResult, arguments: argparse.Namespace) -> int:
    say(result, sys.stdout)
    printed_notes = len(result.notes)
    try:
        if arguments.xlsx:
            result.save_xlsx(arguments.xlsx)
        if arguments.figures:
            result.save_figures(arguments.figures)
    finally:
        for note in result.notes[printed_notes:]:
            say(readable(note), sys.stdout)
    resumed = f", {result.resumed_cases:,} of them from an earlier run" if result.resumed_cases else ""
    say(f"Cases: {len(result.design.cases):,}{resumed}. The tables are in {arguments.out}.", sys.stdout)
    return _SOME_CASES_FAILED if result.has_errors else 0


def _workbook(path: str) -> str:
    if not path.lower().endswith(".xlsx"):
        raise argparse.ArgumentTypeError(f"{path!r} does not end in .xlsx")
    return path
