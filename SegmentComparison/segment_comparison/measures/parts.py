"""Parts of a pair, such as slices or lesions, measured like any other pair."""

from collections.abc import Iterable
from dataclasses import replace

from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Segment
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.measures.catalogue import Measure, measures_for
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.distances import Distances
from segment_comparison.measures.settings import Settings
from segment_comparison.measures.slicerrt import SLICERRT

_OF_THE_WHOLE = {"kappa", "kappa_region", "notes", *(measure.column.name for measure in SLICERRT)}


def part_measures(settings: Settings, left_out: str | None = None) -> list[Measure]:
    """The catalogue without what describes only a whole pair. `left_out` is a name in `ON_REQUEST`."""
    settings = replace(settings, measures=[name for name in settings.measures if name != left_out])
    return [measure for measure in measures_for(settings) if measure.column.name not in _OF_THE_WHOLE]


def compare_parts(whole: Comparison, parts: Iterable[tuple[Runs, Runs]], flat_axis: int | None) -> list[Comparison]:
    """Each part is some of the reference's voxels and some of the test segment's."""
    frame = replace(whole.frame, flat_axis=flat_axis, by_index=None)
    # Parts are voxels even if the whole is a mesh, so by default they are measured as voxels.
    convention = whole.convention if whole.settings.convention else CONVENTIONS["standard"]
    sides = [(side, replace(side.owner, grid=side.full_grid)) for side in (whole.reference, whole.test)]
    comparisons = []
    for part in parts:
        reference, test = (
            Outline(Segment(Mask(voxels, frame.affine)), owner, frame, side.open_border, side.within)
            for voxels, (side, owner) in zip(part, sides, strict=True)
        )
        comparisons.append(Comparison(whole.pair, reference, test, whole.settings, convention))
    return [unit[0] for group in Distances().measured([each] for each in comparisons) for unit in group]
