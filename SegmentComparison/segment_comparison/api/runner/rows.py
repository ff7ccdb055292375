"""The cases' records as rows, keyed by the catalogue's own column names."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from segment_comparison.api.runner.cases.loading import NOT_ANNOTATED, Recipe, not_annotated
from segment_comparison.api.runner.cases.voting import FEWEST_VOTERS, voters_of
from segment_comparison.api.runner.resume.journal import Record
from segment_comparison.cohort.design import CaseDesign
from segment_comparison.geometry.segmentation import Pair
from segment_comparison.inputs.cases import Item
from segment_comparison.inputs.pairing import Match, Run
from segment_comparison.measures.catalogue import Row, Value, measures_for
from segment_comparison.names import name_key
from segment_comparison.version import __version__

_NO_PIXEL_SIZE = "It has no pixel size, but other cases are in millimetres: give --pixel-size."


class RowMaker:
    def __init__(self, recipe: Recipe, structures: Run, records: Mapping[str, Record]) -> None:
        self._recipe, self._structures, self._records = recipe, structures, records
        self.columns = [measure.column for measure in measures_for(recipe.settings)]
        self._names = [column.name for column in self.columns]
        grids = [grid for record in records.values() for grid in record.get("grids", ())]
        self.calibrated = not grids or any(grid["calibrated"] for grid in grids)

    def of_pairs(self, case: CaseDesign, matches: Sequence[Sequence[Match]]) -> Iterator[Row]:
        record = self._records[case.name]
        for pair, outcome, own_matches in zip(case.pairs, record["pairs"], matches, strict=True):
            identity = case.identity(pair)
            if reason := self._reason(record, outcome):
                yield identity | self._error(reason)
                continue
            grid = record["grids"][outcome["grid"]]
            computed = self._by_segment(outcome["rows"], grid)
            skipped = not_annotated(self._structures, *(case.items[number] for number in pair))
            for each in own_matches:
                for row in computed.get(each.name) or self._absent(grid, each, skipped, outcome["rows"]):
                    yield identity | row

    def of_raters(self, case: CaseDesign) -> Iterator[Row]:
        record = self._records[case.name]
        shared = [each.name for each in self._structures.structures.values() if each.is_shared]
        for outcome in record["consensus"]:
            item = case.items[outcome["item"]]
            identity: Row = {"case": case.name, "rater": item.side, "run": item.run, "voters": outcome["voters"]}
            identity["consensus"] = self._recipe.consensus or ""
            if reason := self._reason(record, outcome):
                yield identity | self._error(reason)
                continue
            grid = record["grids"][outcome["grid"]]
            computed, skipped = self._by_segment(outcome["rows"], grid), self._without_consensus(case, item)
            for name in shared:
                for row in computed.get(name) or self._absent(grid, Match(name, (), ()), skipped, outcome["rows"]):
                    yield identity | row

    def _without_consensus(self, case: CaseDesign, item: Item) -> set[str]:
        """The structures that the rater, or too many of the others, did not annotate."""
        voters = voters_of(case, item.side)
        abstentions = Counter(key for voter in voters for key in not_annotated(self._structures, case.items[voter]))
        too_many = {key for key, count in abstentions.items() if len(voters) - count < FEWEST_VOTERS}
        return too_many | not_annotated(self._structures, item)

    def _by_segment(self, values: Sequence[Sequence[Value]], grid: Record) -> dict[object, list[Row]]:
        found: dict[object, list[Row]] = {}
        for row in self._rows(values, grid):
            found.setdefault(row["segment"], []).append(row)
        return found

    def _reason(self, record: Record, outcome: Record) -> str:
        if "error" in outcome:
            return str(outcome["error"])
        return "" if record["grids"][outcome["grid"]]["calibrated"] == self.calibrated else _NO_PIXEL_SIZE

    def _rows(self, values: Sequence[Sequence[Value]], grid: Record) -> list[Row]:
        return [dict(zip(self._names, each, strict=True), space=grid["space"]) for each in values]

    def _absent(self, grid: Record, match: Match, skipped: set[str], others: Sequence[Sequence[object]]) -> list[Row]:
        is_skipped = name_key(match.name) in skipped
        own: Row = {
            "segment": match.name,
            "status": "unpaired" if is_skipped or match.unpaired else "both_empty",
            "tolerance_mm": self._recipe.settings.tolerance_mm(Pair(match.name, None, None)),
            "notes": NOT_ANNOTATED if is_skipped else " ".join(match.notes),
        }
        if len(grid["absent"]) == 1 and others:  # the default convention goes by the shapes, and there are none
            own["convention"] = str(others[0][self._names.index("convention")])
        return [row | own for row in self._rows(grid["absent"], grid)]

    def _error(self, reason: str) -> Row:
        blank: Row = {column.name: "" if column.is_text else math.nan for column in self.columns}
        return blank | {"status": "error", "space": "", "version": __version__, "notes": reason}
