"""The section on agreement in volume."""

from dataclasses import replace
from functools import partial

import numpy as np

from segment_comparison.cohort.table import Group
from segment_comparison.cohort.volume_tables import limits_of_agreement
from segment_comparison.outputs.figures.bland_altman import VolumePairs, bland_altman_figure
from segment_comparison.outputs.report.cohort.content import Content, Section, counted
from segment_comparison.outputs.report.cohort.summaries import left_out_figures
from segment_comparison.outputs.report.page import Picture

_PANELS_PER_FIGURE = 12
_CM3_FROM_MM3 = 2000
_LIMITS = "n left_out unit bias lower_limit upper_limit"
_CAPTION = (
    "Bland-Altman plots. The solid line is the mean difference, and the dashed lines are the limits of agreement, "
    "1.96 SD from it. A missed structure has volume 0."
)
_STUDY_CAPTION = (
    " Between humans the order of a pair is arbitrary, so the limits lie 1.96 root mean square differences from 0. An "
    "algorithm is always B. Pairs share raters and cases, so the limits are descriptive."
)


def volume_section(content: Content, most_figures: int | None) -> Section:
    is_study = content.design.is_study
    by_structure: dict[str, list[VolumePairs]] = {}
    for group in (group for group in content.drawn if len(group.scored.rows) > 1):
        by_structure.setdefault(content.structure(group.key), []).append(_pairs(content, group))
    structures = [_in_a_handy_unit(own) for own in by_structure.values()]
    is_cut = most_figures is not None and sum(map(len, structures)) > most_figures * _PANELS_PER_FIGURE
    if is_cut:
        structures.sort(key=lambda own: -max(map(_disagreement, own)))
    panels = [panel for own in structures for panel in own]
    parts = [panels[start : start + _PANELS_PER_FIGURE] for start in range(0, len(panels), _PANELS_PER_FIGURE)]
    pictures = [
        Picture(
            partial(bland_altman_figure, part, content.colours, "B − A" if is_study else "Test − reference"),
            f"Bland-Altman {number}" if len(parts) > 1 else "Bland-Altman",
            _CAPTION + _STUDY_CAPTION * is_study + " Structures whose volumes differ most come first." * is_cut,
        )
        for number, part in enumerate(parts[:most_figures], 1)
    ]
    remarks = left_out_figures(len(parts), most_figures, "figures of Bland-Altman plots")
    columns, explanation = f"segment method {_LIMITS} icc icc_low icc_high", "Differences are test minus reference."
    if is_study:
        algorithm = "algorithm" if len(content.design.humans) < len(content.design.sides) else ""
        columns, explanation = f"segment kind {algorithm} {_LIMITS}", "Differences are B minus A."
    table = content.listing("volumes", explanation, columns)
    return Section("Volumes", [*pictures, *remarks, *table])


def _pairs(content: Content, group: Group) -> VolumePairs:
    scored = group.scored
    first, second = scored.values("reference_volume_mm3"), scored.values("test_volume_mm3")
    limits = limits_of_agreement(group)
    unit = group.shown(next(each for each in content.measures if each.name == "test_volume_mm3")).unit
    label = content.label(group.key)
    return VolumePairs(content.structure(group.key), label, first, second, unit, np.array(limits), counted(group))


def _in_a_handy_unit(panels: list[VolumePairs]) -> list[VolumePairs]:
    if panels[0].unit != "mm³" or not any((panel.first > _CM3_FROM_MM3).any() for panel in panels):
        return panels
    return [
        replace(each, first=each.first / 1e3, second=each.second / 1e3, unit="cm³", limits=each.limits / 1e3)
        for each in panels
    ]


def _disagreement(panel: VolumePairs) -> float:
    total = float(np.nansum(panel.first + panel.second))
    return float(np.nansum(np.abs(panel.second - panel.first))) / total if total else 0.0
