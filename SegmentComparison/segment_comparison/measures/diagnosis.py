"""Likely causes of a poor overlap. Rows that overlap well cost one comparison of numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, apply
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.surfaces.centres import dilated
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.runs import Runs, extents
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import Comparison
from segment_comparison.names import name_words

_POOR_DICE = 0.5
_PROBES = 32
_CANDIDATES = 3
_UNIT_MISTAKE_RATIO = 200

_ALLOW_OVERLAP = (
    "In Segment Editor, drawing one segment erases the others unless Masking > Modify other segments is set to "
    '"Allow overlap".'
)


def diagnose(comparisons: Sequence[Comparison]) -> None:
    poor = []
    for comparison in comparisons:
        if comparison.status == "ok" and _is_itself(comparison):
            comparison.notes.append("The segment is compared with itself.")
        elif comparison.status != "both_empty" and not _overlaps_well(comparison):
            poor.append(comparison)
    if not poor:
        return
    _note_better_partners([comparison for comparison in poor if not comparison.has_open_mesh])
    _note_misplacement([comparison for comparison in poor if comparison.status == "ok"])
    for comparison in poor:
        comparison.notes += _why_apart(comparison)


def _in_one_input(comparison: Comparison) -> bool:
    first, second = comparison.reference.owner, comparison.test.owner
    return first is second or (first.identity is not None and first.identity == second.identity)


def _is_itself(comparison: Comparison) -> bool:
    if not _in_one_input(comparison):
        return False
    first, second = comparison.pair.reference, comparison.pair.test
    return bool(first and second and (first.id, first.label, first.name) == (second.id, second.label, second.name))


def _overlaps_well(comparison: Comparison) -> bool:
    if comparison.status != "ok" or not comparison.has_overlaps:
        return False
    return reductions.dice(comparison) >= _POOR_DICE


def _note_better_partners(poor: list[Comparison]) -> None:
    """Find reference segments that overlap the test segment of another row."""
    references, tests = [c for c in poor if c.reference.shape], [c for c in poor if c.test.shape]
    if len(poor) < 2 or not references or not tests:
        return
    firsts = {c: voxels for c in references if (voxels := _on_common_lattice(c.reference))}
    seconds = {c: voxels for c in tests if (voxels := _on_common_lattice(c.test))}
    references, tests = list(firsts), list(seconds)
    found = _best_overlaps(list(firsts.values()), list(seconds.values()))
    partners = {references[one]: (tests[other], dice) for one, other, dice in found}
    for own, (other, dice) in partners.items():
        if other in partners and partners[other][0] is own:
            subject = "Left and right" if _are_two_sides(own.name, other.name) else "The labels"
            own.notes.append(f"{subject} look swapped: {_overlap_text(own, other, dice)}.")
            continue
        is_side = _are_two_sides(own.name, other.name)
        advice = "left and right may be swapped" if is_side else "if they are one structure, pair them with labels="
        note = f"In space, {_overlap_text(own, other, dice)}: {advice}."
        own.notes.append(note)
        if other not in partners:
            other.notes.append(note)


def _on_common_lattice(outline: Outline) -> Runs:
    of_case = outline.frame.of_case
    return outline.voxels if of_case is None else of_case.voxels(outline.shape)[0]


def _overlap_text(own: Comparison, other: Comparison, dice: float) -> str:
    return f"the reference's {own.name!r} matches the test's {other.name!r} with Dice {dice:.2f}"


def _are_two_sides(first: str, second: str) -> bool:
    return set(name_words(first)) ^ set(name_words(second)) == {"left", "right"}


def _best_overlaps(firsts: list[Runs], seconds: list[Runs]) -> Iterator[tuple[int, int, float]]:
    """For each first set, the second with the best Dice, if that is good. A few voxels point to the candidates."""
    if not seconds:
        return
    starts = np.concatenate([runs.starts for runs in seconds])
    order = starts.argsort(kind="stable")
    starts, ends = starts[order], np.concatenate([runs.ends for runs in seconds])[order]
    owners = np.arange(len(seconds)).repeat([len(runs.starts) for runs in seconds])[order]
    for number, runs in enumerate(firsts):
        every = max(1, len(runs.starts) // _PROBES)
        probes = runs.starts[::every] + (runs.ends[::every] - runs.starts[::every]) // 2
        latest = starts.searchsorted(probes, side="right") - 1
        hit, hits = np.unique(owners[latest[(latest >= 0) & (probes < ends[latest])]], return_counts=True)
        candidates = hit[np.argsort(-hits, kind="stable")[:_CANDIDATES]].tolist()
        dices = {n: 2 * (runs & seconds[n]).count / (runs.count + seconds[n].count) for n in candidates}
        best = max(dices, key=dices.__getitem__, default=None)
        if best is not None and dices[best] > _POOR_DICE:
            yield number, best, dices[best]


def _note_misplacement(poor: list[Comparison]) -> None:
    """Find test segments that have the reference's size, and lie where a mirror image of it would."""
    if not poor:
        return
    extents([side.voxels for each in poor if each.has_overlaps for side in (each.reference, each.test)])
    places = np.array([[_centre_and_size_mm(each, side) for side in (each.reference, each.test)] for each in poor])
    centres, sizes = places[:, :, :3], places[:, :, 3]
    ratios = sizes.max(axis=1) / sizes.min(axis=1).clip(1e-12)
    apart = np.linalg.norm(centres[:, 0] - centres[:, 1], axis=1)
    allowance = np.where(ratios < 1.2, 0.15 * np.minimum(sizes.max(axis=1), apart), 0)
    for number in np.flatnonzero(ratios > _UNIT_MISTAKE_RATIO):
        poor[number].notes.append(f"One segment is {ratios[number]:,.0f} times as wide as the other: check the units.")
    if not allowance.any() or _in_one_input(poor[0]):
        return
    for note, mirror in _mirrors(poor[0].test.full_grid):
        fits = np.linalg.norm(apply(mirror, centres[:, 0]) - centres[:, 1], axis=1) < allowance
        for number in np.flatnonzero(fits):
            poor[number].notes.append(note)
        allowance[fits] = 0


