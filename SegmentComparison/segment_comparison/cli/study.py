"""segment-comparison study"""

import argparse
from pathlib import Path
from typing import Any

from segment_comparison.api.study import CONSENSUS_CHOICES, named_raters, study
from segment_comparison.cli.batch import (
    add_run_options,
    check_further_outputs,
    finish,
    folders_by_name,
    run_options_from,
)
from segment_comparison.outputs.files import check_writable_folder


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "study",
        help="compare several raters' outlines of the same cases",
        description="Compare all outlines of each case with each other. Run it again to go on after a stop.",
    )
    parser.add_argument(
        "inputs",
        metavar="MANIFEST|[NAME=]RATER_DIR|[NAME=]FILE",
        nargs="+",
        help="a CSV or xlsx file with the columns case, rater, path and optionally run, role and not_annotated; "
        "or one folder of cases per rater; or, for a single case, one file per rater",
    )
    parser.add_argument(
        "--consensus",
        type=str.lower,
        choices=CONSENSUS_CHOICES,
        default=CONSENSUS_CHOICES[0],
        help="each rater is scored against this consensus of the others (default: %(default)s)",
    )
    parser.add_argument(
        "--save-consensus", action="store_true", help="write the consensus of all humans as DIR/consensus/CASE.seg.nrrd"
    )
    add_run_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_further_outputs(arguments)
    consensus_folder = Path(arguments.out) / "consensus"
    if arguments.save_consensus:
        check_writable_folder(consensus_folder)
    result = study(
        arguments.inputs[0] if len(arguments.inputs) == 1 else folders_by_name(arguments.inputs, named_raters),
        consensus=arguments.consensus,
        **run_options_from(arguments),
    )
    if arguments.save_consensus:
        result.save_consensus(consensus_folder)
    return finish(result, arguments)
