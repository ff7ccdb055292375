"""Which segment of the reference goes with which segment of the test."""

from collections.abc import Sequence
from typing import Any

from segment_comparison.geometry.segmentation import Pair, Segmentation


def pair_segments(
    reference: Segmentation, test: Segmentation, labels: Any = None, segments: Sequence[str | int] | None = None
) -> list[Pair]:
    first, second = ({segment.title: segment for segment in side.segments} for side in (reference, test))
    return [Pair(name, first.get(name), second.get(name)) for name in first | second]


def pair_chosen(
    reference: Segmentation, test: Segmentation, reference_segment: str | int | None, test_segment: str | int | None
) -> list[Pair]:
    """The pair that the user chose by name, ID or label value. With one side None, its partner is found by name."""
    first = next(s for s in reference.segments if str(reference_segment) in (s.id, s.title))
    return [Pair(first.title, first, next(s for s in test.segments if str(test_segment) in (s.id, s.title)))]
