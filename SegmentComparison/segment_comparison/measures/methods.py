"""A paragraph for a paper's methods section, written from the settings and the rows that they gave."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.measures.conventions import CONVENTIONS, Convention
from segment_comparison.measures.settings import Settings
from segment_comparison.version import __version__

_SURFACES = {
    "centres": "A segment's surface was the set of centres of its voxels with a face neighbour outside the segment, "
    "and all points counted alike",
    "corners": "A segment's surface was the set of voxel corners that touch both the segment and its outside, each "
    "weighted by the area of its marching-cubes surface element",
    "triangles": "Surfaces were triangle meshes (for voxels, their outer faces; for contours, prisms that reach "
    "half way to the neighbouring slices), sampled at the centroids of the "
    "triangles, large ones after subdivision, and weighted by area",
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
_ON_REQUEST = {
    "added_path_length": "Added path length was the number of the reference's contour pixels farther than the "
    "tolerance from the test contour in the same slice, times the mean in-plane spacing.",
    "lesions": "Lesions were connected components (voxels that share a face, an edge or a corner) of any size. "
    "Overlapping lesions were matched one to one, in order of falling Tanimoto coefficient, and the detection F1 "
    "was twice the matches over the lesions of both inputs.",
    "smallest_distance": "The smallest distance was that between the closest points of the two surfaces.",
    "over_under": "The over-segmented volume was the part of the test segment outside the reference, and the "
    "under-segmented volume the part of the reference outside the test segment.",
}
_STATUSES = {
    "missing": "no test segment",
    "extra": "no reference segment",
    "both_empty": "both segments empty (not scored)",
    "unpaired": "a name on one side only (not scored)",
    "error": "an error (not scored)",
}


@dataclass(frozen=True)
class _Rows:
    rows: Sequence[Mapping[str, object]]

    @property
    def unit(self) -> str:
        return "px" if any("hausdorff_px" in row for row in self.rows) else "mm"

    def distinct(self, column: str) -> list[str]:
        return list(dict.fromkeys(row_value for row in self.rows if isinstance(row_value := row.get(column), str)))

    def having(self, column: str, values: Iterable[object]) -> "_Rows":
        wanted = list(values)
        return _Rows([row for row in self.rows if row.get(column) in wanted])


def methods_text(settings: Settings, rows: Sequence[Mapping[str, object]]) -> str:
    """What was computed for these rows of a pair, a batch or a study."""
    table = _Rows(rows)
    scored = table.having("status", ("ok", "missing", "extra"))
    names = [name for name in scored.distinct("convention") if name in CONVENTIONS]
    conventions = [CONVENTIONS[name] for name in names] or list(settings.conventions or [CONVENTIONS["standard"]])
    sentences = [
        f"Segmentations were compared with SegmentComparison {__version__}.",
        _grid(settings, scored, conventions),
        _restriction(settings),
        _overlap(scored),
        *(_distances(convention, settings, table.unit) for convention in conventions),
        _border(settings),
        _surface_dice(settings, scored),
        *(_ON_REQUEST[name] for name in dict.fromkeys(settings.measures)),
        _empty_segments(table.having("convention", [conventions[0].name, "", None]) if settings.is_all else table),
    ]
    return " ".join(filter(None, sentences))


def _grid(settings: Settings, rows: _Rows, conventions: list[Convention]) -> str:
    grids = [grid for grid in rows.distinct("grid") if grid]
    if not grids or not _has_overlaps(rows):
        return ""
    where = f"{len(grids)} grids of different spacing" if len(grids) > 3 else f"a grid of {_listed(grids, 'or')}"
    notes = " ".join(rows.distinct("notes")).lower()
    is_by_area = settings.convention is None and all(each.surface == "triangles" for each in conventions)
    if is_by_area and "was rasterised" not in notes:
        return "Volumes and overlaps were computed exactly from the contours, without voxels."
    text = f"Voxels were counted on {where}"
    if settings.align == "voxels":
        return f"{text}, with the arrays laid over each other voxel by voxel in the reference's geometry."
    rules = {"finest": "the finest input grid", "test": "the test input's grid"}
    onto = [rules[rule] for rule in rules if any(each.grid == rule for each in conventions)]
    target = onto[0] if len(onto) == 1 else f"{onto[0]} (in the slicerrt convention, {onto[1]})"
    if "was resampled" in notes:
        text += f"; inputs on other grids were resampled by nearest neighbour onto {target}"
    if "was rasterised" in notes:
        text += "; meshes and contours were rasterised to the voxels whose centres they enclose"
        text += " (their volumes, where they were whole, came from their own geometry)"
    if "are 2d" in notes:
        text += "; the images were 2D, so volumes were areas and surfaces contours"
    return f"{text}."


def _restriction(settings: Settings) -> str:
    if settings.within is None:
        return ""
    within = settings.within
    region = (
        f"the region {within.source}"
        if isinstance(within, Segmentation)
        else "the slices on which the reference is drawn"
    )
    return f"Both inputs were restricted to {region}, and faces cut by it did not count as surface."


def _overlap(rows: _Rows) -> str:
    if not _has_overlaps(rows):
        return "The meshes enclosed no voxels, so no overlaps were computed."
    text = (
        "With A the reference and B the test segment, the Tanimoto (Jaccard) coefficient was |A∩B|/|A∪B| "
        "and the Dice coefficient 2|A∩B|/(|A|+|B|)."
    )
    regions = [region for region in rows.distinct("kappa_region") if region not in ("", "none")]
    words = [
        region.replace("full grid", "the whole image").replace("joint box", "their joint box") for region in regions
    ]
    return f"{text} Cohen's kappa was counted over the voxels of {_listed(words, 'or')}." if words else text


def _distances(convention: Convention, settings: Settings, unit: str) -> str:
    origin = f", which follows the definitions of {convention.follows}" if convention.follows else ""
    percentiles = _listed([f"HD{percent:g}" for percent in dict.fromkeys([95, *settings.percentiles])])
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


def _border(settings: Settings) -> str:
    return f"Faces cut by the image border {'counted' if settings.border == 'closed' else 'did not count'} as surface."


def _surface_dice(settings: Settings, rows: _Rows) -> str:
    unit = rows.unit
    if isinstance(settings.tolerance, Mapping):
        used = {row.get("segment"): row.get(f"tolerance_{unit}") for row in rows.rows}
        each = _listed([f"{tolerance:g} {unit} for {segment}" for segment, tolerance in used.items()])
        tolerances = f"a tolerance per structure ({each})" if each else "a tolerance per structure"
    else:
        values = _listed([f"{tolerance:g}" for tolerance in settings.tolerances_mm])
        tolerances = f"{'tolerances' if len(settings.tolerances_mm) > 1 else 'a tolerance'} of {values} {unit}"
    text = f"Surface Dice was the share of both surfaces at or within {tolerances} of the other surface."
    is_ambiguous = len(settings.tolerances_mm) > 1 and "added_path_length" in settings.measures
    return f"{text} The first also served for the added path length." if is_ambiguous else text


def _empty_segments(table: _Rows) -> str:
    counts = {status: len(table.having("status", [status]).rows) for status in _STATUSES}
    found = [f"{count} had {_STATUSES[status]}" for status, count in counts.items() if count]
    if not found:
        return ""
    text = f"Of {len(table.rows)} comparison{'s' if len(table.rows) > 1 else ''}, {_listed(found)}."
    if counts["missing"] or counts["extra"]:
        text += " With one segment empty, overlaps were 0 and distances infinite."
    return text


def _has_overlaps(rows: _Rows) -> bool:
    return not rows.rows or any(isinstance(dice := row.get("dice"), Real) and not math.isnan(dice) for row in rows.rows)


def _listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)
