"""A paragraph for a paper's methods section, written from the settings and the rows that they gave."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING

from segment_comparison.geometry.segmentation import Pair
from segment_comparison.measures.comparison import LESIONS, SCORED
from segment_comparison.measures.conventions import CONVENTIONS, REFERENCE_SLICES, Convention
from segment_comparison.measures.measure import Measure
from segment_comparison.measures.on_request import ON_REQUEST
from segment_comparison.names import in_words
from segment_comparison.table import Row
from segment_comparison.version import __version__

if TYPE_CHECKING:
    from segment_comparison.protocol.protocol import Protocol

_SURFACES = {
    "centres": "A segment's surface was the set of centres of its voxels with a face neighbour outside the segment, "
    "and all points counted alike",
    "corners": "A segment's surface was the set of voxel corners that touch both the segment and its outside, each "
    "weighted by the area of its marching-cubes surface element",
    "triangles": "Surfaces were triangle meshes (for voxels, their outer faces; for contours, prisms that reach "
    "half way to the neighbouring slices), sampled all over and weighted by area (meshes and voxels at the centroids "
    "of their triangles, large ones after subdivision)",
}
_PERCENTILE_RULES = {
    "linear": "linearly interpolated",
    "rank": "percentile p of n distances being the one of rank floor(pn/100)",
    "area": "the smallest distance within which that share of the surface's area lies",
}
_PERCENTILES = {
    "max": "the larger of the two directed percentiles",
    "mean": "the average of the two directed percentiles",
    "pooled": "taken over the distances of both directions together",
}
_MEANS = {"pooled": "the mean over both surfaces together", "mean": "the average of the two directed means"}
_STATUSES = {
    "missing": "no test segment",
    "extra": "no reference segment",
    "both_empty": "both segments empty (not scored)",
    "unpaired": "a name on one side only (not scored)",
    "skipped": "a structure that the reference did not outline (skipped)",
    "error": "an error (not scored)",
}


def _distinct(rows: Sequence[Row], column: str) -> list[str]:
    return list(dict.fromkeys(str(row.get(column, "")) for row in rows))


def methods_text(protocol: "Protocol", rows: Sequence[Row]) -> str:
    """What was computed for these rows of a pair, a batch or a study."""
    unit = "px" if "hausdorff_px" in rows[0] else "mm"
    scored = [row for row in rows if row["status"] in SCORED]
    names = [name for name in _distinct(scored, "convention") if name in CONVENTIONS]
    conventions = [CONVENTIONS[name] for name in names] or list(protocol.conventions or [CONVENTIONS["standard"]])
    versions = [each for each in _distinct(scored, "version") if each]  # A loaded run may be older than this code.
    sentences = [
        f"Segmentations were compared with SegmentComparison {in_words(versions or [__version__])}.",
        _grid(protocol, scored, conventions),
        _restriction(protocol),
        _overlap(scored),
        *(_distances(convention, protocol, unit) for convention in conventions),
        _border(protocol),
        _surface_dice(protocol, scored, unit),
        *(
            _request(each, protocol, unit) if isinstance(each, str) else _own_measure(each)
            for each in protocol.measures
        ),
        _limits(protocol),
        _rewards(protocol),
        _empty_segments(
            protocol,
            unit,
            [row for row in rows if not protocol.is_all or row["convention"] in (conventions[0].name, "")],
        ),
    ]
    return " ".join(filter(None, sentences))


def _grid(protocol: "Protocol", rows: Sequence[Row], conventions: list[Convention]) -> str:
    grids = [grid for grid in _distinct(rows, "grid") if grid]
    if not grids or not _has_overlaps(rows):
        return ""
    where = f"{len(grids)} grids of different spacing" if len(grids) > 3 else f"a grid of {in_words(grids, 'or')}"
    codes = ",".join(_distinct(rows, "note_codes")).split(",")
    is_by_area = protocol.convention is None and all(each.surface == "triangles" for each in conventions)
    if is_by_area and "rasterised" not in codes:
        return "Volumes and overlaps were computed exactly from the contours, without voxels."
    text = f"Voxels were counted on {where}"
    if protocol.align == "voxels":
        return f"{text}, with the arrays laid over each other voxel by voxel in the reference's geometry."
    own = {"finer": "the finer of the two grids", "reference": "the reference's grid"}.get(protocol.grid or "")
    if own is None:
        own = "the finer of the two grids" + " (for an algorithm against a human, the human's)" * ("kind" in rows[0])
    rules = {"finest": own, "test": "the test input's grid"}
    onto = [rules[rule] for rule in rules if any(each.grid == rule for each in conventions)]
    target = onto[0] if len(onto) == 1 else f"{onto[0]} (in the slicerrt convention, {onto[1]})"
    if "resampled" in codes:
        text += f"; inputs on other grids were resampled by nearest neighbour onto {target}"
    if "rasterised" in codes:
        text += "; meshes and contours were rasterised to the voxels whose centres they enclose"
        text += " (their volumes, where they were whole, came from their own geometry)"
    if "flat" in codes:
        text += "; the images were 2D, so volumes were areas and surfaces contours"
    return f"{text}."


def _restriction(protocol: "Protocol") -> str:
    slices, mask = "the slices on which the reference is drawn", protocol.within_mask
    own = {name: rules.within == REFERENCE_SLICES for name, rules in protocol.structures.items() if rules.within}
    is_general = protocol.on_reference_slices(Pair("", None, None))
    sentences = [f"Both inputs were restricted to the region {mask.source}."] if mask else []
    if others := [name for name, on_slices in own.items() if on_slices != is_general]:
        words = "Except for" if is_general else "For"
        sentences.append(f"{words} {in_words(others)}, both inputs were restricted to {slices}.")
    elif is_general:
        sentences.append(f"Both inputs were restricted to {slices}.")
    return " ".join([*sentences, "Faces cut by the restriction did not count as surface."]) if sentences else ""


def _request(name: str, protocol: "Protocol", unit: str) -> str:
    return _lesions(protocol, unit) if name == LESIONS else ON_REQUEST[name].methods


def _lesions(protocol: "Protocol", unit: str) -> str:
    what = "connected components (voxels that share a face, an edge or a corner)"
    sentences = [f"Lesions were {'the labelled instances' if protocol.instances else what}."]
    if (steps := protocol.lesion_dilation) is None:
        sentences.append("Overlapping lesions were matched one to one, in order of falling Tanimoto coefficient.")
    else:
        sentences.append(
            f"As in BraTS 2023, the reference was dilated {steps} time{'s' * (steps != 1)} with 18 neighbours. Its "
            "lesions were merged where they then met, and each was matched with all test lesions that it then reached."
        )
    least = protocol.lesion_match
    sentences.append(
        f"A match needed a Tanimoto coefficient of at least {least:g}." if least else "One voxel sufficed for a match."
    )
    if smallest := protocol.lesion_min_volume:
        sentences.append(
            f"Reference lesions below {smallest:g} {'mm³' if unit == 'mm' else 'pixels'} were left out with their "
            f"matches{', as were extra lesions of that size' if steps is None else ', but all extra lesions counted'}."
        )
    counted = f"A missed or extra lesion had Dice 0, and its HD95 was {miss_distance_text(protocol, unit)}"
    capped = ", which was also the most that any lesion counted" * (protocol.miss_distance != math.inf)
    return " ".join([*sentences, ON_REQUEST[LESIONS].methods, f"{counted}{capped}."])


def miss_distance_text(protocol: "Protocol", unit: str) -> str:
    distance = protocol.miss_distance
    if isinstance(distance, str):
        return "the image's diagonal"
    return "infinite" if distance == math.inf else f"{distance:g} {unit}"


def _rewards(protocol: "Protocol") -> str:
    names = list(filter(protocol.rewards, protocol.structures))
    if not (names if protocol.structures else protocol.rewards()):
        return ""
    which = "a structure" if len(names) == len(protocol.structures) else in_words(names, "or")
    lesions = ", as were the lesion-wise scores where no lesion counted" * (LESIONS in protocol.measures)
    return f"Where neither input had {which}, overlaps were 1 and distances 0{lesions}."


def _own_measure(measure: Measure) -> str:
    return f"{measure.column.title} was a measure of the authors' own. {measure.definition}".strip()


def _limits(protocol: "Protocol") -> str:
    by_owner = {"every structure": protocol.limits} | {name: each.limits for name, each in protocol.structures.items()}
    parts = [f"for {owner}, {in_words(list(map(str, limits)))}" for owner, limits in by_owner.items() if limits]
    return f"A comparison passed if it met all its limits ({'; '.join(parts)}), and a miss failed." if parts else ""


def _overlap(rows: Sequence[Row]) -> str:
    if not _has_overlaps(rows):
        return "The meshes enclosed no voxels, so no overlaps were computed."
    text = (
        "With A the reference and B the test segment, the Tanimoto (Jaccard) coefficient was |A∩B|/|A∪B| "
        "and the Dice coefficient 2|A∩B|/(|A|+|B|)."
    )
    regions = [region for region in _distinct(rows, "kappa_region") if region not in ("", "none")]
    words = [
        region.replace("full grid", "the whole image").replace("joint box", "their joint box") for region in regions
    ]
    return f"{text} Cohen's kappa was counted over the voxels of {in_words(words, 'or')}." if words else text


def _distances(convention: Convention, protocol: "Protocol", unit: str) -> str:
    origin = f", which follows the definitions of {convention.follows}" if convention.follows else ""
    percentiles = in_words([f"HD{percent:g}" for percent in dict.fromkeys([95, *protocol.percentiles])])
    is_mesh = convention.surface == "triangles"
    return (
        f"Surface distances used the {convention.name} convention{origin}. {_SURFACES[convention.surface]}. "
        f"From each point, the exact Euclidean distance in {'millimetres' if unit == 'mm' else 'pixels'} was measured "
        f"to the nearest point {'on the triangles ' if is_mesh else ''}of the other surface, in both directions. "
        f"The Hausdorff distance was the largest of these{', anywhere on a triangle' if is_mesh else ''}"
        f", and the mean surface distance {_MEANS[convention.mean_of_directions]}. The percentile Hausdorff distance "
        f"({percentiles}) was {_PERCENTILES[convention.percentile_of_directions]} "
        f"({_PERCENTILE_RULES[convention.percentile_rule]})."
    )


def _border(protocol: "Protocol") -> str:
    return f"Faces cut by the image border {'counted' if protocol.border == 'closed' else 'did not count'} as surface."


def _surface_dice(protocol: "Protocol", rows: Sequence[Row], unit: str) -> str:
    if isinstance(protocol.tolerance, Mapping) or any(
        each.tolerance is not None for each in protocol.structures.values()
    ):
        used = {row.get("segment"): row.get(f"tolerance_{unit}") for row in rows}
        each = in_words([f"{tolerance:g} {unit} for {segment}" for segment, tolerance in used.items()])
        tolerances = f"a tolerance per structure ({each})" if each else "a tolerance per structure"
    else:
        values = in_words([f"{tolerance:g}" for tolerance in protocol.tolerances_mm])
        tolerances = f"{'tolerances' if len(protocol.tolerances_mm) > 1 else 'a tolerance'} of {values} {unit}"
    text = f"Surface Dice was the share of both surfaces at or within {tolerances} of the other surface."
    is_ambiguous = len(protocol.tolerances_mm) > 1 and "added_path_length" in protocol.measures
    return f"{text} The first also served for the added path length." if is_ambiguous else text


def _empty_segments(protocol: "Protocol", unit: str, rows: Sequence[Row]) -> str:
    counts = {status: sum(row["status"] == status for row in rows) for status in _STATUSES}
    found = [f"{count} had {_STATUSES[status]}" for status, count in counts.items() if count]
    if not found:
        return ""
    text = f"Of {len(rows)} comparison{'s' if len(rows) > 1 else ''}, {in_words(found)}."
    if counts["missing"] or counts["extra"]:
        text += f" With one segment empty, overlaps were 0 and distances {miss_distance_text(protocol, unit)}."
    return text


def _has_overlaps(rows: Sequence[Row]) -> bool:
    return not rows or any(isinstance(dice := row.get("dice"), Real) and not math.isnan(dice) for row in rows)
