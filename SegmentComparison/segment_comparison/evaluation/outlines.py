"""The outlines behind a run's rows. A review rates and corrects outlines, of which each row compares two."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from segment_comparison.geometry.segmentation import EMPTY_DIGEST, Pair
from segment_comparison.table import Row


class Outline(NamedTuple):
    """One structure of one case, as one method, one rater or the reference drew it."""

    case: str
    method: str
    segment: str

    @staticmethod
    def of(record: Mapping[str, object]) -> "Outline":
        """The one that a rating or a correction names."""
        return Outline(*(str(record[name]) for name in Outline._fields))


def digests(pair: Pair) -> str:
    """Those of the reference's segment and the test's, as a row keeps them under `outlines`."""
    return " ".join([EMPTY_DIGEST if each is None else each.digest for each in (pair.reference, pair.test)])


def method_name(side: str, run: str, sides: Sequence[str]) -> str:
    """What a review calls one of a run's `sides`. The reference's side has no name of its own."""
    if not side:
        return "the reference" if "reference" in sides else "reference"
    return side if run in ("", "1") else f"{side} (run {run})"


def outlines_of(row: Row, sides: Sequence[str]) -> Iterator[tuple[Outline, str]]:
    """The reference's outline in `row` and then the test's, each with its digest, which is empty if it is unknown."""
    owners = (
        [("", ""), (row["method"], "")] if "method" in row else [(row[f"rater_{n}"], row[f"run_{n}"]) for n in "ab"]
    )
    for (side, run), digest in zip(owners, str(row.get("outlines") or " ").split(" "), strict=True):
        yield Outline(str(row["case"]), method_name(str(side), str(run), sides), str(row["segment"])), digest


def is_current(record: Mapping[str, object], digest: str) -> bool:
    """Whether a rating or a correction is of the outline with `digest`. One that was typed without a digest is."""
    return bool(digest) and record.get("outline") in (digest, "", None)
