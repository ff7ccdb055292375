"""The findings of a batch or a study, and those of them that both have."""

import math
from collections.abc import Iterator, Sequence

from segment_comparison.evaluation.subgroups import NOT_GIVEN
from segment_comparison.evaluation.verdicts import is_rewarded
from segment_comparison.names import in_words
from segment_comparison.outputs.content import Content
from segment_comparison.outputs.findings.methods import about_methods
from segment_comparison.outputs.findings.raters import about_raters
from segment_comparison.outputs.findings.words import (
    MOST_NAMED,
    Finding,
    amount,
    aside,
    count,
    medians_of,
    p_text,
    percent,
    some,
    spoken,
    too_few,
)
from segment_comparison.statistics.groups import ALL_STRUCTURES, FEW_CASES, Group
from segment_comparison.statistics.significance import ALPHA, P_CORRECTED, fewest_cases, is_significant, was_tested
from segment_comparison.table import Row
from segment_comparison.views.distance_map import ARRAY_AXES

_LEAST_BIAS_MM = 0.5
_MEAN_DOSE = "dose_mean_difference_gy"
_LESION_SCORES = ("lesion_dice", "panoptic_quality")
_OF_A_PICTURE = {"left": "at the right", "right": "at the left", "anterior": "at the top", "posterior": "at the bottom"}


def findings_of(content: Content) -> list[Finding]:
    """The scope, the answers, and what limits them."""
    return [
        *Finding.about("Scope", [_scope(content), *_limitations(content)]),
        *(about_raters if content.cohort.is_study else about_methods)(content),
        *Finding.about("Limits met", list(_passes(content))),
        *Finding.about("Dose", list(_dose(content))),
        *Finding.about("For whom", list(_subgroups(content))),
        *Finding.about("Where", list(_directions(content))),
        *Finding.about("Lesions", list(_lesions(content))),
    ]


def _scope(content: Content) -> str:
    cohort = content.cohort
    structures = len({group.key["segment"] for group in content.groups if group.scored.rows})
    extent = f"in {count(len(cohort.cases), 'case')} and {count(structures, 'structure')}"
    if cohort.is_study:
        algorithms = len(cohort.sides) - len(cohort.humans)
        who = [count(len(cohort.humans), "rater"), *[count(algorithms, "algorithm")] * bool(algorithms)]
        return f"The outlines of {in_words(who)} were compared with each other {extent}."
    methods = cohort.sides[1:]
    names = some(list(map(content.short, methods)), 5)
    return f"{names} {'were' if methods[1:] else 'was'} compared with {content.reference} {extent}."


def _limitations(content: Content) -> Iterator[str]:
    if failed := [row for row in content.rows if row["status"] == "error"]:
        who = some(list(dict.fromkeys(map(content.label, failed)))) * (not content.cohort.is_study)
        where = count(len({row["case"] for row in failed}), "case")
        yield f"The comparison failed in {where}{aside(who)}. Medians and tests leave those out, and may flatter."
    outlined = {content.structure(group.key) for group in content.drawn if not all(map(is_rewarded, group.scored.rows))}
    if rewarded := [
        name for name in dict.fromkeys(content.structure(each.key) for each in content.drawn) if name not in outlined
    ]:
        yield f"No input has {some(rewarded)}, which the protocol scores as perfect: check the label values."
    if content.cohort.is_study and (cases := len(content.cohort.cases)) < FEW_CASES:
        yield f"With only {count(cases, 'case')}, the figures may not hold for others."
    if content.protocol.miss_distance != math.inf and any(
        row["status"] in ("missing", "extra") for row in content.rows
    ):
        yield f"{content.scoring_of_misses} Differences in distance depend on that choice."
    if content.drawn_convention:
        yield f"These findings are in the convention {content.drawn_convention}."
    if names := content.short_names:
        yield f"{some([f'{short} stands for {name}' for name, short in names.items()], 5)}."


def _by_label(content: Content, rows: Sequence[Row], *further: str) -> list[Group]:
    labelled = [row | {"label": content.label(row), "structure": content.structure(row)} for row in rows]
    return Group({}, labelled).split("label", *further)


def _passes(content: Content) -> Iterator[str]:
    first = content.comparisons.leading[0].name
    judged = [row for row in content.drawn_rows("summary") if row.get("judged") and row["measure"] == first]
    shares = [
        f"{each.values('passed').sum():,.0f} of {each.values('judged').sum():,.0f} comparisons for {each.key['label']}"
        for each in _by_label(content, judged)
    ]
    if shares:
        yield f"All limits were met in {some(shares, 5)}."


