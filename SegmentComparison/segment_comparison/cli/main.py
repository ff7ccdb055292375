"""Parses the command line, runs one command, and turns errors into an exit status."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from segment_comparison.cli.printing import as_typed, say
from segment_comparison.errors import Cancelled, InputError
from segment_comparison.version import __version__

_COMMANDS = ("compare", "batch", "study")
_BAD_INPUT, _INTERRUPTED = 2, 130

_log = logging.getLogger("segment_comparison")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Starting NumPy's BLAS threads takes longer than the tiny matrices here can repay.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack a letter of a segment's name
    parser = argparse.ArgumentParser(
        prog="segment-comparison",
        description="Compare medical segmentations.",
        epilog="Exit status: 0 success, 1 some cases of a batch or study failed, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    # Only the chosen command is imported, which keeps the start short.
    chosen = [name for name in _COMMANDS if words[:1] == [name]] or _COMMANDS
    commands = {name: import_module(f"segment_comparison.cli.{name}") for name in chosen}
    for command in commands.values():
        command.add_parser(subparsers)
    _log.addFilter(_shorten_paths)
    try:
        try:
            arguments = parser.parse_args(words)
        finally:
            say("", sys.stdout, end="")  # flushes --help
        return int(commands[arguments.command].run(arguments))
    except InputError as error:
        say(f"segment-comparison: {as_typed(str(error))}", sys.stderr)
        return _BAD_INPUT
    except (KeyboardInterrupt, Cancelled):
        say("segment-comparison: stopped.", sys.stderr)
        return _INTERRUPTED
    finally:
        _log.removeFilter(_shorten_paths)


def _shorten_paths(record: logging.LogRecord) -> bool:
    record.msg, record.args = as_typed(record.getMessage()), ()
    return True
