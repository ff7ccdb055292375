"""For each distance, the share of the surface that lies farther than it from the other surface."""

from dataclasses import dataclass

import numpy as np

from segment_comparison.geometry.grid import Floats
from segment_comparison.measures import reductions
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.views.sides import check_has_distances

MAX_STEPS = 256
CURVE_TITLES = {"pooled": "Both surfaces", "reference": "Reference to test", "test": "Test to reference"}


@dataclass(frozen=True, eq=False)
class Histogram:
    """Curves to be drawn with straight lines. Each distance comes twice: the share at or beyond it, then beyond it."""

    name: str
    unit: str
    distances_mm: Floats
    shares: dict[str, Floats]
    """From 0 to 1, keyed like `CURVE_TITLES`."""
    by_area: bool
    """Whether the shares are of the area and not of the surface points."""
    mean_mm: float
    hausdorff95_mm: float
    hausdorff_mm: float

    @property
    def markers(self) -> dict[str, float]:
        """The row's values by title."""
        return {"Mean": self.mean_mm, "HD95": self.hausdorff95_mm, "Hausdorff": self.hausdorff_mm}

    @property
    def share_title(self) -> str:
        return f"{'Surface area' if self.by_area else 'Surface points'} beyond the distance (%)"


def histogram(comparison: Comparison) -> Histogram:
    """Exact at each of its distances, which are all that occur or `MAX_STEPS` of them."""
    check_has_distances(comparison)
    directed = [comparison.directed[side] for side in SIDES]
    steps_mm = _steps_mm(np.sort(np.concatenate([each.distances_mm for each in directed])))
    beyond = {
        side: _weight_beyond(steps_mm, each.distances_mm, each.weights)
        for side, each in zip(SIDES, directed, strict=True)
    }
    beyond = {"pooled": beyond["reference"] + beyond["test"], **beyond}
    return Histogram(
        comparison.name,
        comparison.lattice.unit,
        steps_mm.repeat(2),
        {curve: weights / weights[0] for curve, weights in beyond.items()},
        directed[0].weights is not None,
        reductions.mean_distance_mm(comparison),
        reductions.percentile_mm(comparison, 95),
        reductions.hausdorff_mm(comparison),
    )


def _steps_mm(sorted_mm: Floats) -> Floats:
    distinct = np.unique(np.append(sorted_mm, 0))
    if len(distinct) <= MAX_STEPS:
        return distinct
    # Even steps along both axes: one far outlier must not leave the steep start of the curve without points.
    along_distance = distinct[distinct.searchsorted(np.linspace(0, distinct[-1], MAX_STEPS // 2))]
    along_share = sorted_mm[np.linspace(0, len(sorted_mm) - 1, MAX_STEPS // 2).astype(np.int64)]
    return np.union1d(along_distance, along_share)


def _weight_beyond(steps_mm: Floats, distances_mm: Floats, weights: Floats | None) -> Floats:
    """For each step, the weight at or beyond it and the weight beyond it."""
    reached = steps_mm.searchsorted(distances_mm, side="right") - 1
    slots = 2 * reached + (distances_mm > steps_mm[reached])
    return np.bincount(slots, weights, 2 * len(steps_mm))[::-1].cumsum(dtype=float)[::-1]
