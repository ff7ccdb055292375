"""Findings about a batch: how well each method did, which was better, and what they missed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from segment_comparison.names import in_words
from segment_comparison.outputs.content import Content
from segment_comparison.outputs.findings.words import (
    MOST_MEASURES,
    MOST_NAMED,
    Finding,
    amount,
    aside,
    count,
    interval,
    medians_of,
    p_text,
    percent,
    some,
    spoken,
    too_few,
)
from segment_comparison.statistics.groups import Group
from segment_comparison.statistics.significance import P_CORRECTED, fewest_cases, is_significant, was_tested
from segment_comparison.statistics.summary import from_worst
from segment_comparison.table import Row

_MOST_METHODS = 5


def about_methods(content: Content) -> list[Finding]:
    return [
        *Finding.about("Which is better", list(_which_is_better(content))),
        *Finding.about("By structure", list(_by_structure(content))),
        *Finding.about("How close", list(_how_close(content))),
        *Finding.about("Misses", list(_misses(content))),
    ]


def _main(content: Content, overall: str, by_structure: str) -> list[Row]:
    """The rows about all structures at once, or about the only one."""
    return content.drawn_rows(overall) or content.drawn_rows(by_structure)


def _order(content: Content) -> list[str]:
    """The methods from the best mean rank in the first leading measure."""
    ranked = [row["method"] for row in content.drawn_rows("ranking")]
    return list(dict.fromkeys(map(str, [*ranked, *content.cohort.sides[1:]])))


def _which_is_better(content: Content) -> Iterator[str]:
    tests = [row for row in _main(content, "overall_tests", "tests") if was_tested(row)]
    if not tests:
        return
    order, significant = _order(content), list(filter(is_significant, tests))
    if (order[2:] or not significant) and len(content.cohort.cases) > 1:
        yield _ranking(content)
    contests = _contests(significant, order, "segment", "convention", "space")
    for contest in contests[: 1 if order[2:] else MOST_NAMED]:
        yield _win(content, contest.rows)
    if order[2:] and contests[1:]:
        yield _further_wins(content, [row for each in contests[1:] for row in each.rows])
    if not significant:
        yield _no_difference(content, tests, order)
    elif order[2:] and not any({*_winner_and_loser(row)} == {*order[:2]} for row in significant):
        yield f"{in_words(map(content.short, order[:2]))} did not differ significantly."


def _contests(significant: list[Row], order: list[str], *further: str) -> list[Group]:
    """The tests by their winner and loser, both in the methods' `order`, and by any `further` columns."""
    contests = Group({}, significant).split("favours", "method_a", "method_b", *further)
    return sorted(contests, key=lambda each: [order.index(name) for name in _winner_and_loser(each.rows[0])])


def _winner_and_loser(row: Row) -> tuple[str, str]:
    first, second = str(row["method_a"]), str(row["method_b"])
    return (second, first) if row["favours"] == second else (first, second)


def _ranking(content: Content) -> str:
    if not (rows := content.drawn_rows("ranking")):
        return ""
    first, column = rows[0], content.comparisons.column(str(rows[0]["measure"]))
    alike = ("measure", "mean_rank", "convention", "space")
    tied = [content.short(row["method"]) for row in rows if all(row[name] == first[name] for name in alike)]
    if tied[1:]:
        return f"{some(tied)} shared the best mean rank by {spoken(column)}."
    stability = f"first in {percent(first['first_share'])} of the resamples" if int(first["cases"]) > 1 else ""
    rank = f"{float(first['mean_rank']):.2f} among {len(content.cohort.sides) - 1} methods"
    return f"{tied[0]} had the best mean rank by {spoken(column)}{aside(rank, stability)}."


def _win(content: Content, rows: Sequence[Row]) -> str:
    winner, loser = map(content.short, _winner_and_loser(rows[0]))
    margins = []
    for row in rows[:MOST_NAMED]:
        name, (size, low, high) = spoken(content.comparisons.column(str(row["measure"]))), _gain(content, row)
        if 0 < size < math.inf:
            margins.append(
                f"by {amount(size, row['unit'])} in {name}{aside(interval(low, high, row['unit']), p_text(row))}"
            )
        else:  # Misses or ties leave no size to state.
            more, fewer = (row["a_better"], row["b_better"])[:: 1 if row["favours"] == row["method_a"] else -1]
            margins.append(f"in {name} (better in {count(more, 'case')} and worse in {fewer:,}; {p_text(row)})")
    margins += [f"in {count(len(rows) - MOST_NAMED, 'more measure')}"] * (len(rows) > MOST_NAMED)
    cases = f" This rests on the {count(rows[0]['n'], 'case')} that can be compared." * bool(rows[0]["left_out"])
    return f"{content.place(rows[0])}, {winner} was significantly better than {loser} {in_words(margins)}.{cases}"


def _gain(content: Content, row: Row) -> tuple[float, float, float]:
    """The difference and its interval, positive if they speak for the method that the row favours."""
    is_rising = content.comparisons.column(str(row["measure"])).better == "higher"
    size, low, high = (float(row[name]) for name in ("difference", "difference_low", "difference_high"))
    return (size, low, high) if is_rising == (row["favours"] == row["method_b"]) else (-size, -high, -low)


def _further_wins(content: Content, rows: Sequence[Row]) -> str:
    beaten: dict[str, dict[str, None]] = {}
    for winner, loser in map(_winner_and_loser, rows):
        beaten.setdefault(content.short(winner), {})[content.short(loser)] = None
    wins = [f"{winner} than {some(list(losers))}" for winner, losers in beaten.items()]
    wins[MOST_NAMED:] = ["and more"] * bool(wins[MOST_NAMED:])
    return f"Also significantly better in at least one measure: {'; '.join(wins)}."


