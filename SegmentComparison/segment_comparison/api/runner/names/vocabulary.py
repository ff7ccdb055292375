"""What the finished cases show about the names of the structures, for pairing the cases to come."""

from segment_comparison.api.runner.cases.loading import Known
from segment_comparison.api.runner.cases.work import listings_of
from segment_comparison.api.runner.resume.journal import Record
from segment_comparison.cohort.design import CaseDesign, Design
from segment_comparison.inputs.pairing import Listing


class Vocabulary:
    """Of the inputs so far, the few that brought something new. They nearly always settle names as all would."""

    def __init__(self, design: Design) -> None:
        self._order = {case.name: number for number, case in enumerate(design.cases)}
        self._seen: set[tuple[object, ...]] = set()
        self._kept: dict[str, dict[tuple[int, int], Listing]] = {side: {} for side in design.sides}

    def learn(self, case: CaseDesign, record: Record) -> None:
        for number, (item, listing) in enumerate(zip(case.items, listings_of(case, record), strict=True)):
            if listing:
                traits: set[tuple[object, ...]] = {(item.side, len(listing.entries) > 1)}
                traits |= {(item.side, entry.title, entry.code, entry.is_empty) for entry in listing.entries}
                if not traits <= self._seen:
                    self._seen |= traits
                    self._kept[item.side][self._order[case.name], number] = listing

    def known(self) -> Known:
        return {side: [kept[position] for position in sorted(kept)] for side, kept in self._kept.items()}
