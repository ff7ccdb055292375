"""The record of finished cases, from which a run that was stopped goes on."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.outputs.files import explaining, patiently, replacing
from segment_comparison.outputs.folder import stored_object
from segment_comparison.paths import unlimited

JOURNAL = ".journal.jsonl"
FORMAT_VERSION = 2
_HEADER = {"format": "segment-comparison journal", "format_version": FORMAT_VERSION}
_CHECKSUM = b',"checksum":'

_log = logging.getLogger("segment_comparison")

Record = dict[str, Any]


class Journal:
    """One line of JSON per case, which ends in its checksum. A line that was cut short or altered is passed over."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._lines: dict[str, bytes] = {}
        self._waiting: list[bytes] = []
        """The lines that could not be written, as another program held the file."""

    def resume(self, fingerprints: Mapping[str, str]) -> dict[str, Record]:
        """The records that still hold, by case. The others stay until a run ends, as a mistyped option is no loss."""
        records, whole_lines = {}, []
        with (
            explaining(self._path),
            suppress(FileNotFoundError),
            patiently(lambda: unlimited(self._path).open("rb")) as file,
        ):
            stored_object(file.readline(), FORMAT_VERSION, self._path)
            for line in file:
                if line == _with_checksum(line.rpartition(_CHECKSUM)[0]):
                    whole_lines.append(line)
                    record = json.loads(line)
                    if fingerprints.get(record["case"]) == record["fingerprint"]:
                        records[record["case"]], self._lines[record["case"]] = record, line
        self._rewrite(whole_lines)  # drops a cut line, onto which the next would be written
        return records

    def append(self, record: Record) -> None:
        """If another program holds the file, the run goes on, and the record is written with the next one."""
        text = json.dumps(record, separators=(",", ":"), default=lambda value: value.item())
        line = self._lines[record["case"]] = _with_checksum(text.removesuffix("}").encode())
        was_held = bool(self._waiting)
        self._waiting.append(line)
        with explaining(self._path), suppress(PermissionError):
            if was_held:
                self._write_waiting()
            else:
                patiently(self._write_waiting)
        if self._waiting and not was_held:
            self._warn()

    def keep_only(self, cases: Iterable[str]) -> None:
        """The latest record of each, in this order. The tables matter more, so a failure does not end the run."""
        try:
            self._rewrite(self._lines[case] for case in cases)
        except InputError:
            if self._waiting:
                self._warn()

    def _write_waiting(self) -> None:
        with unlimited(self._path).open("ab") as file:
            file.writelines(self._waiting)
        self._waiting.clear()

    def _rewrite(self, lines: Iterable[bytes]) -> None:
        with replacing(self._path) as temporary, temporary.open("wb") as file:
            file.write(json.dumps(_HEADER).encode() + b"\n")
            file.writelines(lines)

    def _warn(self) -> None:
        _log.warning(
            "Another program holds %s in the output folder: close it, or a later run will compute some cases again.",
            JOURNAL,
        )


def _with_checksum(fields: bytes) -> bytes:
    """`fields` is a JSON object without its closing brace."""
    return b'%b%b"%b"}\n' % (fields, _CHECKSUM, hashlib.sha256(fields).hexdigest()[:16].encode())