def _dose(content: Content) -> Iterator[str]:
    rows = [row for each in content.drawn for row in each.rows if math.isfinite(float(row.get(_MEAN_DOSE, math.nan)))]
    largest = [max(each.rows, key=lambda row: abs(float(row[_MEAN_DOSE]))) for each in _by_label(content, rows)]
    if figures := [
        f"{amount(abs(float(row[_MEAN_DOSE])), 'Gy')} for {row['label']} ({row['structure']})" for row in largest
    ]:
        yield f"Where both outlined a structure, its mean dose differed by at most {some(figures, 5)}."


def _subgroups(content: Content) -> Iterator[str]:
    for covariate in Group({}, content.drawn_rows("subgroups")).split("covariate"):
        name, tested = covariate.key["covariate"], [row for row in covariate.rows if was_tested(row)]
        found = _by_label(content, list(filter(is_significant, tested)))
        for each in found[:MOST_NAMED]:
            yield _subgroup_difference(content, each)
        sizes: dict[object, int] = {}
        for row in covariate.rows:
            sizes[row["group"]] = max(sizes.get(row["group"], 0), int(row["cases"]))
        groups = "; ".join(f"{group}, {count(size, 'case')}" for group, size in sizes.items()) if len(sizes) < 6 else ""
        given = [size for group, size in sizes.items() if group != NOT_GIVEN]
        # The least p-value of a rank test: that of the cases falling into the groups in perfect order.
        orders = math.factorial(sum(given)) // math.prod(map(math.factorial, given)) // math.factorial(len(given))
        if found[MOST_NAMED:]:
            yield f"The table of groups lists more differences by {name}."
        elif not found and (not tested or orders <= min(int(row["tests"]) for row in tested) / ALPHA):
            yield f"There are too few cases to tell whether the results differ by {name}{aside(groups)}."
        elif not found:
            closest = min(tested, key=lambda row: float(row[P_CORRECTED.name]))
            yield f"The results did not differ significantly by {name}{aside(groups, f'smallest {p_text(closest)}')}."
        elif others := [label for label in content.colours if label not in {each.key["label"] for each in found}]:
            yield f"For {some(others)}, no difference by {name} was significant."


def _subgroup_difference(content: Content, significant: Group) -> str:
    """Of the first measure that differs, over all structures if it does there."""
    tests = significant.split("test_number")
    rows = min(tests, key=lambda each: each.rows[0]["segment"] != ALL_STRUCTURES).rows
    best, *middle, worst = sorted(rows, key=lambda row: float(row["mean_rank"]))
    medians = [f"{amount(row['median'], row['unit'])} in {count(row['cases'], 'case')}" for row in (worst, best)]
    measure, name = spoken(content.comparisons.column(str(best["measure"]))), best["covariate"]
    if middle:
        claim = f"differed significantly by {name}, and was worst for {worst['group']} and best for {best['group']}"
    else:
        claim = f"was significantly worse for {name} {worst['group']} than for {name} {best['group']}"
    owner = significant.key["label"] if content.cohort.is_study else f"of {significant.key['label']}"
    figures = aside(f"median {' against '.join(medians)}", p_text(best))
    return f"{content.place(best)}, the {measure} {owner} {claim}{figures}."


def _directions(content: Content) -> Iterator[str]:
    every = _by_label(content, content.drawn_rows("directions"), "structure")
    unsuited = [each for each in every if 2 * int(each.rows[0]["unsuited"]) > int(each.rows[0]["n"])]
    suited = [each for each in every if each not in unsuited]
    tested = [row for each in suited for row in each.rows if was_tested(row)]
    found = [row for row in filter(is_significant, tested) if abs(float(row["bias"])) >= _LEAST_BIAS_MM]
    biased = sorted(Group({}, found).split("label", "structure"), key=lambda each: -abs(each.values("bias")).max())
    for each in biased[:MOST_NAMED]:
        yield _bias(each)
    if biased[MOST_NAMED:]:
        yield f"The table of directions lists a significant bias in {len(biased) - MOST_NAMED:,} more."
    if tested and not biased:
        cases, needed = max(int(row["cases"]) for row in tested), fewest_cases(tested[0])
        none = f"No side was significantly too large or too small by {_LEAST_BIAS_MM} {tested[0]['unit']} or more."
        yield none if cases >= needed else too_few("a bias on any side", cases, needed)
    between = [
        max(each.rows, key=lambda row: float(row["bias"])) for each in suited if each.rows[0].get("kind") == "between"
    ]
    for row in sorted(between, key=lambda row: -float(row["bias"]))[:MOST_NAMED]:
        figure = amount(row["bias"], row["unit"])
        yield f"In {row['structure']}, the raters differed most {_side(row)}, by {figure} on average."
    if names := list(dict.fromkeys(str(each.key["structure"]) for each in unsuited)):
        yield f"Directions say little about a shape that has several parts or is hollow, as in {some(names)}."


