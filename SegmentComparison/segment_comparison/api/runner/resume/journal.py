"""The record of finished cases, from which a run that was stopped goes on."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.outputs.files import replacing
from segment_comparison.outputs.folder import check_format_version

JOURNAL = ".journal.jsonl"
FORMAT_VERSION = 1
_HEADER = {"format": "segment-comparison journal", "format_version": FORMAT_VERSION}

Record = dict[str, Any]


class Journal:
    """One line of JSON per case. A line that a kill or a full disk cut short is no JSON, and is passed over."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._lines: dict[str, bytes] = {}

    def resume(self, fingerprints: Mapping[str, str]) -> dict[str, Record]:
        """The records that still hold, by case. The others stay until a run ends, as a mistyped option is no loss."""
        records, whole_lines = {}, []
        with suppress(OSError), self._path.open("rb") as file:
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:
                    continue
                check_format_version(record, FORMAT_VERSION, self._path.parent)
                if "case" in record and line.endswith(b"\n"):
                    whole_lines.append(line)
                    if fingerprints.get(record["case"]) == record["fingerprint"]:
                        records[record["case"]], self._lines[record["case"]] = record, line
        self._rewrite(whole_lines)  # drops a cut line, onto which the next would be written
        return records

    def append(self, record: Record) -> None:
        line = self._lines[record["case"]] = _line(record)
        try:
            with self._path.open("ab") as file:
                file.write(line)
        except OSError as error:
            raise InputError(
                f"{self._path} cannot be written ({error.strerror}): make room, and run it again to go on from here."
            ) from error

    def keep_only(self, cases: Iterable[str]) -> None:
        """The latest record of each, in this order."""
        self._rewrite(self._lines[case] for case in cases)

    def _rewrite(self, lines: Iterable[bytes]) -> None:
        with replacing(self._path) as temporary, temporary.open("wb") as file:
            file.write(_line(_HEADER))
            file.writelines(lines)


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":"), default=lambda value: value.item()).encode() + b"\n"
