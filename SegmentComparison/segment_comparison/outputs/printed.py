"""The summary of a batch or a study, as the terminal shows it."""

from collections.abc import Sequence

from segment_comparison.statistics.groups import BASIS
from segment_comparison.statistics.summary import PASS_RATES, found_text
from segment_comparison.table import Column, Row, Table, cell_text, readable

_MOST_ERRORS = 10
_ALWAYS = ("segment", "method", "kind", "measure", "n", "missed", "failed", "mean", "sd", "median", "q1", "q3")
_IF_ANY = ("algorithm", "extra", "both_empty", "unpaired", "skipped", "missed_by")
_FOUND = Column("found", "Mean if found", "", "")


def printed_summary(comparisons: Table, summary: Table, remarks: Sequence[str]) -> str:
    """The prominent measures of the `comparisons` from their `summary`, pass rates, `remarks` and errors."""
    measures = {column.name for column in comparisons.prominent}
    first = comparisons.leading[0].name
    # One line is enough for a structure that was never scored.
    rows = [row for row in summary.rows() if row["measure"] in measures and (row["n"] or row["measure"] == first)]
    wanted = {*_ALWAYS, *(name for name in _IF_ANY if any(row.get(name) for row in rows))}
    wanted |= {column.name for column in BASIS if len({row[column.name] for row in rows}) > 1}
    columns = [column for column in summary.columns if column.name in wanted]
    cells: list[Row] = [
        {
            **{name: cell_text(value, str(row["unit"])) for name, value in row.items()},
            "found": found_text(row, str(row["unit"])),
        }
        for row in rows
    ]
    if any(row["found"] for row in cells):
        columns.insert(columns.index(summary.column("mean")) + 1, _FOUND)
    tables = [Table(columns, cells)]
    if judged := [row for row in rows if row.get("judged") and row["measure"] == first]:
        keys = [each for each in columns if each.is_text and each.name not in ("measure", "missed_by")]
        tables.append(Table([*keys, *PASS_RATES], judged))
    errors = list(
        dict.fromkeys(
            f"Error in {row['case']}: {row['notes']}" for row in comparisons.stored_rows if row["status"] == "error"
        )
    )
    more = [f"{len(errors) - _MOST_ERRORS:,} more errors are in the rows' notes."] * (len(errors) > _MOST_ERRORS)
    return "\n\n".join([*map(repr, tables), "\n".join(map(readable, [*remarks, *errors[:_MOST_ERRORS], *more]))])
