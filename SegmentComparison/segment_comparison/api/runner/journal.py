"""The record of finished cases, from which a run that was stopped goes on."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError
from segment_comparison.outputs.files import replacing

JOURNAL = ".journal.jsonl"
FORMAT_VERSION = 1
_HEADER = {"format": "segment-comparison journal", "format_version": FORMAT_VERSION}

Record = dict[str, Any]


class Journal:
    """One line of JSON per case. A line that a kill or a full disk cut short is no JSON, and is passed over."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL

    def resume(self, fingerprints: Mapping[str, str]) -> dict[str, Record]:
        """The records that still hold, by case. The others stay until a run ends, as a mistyped option is no loss."""
        self.rewrite(self._records())  # drops a cut line, onto which the next would be written
        return {
            record["case"]: record
            for record in self._records()
            if fingerprints.get(record["case"]) == record["fingerprint"]
        }

    def rewrite(self, records: Iterable[Record]) -> None:
        with replacing(self._path) as temporary, temporary.open("wb") as file:
            file.write(_line(_HEADER))
            file.writelines(map(_line, records))

    def append(self, record: Record) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(_line(record))
        except OSError as error:
            raise InputError(
                f"{self._path} cannot be written ({error.strerror}): make room, and run it again to go on from here."
            ) from error

    def _records(self) -> Iterator[Record]:
        with suppress(OSError), self._path.open("rb") as file:
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:
                    continue
                if record.get("format_version", 0) > FORMAT_VERSION:
                    raise InputError(
                        f"{self._path.parent} holds a run by a newer version of SegmentComparison: update this one, "
                        "or choose another output folder."
                    )
                if "case" in record:
                    yield record


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":"), default=lambda value: value.item()).encode() + b"\n"
