"""What `compare` returns."""

from collections.abc import Sequence

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.measures.catalogue import Column, Row, measures_for, row_of
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.settings import Settings


class Result:
    """One row per pair of segments, and the comparisons behind the rows."""

    def __init__(
        self, reference: Segmentation, test: Segmentation, settings: Settings, comparisons: Sequence[Comparison]
    ) -> None:
        self.reference, self.test, self.settings, self.comparisons = reference, test, settings, comparisons
        measures = measures_for(settings)
        is_2d = any(comparison.frame.flat_axis is not None for comparison in comparisons)
        self.columns: list[Column] = [measure.column.in_space(reference.calibrated, is_2d) for measure in measures]
        self._values = [row_of(comparison, measures).values() for comparison in comparisons]

    def rows(self) -> list[Row]:
        """A list of dicts, keyed like the CSV."""
        names = [column.name for column in self.columns]
        return [dict(zip(names, values, strict=True)) for values in self._values]

    def comparison(self, segment: str | int | None = None) -> Comparison:
        """The named segment's comparison, or the first one that has distances."""
        measured = [comparison for comparison in self.comparisons if comparison.directed]
        for comparison in measured:
            if segment is None or comparison.name == str(segment):
                return comparison
        if not measured:
            raise InputError("No pair of segments has surface distances to show: see the rows' status and notes.")
        raise InputError(f"{segment!r} has no surface distances: choose from {', '.join(c.name for c in measured)}.")