def _centre_and_size_mm(comparison: Comparison, outline: Outline) -> list[float]:
    if not comparison.has_overlaps:
        low, high = outline.shape.hull_mm.min(axis=0), outline.shape.hull_mm.max(axis=0)
        return [*((low + high) / 2).tolist(), float((high - low).max())]
    dimensions = 3 if outline.frame.flat_axis is None else 2
    return [*outline.centroid_mm.tolist(), (outline.voxels.count * outline.frame.voxel_mm3) ** (1 / dimensions)]


def _mirrors(grid: Grid | None) -> Iterator[tuple[str, Floats]]:
    """Common mistakes of orientation, each with the transform in space that it amounts to."""
    yield "The test looks like a mirrored (RAS/LPS) copy of the reference: check how each was exported.", LPS_TO_RAS
    if grid is None:
        return
    to_index, last = np.linalg.inv(grid.affine), np.array(grid.shape) - 1
    for is_flipped in ((0, 0, 1), (0, 1, 0), (1, 0, 0), (0, 1, 1)):
        flip = np.diag([*(1.0 - 2 * np.array(is_flipped)), 1.0])
        flip[:3, 3] = last * is_flipped
        note = "The test looks like the reference mirrored within the image: check whether its array was flipped."
        yield note, grid.affine @ flip @ to_index
    for order in ((2, 1, 0), (0, 2, 1)):
        if (last[list(order)] == last).all():
            note = "The test looks like the reference with two axes exchanged: check whether its array was transposed."
            yield note, grid.affine @ np.eye(4)[[*order, 3]] @ to_index


def _why_apart(comparison: Comparison) -> Iterator[str]:
    reference, test = comparison.reference, comparison.test
    if not comparison.has_overlaps or comparison.status == "unpaired":
        return
    if comparison.status != "ok":
        if _in_one_input(comparison) and reference.segment and test.segment:
            yield f"One of two segments in {reference.owner.source} is empty. {_ALLOW_OVERLAP}"
    elif comparison.voxel_counts.shared:
        return
    elif _in_one_input(comparison) and dilated(reference.voxels, comparison.frame.flat_axis) & test.voxels:
        yield f"The segments touch but do not overlap, and both are in {reference.owner.source}. {_ALLOW_OVERLAP}"
    else:
        apart = np.linalg.norm(reference.centroid_mm - test.centroid_mm)
        unit = "mm" if comparison.frame.calibrated else "px"
        yield f"The segments do not overlap, and their centres are {apart:.4g} {unit} apart."
    for own, other in ((reference, test), (test, reference)):
        if own.voxels and other.full_grid and _is_beyond(own.centroid_mm, other.full_grid):
            yield f"The segment in {own.owner.source} is centred outside the image of {other.owner.source}."


def _is_beyond(point_mm: Floats, grid: Grid) -> bool:
    index = np.linalg.solve(grid.affine, [*point_mm, 1.0])[:3]
    return bool((index < -0.5).any() or (index > np.array(grid.shape) - 0.5).any())
