"""The views that a report shows for one pair. They hold no voxels of the case, so a batch can keep them."""

from dataclasses import dataclass

from segment_comparison.measures.comparison import Comparison
from segment_comparison.views.distance_map import DistanceMap, distance_map
from segment_comparison.views.histogram import Histogram, histogram
from segment_comparison.views.hot_spots import HotSpot, hot_spots
from segment_comparison.views.worst_slice import WorstSlice, worst_slice


@dataclass(frozen=True, eq=False)
class PairViews:
    map: DistanceMap
    histogram: Histogram
    slice: WorstSlice
    hot_spots: list[HotSpot]


def pair_views(comparison: Comparison) -> PairViews:
    return PairViews(distance_map(comparison), histogram(comparison), worst_slice(comparison), hot_spots(comparison))