def _no_difference(content: Content, tests: Sequence[Row], order: Sequence[str]) -> str:
    cases, needed = max(int(row["n"]) for row in tests), fewest_cases(tests[0])
    if cases < needed:
        return too_few("which method is better", cases, needed)
    if not any(row["a_better"] or row["b_better"] for row in tests):
        return f"{content.place(tests[0])}, the methods had the same values in every case."
    closest = min(tests, key=lambda row: float(row[P_CORRECTED.name]))
    row = next((row for row in tests if {row["method_a"], row["method_b"]} == {*order[:2]}), tests[0])
    first, second = (content.short(row[name]) for name in ("method_a", "method_b"))
    ends = interval(row["difference_low"], row["difference_high"], row["unit"])
    return (
        f"{content.place(row)}, no difference between the methods was significant (smallest {p_text(closest)}). "
        f"That does not show that they are equal: in {spoken(content.comparisons.column(str(row['measure'])))}, "
        f"{second} minus {first} was {amount(row['difference'], row['unit'])}{aside(ends)}."
    )


def _by_structure(content: Content) -> Iterator[str]:
    tests = [row for row in content.drawn_rows("tests") if was_tested(row)]
    if not (tests and any("tests" in row for row in content.drawn_rows("overall_tests"))):
        return
    contests = _contests(list(filter(is_significant, tests)), _order(content))
    for contest in contests[:MOST_NAMED]:
        measures: dict[str, list[str]] = {}
        for row in contest.rows:
            measures.setdefault(content.structure(row), []).append(
                spoken(content.comparisons.column(str(row["measure"])))
            )
        by_measures: dict[str, list[str]] = {}
        for structure, own in measures.items():
            by_measures.setdefault(", ".join(own), []).append(structure)
        places = [f"{some(structures)} ({own})" for own, structures in by_measures.items()]
        if len(places) > MOST_NAMED:
            places = [f"{some(list(measures))}, each in at least one measure"]
        winner, loser = map(content.short, _winner_and_loser(contest.rows[0]))
        yield f"{winner} was significantly better than {loser} in {', and in '.join(places)}."
    if contests[MOST_NAMED:]:
        yield "The tests between methods list more."
    cases, needed = max(int(row["n"]) for row in tests), fewest_cases(tests[0])
    if not contests and cases >= needed:
        yield "No single structure showed a significant difference."
    elif not contests and cases >= min(
        fewest_cases(row) for row in content.drawn_rows("overall_tests") if "tests" in row
    ):
        yield too_few("the methods apart in single structures", cases, needed)


def _how_close(content: Content) -> Iterator[str]:
    measures, order = content.comparisons.headline[:MOST_MEASURES], _order(content)
    scored = [row for row in _main(content, "overall", "summary") if row["n"]]
    if not scored:
        yield "No structure was scored."
    word = "median " * any(int(row["n"]) > 1 for row in scored)
    for place in Group({}, scored).split("segment", "convention", "space")[:MOST_NAMED]:
        methods = place.split("method", order=order)
        for method in methods[: MOST_NAMED - bool(methods[MOST_NAMED:])]:
            cases = int(method.rows[0]["n"])
            owner = content.label(method.key) + f" ({count(cases, 'case')})" * (cases < len(content.cohort.cases))
            start = f"{content.place(place.key)}, for" if method is methods[0] else "For"
            start = start.replace("the structures", "the structures of each case")
            yield f"{start} {owner}, the {word}{medians_of(measures, method.rows)}."
        if methods[MOST_NAMED:]:
            yield f"The table of results has the other {len(methods) - MOST_NAMED + 1} methods."
    if any(math.isinf(float(row["median"])) and row["measure"] in {each.name for each in measures} for row in scored):
        yield "A missed or extra structure makes a distance infinite."
    wanted = {"method": order[0], "measure": measures[0].name}.items()
    own = [row for row in content.drawn_rows("summary") if wanted <= row.items() and row["n"]]
    worst = from_worst(own, measures[0], "mean")
    if worst[1:] and worst[0]["mean"] != worst[1]["mean"]:
        figure = f"{'mean ' * bool(word)}{spoken(measures[0])} {amount(worst[0]['mean'], worst[0]['unit'])}"
        yield f"The weakest structure of {content.label(worst[0])} was {content.structure(worst[0])} ({figure})."


def _misses(content: Content) -> Iterator[str]:
    flawless = []
    methods = Group({}, content.drawn_rows("detection")).split("method", order=_order(content))
    for method in methods:
        missed, misplaced, extra = (Counter[str]() for _ in range(3))
        for row in method.rows:
            name = content.structure(row)
            missed[name] = int(row["present"]) - int(row["found"]) - int(row["misplaced"])
            misplaced[name], extra[name] = int(row["misplaced"]), int(row["absent"]) - int(row["not_drawn"])
        kinds = (
            (missed, f"missed {missed.total():,} of {count(int(method.values('present').sum()), 'structure')}"),
            (misplaced, f"drew {count(misplaced.total(), 'outline')} in the wrong place"),
            (extra, f"drew {count(extra.total(), 'outline')} that the reference lacks"),
        )
        faults = [
            words + aside(some([name for name, _ in (+times).most_common()], 2) * (len(times) > 1))
            for times, words in kinds
            if times.total()
        ]
        if not faults:
            flawless.append(content.label(method.key))
        elif method in methods[:_MOST_METHODS]:
            yield f"{content.label(method.key)} {', and '.join(faults)}."
    is_complete = not any(row["status"] in ("unpaired", "error") for row in content.rows)
    if flawless:
        yield f"{some(flawless, _MOST_METHODS)} missed no {'scored ' * (not is_complete)}structure entirely."
