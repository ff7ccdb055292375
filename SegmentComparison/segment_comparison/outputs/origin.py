"""What an exported table, report or figure says about the inputs behind it."""

from collections.abc import Sequence
from dataclasses import dataclass

from segment_comparison.measures.catalogue import Column, Row

EDITED = "Out of date: an input has been edited or moved since this comparison."

_OUT_OF_DATE = Column("out_of_date", "Out of date", "", "Why the result no longer held at its export.", is_text=True)
_REFERENCE = Column("reference_input", "Reference input", "", "The name of the reference's file or node.", is_text=True)
_TEST = Column("test_input", "Test input", "", "The name of the test's file or node.", is_text=True)


@dataclass(frozen=True)
class Origin:
    reference: str
    """The name of a file or a node, without the folders above it."""
    test: str
    staleness: str = ""
    """Why the result is out of date, or empty text."""

    def added_to(self, columns: Sequence[Column], rows: Sequence[Row]) -> tuple[list[Column], list[Row]]:
        """As last columns, so that the file stays a plain table and no other column moves."""
        cells = {_OUT_OF_DATE: self.staleness} if self.staleness else {}
        cells |= {_REFERENCE: self.reference, _TEST: self.test}
        named = {column.name: text for column, text in cells.items()}
        return [*columns, *cells], [{**row, **named} for row in rows]
