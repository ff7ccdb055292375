"""The definitions on which tools disagree, one declaration per tool."""

from dataclasses import dataclass
from typing import Literal

PercentileRule = Literal["linear"]
Combination = Literal["max", "pooled", "mean"]


@dataclass(frozen=True)
class Convention:
    name: str
    summary: str
    percentile_rule: PercentileRule = "linear"
    percentile_of_directions: Combination = "max"
    mean_of_directions: Combination = "pooled"


CONVENTIONS = {
    convention.name: convention
    for convention in (Convention("standard", "Surface voxel centres; HD95 is the larger directed percentile."),)
}
