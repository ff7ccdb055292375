"""The inputs of one case on one lattice, from which any pairs of segments are compared."""

from collections.abc import Sequence

from segment_comparison.geometry.alignment import align
from segment_comparison.geometry.directed import between
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Pair, Segment, Segmentation
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.notes import explain
from segment_comparison.measures.region import drawn_slices
from segment_comparison.measures.settings import REFERENCE_SLICES, Settings
from segment_comparison.progress import Progress, no_progress


class Case:
    """Aligns the inputs once, and keeps each segment's surface for every comparison that it takes part in."""

    def __init__(self, inputs: Sequence[Segmentation], settings: Settings) -> None:
        self.settings = settings
        self.frame = align(inputs, settings.align)
        self._outlines: dict[tuple[Segment | None, Segmentation], Outline] = {}

    def compare(
        self, reference: Segmentation, test: Segmentation, pairs: Sequence[Pair], progress: Progress = no_progress
    ) -> list[Comparison]:
        """One comparison per pair and convention. Both segmentations are among the case's inputs."""
        convention = CONVENTIONS[self.settings.convention or "standard"]
        comparisons = []
        for done, pair in enumerate(pairs):
            progress(done, len(pairs))
            comparison = Comparison(pair, *self._pair_outlines(pair, reference, test), self.settings, convention)
            if comparison.status == "ok":
                surfaces = comparison.reference.surface, comparison.test.surface
                if surfaces[0].samples and surfaces[1].samples:
                    comparison.directed = dict(zip(SIDES, between([surfaces])[0], strict=True))
            comparisons.append(comparison)
        explain(comparisons)
        progress(len(pairs), len(pairs))
        return comparisons

    def outline(self, segment: Segment | None, owner: Segmentation) -> Outline:
        if (segment, owner) not in self._outlines:
            within = self.settings.within
            region = self.frame.region(within) if isinstance(within, Segmentation) else None
            self._outlines[segment, owner] = Outline(segment, owner, self.frame, self.settings.border == "open", region)
        return self._outlines[segment, owner]

    def _pair_outlines(self, pair: Pair, reference: Segmentation, test: Segmentation) -> tuple[Outline, Outline]:
        first, second = self.outline(pair.reference, reference), self.outline(pair.test, test)
        if self.settings.within != REFERENCE_SLICES or pair.unpaired:
            return first, second
        slices = drawn_slices(first, second)
        return (
            Outline(pair.reference, reference, self.frame, first.open_border, slices),
            Outline(pair.test, test, self.frame, second.open_border, slices),
        )
