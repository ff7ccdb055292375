"""segment-comparison batch"""

import argparse
import os
from typing import Any

from segment_comparison.api.batch import batch
from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.cli.options import add_common_options, options_from
from segment_comparison.errors import InputError
from segment_comparison.inputs.cases import Cases, named_folders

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


def run_options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    own = {"out": arguments.out, "report": not arguments.no_report, "title": arguments.title}
    return {**own, "scheduler": arguments.scheduler, **options_from(arguments)}


def folders_by_name(words: list[str]) -> dict[str, Cases]:
    """Each word is FOLDER or NAME=FOLDER."""
    parts = [("", word) if os.path.exists(word) or "=" not in word else word.split("=", 1) for word in words]  # noqa: PTH110
    default_names = iter(named_folders([folder for name, folder in parts if not name]))
    folders: dict[str, Cases] = {name or next(default_names): folder for name, folder in parts}
    if len(folders) < len(words):
        raise InputError("Two folders have the same name: give each its own, as NAME=FOLDER.")
    return folders


def finish(result: CohortResult, arguments: argparse.Namespace) -> int:
    print(result)
    if arguments.xlsx:
        result.save_xlsx(arguments.xlsx)
    if arguments.figures:
        result.save_figures(arguments.figures)
    resumed = f", {result.resumed_cases:,} of them from an earlier run" if result.resumed_cases else ""
    print(f"Cases: {len(result.design.cases):,}{resumed}. The tables are in {arguments.out}.")
    return _SOME_CASES_FAILED if result.has_errors else 0


def _workbook(path: str) -> str:
    if not path.lower().endswith(".xlsx"):
        raise argparse.ArgumentTypeError(f"{path!r} does not end in .xlsx")
    return path
