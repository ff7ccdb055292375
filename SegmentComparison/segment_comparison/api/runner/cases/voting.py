"""The consensus of a case's human raters, and each rater's comparison with that of the others."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from segment_comparison.api.runner.cases.loading import NOT_ANNOTATED, LoadedCase, not_annotated
from segment_comparison.cohort.consensus import consensus, consensus_rule
from segment_comparison.cohort.design import CaseDesign
from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Frame, frame_for
from segment_comparison.geometry.contours.combining import combined
from segment_comparison.geometry.grid import Grid, translated
from segment_comparison.geometry.segmentation import Pair, Segment, Segmentation
from segment_comparison.geometry.shapes import Contours, Mask, Shape
from segment_comparison.geometry.voxels.lattice import index_map
from segment_comparison.geometry.voxels.runs import Runs, union
from segment_comparison.inputs.colours import is_colour
from segment_comparison.inputs.pairing import with_ignored
from segment_comparison.inputs.structures.listing import IGNORE
from segment_comparison.measures.case import Case
from segment_comparison.measures.comparison import Comparison
from segment_comparison.names import name_key

FEWEST_VOTERS = 2


def voters_of(design: CaseDesign, without: str | None = None) -> list[int]:
    """Each human's first run, so that nobody votes twice."""
    first_runs: dict[str, int] = {}
    for number, item in enumerate(design.items):
        if not item.is_algorithm and item.side != without:
            first_runs.setdefault(item.side, number)
    return list(first_runs.values())


def consensus_of(loaded: LoadedCase, voters: Sequence[int], method: str, keeps_contours: bool = False) -> Segmentation:
    """The structures that at least two of the voters looked for. A voter who has no such segment votes against.

    Voxels that any voter ignores get no vote, and become the segment `ignore`. With `keeps_contours`, the consensus
    of contours is not turned into voxels, so that it is measured as its voters are.
    """
    if len(voters) < FEWEST_VOTERS:
        raise InputError(f"The case {loaded.design.name} has no consensus, which takes two human raters: add one.")
    case = loaded.grid(voters)
    for voter in voters[1:]:
        loaded.pairs(voters[0], voter)  # refuses inputs whose structures cannot be matched
    inputs = [loaded.segmentation(voter) for voter in voters]
    grid = _whole_image(case, inputs)
    ballots = [
        (each, loaded.structures(voter), _abstains(loaded, voter)) for voter, each in zip(voters, inputs, strict=True)
    ]
    ignored = _ignored_by(loaded, case, voters)
    segments = []
    for (kind, value), structure in loaded.run.structures.items():
        drawn = {
            owner: own.get(structure.name) for owner, own, skips in ballots if name_key(structure.name) not in skips
        }
        if structure.is_shared and len(drawn) >= FEWEST_VOTERS:
            shapes = [case.outline(segment, owner).shape for owner, segment in drawn.items()]
            agreed = _of_contours(shapes, method, case.frame) if keeps_contours and not ignored else None
            if agreed is None:
                votes = [case.frame.voxels(shape)[0] for shape in shapes]
                voxels = _image_voxels(grid, [*votes, ignored]) - ignored.count
                chosen = consensus([each - ignored for each in votes] if ignored else votes, method, voxels)
                agreed = Mask(chosen, case.frame.affine)
            color = next((segment.color for segment in drawn.values() if segment and segment.color), None)
            name: str | None = structure.name
            label = None if kind == "value" else _common_label(drawn.values())
            # A .seg.nrrd file holds 0 and colours only as names.
            if kind == "value" and int(value) > 0 and not is_colour(int(value)):
                name, label = None, int(value)
            segments.append(Segment(agreed, name, label, color=color))
    if ignored:
        segments.append(Segment(Mask(ignored, case.frame.affine), IGNORE))
    source = f"the {'STAPLE' if method == 'staple' else method} consensus"
    return Segmentation(source, tuple(segments), grid, inputs[0].calibrated, placement=inputs[0].placement)


def against_consensus(loaded: LoadedCase, others: Segmentation, voters: Sequence[int], number: int) -> list[Comparison]:
    """Of the structures that the rater or the consensus has."""
    rater, case = loaded.segmentation(number), loaded.grid([voters[0], number])
    loaded.pairs(voters[0], number)
    own, skipped = loaded.structures(number), _abstains(loaded, number)
    agreed = {segment.title: segment for segment in others.segments}
    ignored = agreed.pop(IGNORE, None)
    plain = (Pair(name, segment, own.get(name)) for name, segment in agreed.items())
    pairs = with_ignored(plain, ignored, loaded.ignored(number))
    pairs = [
        replace(pair, unpaired=True, notes=(NOT_ANNOTATED,)) if name_key(pair.name) in skipped else pair
        for pair in sorted(pairs, key=lambda pair: pair.name)
        if any(side and side.shape for side in (pair.reference, pair.test))
    ]
    return case.compare(others, rater, pairs)


def _of_contours(shapes: Sequence[Shape], method: str, of_case: Frame) -> Shape | None:
    """None unless the voters drew contours that can be combined."""
    contours = [shape for shape in shapes if isinstance(shape, Contours) and shape]
    if not contours or combined(shapes) is None:
        return None
    frame = frame_for(contours, of_case)
    votes = [frame.voxels(shape)[0] for shape in shapes]
    return combined(shapes, consensus_rule(votes, method, _image_voxels(frame.full_grid, votes)))


def _ignored_by(loaded: LoadedCase, case: Case, numbers: Sequence[int]) -> Runs:
    """The voxels to which any of these inputs gives the label 'ignore'."""
    marks = [(mark, loaded.segmentation(number)) for number in numbers if (mark := loaded.ignored(number))]
    return union([case.frame.voxels(case.outline(*each).shape)[0] for each in marks])


def _common_label(segments: Iterable[Segment | None]) -> int | None:
    """Kept so that the consensus is numbered as its voters are."""
    labels = {segment.label for segment in segments if segment}
    return labels.pop() if len(labels) == 1 else None


def _abstains(loaded: LoadedCase, number: int) -> set[str]:
    """Structures that the rater did not annotate, or has twice."""
    listing = loaded.listings[number]
    ambiguous = {name_key(each.name) for each in loaded.matcher(listing, listing).matches if each.unpaired}
    return ambiguous | not_annotated(loaded.run, loaded.design.items[number])


def _image_voxels(grid: Grid | None, votes: Sequence[Runs]) -> int:
    if grid is not None:
        return math.prod(grid.shape)
    anywhere = union(votes)
    return math.prod((anywhere.bounds[1] - anywhere.bounds[0] + 3).tolist()) if anywhere else 0


def _whole_image(case: Case, inputs: Sequence[Segmentation]) -> Grid | None:
    """The box around the full grids, stored as an input stores it if one has just that grid."""
    frame = case.frame
    if frame.by_index is not None or frame.full_box is None:
        return frame.by_index
    low, high = frame.full_box
    planes, rows, columns = (high - low + 1).tolist()
    for grid in (each.grid for each in inputs if each.grid):
        is_whole = math.prod(grid.shape) == planes * rows * columns
        if is_whole and index_map(grid.affine, frame.affine, np.zeros(3, np.int64), np.array(grid.shape)) is not None:
            return grid
    return Grid((planes, rows, columns), translated(frame.affine, low))
