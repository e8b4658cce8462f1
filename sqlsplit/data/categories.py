"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Iterator, Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.sql import commas


def list_categories(
    backend: Backend, rows: Table, aliases: Sequence[str], amounts: str, *, by_label: bool = True
) -> Table:
    """A table of `(alias, category, label)` with the sums `amounts`, or else without the label."""
    # DuckDB's planning grows with the square of the columns. Spark groups by at most 64.
    at_once = 20 if backend is backend.local else 48
    return materialize_all(backend, _queries(rows, aliases, amounts, ["label"] * by_label, at_once), "categories")


def _queries(rows: Table, aliases: Sequence[str], amounts: str, beside: list[str], at_once: int) -> Iterator[str]:
    for start in range(0, len(aliases), at_once):
        batch = aliases[start : start + at_once]
        names = " ".join(f"WHEN grouping({alias}) = 0 THEN '{alias}'" for alias in batch)
        # Without the CASE, PostgreSQL would show the label's value where the label is also one of the columns.
        texts = commas(f"CASE WHEN grouping({alias}) = 0 THEN CAST({alias} AS TEXT) END" for alias in batch)
        columns = [f"CASE {names} END AS alias", f"coalesce({texts}, NULL) AS category", *beside, amounts]
        yield f"""
            SELECT {commas(columns)} FROM {rows}
            GROUP BY GROUPING SETS ({commas(f"({commas([alias, *beside])})" for alias in batch)})"""
