"""Plain words for what shaped a row's numbers, and for results that are probably not what the user meant."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segment_comparison.geometry.alignment import spacing_text
from segment_comparison.geometry.distances.mesh import ExactDirected
from segment_comparison.geometry.grid import LPS_TO_RAS, Floats, Grid, apply
from segment_comparison.geometry.segmentation import Contours, Mask, is_open_mesh
from segment_comparison.geometry.solid import Solid
from segment_comparison.geometry.surfaces.centres import dilated
from segment_comparison.geometry.voxels.components import Components
from segment_comparison.geometry.voxels.runs import Runs, extents
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import LESIONS, Comparison
from segment_comparison.measures.directions import DIRECTIONS, unsuited_shape
from segment_comparison.names import name_words
from segment_comparison.table import Value, readable

_ALLOW_OVERLAP = (
    "In Segment Editor, drawing one segment erases the others unless Masking > Modify other segments is set to "
    '"Allow overlap".'
)
_MATCHES = "the reference's {own!r} matches the test's {other!r} with Dice {dice:.2f}"
_SENTENCES = {
    "given": "{text}",
    "not_annotated": "This structure is marked as not annotated, so it is not scored.",
    "never_named": "This rater has no segment of this name in any case, so it is not scored.",
    "skipped": "The reference has not outlined this structure, so it is skipped.",
    "rewarded": "Neither input has this structure, which the protocol scores as perfect agreement.",
    "one_instance": "The segment in {source} is one label, so its {count} separate parts count as one lesion: give "
    "each a label of its own, or leave out instances=.",
    "unmatched_lesion": "The lesion-wise HD95 is infinite, as a lesion is missed or extra: give miss_distance= for a "
    "finite one.",
    "no_volume": "The case has no {role}, so the measures that need one are blank.",
    "outside_dose": "{percent:.3g} % of the {side} outline ({volume_cc:.3g} mL) lies outside the dose grid, and "
    "counts as 0 Gy.",
    "outside_image": "{percent:.3g} % of the {side} outline lies outside the image, and is left out of its values.",
    "closed_border": 'The image border cuts the segment, and the cut ends count as surface: border="open" leaves '
    "them out of the distances.",
    "open_border": "The image border cuts the segment, and the cut ends are left out of the distances.",
    "no_border": "Neither input has an image, so no border cuts the segments: give --image (image=) for an open "
    "border.",
    "wide gap": "The contours in {source} have a wider gap between two slices. Nothing shows that the image has a "
    "slice there, so the gap was filled from both sides: give --image the DICOM series to be certain.",
    "skipped slices": "The contours in {source} skip most slices of the image, and those slices count as empty: "
    "interpolate the contours if the structure is meant to be solid.",
    "off the image": "The contours in {source} do not lie on the slices of their image, so their own spacing was used.",
    "borrowed": "The contours in {source} do not show how thick a slice is, so they were taken to be "
    "{thickness_mm:.3g} mm thick, like the slices of their image or else of the other input.",
    "resampled": "{source} was resampled by nearest neighbour onto a grid of {spacing} {unit}.",
    "rasterised": "{source} was converted to voxels on a grid of {spacing} {unit}.",
    "too_small": "The segment in {source} is too small or thin to hold a voxel's centre, so it counts as empty.",
    "not_within": "The segment in {source} lies outside the region given as within=, so it counts as empty.",
    "search_cut_short": "The surfaces run so nearly parallel that the search for the {side}'s farthest point was cut "
    "short: its distance is between {low:.3g} and {high:.3g} {unit}.",
    "flat": "The images are 2D: volumes are areas, and distances run between the contours.",
    "pixels": "The pixel size is unknown, so lengths are in pixels: give --pixel-size for millimetres.",
    "no_region": "Kappa needs a region, and neither input says how large the image is: give region=.",
    "full_region": "Kappa is undefined, because both segments fill its whole region: give a larger region=.",
    "open_mesh": "The mesh is open in {sources}, so it has distances but no volume or overlaps, and its normals "
    "decide which side is outside: close its holes to get all measures.",
    "no_voxels": "A segment is too small or too thin to hold a voxel of the grid, so there are no overlaps.",
    "no_surface": "The whole surface lies on the border of the image or the region, where it is left out, so there "
    "are no distances.",
    "several_parts": "The reference has several separate parts, as two kidneys in one label do, so directions from "
    "their common centre mix them: give each part a label of its own.",
    "centre_outside": "The reference is hollow or so bent that its centre lies outside it, so one direction can mix "
    "its inner and outer surface.",
    "no_anatomy": "The inputs do not say how the patient lies, so the names of the directions stand for the axes of "
    "the array or the picture.",
    "itself": "The segment is compared with itself.",
    "sides_swapped": f"Left and right look swapped: {_MATCHES}.",
    "labels_swapped": f"The labels look swapped: {_MATCHES}.",
    "other_side": f"By position, {_MATCHES}: left and right may be swapped.",
    "other_partner": f"By position, {_MATCHES}: if they are one structure, pair them with labels=.",
    "units": "One segment is {ratio:,.0f} times as wide as the other: check the units.",
    "mirrored": "The test looks like a mirrored (RAS/LPS) copy of the reference: check how each was exported.",
    "flipped": "The test looks like the reference mirrored within the image: check whether its array was flipped.",
    "transposed": "The test looks like the reference with two axes exchanged: check whether its array was transposed.",
    "erased": "One of two segments in {source} is empty. " + _ALLOW_OVERLAP,
    "touching": "The segments touch but do not overlap, and both are in {source}. " + _ALLOW_OVERLAP,
    "apart": "The segments do not overlap, and their centres are {distance:.4g} {unit} apart.",
    "beyond": "The segment in {source} is centred outside the image of {other}.",
}
_POOR_DICE = 0.5
_PROBES = 32
_CANDIDATES = 3
_UNIT_MISTAKE_RATIO = 200


class Note(NamedTuple):
    """Something to know about a row. Programs go by its `code`, and `str` gives its sentence."""

    code: str
    fields: tuple[tuple[str, Value], ...] = ()

    def __str__(self) -> str:
        return _SENTENCES[self.code].format(**dict(self.fields))


def note(code: str, **fields: Value) -> Note:
    return Note(code, tuple(fields.items()))


def given_notes(sentences: Iterable[str]) -> list[Note]:
    """Sentences from a file reader or from the pairing. They share one code, as no program tells them apart."""
    return [note("given", text=sentence) for sentence in sentences]


def grouped_notes(comparisons: Sequence[Comparison]) -> list[str]:
    """Each note of the `comparisons` once, after the names of the segments that have it."""
    segments_by_note: dict[str, dict[str, None]] = {}
    for comparison in comparisons:
        for each in comparison.notes:
            segments_by_note.setdefault(str(each), {})[comparison.name] = None
    return [readable(f"{', '.join(segments)}: {sentence}") for sentence, segments in segments_by_note.items()]


def explained(comparisons: list[Comparison]) -> list[Comparison]:
    """The `comparisons` of two inputs, with their notes."""
    for comparison in comparisons:
        comparison.notes += given_notes(comparison.pair.notes)
    for name in dict.fromkeys(comparison.convention.name for comparison in comparisons):
        _diagnose([comparison for comparison in comparisons if comparison.convention.name == name])
    for comparison in comparisons:
        if comparison.status != "unpaired" and not comparison.has_open_mesh:
            comparison.notes += _on_the_numbers(comparison)
        comparison.notes += given_notes((*comparison.reference.owner.notes, *comparison.test.owner.notes))
        comparison.notes += _why_incomplete(comparison)
    return comparisons


def _on_the_numbers(comparison: Comparison) -> Iterator[Note]:
    reference, test, lattice, unit = comparison.reference, comparison.test, comparison.lattice, comparison.lattice.unit
    for solid in (reference, test):
        shape, source = solid.shape, solid.owner.source
        if isinstance(shape, Contours) and shape.slices and shape.slices.doubt:
            yield note(shape.slices.doubt, source=source, thickness_mm=float(np.diff(shape.slices.faces_mm).min()))
        if solid.is_converted and not comparison.has_exact_overlap:
            code = "resampled" if isinstance(shape, Mask) else "rasterised"
            yield note(code, source=source, spacing=spacing_text(lattice.affine), unit=unit)
        if not solid.voxels and shape and comparison.convention.surface != "triangles":
            yield note("too_small" if solid.voxels_are_whole else "not_within", source=source)
    if comparison.status == "both_empty":
        yield from [note("rewarded")] * comparison.protocol.rewards(*comparison.pair.names)
        return
    if comparison.directed and (reference.border_points or test.border_points):
        yield note(f"{comparison.protocol.border}_border")
    elif comparison.protocol.border == "open" and lattice.full_box is None:
        yield note("no_border")
    for side, directed in comparison.directed.items():
        if isinstance(directed, ExactDirected) and directed.peak.at_most > 1.01 * (low := directed.largest_mm) + 0.01:
            yield note("search_cut_short", side=side, low=low, high=directed.peak.at_most, unit=unit)
    if LESIONS in comparison.protocol.measures and comparison.has_overlaps:
        yield from _on_the_lesions(comparison)
    if DIRECTIONS in comparison.protocol.measures and comparison.directed:
        unsuited = unsuited_shape(reference) if comparison.has_overlaps else ""
        yield from map(note, filter(None, (unsuited, "no_anatomy" * (not lattice.has_anatomy))))
    if lattice.flat_axis is not None:
        yield note("flat")
    if not lattice.calibrated:
        yield note("pixels")
    if (region_voxels := comparison.kappa_region[0]) is None:
        yield note("no_region")
    elif region_voxels == reference.voxels.count == test.voxels.count:
        yield note("full_region")


def _on_the_lesions(comparison: Comparison) -> Iterator[Note]:
    for solid in (comparison.reference, comparison.test) if comparison.protocol.instances else ():
        is_single = solid.segment and not solid.segment.members
        if is_single and (count := len(Components.of(solid.voxels, solid.lattice.affine))) > 1:
            yield note("one_instance", source=solid.owner.source, count=count)
    is_infinite = comparison.status == "ok" and comparison.protocol.miss_distance == np.inf
    if is_infinite and not all(each.is_matched for each in comparison.lesions):
        yield note("unmatched_lesion")


def _why_incomplete(comparison: Comparison) -> Iterator[Note]:
    if comparison.has_open_mesh:
        sources = [each.owner.source for each in (comparison.reference, comparison.test) if is_open_mesh(each.shape)]
        yield note("open_mesh", sources=" and ".join(dict.fromkeys(sources)))
    elif not comparison.has_overlaps:
        yield note("no_voxels")
    if comparison.status == "ok" and not comparison.directed:
        yield note("no_surface")


def _diagnose(comparisons: Sequence[Comparison]) -> None:
    """Likely causes of a poor overlap. Rows that overlap well cost one comparison of numbers."""
    poor = []
    for comparison in comparisons:
        if comparison.status == "ok" and _is_itself(comparison):
            comparison.notes.append(note("itself"))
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
        is_swap = other in partners and partners[other][0] is own
        codes = ("sides_swapped", "labels_swapped") if is_swap else ("other_side", "other_partner")
        remark = note(codes[not _are_two_sides(own.name, other.name)], own=own.name, other=other.name, dice=dice)
        own.notes.append(remark)
        if other not in partners:
            other.notes.append(remark)


def _on_common_lattice(solid: Solid) -> Runs:
    of_case = solid.lattice.of_case
    return solid.voxels if of_case is None else of_case.voxels(solid.shape)[0]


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
        dices = {n: 2 * runs.shared_count(seconds[n]) / (runs.count + seconds[n].count) for n in candidates}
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
        poor[number].notes.append(note("units", ratio=float(ratios[number])))
    if not allowance.any() or _in_one_input(poor[0]):
        return
    for code, mirror in _mirrors(poor[0].test.full_grid):
        fits = np.linalg.norm(apply(mirror, centres[:, 0]) - centres[:, 1], axis=1) < allowance
        for number in np.flatnonzero(fits):
            poor[number].notes.append(note(code))
        allowance[fits] = 0


def _centre_and_size_mm(comparison: Comparison, solid: Solid) -> list[float]:
    if not comparison.has_overlaps:
        low, high = solid.shape.hull_mm.min(axis=0), solid.shape.hull_mm.max(axis=0)
        return [*((low + high) / 2).tolist(), float((high - low).max())]
    dimensions = 3 if solid.lattice.flat_axis is None else 2
    return [*solid.centroid_mm.tolist(), (solid.voxels.count * solid.lattice.voxel_mm3) ** (1 / dimensions)]


def _mirrors(grid: Grid | None) -> Iterator[tuple[str, Floats]]:
    """Common mistakes of orientation, each with the transform in space that it amounts to."""
    yield "mirrored", LPS_TO_RAS
    if grid is None:
        return
    to_index, last = np.linalg.inv(grid.affine), np.array(grid.shape) - 1
    for is_flipped in ((0, 0, 1), (0, 1, 0), (1, 0, 0), (0, 1, 1)):
        flip = np.diag([*(1.0 - 2 * np.array(is_flipped)), 1.0])
        flip[:3, 3] = last * is_flipped
        yield "flipped", grid.affine @ flip @ to_index
    for order in ((2, 1, 0), (0, 2, 1)):
        if (last[list(order)] == last).all():
            yield "transposed", grid.affine @ np.eye(4)[[*order, 3]] @ to_index


def _why_apart(comparison: Comparison) -> Iterator[Note]:
    reference, test = comparison.reference, comparison.test
    if not comparison.has_overlaps or comparison.status == "unpaired":
        return
    if comparison.status != "ok":
        if _in_one_input(comparison) and reference.segment and test.segment:
            yield note("erased", source=reference.owner.source)
    elif comparison.voxel_counts.shared:
        return
    elif _in_one_input(comparison) and dilated(reference.voxels, comparison.lattice.flat_axis) & test.voxels:
        yield note("touching", source=reference.owner.source)
    else:
        apart = np.linalg.norm(reference.centroid_mm - test.centroid_mm)
        yield note("apart", distance=float(apart), unit=comparison.lattice.unit)
    for own, other in ((reference, test), (test, reference)):
        if own.voxels and other.full_grid and _is_beyond(own.centroid_mm, other.full_grid):
            yield note("beyond", source=own.owner.source, other=other.owner.source)


def _is_beyond(point_mm: Floats, grid: Grid) -> bool:
    index = np.linalg.solve(grid.affine, [*point_mm, 1.0])[:3]
    return bool((index < -0.5).any() or (index > np.array(grid.shape) - 0.5).any())
