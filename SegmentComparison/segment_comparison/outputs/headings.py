"""What an axis or a column is called."""

from segment_comparison.measures.catalogue import Column


def heading(column: Column) -> str:
    return f"{column.title} ({column.unit})" if column.unit else column.title
