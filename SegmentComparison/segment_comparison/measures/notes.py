"""Plain words for results that are probably not what the user meant."""

from collections.abc import Sequence

from segment_comparison.measures.comparison import Comparison


def explain(comparisons: Sequence[Comparison]) -> None:
    """Add notes to the comparisons of two inputs."""
    for comparison in comparisons:
        comparison.notes += [*comparison.pair.notes, *comparison.reference.owner.notes, *comparison.test.owner.notes]
        if comparison.status == "ok" and comparison.kappa_region[0] is None:
            comparison.notes.append("Kappa needs a region, and neither input has a full grid: give region=.")
