"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Iterator, Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.sql import commas

_AT_ONCE = 48  # Spark groups by at most 64 columns.


def list_categories(
    backend: Backend, rows: Table, aliases: Sequence[str], amounts: str, *, by_label: bool = True
) -> Table:
    """A table of `(alias, category, label)` with the sums `amounts`, or else without the label."""
    return materialize_all(backend, _queries(rows, aliases, amounts, ["label"] * by_label), "categories")


def _queries(rows: Table, aliases: Sequence[str], amounts: str, beside: list[str]) -> Iterator[str]:
    for start in range(0, len(aliases), _AT_ONCE):
        batch = aliases[start : start + _AT_ONCE]
        names = " ".join(f"WHEN grouping({alias}) = 0 THEN '{alias}'" for alias in batch)
        # Without the CASE, PostgreSQL would show the label's value where the label is also one of the columns.
        texts = commas(f"CASE WHEN grouping({alias}) = 0 THEN CAST({alias} AS TEXT) END" for alias in batch)
        columns = [f"CASE {names} END AS alias", f"coalesce({texts}, NULL) AS category", *beside, amounts]
        yield f"""
            SELECT {commas(columns)} FROM {rows}
            GROUP BY GROUPING SETS ({commas(f"({commas([alias, *beside])})" for alias in batch)})"""
