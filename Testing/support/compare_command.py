"""Comparing two files through the command line."""

import csv

from segment_comparison.cli.main import main


def compared(reference, test, *options):
    """The rows of the CSV file, by segment."""
    output = reference.parent / "rows.csv"
    output.unlink(missing_ok=True)
    assert main(["compare", str(reference), str(test), *map(str, options), "--csv", str(output)]) == 0
    with output.open(encoding="utf-8-sig") as file:
        return {row["segment"]: row for row in csv.DictReader(file)}


def dices(*arguments):
    return {
        name: float(row["dice"]) if row["status"] == "ok" else row["status"]
        for name, row in compared(*arguments).items()
    }


def refused(capsys, reference, test, *options):
    """The message."""
    assert main(["compare", str(reference), str(test), *map(str, options)]) == 2
    return capsys.readouterr().err
