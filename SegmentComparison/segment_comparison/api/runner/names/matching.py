"""Matches of segments, and the digest by which a case's record shows what it was computed with."""

import hashlib
from typing import NamedTuple

from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Entry, Listing, Match, Run, match
from segment_comparison.inputs.structures.parts import ignored_in


class Matched(NamedTuple):
    matches: list[Match]
    digest: str
    """Of the matches that have a segment, whatever their order, and of what the inputs ignore."""
    refusal: InputError | None = None


class Matcher:
    """Remembers its answers, since the inputs of a study nearly all list the same segments."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[tuple[tuple[Entry, ...], tuple[Entry, ...]], Matched] = {}

    def __call__(self, reference: Listing, test: Listing) -> Matched:
        if known := self._known.get((reference.entries, test.entries)):
            return known
        try:
            matches = match(reference, test, self._run)
        except InputError as error:
            return Matched([], _digest(str(error)), error)
        computed = sorted(tuple(each) for each in matches if each.reference or each.test)
        ignored = [ignored_in(each, self._run.label_map_for(each)) for each in (reference, test)]
        matched = Matched(matches, _digest([computed, ignored] if any(ignored) else computed))
        # Notes name the inputs, and a label table beside an input applies to that input alone.
        if not self._run.own_tables and not any(each.notes for each in matches):
            self._known[reference.entries, test.entries] = matched
        return matched


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
