"""The cumulative dose-volume histograms of both outlines."""

from typing import NamedTuple

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats
from segment_comparison.measures.comparison import SIDES, Comparison
from segment_comparison.measures.dose import sample_of

DOSE_TITLE, VOLUME_TITLE = "Dose (Gy)", "Volume with at least this dose (%)"
_POINTS = 400


class DoseHistogram(NamedTuple):
    name: str
    doses_gy: Floats
    percents: dict[str, Floats]
    """By side. One that has no outline is left out."""


def dose_histogram(comparison: Comparison) -> DoseHistogram:
    """Those of `comparison`, from 0 Gy to just above the highest dose in either outline."""
    if "dose" not in comparison.volumes:
        raise InputError("This comparison has no dose: give --dose (dose=).")
    doses = {side: sample.values for side in SIDES if (sample := sample_of(comparison, side))}
    doses_gy = np.linspace(0, 1.02 * max((float(each[-1]) for each in doses.values()), default=0) or 1, _POINTS)
    percents = {
        side: 100 * (1 - each.searchsorted(doses_gy.astype(np.float32)) / len(each)) for side, each in doses.items()
    }
    return DoseHistogram(comparison.name, doses_gy, percents)
