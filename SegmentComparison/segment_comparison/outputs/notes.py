"""The rows' notes for people to read."""

from collections.abc import Sequence

from segment_comparison.measures.comparison import Comparison
from segment_comparison.outputs.text import readable


def grouped_notes(comparisons: Sequence[Comparison]) -> list[str]:
    """Each note once, after the names of the segments that have it."""
    segments_by_note: dict[str, dict[str, None]] = {}
    for comparison in comparisons:
        for note in comparison.notes:
            segments_by_note.setdefault(note, {})[comparison.name] = None
    return [readable(f"{', '.join(segments)}: {note}") for note, segments in segments_by_note.items()]
