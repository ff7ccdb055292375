"""One structure of one case as all its methods or raters drew it, with their consensus and how many agree."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from segment_comparison.api.cohort_result import CohortResult, match_of
from segment_comparison.api.study import StudyResult
from segment_comparison.errors import InputError
from segment_comparison.evaluation.case import Case
from segment_comparison.evaluation.consensus import FEWEST_VOTERS, majority, voters_of
from segment_comparison.evaluation.outlines import method_name
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.voxels.runs import Runs, in_at_least
from segment_comparison.measures.aligned import Aligned
from segment_comparison.names import name_key
from segment_comparison.pairing.pairs import pairs_of
from segment_comparison.review.reader import Reader
from segment_comparison.views.colours import SEQUENTIAL, Colour, category_colours

_MOST_LEVELS = 3
_CONSENSUS_COLOUR = (1.0, 1.0, 1.0)


class Together(NamedTuple):
    outlines: Segmentation
    """A segment for each method or rater, under its name, and last the consensus."""
    agreement: Segmentation
    """A segment for each number of voters, with the voxels that exactly so many chose."""

    @property
    def legend(self) -> list[tuple[str, Colour]]:
        """Every method or rater, the consensus, and the ends and the middle of the scale of agreement."""
        levels = self.agreement.segments
        chosen = levels if len(levels) <= _MOST_LEVELS else (levels[0], levels[len(levels) // 2], levels[-1])
        titles: dict[Colour | None, str] = {}
        for outline in self.outlines.segments:  # A rater's runs share one colour.
            titles.setdefault(outline.color, outline.title)
        lines = [(title, colour) for colour, title in titles.items()]
        lines += [(f"filled: {each.title} agree", each.color) for each in chosen]
        return [(text, colour or _CONSENSUS_COLOUR) for text, colour in lines]


def together(run: CohortResult, case_name: str, segment: str, reader: Reader) -> Together:
    """In a study the humans vote, each with their first run. In a batch the methods do, and the reference does not."""
    case = run.cohort.case(case_name)
    aligned, voxels = _voxels_by_input(run, case, segment, reader)
    voters = voters_of(case) if case.is_study else range(1, len(case.items))
    votes, affine = [voxels[number] for number in voters if number in voxels], aligned.lattice.affine
    names = {n: method_name(item.side, item.run, run.cohort.sides) for n, item in enumerate(case.items)}
    colours = category_colours((each.side for each in run.cohort.items), on_black=True)
    outlines = [
        Segment(Mask(runs, affine), names[number] + " (none)" * (not runs), color=colours[case.items[number].side])
        for number, runs in voxels.items()
    ]
    if len(votes) >= FEWEST_VOTERS:
        agreed, how = Mask(majority(votes), affine), "Majority"
        if isinstance(run, StudyResult):
            with suppress(InputError, StopIteration):  # Then the majority of those who could be read stands.
                of_study = next(
                    each for each in run.consensus(case.name).segments if name_key(each.title) == name_key(segment)
                )
                agreed = Mask(aligned.lattice.voxels(of_study.shape)[0], affine)
                how = "STAPLE" if run.protocol.consensus == "staple" else how
        outlines.append(Segment(agreed, f"{how} of {len(votes)}", color=_CONSENSUS_COLOUR))
    at_least = [*(in_at_least(votes, count) for count in range(1, len(votes) + 1)), Runs.empty()]
    shades = SEQUENTIAL.rgb(np.linspace(0.6, 0, len(votes)), (0, 1)) / 255  # the fewer, the darker
    levels = [
        Segment(
            Mask(at_least[n] - at_least[n + 1], affine), f"{n + 1} of {len(votes)}", color=tuple(shades[n].tolist())
        )
        for n in range(len(votes))
    ]
    return Together(Segmentation(segment, tuple(outlines)), Segmentation(segment, tuple(levels)))


def _voxels_by_input(run: CohortResult, case: Case, segment: str, reader: Reader) -> tuple[Aligned, dict[int, Runs]]:
    """Without the inputs that failed, or that lack the structure in a row that is not scored for that reason."""
    rows = [row for row in run.rows_of(case.name) if row["segment"] == segment]
    pairs = {tuple(case.identity(pair).values()): pair for pair in case.pairs}
    numbers = [pairs[tuple(row[column.name] for column in run.cohort.identity_columns)] for row in rows]
    read = reader.read(case, {number for pair in numbers for number in pair})
    drawn: dict[int, Segment | None] = {}
    for row, (first, second) in zip(rows, numbers, strict=True):
        (pair,) = pairs_of(read.input(first)[0], read.input(second)[0], [match_of(row)])
        drawn |= {n: own for n, own in ((first, pair.reference), (second, pair.test)) if own or not pair.unpaired}
    inputs = {number: read.input(number)[0] for number in sorted(drawn)}
    aligned = read.aligned(list(inputs.values()), onto_first=not case.is_study)
    return aligned, {number: aligned.solid(drawn[number], owner).voxels for number, owner in inputs.items()}