def _bias(significant: Group) -> str:
    rows = sorted(significant.rows, key=lambda row: -abs(float(row["bias"])))
    largest, sizes = rows[0], abs(significant.values("bias"))

    def fault(row: Row) -> str:
        return "too large" if float(row["bias"]) > 0 else "too small"

    who = str(significant.key["label"]).removesuffix(" and humans" * ("kind" in largest))
    start = f"In {significant.key['structure']}, {who} was"
    if len(rows) == (4 if largest["space"] == "2D" else 6) and len(set(map(fault, rows))) == 1:
        start += f" {fault(largest)} on every side, by at least {sizes.min():.1f} {largest['unit']}, and most of all"
        rows = rows[:1]
    faults = []
    for row in (row for row in rows[:MOST_NAMED] if abs(float(row["bias"])) >= sizes.max() / 2):
        sign = math.copysign(1, float(row["bias"]))
        low, high = sorted(sign * float(row[end]) for end in ("bias_low", "bias_high"))
        ends = "" if math.isnan(low) else f"95 % interval {low:z.1f} to {high:z.1f}"
        figures = f"{abs(float(row['bias'])):.1f} {row['unit']}{aside(ends, p_text(row))}"
        faults.append(f"{f'{fault(row)} ' * ('every side' not in start)}{_side(row)}, by {figures}")
    return f"{start} {', and '.join(faults)}."


def _side(row: Row) -> str:
    side = str(row["direction"])
    if row["has_anatomy"]:
        return f"on the {side}" if side in ("left", "right") else f"{side}ly"
    return _OF_A_PICTURE.get(side, side) if row["space"] == "2D" else f"towards {ARRAY_AXES[side[0].upper()]}"


def _lesions(content: Content) -> Iterator[str]:
    rows = [row for row in content.drawn_rows("lesion_detection") if row["lesions"] or row["extra"]]
    structures = _by_label(content, rows, "structure")
    places = Group({}, [row for own in structures for row in own.rows]).split("structure")
    for place in places[:MOST_NAMED]:
        groups = place.split("label")
        found = [_lesions_found(content, each.rows[0]) for each in groups]
        yield f"In {place.key['structure']}, {'; '.join(found[:MOST_NAMED])}."
    if len(places) == 1:
        yield from _by_size(content, structures[0])
    if places[MOST_NAMED:] or any(place.split("label")[MOST_NAMED:] for place in places):
        yield "The table of lesions lists more."


def _finder(content: Content, row: Row) -> str:
    is_human = row.get("kind") in ("between", "within")
    return f"{content.label(row)}, one" if is_human else content.label(row).removesuffix(" and humans")


def _lesions_found(content: Content, row: Row) -> str:
    """Of the `row` for all sizes. A study counts a lesion once for each comparison, so it only gets the share."""
    shares = [
        percent(each) for name in ("", "_low", "_high") if not math.isnan(each := float(row[f"found_rate{name}"]))
    ]
    spread = f"95 % interval {' to '.join(shares[1:])}" * bool(shares[1:])
    if content.cohort.is_study:
        whose = "the humans’" if row["kind"] == "algorithm" else "the other’s"
        return f"{_finder(content, row)} found {''.join(shares[:1]) or 'none'} of {whose} lesions{aside(spread)}"
    extra = count(row["extra"], "extra lesion") if row["extra"] else "no extra lesion"
    found = f"{row['found']:,} of {count(row['lesions'], 'lesion')}{aside(*shares[:1], spread)}"
    return f"{_finder(content, row)} found {found} and drew {extra}"


def _by_size(content: Content, group: Group) -> Iterator[str]:
    label = group.key["label"]
    if len(sizes := [row for row in group.rows[1:] if row["lesions"]]) > 1 and not content.cohort.is_study:
        found = [f"{row['found']:,} of the {row['lesions']:,} lesions of {row['size']}" for row in sizes]
        yield f"By diameter, {label} found {found[0]}, and {found[-1]}.".replace(" of under ", " under ")
    scores = [each for each in map(content.comparisons.column, _LESION_SCORES) if each.prominence != "leading"]
    summary = next(
        each for each in _by_label(content, content.drawn_rows("summary"), "structure") if each.key == group.key
    )
    if scores and not content.cohort.is_study:
        yield f"For {label}, the {'median ' * (int(summary.rows[0]['n']) > 1)}{medians_of(scores, summary.rows)}."
